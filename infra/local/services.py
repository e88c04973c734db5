"""Airflow and the stand-in for Flickr, as processes on loopback with all their state in one folder."""

import json
import os
import secrets
import subprocess
import sysconfig
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psutil
import requests

HOST = "127.0.0.1"
DAGS = Path(__file__).parents[2] / "dags"
PROGRAMS = Path(sysconfig.get_path("scripts"))
USER = "admin"
SECONDS_TO_START = 180
SECONDS_TO_STOP = 5


class StartError(Exception):
    """The message names the service and its log."""


def airflow_environment(home: Path, port: int) -> dict[str, str]:
    """Nothing of the caller's own Airflow or tagatlas is inherited, so no real database, store or key is touched."""
    url = f"http://{HOST}:{port}"
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "TAGATLAS_"))}
    return inherited | {
        "no_proxy": HOST,
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__DAGS_FOLDER": str(DAGS),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
        # More would have SQLite refuse writes.
        "AIRFLOW__CORE__PARALLELISM": "4",
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{url}/execution/",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": f"{USER}:admin",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(home / "passwords.json"),
        # On a busy machine, a writer can wait longer than SQLite's five seconds.
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{home / 'airflow.db'}?timeout=60",
        "AIRFLOW__API__HOST": HOST,
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__API__BASE_URL": url,
        # Tasks cut off by the last Ctrl-C are retried without the usual wait of five minutes on top.
        "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "60",
        # A worker can idle this long after its task, and these tasks are short.
        "AIRFLOW__WORKERS__MIN_HEARTBEAT_INTERVAL": "1",
        "TAGATLAS_HOME": str(home),
    }


class Services:
    """Leaving the `with` block stops every process that was started, and all that those started."""

    def __init__(self, home: Path, port: int) -> None:
        self.home = home
        self.url = f"http://{HOST}:{port}"
        self.environment = airflow_environment(home, port)
        self.processes: dict[str, psutil.Popen] = {}
        self._http = requests.Session()
        self._http.trust_env = False

    def __enter__(self) -> Self:
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.home / "logs").mkdir(exist_ok=True)
        return self

    def __exit__(self, *_: object) -> None:
        family = self.family()
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
        _, stubborn = psutil.wait_procs(family, SECONDS_TO_STOP)
        # The scheduler may have replaced a worker meanwhile.
        for process in (remaining := [*self.family(), *stubborn]):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(remaining, SECONDS_TO_STOP)

    def family(self) -> list[psutil.Process]:
        family: list[psutil.Process] = []
        for process in self.processes.values():
            with suppress(psutil.NoSuchProcess):
                family += [process, *process.children(recursive=True)]
        return family

    def start_stand_in(self, port: int, *arguments: str) -> str:
        """Points every later service at it, and returns its address."""
        url = f"http://{HOST}:{port}"
        self._start("stand-in", "tagatlas", "stand-in", "--host", HOST, "--port", str(port), *arguments)
        connection = {"conn_type": "generic", "login": "stand-in-key", "password": secrets.token_hex(8)}
        self.environment |= {
            "AIRFLOW_CONN_TAGATLAS_FLICKR": json.dumps(connection),
            "TAGATLAS_FLICKR__API_URL": f"{url}/services/rest/",
            "TAGATLAS_FLICKR__BUDGET_URL": str(self.home / "budget"),
            "TAGATLAS_STORE__URL": str(self.home / "store"),
        }
        self._wait_for("stand-in", lambda: self._http.get(f"{url}/calls", timeout=5).ok)
        return url

    def start_airflow(self) -> None:
        """Returns once the DAGs can be triggered."""
        self._airflow("db", "migrate")
        self._start("api-server", "airflow", "api-server")
        self._start("dag-processor", "airflow", "dag-processor")
        self._airflow("pools", "import", str(DAGS / "tagatlas_pools.json"))
        self._wait_for("api-server", self._log_in)
        self._wait_for("dag-processor", self._has_every_dag)

    def start_scheduler(self) -> None:
        # Its log server would listen on every interface.
        self._start("scheduler", "airflow", "scheduler", "--skip-serve-logs")
        self._wait_for("scheduler", lambda: self.api("GET", "monitor/health")["scheduler"]["status"] == "healthy")

    def password(self) -> str:
        """Airflow makes one up at its first start."""
        return json.loads((self.home / "passwords.json").read_text(encoding="utf-8"))[USER]

    def api(self, method: str, path: str, body: object = None) -> Any:
        response = self._http.request(method, f"{self.url}/api/v2/{path}", json=body, timeout=60)
        response.raise_for_status()
        return response.json()

    def check(self) -> None:
        for name, process in self.processes.items():
            if process.poll() is not None:
                raise StartError(f"The {name} stopped. See {self._log(name)}.")

    def _log_in(self) -> bool:
        self._http.get(f"{self.url}/api/v2/monitor/health", timeout=30)
        login = {"username": USER, "password": self.password()}
        token = self._http.post(f"{self.url}/auth/token", json=login, timeout=30).json()["access_token"]
        self._http.headers["Authorization"] = f"Bearer {token}"
        return True

    def _has_every_dag(self) -> bool:
        return self.api("GET", "dags")["total_entries"] >= len(list(DAGS.glob("*.py")))

    def _airflow(self, *arguments: str) -> None:
        self._start("setup", "airflow", *arguments)
        if self.processes["setup"].wait():
            raise StartError(f"`airflow {' '.join(arguments)}` failed. See {self._log('setup')}.")
        del self.processes["setup"]

    def _start(self, name: str, program: str, *arguments: str) -> None:
        with self._log(name).open("ab") as log:
            # In a session of its own, so that Ctrl-C reaches only this process, which then stops it.
            self.processes[name] = psutil.Popen(
                [str(PROGRAMS / program), *arguments],
                cwd=self.home,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _wait_for(self, name: str, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + SECONDS_TO_START
        while time.monotonic() < deadline:
            self.check()
            with suppress(requests.ConnectionError, requests.Timeout):
                if is_ready():
                    return
            time.sleep(0.5)
        raise StartError(f"The {name} did not answer within {SECONDS_TO_START} s. See {self._log(name)}.")

    def _log(self, name: str) -> Path:
        return self.home / "logs" / f"{name}.log"

"""The jobs of an ordinary night through the command, the Python API, and the commands that the DAG's tasks start.

Times are CPU seconds of all processes, with one worker. The method is `ith`, so that the interfaces' own cost shows.
A command's memory is that of all its processes, and the API's is what the caller gains.
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq

from pipeline.api import Collection
from pipeline.config import Settings
from pipeline.stages.running.registry import STAGE_NAMES
from tests.benchmarks.comparing import Cost, Row, measured
from tests.benchmarks.measuring import tagatlas

VARIABLES = {"RUN__METHOD": "ith", "COMPUTE__WORKERS": 1}


def interfaces(catalog):
    with TemporaryDirectory() as name:
        folder, photo = Path(name), catalog.photos["photo_id"][0].as_py()
        pq.write_table(catalog.photos, photos := folder / "photos.parquet")
        api = Collection(folder / "api", Settings(run={"method": "ith"}, compute={"workers": 1}))
        out, site = folder / "tags.csv", folder / "site"
        jobs = [
            (["import", photos], lambda: api.import_files(photos)),
            (["run"], api.run),
            (["status"], api.status),
            (["show", photo], lambda: api.show(photo)),
            (["export", "tags", out], lambda: api.export("tags", out)),
            (["report", "--out", site], lambda: api.report(site)),
            (["evaluate", "flickr", "--method", "popularity"], lambda: api.evaluate_flickr(methods="popularity")),
            (["prune"], api.prune),
            (["forget", "--photo", photo], lambda: api.forget(photos=photo)),
        ]
        for arguments, call in jobs:
            command = _commands(folder / "command", arguments)
            started = _childrens_seconds()
            with measured() as cost:
                call()
            cost.seconds += _childrens_seconds() - started
            yield Row(f"`{arguments[0]}` by the API", cost, "the command", command)
            if arguments[0] == "run":
                yield _dag(folder, photos, command, api.table("tags"))


def _dag(folder, photos, command, suggestions):
    Collection(folder / "dag", Settings()).import_files(photos)
    tasks = [["status"], *(["stage", name, "--run", "night"] for name in STAGE_NAMES), ["report"]]
    cost = _commands(folder / "dag", *tasks)
    is_same = all(Collection(folder / name, Settings()).table("tags") == suggestions for name in ("dag", "command"))
    return Row("`run` by the DAG's tasks", cost, "the command", command, None, "all three's tags compared", is_same)


def _commands(store, *commands):
    started = _childrens_seconds()
    peaks_gb = [tagatlas(*arguments, "--store", store, settings=VARIABLES).peak_gb for arguments in commands]
    return Cost(_childrens_seconds() - started, 1000 * max(peaks_gb))


def _childrens_seconds():
    return os.times().children_user + os.times().children_system

"""Starting a run: fixing the catalog, the settings and the code that it is computed from."""

import hashlib
import json
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from secrets import token_hex

import pipeline
from pipeline.config import Settings
from pipeline.errors import RunError
from pipeline.methods import check_method
from pipeline.stages.running.registry import STAGES
from pipeline.store.records import Plan, StageRecord, StoredTable
from pipeline.store.schemas import PHOTOS
from pipeline.store.store import Store

TAKEDOWN_CAUSE = "A takedown came while it was under way, so its work was deleted. Its next stage starts it over."


def new_run_id() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{token_hex(2)}"


def start_run(
    store: Store, run_id: str, settings: Settings, is_experiment: bool = False, is_restarted: bool = False
) -> Plan:
    check_method(settings.run.method)
    require_photos(store)
    plan = Plan(
        run_id=run_id,
        started_at=datetime.now(UTC),
        is_experiment=is_experiment,
        is_restarted=is_restarted,
        imports_since=store.imports_since(),
        # Before the catalog, so that no takedown falls between the two.
        takedowns_version=store.takedowns.version(),
        catalog_id=store.catalog.identity(),
        catalog_versions=store.catalog.versions(),
        settings=result_settings(settings),
        seed=settings.run.seed,
        code_version=code_version(),
    )
    store.run(run_id).start(plan)
    return plan


def require_photos(store: Store) -> None:
    if not store.catalog.count(PHOTOS):
        raise RunError(f"The store {store.files.root} has no photos. Add some with `tagatlas import` or `crawl`.")


def is_overtaken(store: Store, plan: Plan) -> bool:
    """Whether something was taken down after the run had fixed its catalog."""
    return store.takedowns.version() != plan.takedowns_version


def result_settings(settings: Settings) -> dict[str, object]:
    """The sections that shape a result. Keys and addresses are in none of them."""
    return settings.model_dump(mode="json", include={name for stage in STAGES.values() for name in stage.sections})


def stage_inputs(name: str, finished: dict[str, StageRecord]) -> dict[str, StoredTable]:
    tables = {table: stored for record in finished.values() for table, stored in record.tables.items()}
    return {table: tables[table] for table in STAGES[name].reads}


def stage_key(name: str, plan: Plan, finished: dict[str, StageRecord]) -> str:
    """Equal keys mean equal output. A stage that reads none of the run's tables reads the catalog."""
    catalog = [plan.catalog_id, plan.catalog_versions, plan.takedowns_version]
    data = [stored.digest for stored in stage_inputs(name, finished).values()] or catalog
    inputs = [name, plan.code_version, data, [plan.settings[section] for section in STAGES[name].sections]]
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()


@cache
def code_version() -> str:
    """The release, and a digest of the source, since a checkout changes between releases."""
    digest = hashlib.sha256()
    for path in sorted(Path(pipeline.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return f"{version('tagatlas')}+{digest.hexdigest()[:12]}"

"""Refreshes the report's site after every crawl, recompute, upkeep and evaluation, whether they passed or failed."""

from datetime import timedelta

from airflow.sdk import DAG, AssetTriggeredTimetable
from tagatlas_wiring import policy
from tagatlas_wiring.assets import ACTIVITY
from tagatlas_wiring.command import TagatlasOperator
from tagatlas_wiring.runs import MACROS

with DAG(
    "tagatlas_quality",
    doc_md=__doc__,
    schedule=AssetTriggeredTimetable(assets=ACTIVITY, batch_asset_events=True),
    catchup=False,
    max_active_runs=1,
    default_args=policy.DEFAULTS,
    user_defined_macros=MACROS,
    tags={"tagatlas"},
):
    TagatlasOperator(task_id="report", arguments=["report"], needs="store", execution_timeout=timedelta(hours=1))

"""Measures the methods once a week, keeps the results in the store, and asks for a report."""

from datetime import timedelta

from airflow.sdk import DAG, CronTriggerTimetable
from airflow.sdk.exceptions import AirflowSkipException
from tagatlas_wiring import policy
from tagatlas_wiring.assets import request_report
from tagatlas_wiring.command import TagatlasOperator
from tagatlas_wiring.runs import MACROS

SKIPPED = 99


class SkippingOperator(TagatlasOperator):
    """Only the command reads the settings, so only it can tell that there is nothing to do."""

    def _run(self, environment: dict[str, str]) -> tuple[int, str]:
        status, cause = super()._run(environment)
        if status == SKIPPED:
            raise AirflowSkipException(cause)
        return status, cause


with DAG(
    "tagatlas_evaluation",
    doc_md=__doc__,
    # Sundays, between the upkeep and the night's crawl. Unpaused on a Monday morning, it waits for the next.
    schedule=CronTriggerTimetable("0 18 * * 0", timezone="UTC", run_immediately=timedelta(0)),
    catchup=False,
    max_active_runs=1,
    allowed_run_types=["scheduled", "manual", "operator_triggered"],
    default_args=policy.DEFAULTS | policy.BACKFILL,
    user_defined_macros=MACROS,
    tags={"tagatlas"},
):
    annotation = SkippingOperator(
        task_id="annotation",
        arguments=["evaluate", "annotation", "--skip-if-unset"],
        execution_timeout=timedelta(hours=6),
    )
    flickr = TagatlasOperator(
        task_id="flickr",
        arguments=["evaluate", "flickr", "--protocol", "all"],
        needs="photos",
        execution_timeout=timedelta(hours=6),
    )
    [annotation, flickr] >> request_report()

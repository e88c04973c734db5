"""The assets that link the DAGs."""

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import Asset, BaseOperator

CATALOG = Asset("tagatlas_catalog")
"""A step of a crawl has written to the catalog."""
NEW_PHOTOS = Asset("tagatlas_new_photos")
"""The catalog was written to, and no crawl has work left. It starts a recompute."""
ACTIVITY = Asset("tagatlas_activity")
"""A crawl, a recompute, an evaluation or upkeep has ended, well or badly. It starts a report."""


def request_report() -> BaseOperator:
    """As a teardown, it runs after a failure too, and its own success does not hide that failure."""
    return EmptyOperator(task_id="request_report", outlets=[ACTIVITY]).as_teardown()

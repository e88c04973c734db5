"""The catalog's faults, a part at a time."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from pipeline.store.catalog import FAULT_KEY, QUARANTINE
from pipeline.store.delta import Table
from pipeline.store.files import Files
from pipeline.store.records import Import
from pipeline.store.streaming import among

FAULT_ORDER = ("source", *FAULT_KEY)


def fault_parts(files: Files, imports: Sequence[Import]) -> Iterator[pa.Table]:
    """Those of these imports, in no particular order."""
    ids = pa.array([record.import_id for record in imports], pa.string())
    return (among(part, "import_id", ids) for part in Table(files, "catalog/quarantine", QUARANTINE).parts())

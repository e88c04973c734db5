from datetime import UTC, datetime
from random import Random

import pyarrow as pa
import pytest

from pipeline.config import FileSettings
from pipeline.quality.at_once import find_failures_at_once
from pipeline.quality.parsed import Origin, Parsed
from pipeline.quality.validation import validate

IDS = ["1", "2", "3", "4", "5", "", "a\x01", "x" * 257, "x" * 256]
CELLS = {
    "photos": {
        "photo_id": IDS,
        "owner_id": IDS,
        "latitude": ["0", "90", "90.5", "-12.5", "north", None],
        "longitude": ["0", "-180", "181", "33.1", None],
        "views": ["0", "-1", "7", "many"],
        "uploaded_at": ["2020-01-02T03:04:05Z", "1990-01-01T00:00:00Z", "2999-01-01T00:00:00Z", None],
    },
    "similarities": {"photo_id": IDS, "neighbour_id": IDS, "similarity": ["0", "0.5", "-1", None]},
}


@pytest.mark.parametrize("dataset", CELLS)
def test_it_finds_what_great_expectations_finds(dataset):
    random, now = Random(0), datetime.now(UTC)
    table = pa.table({name: random.choices(cells, k=400) for name, cells in CELLS[dataset].items()})
    parsed = Parsed.from_table(table, FileSettings(), Origin(name="cells"))
    expected = validate(parsed, now)
    assert sum(check.failed > 0 for check in expected.checks) >= 5
    assert validate(parsed, now, find_failures_at_once) == expected

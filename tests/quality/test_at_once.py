from datetime import UTC, datetime
from itertools import product
from random import Random

import pyarrow as pa
import pytest

from pipeline.config import FileSettings
from pipeline.quality.at_once import find_failures_at_once
from pipeline.quality.expectations import TRUE, between
from pipeline.quality.parsed import Origin, Parsed
from pipeline.quality.rules import PRINTABLE, rule, rules_for
from pipeline.quality.suites import Suite
from pipeline.quality.validation import validate
from pipeline.store.schemas import DATASETS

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


def test_each_kind_of_expectation_agrees_with_the_library_at_its_edges():
    numbers = [-1, 0, 1, None, 2, 3]
    cases = [(TRUE, pa.array([True, None, False])), (PRINTABLE, pa.array(["é", "a\n", None, "\x7f", "\ufffd", " "]))]
    for bounds, strictness, kind in product([(0, 2), (0, None), (None, 2)], [(0, 0), (0, 1), (1, 0)], ["int32", "f8"]):
        cases.append((between(*bounds, *map(bool, strictness)), pa.array(numbers, pa.type_for_alias(kind))))
    in_use = {each.expectation.kind for name in DATASETS for each in rules_for(name, datetime.now(UTC))}
    assert in_use == {expectation.kind for expectation, _ in cases}

    rules = [rule("x", str(number), "", "", None, expectation) for number, (expectation, _) in enumerate(cases)]
    measures = {each.name: values for each, (_, values) in zip(rules, cases, strict=True)}
    ours, theirs = (
        {name: list(failed) for name, failed in find(rules, measures).items()}
        for find in (find_failures_at_once, Suite())
    )
    assert ours == theirs
    assert all(theirs.values())

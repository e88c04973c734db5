from collections import Counter
from unittest.mock import patch

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from pipeline.store import spool, streaming

SCHEMA = pa.schema({"word": pa.string(), "number": pa.int64()})
PARTS = st.lists(
    st.lists(st.tuples(st.text("aé😀", max_size=2), st.integers(0, 9)), max_size=12), min_size=1, max_size=6
)


def tables(parts):
    return (pa.Table.from_pylist([dict(zip(SCHEMA.names, row, strict=True)) for row in rows], SCHEMA) for rows in parts)


def rows_of(table):
    return [tuple(row.values()) for row in table.to_pylist()]


@given(PARTS, st.integers(1, 4), st.integers(1, 4))
def test_parts_sort_as_the_whole_does(parts, rows, blocks):
    with (
        patch.multiple(streaming, ROWS_A_BLOCK=rows, BLOCKS_A_STEP=blocks),
        patch.object(spool, "MOST_BYTES_HELD", 2000),
    ):
        found = pa.concat_tables(streaming.sorted_parts(tables(parts), "word", "number"))
    assert rows_of(found) == sorted(row for part in parts for row in part)


@given(PARTS, st.integers(1, 20))
def test_parts_sum_as_the_whole_does(parts, rows):
    expected = Counter()
    for word, number in (row for part in parts for row in part):
        expected[word] += number
    with patch.object(streaming, "ROWS_A_FOLD", rows):
        assert sorted(rows_of(streaming.summed(tables(parts), "word"))) == sorted(expected.items())

"""Sums, choices and sorting over a table that comes in parts, and is never held whole."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, islice
from tempfile import TemporaryFile, gettempdir
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import InputError

ROWS_A_FOLD = 100_000
# A merge holds one block of every part, which is a hundredth of the table, and reads a part's worth at a time.
ROWS_A_BLOCK = 1000
BLOCKS_A_STEP = 50


def among(part: pa.Table, column: str, wanted: pa.Array | pa.ChunkedArray) -> pa.Table:
    return part.filter(pc.is_in(part[column], wanted))


def folded(parts: Iterable[pa.Table], fold: Callable[[pa.Table], pa.Table]) -> pa.Table:
    """`fold` of all the parts, one or more. It must take its own result in place of the rows that this was made of."""
    held, rows, most = [], 0, ROWS_A_FOLD
    for part in parts:
        held.append(part)
        if (rows := rows + len(part)) > most:
            held = [fold(pa.concat_tables(held))]
            rows = len(held[0])
            most = max(ROWS_A_FOLD, 2 * rows)
    return fold(pa.concat_tables(held))


def summed(parts: Iterable[pa.Table], *keys: str) -> pa.Table:
    """A row for each distinct value of the keys, with the sums of the other columns."""

    def sums(table: pa.Table) -> pa.Table:
        others = [name for name in table.column_names if name not in keys]
        groups = table.group_by(keys, use_threads=False).aggregate([(name, "sum") for name in others])
        return groups.rename_columns([*keys, *others]).select(table.column_names)

    return folded(parts, sums)


def sorted_parts(parts: Iterator[pa.Table], *keys: str) -> Iterator[pa.Table]:
    """All parts, one or more, are read before this returns. Several wait in a temporary file that has no name."""
    order = [(name, "ascending") for name in keys]
    if len(firsts := list(islice(parts, 2))) == 1:
        return iter([firsts[0].sort_by(order)])
    schema, starts, spans = firsts[0].schema, [firsts[0].select(keys).schema.empty_table()], []
    with ExitStack() as stack:
        try:
            file = stack.enter_context(TemporaryFile())
            for part in chain((firsts.pop(0) for _ in range(2)), parts):
                blocks = part.sort_by(order).combine_chunks().to_batches(ROWS_A_BLOCK)
                for block in filter(len, blocks):
                    starts.append(pa.table(block.select(keys).take([0])))
                    spans.append((file.tell(), file.write(block.serialize())))
            file.flush()
        except OSError as error:
            raise InputError(
                f"Cannot sort in {gettempdir()}: {error.strerror}. Free some space there, or set TMPDIR."
            ) from error
        stack.pop_all()
    return _merged(
        file, [spans[n] for n in pc.sort_indices(pa.concat_tables(starts), order).to_pylist()], schema, order
    )


def _merged(
    file: IO[bytes], spans: Sequence[tuple[int, int]], schema: pa.Schema, order: list[tuple[str, str]]
) -> Iterator[pa.Table]:
    """The blocks come by their first rows, so whatever sorts before the latest block's first row is final."""
    held = schema.empty_table()
    with file:
        for step in range(0, len(spans), BLOCKS_A_STEP):
            blocks = []
            for offset, size in spans[step : step + BLOCKS_A_STEP]:
                file.seek(offset)
                blocks.append(pa.ipc.read_record_batch(file.read(size), schema))
            held = pa.Table.from_batches([*held.to_batches(), *blocks]).combine_chunks()
            rows = pc.sort_indices(held, order)
            final = pc.index(rows, len(held) - len(blocks[-1])).as_py()
            yield held.take(rows[:final])
            held = held.take(rows[final:])
    yield held

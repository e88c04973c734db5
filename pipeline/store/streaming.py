"""Sums, choices and sorting over a table that comes in parts, and is never held whole."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import ExitStack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.store.spool import Spool

ROWS_A_FOLD = 100_000
# A merge holds a block of every part, which is a hundredth of the table.
ROWS_A_BLOCK = 1000
BLOCKS_A_STEP = 50


def among(part: pa.Table, column: str, wanted: pa.Array | pa.ChunkedArray) -> pa.Table:
    return part.filter(pc.is_in(part[column], wanted))


def is_listed(ids: pa.ChunkedArray, listed: Set[str]) -> pa.ChunkedArray:
    """For many parts and one list, which Arrow would hash again for each part, however long."""
    if len(listed) > len(ids):
        listed = {each for each in ids.unique().to_pylist() if each in listed}
    return pc.is_in(ids, pa.array(set(listed), pa.string()))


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


def dealt(parts: Iterable[pa.Table], pile_numbers: Callable[[pa.Table], np.ndarray]) -> Iterator[pa.Table]:
    """The rows again, a pile at a time and by ascending number. They wait in a spool."""
    piles = defaultdict(list)
    with Spool() as spool:
        for part in parts:
            numbers, part = pile_numbers(part), part.combine_chunks()
            for number in np.unique(numbers):
                piles[number].append(spool.put(part.take(np.flatnonzero(numbers == number))))
        for number in sorted(piles):
            yield pa.concat_tables(load() for load in piles[number])


def sorted_parts(parts: Iterable[pa.Table], *keys: str) -> Iterator[pa.Table]:
    """All parts, one or more, are read before this returns. They wait in a spool, as sorted blocks."""
    order = [(name, "ascending") for name in keys]
    firsts, blocks = [], []
    with Spool() as spool:
        for part in parts:
            # Or else each `take` would join the chunks again.
            part, rows = part.combine_chunks(), pc.sort_indices(part, order)
            blocks += [spool.put(part.take(rows[at : at + ROWS_A_BLOCK])) for at in range(0, len(part), ROWS_A_BLOCK)]
            firsts.append(part.select(keys).take(rows[::ROWS_A_BLOCK]))
        blocks = [blocks[at] for at in pc.sort_indices(pa.concat_tables(firsts), order).to_pylist()]
        return _merged(blocks, part.schema, order, spool.pop_all())


def _merged(
    blocks: list[Callable[[], pa.Table]], schema: pa.Schema, order: list[tuple[str, str]], spool: ExitStack
) -> Iterator[pa.Table]:
    """The blocks come by their first rows, so whatever sorts before the latest block's first row is final."""
    held = schema.empty_table()
    with spool:
        for step in range(0, len(blocks), BLOCKS_A_STEP):
            loaded = [load() for load in blocks[step : step + BLOCKS_A_STEP]]
            held = pa.concat_tables([held, *loaded]).combine_chunks()
            rows = pc.sort_indices(held, order)
            final = pc.index(rows, len(held) - len(loaded[-1])).as_py()
            yield held.take(rows[:final])
            held = held.take(rows[final:])
    yield held

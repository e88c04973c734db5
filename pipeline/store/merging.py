"""Makes one row of those that have the same key: within a file, and between a write and the catalog."""

from collections.abc import Callable
from functools import partial
from math import ceil

import numpy as np
import pyarrow as pa

from pipeline.store import spool as spooling
from pipeline.store.keys import Keys, hashes_of, joined_keys
from pipeline.store.schemas import Dataset
from pipeline.store.spool import Shelf, Spool

# These stay true once any write has made them so.
ORIGIN_FLAGS = ("is_imported", "is_crawled")
PHOTO_FLAGS = ("was_placed",)


def merge_repeats(dataset: Dataset, rows: pa.Table) -> pa.Table:
    """One row for each key, in order of first appearance.

    Each fact is from the row that observed it last; among equals, from the last row. What has no rule is the first's.
    """
    keys = joined_keys(rows, dataset.key).combine_chunks().dictionary_encode()
    if len(keys.dictionary) == len(rows):
        return rows
    key_numbers = keys.indices.to_numpy()

    def winners(merits: pa.ChunkedArray) -> np.ndarray:
        is_known = merits.is_valid().to_numpy()
        known = np.flatnonzero(is_known)[np.argsort(merits.drop_null().cast(pa.int64()).to_numpy(), kind="stable")]
        worst_first = np.concatenate([np.flatnonzero(~is_known)[::-1], known])
        best = np.zeros(len(keys.dictionary), np.int64)
        np.maximum.at(best, key_numbers[worst_first], np.arange(len(rows)))
        return worst_first[best]

    chosen = dict.fromkeys(rows.column_names, winners(pa.chunked_array([pa.nulls(len(rows))])))
    chosen |= dict.fromkeys(("observed_at", "source"), winners(rows["observed_at"]))
    for fact, columns in dataset.facts.items():
        chosen |= dict.fromkeys((*columns, f"{fact}_observed_at"), winners(rows[f"{fact}_observed_at"]))
    chosen |= {flag: winners(rows[flag]) for flag in (*ORIGIN_FLAGS, *PHOTO_FLAGS) if flag in rows.column_names}
    if "image_url" in rows.column_names:
        chosen["image_url"] = winners(rows["image_url"].is_valid())
    return pa.table([rows[name].take(chosen[name]) for name in rows.column_names], schema=rows.schema)


def merge_chunks(dataset: Dataset, chunks: Shelf[pa.Table], spool: Spool) -> Shelf[pa.Table]:
    """As `merge_repeats` of them all, though in another order.

    Rows whose key may be repeated are dealt by its hash into piles of a chunk's size, and each pile is merged alone.
    """
    hashes = [hashes_of(joined_keys(chunk, dataset.key)) for chunk in chunks]
    repeated = Keys.of(hashes).repeated()
    piles: list[list[Callable[[], pa.Table]]] = [[] for _ in range(ceil(len(repeated.hashes) / spooling.ROWS_A_CHUNK))]
    single = []
    for load, own in zip(chunks.loaders, hashes, strict=True):
        if (is_single := repeated.positions(own) < 0).all():
            single.append(load)
            continue
        if is_single.any():
            single.append(partial(lambda load, is_kept: load().filter(is_kept), load, pa.array(is_single)))
        chunk, pile_numbers = load(), np.where(is_single, -1, own % len(piles))
        for number in np.unique(pile_numbers[~is_single]):
            piles[number].append(spool.put(chunk.take(np.flatnonzero(pile_numbers == number))))
    joined = (pa.concat_tables(Shelf(pile), promote_options="default") for pile in piles if pile)
    return Shelf(single) + spool.shelve(merge_repeats(dataset, rows) for rows in joined)

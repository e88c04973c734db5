"""The two hot loops: what each key says about the items, and what all keys of a photo say together."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from pipeline.compiling import kernel

SUM, RELATIVE, BEST, SUPPORT = range(STATISTICS := 4)


class Csr(NamedTuple):
    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, matrix: sp.csr_array) -> "Csr":
        # Copies, so that every caller's arrays have one type, and one compilation serves.
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data.astype(np.float32))

    def matrix(self, width: int) -> sp.csr_array:
        starts = self.starts.astype(sp.get_index_dtype(maxval=len(self.columns)))
        return sp.csr_array((self.values, self.columns, starts), (len(starts) - 1, width))


@kernel
def _keep_best(items: np.ndarray, count: int, scores: np.ndarray, most: int) -> int:
    """Move the `most` best of `items[:count]` to the front, and return their number."""
    if count <= most:
        return count
    low, high = 0, count - 1
    while low < high:
        pivot, left, right = scores[items[most - 1]], low, high
        while left <= right:
            while scores[items[left]] > pivot:
                left += 1
            while scores[items[right]] < pivot:
                right -= 1
            if left <= right:
                items[left], items[right] = items[right], items[left]
                left, right = left + 1, right - 1
        if right < most - 1:
            low = left
        if most - 1 < left:
            high = right
    return most


@kernel
def profile(
    photos_of_key: Csr, items: Csr, voters: np.ndarray, item_count: int, doubt: float, most: int, capacity: int
) -> tuple[Csr, np.ndarray, np.ndarray]:
    """For each key, its `most` likeliest items: Σ over voters of their share of photos with it, over voters + `doubt`.

    Photos are numbered in the order of their voters. Also returns each entry's voters, and each key's.
    """
    keys = len(photos_of_key.starts) - 1
    starts, turnout = np.zeros(keys + 1, np.int64), np.zeros(keys, np.float32)
    columns, values, support = (
        np.empty(capacity, np.int32),
        np.empty(capacity, np.float32),
        np.empty(capacity, np.int32),
    )
    shares, votes = np.zeros(item_count, np.float32), np.zeros(item_count, np.int32)
    last_ballot, touched = np.full(item_count, -1), np.empty(item_count, np.int32)
    photos, filled = photos_of_key.columns, 0
    for key in range(keys):
        count, first, stop = 0, photos_of_key.starts[key], photos_of_key.starts[key + 1]
        while first < stop:
            last = first + 1
            while last < stop and voters[photos[last]] == voters[photos[first]]:
                last += 1
            share = np.float32(1 / (last - first))
            for photo in photos[first:last]:
                for entry in range(items.starts[photo], items.starts[photo + 1]):
                    item = items.columns[entry]
                    shares[item] += share
                    if last_ballot[item] != first:
                        last_ballot[item] = first
                        if votes[item] == 0:
                            touched[count] = item
                            count += 1
                        votes[item] += 1
            turnout[key] += 1
            first = last
        for item in touched[: _keep_best(touched, count, shares, most)]:
            columns[filled], values[filled], support[filled] = item, shares[item] / (turnout[key] + doubt), votes[item]
            filled += 1
        starts[key + 1] = filled
        for item in touched[:count]:
            shares[item], votes[item] = 0, 0
    return Csr(starts, columns[:filled].copy(), values[:filled].copy()), support[:filled].copy(), turnout


class Tables(NamedTuple):
    """Every source's table, one below the other."""

    entries: Csr
    support: np.ndarray
    source_of_key: np.ndarray
    weights: np.ndarray
    """For each source, how much it counts in choosing candidates."""
    clarity: np.ndarray
    """For each key, how much it counts in choosing a reason."""
    is_open: np.ndarray
    """For each item, whether it is open to every owner."""
    opened: Csr
    """For each owner, the other items that are open to them, sorted."""
    statistics: np.ndarray
    """Which of a candidate's (sources, statistics) are features."""


@kernel
def gather(
    contexts: Csr,
    owners: np.ndarray,
    barred: Csr,
    tables: Tables,
    items: np.ndarray,
    codes: np.ndarray,
    why: np.ndarray,
) -> None:
    """Fill `items` (photos, candidates) and `why`, each one's clearest entry.

    Each candidate in turn gets a row of `codes`, which begins with its statistics, as `forest.coded` gives them.
    """
    entries, item_count, filled = tables.entries, len(tables.is_open), 0
    out = np.zeros((items.shape[1], len(tables.weights), STATISTICS), np.float32)
    bits = out.reshape((items.shape[1], -1)).view(np.int32)
    rough, touched = np.zeros(item_count, np.float32), np.empty(item_count, np.int32)
    slots = np.full(item_count, -1, np.int32)
    clearest = np.zeros(items.shape[1], np.float32)
    for photo in range(len(items)):
        count, own_keys = 0, range(contexts.starts[photo], contexts.starts[photo + 1])
        for at in own_keys:
            key = contexts.columns[at]
            source = tables.source_of_key[key]
            weight = contexts.values[at] * tables.weights[source]
            for entry in range(entries.starts[key], entries.starts[key + 1]):
                item = entries.columns[entry]
                if rough[item] == 0:
                    touched[count], rough[item] = item, 1e-20
                    count += 1
                rough[item] += weight * entries.values[entry]
        for item in barred.columns[barred.starts[photo] : barred.starts[photo + 1]]:
            rough[item] = 0
        opened = tables.opened.columns[tables.opened.starts[owners[photo]] : tables.opened.starts[owners[photo] + 1]]
        for item in touched[:count]:
            if not tables.is_open[item]:
                place = np.searchsorted(opened, item)
                if place == len(opened) or opened[place] != item:
                    rough[item] = 0
        chosen = 0
        for item in touched[: _keep_best(touched, count, rough, items.shape[1])]:
            if rough[item] > 0:
                items[photo, chosen], slots[item] = item, chosen
                chosen += 1

        clearest[:], out[:] = 0, 0
        for at in own_keys:
            key = contexts.columns[at]
            source = tables.source_of_key[key]
            for entry in range(entries.starts[key], entries.starts[key + 1]):
                slot = slots[entries.columns[entry]]
                if slot >= 0:
                    value = entries.values[entry]
                    out[slot, source, SUM] += contexts.values[at] * value
                    if value > out[slot, source, BEST]:
                        out[slot, source, BEST] = value
                        out[slot, source, SUPPORT] = tables.support[entry]
                    if value * tables.clarity[key] > clearest[slot]:
                        clearest[slot], why[photo, slot] = value * tables.clarity[key], entry
        for source in range(out.shape[1]):
            top = np.float32(1e-20)
            for slot in range(chosen):
                top = max(top, out[slot, source, SUM])
            for slot in range(chosen):
                out[slot, source, RELATIVE] = out[slot, source, SUM] / top
        for slot in range(chosen):
            for column, statistic in enumerate(tables.statistics):
                codes[filled, column] = bits[slot, statistic] >> 16
            filled += 1
        for item in touched[:count]:
            rough[item], slots[item] = 0, -1

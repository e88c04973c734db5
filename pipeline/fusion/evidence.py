"""Many sources as one: each photo's candidates, their features, and the reason for each."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from pipeline.fusion import kernels
from pipeline.fusion.forest import coded
from pipeline.fusion.matrices import side_by_side
from pipeline.fusion.sources import Source, Span, Survey
from pipeline.hypergraph.kernels import read_only

BY_COUNT = re.compile(r"\[([^|]*)\|([^]]*)\]")
EMPTY_WORDS = (
    r"^([a-z]{1,2}|img[a-z]?|dsc[a-z]?|crw|pict|jpe?g|untitled|photo|image|and|for|from|near|with|canon|nikon|sony)$"
    r"|(^| )(#|[a-z]|the|of|at|in|on|to|and|from|with|my)( |$)"
)
CANDIDATES = 60
LAST_RESORT = 1e-4


@dataclass(frozen=True)
class Candidates:
    """One entry for each pair of a photo and an item."""

    rows: np.ndarray
    """Positions among the photos asked about, ascending."""
    item_nums: np.ndarray
    features: np.ndarray
    bonus: np.ndarray
    has_company: np.ndarray
    familiarity: np.ndarray
    why: np.ndarray
    """The table entry that explains it best."""

    def where(self, entries: np.ndarray) -> "Candidates":
        return Candidates(*(column[entries] for column in vars(self).values()))


@dataclass(frozen=True)
class Evidence:
    """About the photos that a survey asked about, in its order."""

    owners: np.ndarray
    has_company: np.ndarray
    familiarity: np.ndarray
    contexts: sp.csr_array
    barred: sp.csr_array
    tables: kernels.Tables
    photo_traits: np.ndarray
    item_traits: np.ndarray
    bonus: np.ndarray
    spans: list[Span]
    reasons: list[tuple[str, pa.Array | None, int]]
    """For each source: its words, the names of its keys, and its first key."""
    most: int

    @classmethod
    def of(
        cls,
        survey: Survey,
        item_traits: list[np.ndarray],
        barred: sp.csr_array,
        is_open: np.ndarray,
        opened: sp.csr_array,
        wanted: int,
    ) -> Self:
        sources = [source.trimmed() for source in survey.sources]
        polls = [source.poll for source in sources]
        key_counts = [poll.table.shape[0] for poll in polls]
        first_keys = np.cumsum([0, *key_counts]).tolist()
        is_feature = np.ones((len(sources), kernels.STATISTICS), bool)
        is_feature[:, kernels.SUPPORT] = is_feature[:, kernels.BEST] = [poll.support is not None for poll in polls]
        tables = kernels.Tables(
            entries=kernels.Csr(
                np.cumsum(np.concatenate([[0], *(np.diff(poll.table.indptr) for poll in polls)]), dtype=np.int64),
                np.concatenate([poll.table.indices for poll in polls], dtype=np.int32),
                np.concatenate([poll.table.data for poll in polls], dtype=np.float32),
            ),
            support=np.concatenate(
                [np.ones(table.nnz, np.int32) if support is None else support for table, support, _ in polls]
            ),
            source_of_key=np.repeat(np.arange(len(sources), dtype=np.int32), key_counts),
            weights=np.array([source.weight for source in sources], np.float32),
            clarity=np.concatenate([_clarity(source) for source in sources], dtype=np.float32),
            is_open=is_open,
            opened=kernels.Csr.of(opened),
            statistics=np.flatnonzero(is_feature),
        )
        return cls(
            owners=survey.facts.owners[survey.rows],
            has_company=survey.has_company,
            familiarity=np.ones(len(survey.rows), np.float32) if survey.familiarity is None else survey.familiarity,
            contexts=side_by_side([source.contexts for source in sources]),
            barred=barred,
            tables=tables,
            photo_traits=coded(np.column_stack(survey.traits)),
            item_traits=coded(np.column_stack(item_traits)),
            bonus=np.zeros(len(is_open), np.float32) if survey.bonus is None else survey.bonus.astype(np.float32),
            spans=[span for span in survey.spans if span.family not in survey.without],
            reasons=[(s.reason, s.key_names, first) for s, first in zip(sources, first_keys, strict=False)],
            most=max(CANDIDATES, wanted),
        )

    @property
    def width(self) -> int:
        """How many features a candidate has."""
        traits = self.photo_traits.shape[1] + self.item_traits.shape[1]
        return len(self.tables.statistics) + traits + 3 * len(self.spans)

    def candidates(self, rows: np.ndarray) -> Candidates:
        items, why = np.full((len(rows), self.most), -1, np.int32), np.zeros((len(rows), self.most), np.int64)
        codes = np.empty((items.size, self.width), np.int16)
        contexts, barred = (kernels.Csr.of(matrix[rows]) for matrix in (self.contexts, self.barred))
        kernels.gather(contexts, self.owners[rows], barred, read_only(self.tables), items, codes, why)
        found = np.flatnonzero(items >= 0)
        asked, item_nums = rows[found // self.most], items.ravel()[found]
        spans = [coded(np.column_stack(span.features(asked, item_nums))) for span in self.spans]
        codes = codes[: len(found)]
        traits = [self.photo_traits.take(asked, 0), self.item_traits.take(item_nums, 0), *spans]
        np.concatenate(traits, axis=1, out=codes[:, len(self.tables.statistics) :])
        of_photos = self.has_company[asked], self.familiarity[asked]
        return Candidates(asked, item_nums, codes, self.bonus[item_nums], *of_photos, why.ravel()[found])

    def explain(self, why: np.ndarray) -> pa.Array:
        entries, inverse = np.unique(why, return_inverse=True)
        keys = np.searchsorted(self.tables.entries.starts, entries, "right") - 1
        texts = np.empty(len(entries), object)
        for number, (reason, key_names, first_key) in enumerate(self.reasons):
            own = np.flatnonzero(self.tables.source_of_key[keys] == number)
            names = key_names.take(keys[own] - first_key).to_pylist() if key_names else [""] * len(own)
            one, many = (BY_COUNT.sub(rf"\{side}", reason or "Several weak signs agree") for side in (1, 2))
            counts = self.tables.support[entries[own]].tolist()
            texts[own] = [
                (one if n == 1 else many).format(count=n, key=key) for n, key in zip(counts, names, strict=True)
            ]
        return pa.array(texts, pa.string()).take(inverse)


def _clarity(source: Source) -> np.ndarray:
    """A word like `the` or `IMG` may help the trees, but it is no reason to give a person."""
    clarity = np.full(source.poll.table.shape[0], source.clarity if source.reason else LAST_RESORT, np.float32)
    if names := source.key_names:
        clarity[np.asarray(pc.match_substring_regex(names.cast(pa.string()), EMPTY_WORDS))] *= 1e-6
    return clarity

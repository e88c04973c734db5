"""A source of evidence ties photos to keys, and keys to items: tags, or places."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from pipeline.fusion import kernels
from pipeline.fusion.facts import Facts
from pipeline.fusion.lore import Lore
from pipeline.fusion.matrices import column_sizes, normalised, paired_with, row_sizes, with_data

CROWD_DOUBT, OWN_DOUBT = 1.5, 0.5

Keys = Callable[[Facts], sp.csr_array]


class Poll(NamedTuple):
    table: sp.csr_array
    """(keys, items): roughly the chance of the item, given the key."""
    support: np.ndarray | None = None
    """For each entry of the table, how many photographers or uploads stand behind it."""
    turnout: np.ndarray | None = None
    """For each key, how many had a say."""


@dataclass(frozen=True)
class Source:
    family: str
    """The name by which `fused.without` leaves it out."""
    contexts: sp.csr_array
    """(photos asked about, keys)"""
    poll: Poll
    weight: float
    """How much it counts in choosing candidates."""
    reason: str = ""
    """It may name `{count}`, an entry's support, and `{key}`. `[a|b]` is a for a count of one, and b for more."""
    clarity: float = 1
    """How much it counts in choosing a reason."""
    key_names: pa.Array | None = None

    def only_for(self, is_kept: np.ndarray) -> "Source":
        """It says nothing of the other photos."""
        return replace(self, contexts=sp.diags_array(is_kept.astype(np.float32), format="csr") @ self.contexts)

    def trimmed(self) -> "Source":
        """Without the keys that no photo has."""
        used, (table, support, _) = np.flatnonzero(column_sizes(self.contexts)), self.poll
        if support is not None:
            support = sp.csr_array((support, table.indices, table.indptr), table.shape)[used].data
        names = self.key_names and self.key_names.take(used)
        return replace(self, contexts=self.contexts[:, used], poll=Poll(table[used], support), key_names=names)


@dataclass(frozen=True)
class Span:
    """Where photos and items lie in space or time. Their distance is a feature."""

    family: str
    photos: np.ndarray
    items: np.ndarray
    spreads: np.ndarray
    """Of each item."""

    def features(self, rows: np.ndarray, item_nums: np.ndarray) -> list[np.ndarray]:
        offsets, spreads = self.photos[rows] - self.items[item_nums], self.spreads[item_nums]
        distances = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
        return [distances, spreads, distances / (spreads + 1e-6)]


@dataclass
class Survey:
    """Builds the sources about one kind of item, for some photos."""

    kind: str
    lore: Lore
    facts: Facts
    """About all photos of their owners."""
    rows: np.ndarray
    without: tuple[str, ...]
    sources: list[Source] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    traits: list[np.ndarray] = field(default_factory=list)
    """Numbers that describe each photo asked about, whatever the item."""
    bonus: np.ndarray | None = None
    """For each item, log odds that count in choosing between rivals, and not in its probability."""
    familiarity: np.ndarray | None = None
    """For each photo, the chance that its answer is among the items at all."""
    has_company: np.ndarray = field(init=False)
    """For each, whether it has tags or, for places, its upload has positions. The two kinds are calibrated apart."""

    @property
    def items(self) -> sp.csr_array:
        return self.facts.items(self.kind)

    @cached_property
    def donors(self) -> np.ndarray:
        return donors_of(self.items)

    @cached_property
    def crowd_word(self) -> str:
        [are_owners] = self.recall("witnesses", lambda every: [every.witnesses.max() == every.owners.max()])
        return "{count} " + (
            "[photographer|photographers]" if are_owners else "[photographer or upload|photographers or uploads]"
        )

    def recall(self, name: str, work: Callable[[Facts], Any]) -> Any:
        """A piece of the lore. `work` is given the facts about all photos."""
        return self.lore.recall(f"{self.kind}: {name}", lambda corpus: work(corpus.facts))

    def add(self, source: Source) -> Source:
        source = replace(source, reason=source.reason.replace("{crowd}", self.crowd_word))
        if source.family not in self.without:
            self.sources.append(source)
            self.traits += [] if source.poll.turnout is None else [source.contexts @ source.poll.turnout]
        return source

    def add_opinions(self, opinions: list[Source]) -> None:
        """A new photo has none, and the trees must be able to tell that from a low one."""
        for opinion in opinions:
            self.add(opinion)
            self.traits.append(opinion.contexts @ row_sizes(opinion.poll.table) > 0)

    def crowd(
        self, family: str, name: str, keys: Keys, most: int, weight: float, reason: str = "", **options: Any
    ) -> Source:
        """What everyone's photos with the same key have."""
        contexts = normalised(keys(self.facts)[self.rows])
        return self.add(
            Source(family, contexts, self.crowd_poll(name, keys, most, contexts), weight, reason, **options)
        )

    def crowd_poll(
        self, name: str, keys: Keys, most: int, asked: sp.csr_array | None = None, doubt: float = CROWD_DOUBT
    ) -> Poll:
        """Each witness has one vote, however many photos."""
        asked = None if self.lore.is_for_keeps else asked
        return Poll(
            *self.recall(
                name, lambda every: poll(keys(every), every.items(self.kind), every.witnesses, doubt, most, asked)
            )
        )

    def own(
        self,
        family: str,
        keys: sp.csr_array,
        most: int,
        weight: float,
        reason: str = "",
        key_names: pa.Array | None = None,
    ) -> Source:
        """What the same owner's photos with the same key have. Each upload batch has one vote."""
        keys, old_keys = paired_with(self.facts.owners, keys)
        contexts, names = normalised(keys[self.rows]), key_names and pa.DictionaryArray.from_arrays(old_keys, key_names)
        found = poll(keys, self.items, self.facts.batches, OWN_DOUBT, most, contexts)
        return self.add(Source(family, contexts, found, weight, reason, key_names=names))


def donors_of(items: sp.csr_array) -> np.ndarray:
    """The photos that have an item. One that has none says nothing against any."""
    return np.flatnonzero(row_sizes(items))


def poll(
    keys: sp.csr_array, items: sp.csr_array, voters: np.ndarray, doubt: float, most: int, asked: sp.csr_array | None
) -> Poll:
    """Given `asked`, only its columns' keys are worked out."""
    donors = donors_of(items)
    donors = donors[np.argsort(voters[donors], kind="stable")]
    held = keys[donors]
    if asked is not None:
        held = with_data(held, (column_sizes(asked) > 0)[held.indices])
        held.eliminate_zeros()
    photos_of_key, items = held.T.tocsr(), items[donors]
    capacity = int(np.minimum(photos_of_key @ row_sizes(items).astype(float), most).sum())
    arrays = kernels.Csr.of(photos_of_key), kernels.Csr.of(items), voters[donors].astype(np.int64)
    found, support, turnout = kernels.profile(*arrays, items.shape[1], float(doubt), most, capacity)
    return Poll(found.matrix(items.shape[1]), support, turnout)

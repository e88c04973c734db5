"""Which keys become which: by the user's lists, as word forms and as misspellings."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from scipy import sparse

from pipeline.config import TagSettings
from pipeline.parallel import Workers
from pipeline.tags.candidates import close_pairs
from pipeline.tags.company import Company, Scenes
from pipeline.tags.evidence import (
    LEAST_POINTS,
    LEAST_RATIO,
    familiarities,
    is_word_form,
    letter_runs,
    misspelling_points,
    slip_evidence,
)
from pipeline.tags.lists import UserLists
from pipeline.tags.variants import can_be_misspelt, stems, word_form_pairs

# Real catalogs settle in three or four rounds.
MOST_ROUNDS = 20


@dataclass(frozen=True)
class Link:
    """One step from a key to the key that replaces it."""

    target: int
    outcome: str
    evidence: str


@dataclass(frozen=True)
class _Candidates:
    keys: Sequence[str]
    runs: sparse.csr_array
    """From `letter_runs`."""
    pairs: np.ndarray
    """(n, 2) positions of similar keys."""
    is_form: np.ndarray
    """For each pair, whether it differs by a plural or accents. If not, it can only be a misspelling."""
    is_listed: np.ndarray
    """For each key, whether it is blocked or in a synonym. Its forms follow it, even if they are commoner."""
    is_fixed: np.ndarray
    """For each key, whether the user has settled what becomes of it."""
    _letters: dict[tuple[int, int], tuple[float, float]] = field(default_factory=dict)

    def letters(self, typos: np.ndarray, words: np.ndarray) -> np.ndarray:
        """The `slip_evidence` of pairs. Most come up again in every round."""
        pairs = list(zip(typos.tolist(), words.tolist(), strict=True))
        for typo, word in set(pairs).difference(self._letters):
            self._letters[typo, word] = slip_evidence(self.keys[typo], self.keys[word])
        return np.array([self._letters[pair] for pair in pairs]).reshape(-1, 2)


def link_keys(
    photos: pa.Table,
    keys: Sequence[str],
    tagged: sparse.csr_array,
    lists: UserLists,
    settings: TagSettings,
    workers: Workers,
) -> dict[int, Link]:
    """Link each key that is replaced to its replacement. `tagged` is photos by `keys`.

    The first round sees every key, however rare. Merging and dropping change the evidence, so further rounds look at
    the cleaned catalog until they find nothing. That is why cleaning it again finds nothing either.
    """
    links = _listed_links(keys, lists)
    is_blocked, is_kept, is_named = (_among(keys, chosen) for chosen in (lists.block, lists.keep, lists.names))
    is_listed = is_blocked | is_named
    is_listed[list(links)] = True
    if not settings.merge and not lists.block:
        return links

    pairs, is_form = _similar_pairs(keys, workers)
    may_absorb = is_blocked[final_keys(links, len(keys))] | settings.merge
    candidates = _Candidates(keys, letter_runs(keys), pairs, is_form, is_listed, is_listed | is_kept)
    scenes, key_array, current = Scenes(photos), pa.array(keys, pa.large_string()), tagged
    for done in range(MOST_ROUNDS):
        found = _propose(candidates, Company(scenes, key_array, current), column_counts(current), may_absorb)
        if done and not found:
            break
        links = _without_chains(links | found)
        final = final_keys(links, len(keys))
        current = relabel(tagged, final, len(keys))
        current.data = (((column_counts(current) >= settings.min_photos) | is_kept) & ~is_blocked)[current.indices]
        current.eliminate_zeros()
    return links


def final_keys(links: dict[int, Link], count: int) -> np.ndarray:
    """For each key, the key at the end of its links."""
    final = np.arange(count)
    final[list(links)] = [link.target for link in links.values()]
    while (final != (further := final[final])).any():
        final = further
    return final


def relabel(tagged: sparse.csr_array, labels: np.ndarray, count: int) -> sparse.csr_array:
    """Move column c of a boolean matrix to `labels[c]`, or drop it where that is -1. Indices come out sorted."""
    is_kept = labels >= 0
    # Wider indices here would widen those of the product.
    columns, offsets = labels[is_kept].astype(np.int32), np.cumsum(np.r_[False, is_kept], dtype=np.int32)
    moved = tagged @ sparse.csr_array((np.ones(len(columns), bool), columns, offsets), (len(labels), count))
    moved.sort_indices()
    return moved


def column_counts(tagged: sparse.csr_array) -> np.ndarray:
    counts = np.zeros(tagged.shape[1], np.int64)
    np.add.at(counts, tagged.indices, 1)  # `np.bincount` would first copy the indices as int64.
    return counts


def _among(keys: Sequence[str], chosen: Container[str]) -> np.ndarray:
    return np.array([key in chosen for key in keys], bool)


def _listed_links(keys: Sequence[str], lists: UserLists) -> dict[int, Link]:
    """Synonyms, and the forms of blocked words. Those need no evidence: the blocked word may be in no photo."""
    position = {key: number for number, key in enumerate(keys)}
    links = {
        position[source]: Link(position[target], "synonym", "tags.synonyms says so")
        for source, target in lists.synonyms.items()
        if source not in lists.block
    }
    blocked = {stem: position[key] for key in sorted(lists.block) for stem in stems(key)}
    for key in keys if blocked else ():
        if key not in lists and (shared := blocked.keys() & stems(key)):
            links[position[key]] = Link(blocked[min(shared)], "word_form", "if it is not, add it to tags.keep")
    return links


def _similar_pairs(keys: Sequence[str], workers: Workers) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of positions, each pair once, and which of them are word forms."""
    words = np.flatnonzero([can_be_misspelt(key) for key in keys])
    forms = np.sort(np.array(word_form_pairs(keys), np.int64).reshape(-1, 2))
    close = words[close_pairs([keys[word] for word in words.tolist()], workers)]
    pairs = np.concatenate([forms, close])
    first = np.unique(pairs[:, 0] * len(keys) + pairs[:, 1], return_index=True)[1]
    return pairs[first], first < len(forms)


def _propose(candidates: _Candidates, company: Company, photos: np.ndarray, may_absorb: np.ndarray) -> dict[int, Link]:
    """The best link of each key that has one. Links lead to commoner or listed keys, so they form no circle."""
    keys, counts = candidates.keys, company.witness_counts
    standing = np.argsort(np.lexsort((-np.arange(len(keys)), photos, counts)))
    first, second = candidates.pairs.T
    rare, common = np.where(standing[first] < standing[second], (first, second), (second, first))
    source, target = np.where(candidates.is_form & candidates.is_listed[rare], (common, rare), (rare, common))
    is_open = (counts[rare] > 0) & ~candidates.is_fixed[source] & may_absorb[target]
    is_open &= candidates.is_form | (counts[common] >= LEAST_RATIO * counts[rare])
    forms, typos = np.flatnonzero(is_open & candidates.is_form), np.flatnonzero(is_open & ~candidates.is_form)

    def typo_points(pairs: np.ndarray, likeness: np.ndarray) -> np.ndarray:
        typo, word = source[pairs], target[pairs]
        familiarity = familiarities(candidates.runs, counts > 0, typo, word)
        return misspelling_points(candidates.letters(typo, word), (counts[typo], counts[word]), likeness, familiarity)

    # Company is the dearest evidence, and most pairs fall short even with the best.
    typos = typos[typo_points(typos, np.ones(len(typos))) >= LEAST_POINTS]
    weighed, likeness, points = np.r_[forms, typos], np.zeros(len(source)), np.full(len(source), -np.inf)
    likeness[weighed] = company.likeness(rare[weighed], common[weighed])
    points[typos] = typo_points(typos, likeness[typos])
    for pair in forms.tolist():
        if is_word_form(keys[source[pair]], keys[target[pair]], counts[rare[pair]], likeness[pair]):
            points[pair] = np.inf

    links, offers = {}, np.flatnonzero(points >= LEAST_POINTS)
    # The best offer comes last, and stays.
    for pair in offers[np.lexsort((standing[target[offers]], points[offers]))].tolist():
        key, other = int(source[pair]), int(target[pair])
        evidence = (
            f"their independent uses are {counts[key]} and {counts[other]}, in company {likeness[pair]:.0%} alike"
        )
        links[key] = Link(other, "word_form" if candidates.is_form[pair] else "misspelling", evidence)
    return links


def _without_chains(links: dict[int, Link]) -> dict[int, Link]:
    """Let go of each misspelling of a misspelling: two slips apart, the ends may be different words."""

    def leads_to_a_misspelling(key: int) -> bool:
        while (link := links.get(key)) and link.outcome != "misspelling":
            key = link.target
        return link is not None

    return {
        key: link
        for key, link in links.items()
        if link.outcome != "misspelling" or not leads_to_a_misspelling(link.target)
    }

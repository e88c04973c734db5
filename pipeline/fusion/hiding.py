"""Exercises with known answers: a copy of the facts in which some upload batches have lost their tags or positions."""

from dataclasses import dataclass, replace
from hashlib import blake2b

import numpy as np
import scipy.sparse as sp

from pipeline.fusion.facts import Facts
from pipeline.fusion.matrices import binary, column_sizes, entry_rows, one_hot, row_sizes, with_data
from pipeline.fusion.nearness import cell_numbers
from pipeline.numbering import mixed, rank_within

# Each round hides other batches, and after this many every batch has had every task.
ROUNDS = 12
TASKS = ("complete", "untagged", "place", "single", "abroad")
COMPLETE, UNTAGGED, PLACE, SINGLE, ABROAD = range(len(TASKS))
# A batch's task in each round. A quarter of its tags teaches little, so that task comes up more often.
TURNS = (COMPLETE, -1, -1, UNTAGGED, -1, COMPLETE, PLACE, -1, COMPLETE, SINGLE, -1, -1)
HELD_OUT_ONE_IN = 6
AS_NEW_ONE_IN = 7
PHOTOS_A_BATCH = 3
REGION_M = 700_000
LOST_SHARE = 0.06
# For each task. More would cost time and teach little.
ENOUGH_BATCHES = 12_000
ENOUGH_TO_CHECK = 300


@dataclass(frozen=True)
class Questions:
    photo_nums: np.ndarray
    tasks: np.ndarray
    batch_keys: np.ndarray
    """The same from night to night."""
    weights: np.ndarray
    """A batch counts once, however many photos it has."""

    def where(self, rows: np.ndarray) -> "Questions":
        return Questions(*(column[rows] for column in vars(self).values()))

    @property
    def is_held_out(self) -> np.ndarray:
        """Such a batch is never learnt from."""
        return self.batch_keys // ROUNDS % HELD_OUT_ONE_IN == 0

    def used_to(self, purpose: str) -> np.ndarray:
        """Which are used to `learn`, or to `check`. A whole lost region is no fair check."""
        return ~self.is_held_out if purpose == "learn" else self.is_held_out & (self.tasks != ABROAD)

    @property
    def has_opinions(self) -> np.ndarray:
        """Some batches are asked about as new photos are, of which the hypergraph and the images say nothing."""
        return self.is_held_out | (self.batch_keys % AS_NEW_ONE_IN > 0)


@dataclass(frozen=True)
class Exercise:
    facts: Facts
    questions: dict[str, Questions]
    """About `tags` and about `places`."""
    hidden_terms: sp.csr_array
    """(photos, terms)"""


def batch_keys(facts: Facts, seed: int) -> np.ndarray:
    """A random number for each batch, which depends only on its first photo."""
    firsts = facts.photos["photo_id"].take(np.unique(facts.batches, return_index=True)[1])
    digests = (blake2b(f"{seed}/{photo_id}".encode(), digest_size=7).digest() for photo_id in firsts.to_pylist())
    return np.fromiter(map(int.from_bytes, digests), np.int64)


def batch_prints(facts: Facts, keys: np.ndarray) -> np.ndarray:
    """A number for each batch, which changes with its tags and with how many photos it has, placed and not."""
    contents = facts.terms @ facts.words.hashes.astype(float) + 1 + facts.is_placed
    return keys ^ np.bincount(facts.batches, contents).astype(np.int64)


def rounds_for(batches: int, purposes: tuple[str, ...]) -> range:
    enough = ENOUGH_BATCHES if "learn" in purposes else ENOUGH_TO_CHECK * HELD_OUT_ONE_IN
    return range(min(ROUNDS, -(-enough * ROUNDS // batches)))


def hide(facts: Facts, keys: np.ndarray, number: int, min_photos: int) -> Exercise:
    """People tag and place a whole upload at once, so a batch loses its answer together.

    Only `single` takes everything from one photo and leaves the rest of its batch, as when one was passed over.
    """
    turn = (keys + number) % ROUNDS
    task_of_batch = np.array(TURNS)[turn]
    tasks, luck = task_of_batch[facts.batches], mixed(keys[facts.batches], rank_within(facts.batches))
    is_single = (
        (tasks == SINGLE) & (rank_within(facts.batches, luck) == 0) & (np.bincount(facts.batches) > 1)[facts.batches]
    )
    is_single &= keys[facts.batches] % 1000 < 400

    rows, terms = entry_rows(facts.spellings), facts.words.term_of_spelling[facts.spellings.indices]
    is_answer = ~facts.words.is_machine_tag[facts.spellings.indices]
    is_hidden = ((tasks == UNTAGGED) | is_single)[rows]
    partly = np.flatnonzero((tasks[rows] == COMPLETE) & is_answer)
    is_hidden[partly] = _in_first_quarter(facts.batches[rows[partly]], terms[partly], keys, number, facts)
    spellings, hidden = (binary(with_data(facts.spellings, shown)) for shown in (~is_hidden, is_hidden & is_answer))
    is_abroad = _in_lost_regions(facts, number)
    is_unplaced = ((tasks == PLACE) | is_single | is_abroad) & (facts.place_nums >= 0)

    def questions(is_asked: np.ndarray, tasks: np.ndarray) -> Questions:
        asked = np.flatnonzero(is_asked & (keys / 2**56 * len(keys) < ENOUGH_BATCHES * ROUNDS)[facts.batches])
        asked = asked[rank_within(facts.batches[asked], luck[asked]) < PHOTOS_A_BATCH]
        batches = facts.batches[asked]
        return Questions(asked, tasks[asked], keys[batches], 1 / np.bincount(batches)[batches])

    place_nums, near = np.where(is_unplaced, -1, facts.place_nums), facts.near_places
    # A place that only hidden photos made is not there.
    exists = np.bincount(place_nums + 1, minlength=near.shape[1] + 1)[1:] > 0
    tags_left = binary(
        spellings @ one_hot(facts.words.tag_of_term[facts.words.term_of_spelling], len(facts.words.tags))
    )
    changed = replace(
        facts,
        is_tag_kept=column_sizes(tags_left) >= np.minimum(column_sizes(facts.tagging), min_photos),
        spellings=spellings,
        positions=np.where(is_unplaced[:, None], np.nan, facts.positions),
        near_places=binary(with_data(near, ~is_unplaced[entry_rows(near)] & exists[near.indices])),
        place_nums=place_nums,
    )
    hidden_terms = binary(hidden @ one_hot(facts.words.term_of_spelling, len(facts.words.terms)))
    return Exercise(
        changed,
        {
            "tags": questions(row_sizes(hidden) > 0, tasks),
            "places": questions(is_unplaced, np.where(is_abroad, ABROAD, tasks)),
        },
        hidden_terms,
    )


def _in_lost_regions(facts: Facts, number: int) -> np.ndarray:
    """Whole regions lose their positions too. Nothing else teaches that a photo may be from somewhere unknown."""
    regions = cell_numbers(facts.positions, REGION_M, shift=number / ROUNDS)
    sizes = np.bincount(regions + 1, 1 / np.bincount(facts.batches)[facts.batches])[1:]
    # Drawn by where they are, so that the same ones are lost on the next night.
    corners = np.unique(regions, return_index=True)[1][-len(sizes) :] if len(sizes) else np.zeros(0, int)
    draws = mixed((facts.positions[corners] * 20 + 20).astype(int) @ [1, 64, 4096], np.full(len(sizes), number))
    order = np.argsort(draws, kind="stable")
    order = order[sizes[order] <= LOST_SHARE * sizes.sum()]
    return np.isin(regions, order[np.cumsum(sizes[order]) <= LOST_SHARE * sizes.sum()])


def _in_first_quarter(
    batches: np.ndarray, terms: np.ndarray, keys: np.ndarray, number: int, facts: Facts
) -> np.ndarray:
    """Whether each use is of a quarter of its batch's distinct terms, drawn at random."""
    pairs, pair_of_use = np.unique(batches * len(facts.words.terms) + terms, return_inverse=True)
    batches, terms = np.divmod(pairs, max(len(facts.words.terms), 1))
    ranks = rank_within(batches, mixed(keys[batches] + number, facts.words.hashes[terms]))
    return (ranks < np.bincount(batches)[batches] // 4)[pair_of_use]

"""Exercises with known answers: a copy of the facts in which some upload batches have lost their tags or positions."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from pipeline.fusion.facts import Facts
from pipeline.fusion.matrices import binary, column_sizes, entry_rows, one_hot, row_sizes, with_data
from pipeline.fusion.nearness import cell_numbers
from pipeline.fusion.questions import ABROAD, COMPLETE, PLACE, ROUNDS, SINGLE, UNTAGGED, Batches, Questions
from pipeline.numbering import mixed, rank_within

# A batch's task in each round. A quarter of its tags teaches little, so that task comes up more often.
TURNS = (COMPLETE, -1, -1, UNTAGGED, -1, COMPLETE, PLACE, -1, COMPLETE, SINGLE, -1, -1)
PHOTOS_A_BATCH = 3
REGION_M = 700_000
LOST_SHARE = 0.06


@dataclass(frozen=True)
class Exercise:
    facts: Facts
    questions: dict[str, Questions]
    """About `tags` and about `places`."""
    hidden_terms: sp.csr_array
    """(photos, terms)"""


def hide(facts: Facts, batches: Batches, number: int, min_photos: int) -> Exercise:
    """People tag and place a whole upload at once, so a batch loses its answer together.

    Only `single` takes everything from one photo and leaves the rest of its batch, as when one was passed over.
    """
    keys = batches.keys
    task_of_batch = np.array(TURNS)[(keys + number) % ROUNDS]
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

    def questions(kind: str, is_asked: np.ndarray, tasks: np.ndarray) -> Questions:
        asked = np.flatnonzero(is_asked & batches.is_drawn(kind)[facts.batches])
        asked = asked[rank_within(facts.batches[asked], luck[asked]) < PHOTOS_A_BATCH]
        own = facts.batches[asked]
        return Questions(asked, tasks[asked], keys[own], 1 / np.bincount(own)[own])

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
            "tags": questions("tags", row_sizes(hidden) > 0, tasks),
            "places": questions("places", is_unplaced, np.where(is_abroad, ABROAD, tasks)),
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

"""Evidence that serves tags and places alike: the owner's other photos, and their friends'."""

from functools import partial

import numpy as np
import scipy.sparse as sp

from pipeline.fusion.corpus import Corpus
from pipeline.fusion.facts import Facts
from pipeline.fusion.matrices import (
    binary,
    entries_at,
    entry_rows,
    largest,
    normalised,
    one_hot,
    row_sizes,
    summed_by,
    with_data,
)
from pipeline.fusion.sources import CROWD_DOUBT, Poll, Source, Survey, poll

UPLOADS_EACH_WAY = 6
PHOTOS_EACH_WAY = 3
ITEMS_A_VOTER, ITEMS_A_CIRCLE = 100, 50


def add_owner(survey: Survey, verb: str, most: int) -> Source:
    survey.crowd("popularity", "everyone", _everyone, 100, 0.3, f"{{crowd}} {verb} in this collection", clarity=0.3)
    return survey.own("owner", _everyone(survey.facts), most, 1, f"The owner {verb} in {{count}} [upload|uploads]")


def add_timelines(survey: Survey, verb: str) -> list[Source]:
    """The owner's uploads before and after. Returns the sources that weigh them by nearness in time."""
    if "time" in survey.without:
        return []
    facts, available = survey.facts, survey.lore.available
    if available.upload_dates:
        times = [facts.days("uploaded_at")]
    else:
        times = [facts.id_numbers() / survey.recall("id step", _usual_id_step)[0]]
    times += [facts.days("taken_at")] if available.dates_taken else []
    return [_add_timeline(survey, each, verb) for each in times]


def add_social(survey: Survey, verb: str) -> None:
    """Each owner is a key, so the cost does not grow with photos times contacts."""
    reasons = {
        "contacts": f"{{count}} of the owner's contacts {verb}",
        "memberships": f"Members of the owner's groups {verb}",
    }
    for name, reason in reasons.items():
        if getattr(survey.lore.available, name):
            found = Poll(*survey.lore.recall(f"{survey.kind}: {name}", partial(_circle, name=name, kind=survey.kind)))
            asked = one_hot(survey.facts.owner_nums[survey.rows], found.table.shape[0])
            survey.add(Source("social", asked, found, 0.5, reason))


def _circle(corpus: Corpus, name: str, kind: str) -> Poll:
    """What each owner's contacts have, or the members of their groups."""
    facts, ties, items = corpus.facts, corpus.ties(name), corpus.facts.items(kind)
    uses, donors = summed_by(facts.owners, items), np.bincount(facts.owners, row_sizes(items) > 0)
    shares, voters = with_data(uses, uses.data / donors[entry_rows(uses)]), ties.T.tocsr()
    turnout, votes = voters @ (donors > 0), largest(voters @ largest(shares, ITEMS_A_VOTER), ITEMS_A_CIRCLE)
    table = with_data(votes, votes.data / (turnout + CROWD_DOUBT)[entry_rows(votes)])
    if name == "contacts":
        return Poll(
            table, entries_at(voters @ binary(uses), entry_rows(table), table.indices).astype(np.int32), turnout
        )
    table = largest(normalised(ties) @ table, ITEMS_A_CIRCLE)
    return Poll(table, np.ones(table.nnz, np.int32), normalised(ties) @ turnout)


def _everyone(facts: Facts) -> sp.csr_array:
    return one_hot(np.zeros(len(facts), int))


def _usual_id_step(facts: Facts) -> list[float]:
    numbers = facts.id_numbers()
    steps = np.diff(np.sort(numbers[~np.isnan(numbers)]))
    return [max(np.median(steps) if len(steps) else 1.0, 1.0)]


def _add_timeline(survey: Survey, times: np.ndarray, verb: str) -> Source:
    facts, rows = survey.facts, survey.rows
    place_in_line = np.argsort(np.lexsort((times, facts.owners)))
    donors = survey.donors[np.argsort(place_in_line[survey.donors])]
    # A stretch is a run of one batch's photos.
    is_first = np.diff(facts.batches[donors], prepend=-1) != 0
    firsts, lasts = donors[is_first], donors[np.roll(is_first, -1)]
    stretch_of = np.full(len(times), -1)
    stretch_of[donors] = np.cumsum(is_first) - 1

    def neighbours(ends: np.ndarray, step: int, count: int, in_batch: bool) -> tuple[np.ndarray, np.ndarray]:
        """(rows, count): positions in `ends` from each photo on, or -1, and how far off in time each is."""
        if not len(ends):
            return np.full((len(rows), count), -1), np.full((len(rows), count), np.nan)
        first = np.searchsorted(place_in_line[ends], place_in_line[rows], "left" if step < 0 else "right") - (step < 0)
        if not in_batch:
            first += step * (facts.batches[ends[first.clip(0, len(ends) - 1)]] == facts.batches[rows])
        positions = first[:, None] + step * np.arange(count)
        others = ends[positions.clip(0, len(ends) - 1)]
        fits = (positions >= 0) & (positions < len(ends)) & (facts.owners[others] == facts.owners[rows, None])
        fits &= (facts.batches[others] == facts.batches[rows, None]) == in_batch
        return np.where(fits, positions, -1), np.where(fits, np.abs(times[others] - times[rows, None]), np.nan)

    def contexts(positions: np.ndarray, weights: np.ndarray, width: int) -> sp.csr_array:
        asked, columns = np.nonzero(positions >= 0)
        weights = np.nan_to_num(np.broadcast_to(weights, positions.shape)[asked, columns], nan=1e-3)
        return sp.csr_array((weights.astype(np.float32), (asked, positions[asked, columns])), (len(rows), width))

    before, after = neighbours(lasts, -1, UPLOADS_EACH_WAY, False), neighbours(firsts, 1, UPLOADS_EACH_WAY, False)
    positions, gaps = (np.hstack(pair) for pair in zip(before, after, strict=True))
    near = contexts(positions, 1 / (1 + gaps) / np.tile(np.arange(1, UPLOADS_EACH_WAY + 1), 2), len(firsts))
    table = Poll(poll(one_hot(stretch_of), survey.items, facts.batches, 0, 60, near).table)
    for side, side_gaps in (before, after):
        reason = f"The owner {verb} in a neighbouring upload"
        survey.add(Source("time", contexts(side[:, :1], np.ones(1), len(firsts)), table, 0.3, reason, 0.45))
        survey.traits.append(side_gaps[:, 0])
    survey.add(Source("time", near, table, 1))

    positions, gaps = (
        np.hstack(p) for p in zip(*(neighbours(donors, s, PHOTOS_EACH_WAY, True) for s in (-1, 1)), strict=True)
    )
    twins = normalised(contexts(positions, 1 / np.tile(np.arange(1, PHOTOS_EACH_WAY + 1), 2), len(donors)))
    survey.add(Source("time", twins, Poll(survey.items[donors]), 1, f"The owner {verb} in this same upload", 0.8))
    survey.traits.append(row_sizes(twins))
    return survey.add(Source("time", normalised(near), table, 1, f"The owner {verb} around the same time", 0.2))

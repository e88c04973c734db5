"""What speaks for a tag."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from pipeline.config import FusedSettings, Settings
from pipeline.fusion import circles
from pipeline.fusion.evidence import Evidence
from pipeline.fusion.facts import Facts
from pipeline.fusion.lore import Lore
from pipeline.fusion.matrices import (
    binary,
    column_sizes,
    entry_rows,
    largest,
    normalised,
    one_hot,
    row_sizes,
    summed_by,
    usual_in,
    with_data,
)
from pipeline.fusion.nearness import cells, in_cells
from pipeline.fusion.sources import Poll, Source, Span, Survey

# Of unit vectors: about 100 km.
LOCAL_SPREAD = 0.01
USED = "used it"
REACHES = {"200 m": 200, "2 km": 2_000, "20 km": 20_000, "200 km": 200_000}


def open_tags(lore: Lore, settings: FusedSettings) -> np.ndarray:
    """Whether enough owners use each tag for it to be offered to others."""
    return lore.recall("owners of tags", lambda every: [column_sizes(every.facts.owner_tags)])[0] >= settings.min_owners


def tag_evidence(lore: Lore, facts: Facts, rows: np.ndarray, opinions: list[Source], settings: Settings) -> Evidence:
    survey, terms = Survey("tags", lore, facts, rows, settings.fused.without), facts.words.terms
    circles.add_owner(survey, USED, most=500)
    circles.add_timelines(survey, USED)
    circles.add_social(survey, USED)
    _add_cooccurrence(survey)
    survey.own("owner", facts.terms, 40, 3, 'The owner used it with "{key}" in {count} [upload|uploads]', terms)
    _add_compounds(survey)
    _add_titles(survey)
    _add_habits(survey)
    for name, reach_m in REACHES.items():
        _add_nearby(survey, name, reach_m)
    for part, word, width in ((pc.year, "year", 10_000), (pc.month, "month of the year", 13)):
        keys = partial(_dated, part=part, width=width)
        survey.crowd("time", word, keys, 60, 0.5, f"{{crowd}} used it in the same {word}", clarity=0.5)
    survey.add_opinions(opinions)

    tag_counts, owners = row_sizes(facts.tagging), facts.owners
    usual = np.bincount(owners, tag_counts) / np.maximum(np.bincount(owners, tag_counts > 0), 1)
    in_batch = row_sizes(summed_by(facts.batches, facts.tagging))[facts.batches]
    variety = row_sizes(facts.owner_tags)[owners]
    survey.traits += [each[rows] for each in (row_sizes(facts.terms), usual[owners], in_batch, variety)]
    survey.traits.append(np.bincount(facts.batches)[facts.batches[rows]])

    survey.has_company = row_sizes(facts.terms)[rows] > 0
    own_tags = binary(facts.terms[rows] @ one_hot(facts.words.tag_of_term, len(facts.words.tags)))
    is_open = open_tags(lore, settings.fused)
    return Evidence.of(
        survey, survey.recall("traits", _tag_traits), own_tags, is_open, facts.owner_tags, settings.run.tags_per_photo
    )


def _dated(facts: Facts, part: Callable[[pa.ChunkedArray], pa.ChunkedArray], width: int) -> sp.csr_array:
    days = pc.coalesce(*(facts.photos[name].cast(pa.date32()) for name in ("taken_at", "uploaded_at")))
    return one_hot(part(days).fill_null(-1).to_numpy(), width)


def _add_nearby(survey: Survey, name: str, reach_m: float) -> None:
    [known] = survey.recall(f"cells of {name}", lambda every: [np.unique(cells(every.positions, reach_m))])

    def keys(facts: Facts) -> sp.csr_array:
        return in_cells(cells(facts.positions, reach_m), known)

    survey.crowd("space", name, keys, 60, 0.7, f"{{crowd}} used it within {name}")
    if 200 < reach_m <= 20_000:
        codes = cells(survey.facts.positions, reach_m)
        reason = f"The owner used it within {name} in {{count}} [upload|uploads]"
        survey.own("space", in_cells(codes, np.unique(codes)), 40, 0.7, reason)


def _add_cooccurrence(survey: Survey) -> None:
    """With the photo's own tags, with those of its upload, and with its owner's usual ones."""
    facts, rows = survey.facts, survey.rows
    own, of_batch = normalised(facts.terms[rows]), usual_in(facts.batches, facts.terms)[facts.batches[rows]]
    of_owner = largest(summed_by(facts.owners, facts.terms), 10)[facts.owners[rows]]
    company = survey.crowd_poll("terms", lambda some: some.terms, 60, own + of_batch + of_owner)
    survey.add(Source("cooccurrence", own, company, 3, '{crowd} used it with "{key}"', key_names=facts.words.terms))
    for contexts in (of_batch, of_owner):
        survey.add(Source("cooccurrence", normalised(contexts), company, 0.5))


def _add_habits(survey: Survey) -> None:
    """How far the owner's past and the crowd can be trusted for this owner."""
    facts, rows = survey.facts, survey.rows
    fame, centres, spread, usual_day, deviation = survey.recall("whereabouts", _whereabouts)
    uses = _in_batches(facts)
    total = np.where(row_sizes(uses), uses.sum(axis=1), np.nan)
    habits = (1 - row_sizes(uses) / total, uses @ fame / total, uses @ (spread < LOCAL_SPREAD) / total)
    survey.traits += [habit[facts.owners[rows]] for habit in habits]
    survey.spans.append(Span("space", facts.positions[rows], centres, spread))
    survey.spans.append(Span("time", _first_days(facts)[rows, None], usual_day[:, None], deviation))


def _in_batches(facts: Facts) -> sp.csr_array:
    """(owners, tags): in how many of their batches."""
    owner_of_batch = facts.owners[np.unique(facts.batches, return_index=True)[1]]
    return summed_by(owner_of_batch, binary(summed_by(facts.batches, facts.tagging)))


def _first_days(facts: Facts) -> np.ndarray:
    return np.fmin(facts.days("taken_at"), facts.days("uploaded_at"))


def _whereabouts(facts: Facts) -> list[np.ndarray]:
    """How well known each tag is, and where and when it is usually used, each with its spread."""
    placed, days = facts.is_placed, _first_days(facts)
    directions = normalised(facts.votes[placed].T.tocsr()) @ facts.positions[placed]
    lengths = np.linalg.norm(directions, axis=1)
    shares = normalised(facts.votes[~np.isnan(days)].T.tocsr()).astype(float)
    usual, squares = (shares @ days[~np.isnan(days)] ** power for power in (1, 2))
    where = directions / np.maximum(lengths, 1e-9)[:, None], np.sqrt(np.maximum(1 - lengths, 0))
    return [np.log1p(column_sizes(facts.owner_tags)), *where, usual, np.sqrt(np.maximum(squares - usual**2, 0))]


def _add_compounds(survey: Survey) -> None:
    facts, rows = survey.facts, survey.rows
    parts, wholes = map(Poll, survey.recall("compounds", _compounds))
    reason = 'It is a part of its tag "{key}"'
    survey.add(Source("cooccurrence", facts.terms[rows], parts, 0.1, reason, 0.3, facts.words.terms))
    survey.add(Source("cooccurrence", facts.tagging[rows], wholes, 0.03))


def _compounds(facts: Facts) -> tuple[sp.csr_array, sp.csr_array]:
    parts = facts.words.parts.multiply(facts.is_tag_kept[None, :]).tocsr()
    parts.eliminate_zeros()
    # The other way: `redwood` and `park` together make up much of `redwoodnationalpark`.
    wholes = (parts.T.tocsr() @ facts.tag_of_term).tocsr()
    is_common = column_sizes(facts.owner_tags) > 1
    wholes = with_data(wholes, wholes.data * is_common[wholes.indices] * (wholes.data > 0.2))
    wholes.eliminate_zeros()
    return parts, wholes


def _add_titles(survey: Survey) -> None:
    facts, rows, terms = survey.facts, survey.rows, survey.facts.words.terms
    reason = '{crowd} used it with "{key}" in the title'
    survey.crowd("title", "titles", lambda some: some.titles, 40, 1.5, reason, key_names=terms)
    survey.own("title", facts.titles, 30, 1, 'The owner used it with "{key}" in the title', terms)

    by_tag = survey.recall(
        "spelt", lambda every: [column_sizes(summed_by(every.witnesses, each)) for each in _spelt(every)[1:]]
    )
    table, (spelt, *marks) = Poll(sp.diags_array((by_tag[0] + 1) / (by_tag[1] + 2), format="csr")), _spelt(facts)
    survey.add(Source("title", spelt[rows], table, 1.5, "The title names it", 1.5))
    in_batch = usual_in(facts.batches, spelt)[facts.batches[rows]]
    survey.add(Source("title", in_batch, table, 0.7, "Another title of this upload names it", 0.3))
    by_owner = [np.bincount(facts.owners, row_sizes(each)) for each in marks]
    survey.traits += [((by_owner[0] + 1) / (by_owner[1] + 2))[facts.owners[rows]], row_sizes(facts.titles)[rows]]


def _spelt(facts: Facts) -> tuple[sp.csr_array, sp.csr_array, sp.csr_array]:
    """(photos, tags): those that the title spells, those of them that were given, and those that could have been."""
    spelt = binary(facts.titles @ facts.tag_of_term)
    chances = binary(with_data(spelt, (row_sizes(facts.tagging) > 0)[entry_rows(spelt)]))
    return spelt, chances.multiply(facts.tagging).tocsr(), chances


def _tag_traits(facts: Facts) -> list[np.ndarray]:
    words = facts.words
    owners, batches = column_sizes(facts.owner_tags), column_sizes(summed_by(facts.batches, facts.tagging))
    shown_terms = words.term_of_spelling[words.first_shown :]
    as_shown = column_sizes(summed_by(facts.owners, facts.terms))[shown_terms] / np.maximum(owners, 1)
    is_number = pc.utf8_is_digit(words.tags).to_numpy(zero_copy_only=False)
    return [owners, batches / np.maximum(owners, 1), as_shown, pc.utf8_length(words.tags).to_numpy(), is_number]

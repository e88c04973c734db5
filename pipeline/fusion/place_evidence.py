"""What speaks for a place. A photo counts for every place whose centre is within reach of it."""

import numpy as np
import scipy.sparse as sp
from scipy.special import bdtr, expit

from pipeline.config import Settings
from pipeline.fusion import circles
from pipeline.fusion.evidence import Evidence
from pipeline.fusion.facts import Facts
from pipeline.fusion.lore import Lore
from pipeline.fusion.matrices import (
    binary,
    column_sizes,
    largest,
    normalised,
    one_hot,
    row_sizes,
    summed_by,
    usual_in,
    with_data,
)
from pipeline.fusion.nearness import cell_numbers
from pipeline.fusion.sources import Poll, Source, Survey, donors_of, poll

BUSY_BONUS = 0.2
# The share of words that are taken to name a place outside the catalog, before any is looked at.
FOREIGN_WORDS = 0.002
REGIONS_M = (15_000, 100_000)
WAS_THERE = "took photos within 1 km of there"


def place_evidence(lore: Lore, facts: Facts, rows: np.ndarray, opinions: list[Source], settings: Settings) -> Evidence:
    survey, terms = Survey("places", lore, facts, rows, settings.fused.without), facts.words.terms
    leads = [circles.add_owner(survey, WAS_THERE, most=200), *circles.add_timelines(survey, WAS_THERE)]
    circles.add_social(survey, WAS_THERE)
    in_batch = usual_in(facts.batches, facts.said)[facts.batches[rows]]
    leads += _add_words(survey, in_batch)
    survey.own("owner", facts.said, 30, 2, 'The owner used "{key}" within 1 km of there', terms)
    for region_m in REGIONS_M:
        _add_regions(survey, leads, region_m)
    survey.add_opinions(opinions)

    _add_strangeness(survey, in_batch)
    survey.familiarity = _familiarity(survey, in_batch)
    survey.has_company = np.isin(facts.batches[rows], facts.batches[survey.donors])
    survey.traits += [row_sizes(facts.terms)[rows], np.bincount(facts.batches)[facts.batches[rows]]]
    nearby, at_the_spot = visitors = survey.recall("visitors", _visitors)
    # Neighbouring places are about as likely to be within reach. The busiest is most often the very spot.
    survey.bonus = BUSY_BONUS * np.log((at_the_spot + 0.5) / (nearby + 0.5))
    nothing = sp.csr_array((len(facts), len(nearby)), dtype=np.float32)
    return Evidence.of(survey, visitors, nothing, at_the_spot > 0, nothing, settings.run.places_per_photo)


def _visitors(facts: Facts) -> list[np.ndarray]:
    at_the_spot = one_hot(facts.place_nums, len(facts.names.places))
    return [column_sizes(summed_by(facts.owners, photos)) for photos in (facts.near_places, at_the_spot)]


def _add_words(survey: Survey, in_batch: sp.csr_array) -> list[Source]:
    facts, rows = survey.facts, survey.rows
    askings = {
        "cooccurrence": (facts.terms[rows], '{crowd} used its tag "{key}" within 1 km of there'),
        "title": (facts.titles[rows], '{crowd} used "{key}", which is in its title, within 1 km of there'),
        "time": (in_batch, ""),
    }
    words = survey.crowd_poll("words", lambda some: some.said, 60, in_batch + facts.said[rows], doubt=1)
    # A word that is used all over says little about any one place.
    [focus] = survey.recall("focus", lambda _: [largest(words.table, 1).sum(axis=1)])
    leads = []
    for family, (contexts, reason) in askings.items():
        focused = with_data(contexts, contexts.data * focus[contexts.indices] ** 2)
        leads.append(survey.add(Source(family, focused, words, 4, reason, key_names=facts.words.terms)))
    survey.add(Source("cooccurrence", normalised(facts.said[rows]), words, 2))
    return leads


def _users(facts: Facts, voters: np.ndarray) -> list[np.ndarray]:
    """For each term, how many voters have used it, and how many on a placed photo."""
    everywhere = (slice(None), donors_of(facts.near_places))
    return [column_sizes(summed_by(voters[some], facts.said[some])) for some in everywhere]


def _add_strangeness(survey: Survey, in_batch: sp.csr_array) -> None:
    """Words that placed photos seldom have are a sign of somewhere that the catalog does not know."""

    def signs(every: Facts) -> list[np.ndarray]:
        used, placed = _users(every, every.witnesses)
        surprise = -np.log(bdtr(placed, used, placed.sum() / max(used.sum(), 1)).clip(1e-30))
        return [placed / np.maximum(used, 1), placed == 0, surprise]

    facts, rows = survey.facts, survey.rows
    *_, surprise = of_terms = survey.recall("strangeness", signs)
    for words in (facts.said[rows], binary(in_batch)):
        worst = largest(with_data(words, surprise[words.indices]), 2)
        survey.traits += [worst.sum(axis=1), *(normalised(words) @ sign for sign in of_terms)]
    survey.traits.append((np.bincount(facts.owners, facts.is_placed) / np.bincount(facts.owners))[facts.owners[rows]])


def _familiarity(survey: Survey, in_batch: sp.csr_array) -> np.ndarray:
    """The trees seldom meet a photo from elsewhere that also fits a known place, so the clearest sign is a rule.

    It is a word of many owners that is placed a tenth as often as usual. One owner's old camera is no sign.
    """

    def foreignness(every: Facts) -> list[np.ndarray]:
        used, placed = _users(every, every.owners)
        usual = np.clip(placed.sum() / max(used.sum(), 1), 0.01, 0.9)
        return [((used - placed) * np.log((1 - usual / 10) / (1 - usual)) - placed * np.log(10)).clip(0)]

    [log_odds] = survey.recall("foreignness", foreignness)
    words = binary(survey.facts.said[survey.rows] + in_batch)
    worst = largest(with_data(words, log_odds[words.indices]), 1).sum(axis=1)
    return expit(-worst.astype(float) - np.log(FOREIGN_WORDS))


def _add_regions(survey: Survey, leads: list[Source], region_m: float) -> None:
    """Evidence that is vague about the place may be sure of the region, whose busy places are then likely."""

    def regions(every: Facts) -> tuple[sp.csr_array, sp.csr_array]:
        region_of_place, near = one_hot(cell_numbers(every.names.centres, region_m)), every.near_places
        keys = one_hot(every.place_nums, near.shape[1]) @ region_of_place
        crowding = np.maximum(near.T @ row_sizes(near) / np.maximum(column_sizes(near), 1), 1)
        return with_data(region_of_place, 1 / crowding), poll(keys, near, every.witnesses, 1, 30, None).table

    to_region, busy = survey.recall(f"regions of {region_m} m", regions)
    for lead in map(Source.trimmed, leads):
        contexts = (lead.contexts @ (lead.poll.table @ to_region)).sorted_indices()
        contexts = with_data(contexts, contexts.data * (normalised(contexts).data > 0.03))
        contexts.eliminate_zeros()
        survey.add(
            Source(lead.family, contexts, Poll(busy), 1, "It is a busy spot in an area that it has ties to", 0.01)
        )

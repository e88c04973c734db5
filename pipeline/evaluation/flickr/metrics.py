"""Suggestions against the answers. A question without a suggestion is a miss."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.evaluation.flickr.bootstrap import estimates, resampled_units
from pipeline.evaluation.flickr.scores import Bin, Calibration, TaskScores
from pipeline.places.sphere import haversine
from pipeline.tags.normalising import tag_key

MOST_TAGS, MOST_PLACES = 15, 3
CUTS = (1, 2, 5, 10, 15)
RADII_M = {"250m": 250, "500m": 500, "1km": 1000, "25km": 25_000}
# What a place's probability is for.
RIGHT_WITHIN_M = 1000
BINS = 10
POSITION = ("latitude", "longitude")


def score_tags(questions: pa.Table, suggestions: pa.Table, seed: int, as_paper: bool = False) -> TaskScores:
    """F1 is a mean of the photos' own or, `as_paper`, that of the mean precision and the mean recall."""
    suggestions, cells = _in_grid(questions, suggestions, MOST_TAGS)
    is_right, unfound = np.zeros((len(questions), MOST_TAGS), bool), list(map(set, questions["keys"].to_pylist()))
    wanted = np.array([len(keys) for keys in unfound])[:, None]
    for row, column, tag in zip(*cells, suggestions["tag"].to_pylist(), strict=True):
        is_right[row, column] = (key := tag_key(tag)) in unfound[row]
        unfound[row].discard(key)
    hits, offered = is_right.cumsum(axis=1), np.arange(1, MOST_TAGS + 1)
    rates = {"f1": 2 * hits / (offered + wanted), "precision": hits / offered, "recall": hits / wanted}
    means = {f"{name}@{cut}": rate[:, cut - 1] for name, rate in rates.items() for cut in CUTS}
    weights = questions["weight"].to_numpy()
    curve = {name: np.average(rates[name], axis=0, weights=weights).tolist() for name in ("precision", "recall")}
    others = {
        f"f1@{cut}": partial(_f1_of_means, means[f"precision@{cut}"], means[f"recall@{cut}"])
        for cut in CUTS
        if as_paper
    }
    return _scores(questions, suggestions, cells, is_right, means, others, curve, seed)


def score_places(questions: pa.Table, suggestions: pa.Table, seed: int) -> TaskScores:
    """Questions that have a `place_id` are also scored by the rank of that very place: the paper's GPR."""
    suggestions, cells = _in_grid(questions, suggestions, MOST_PLACES)
    truths, metres = questions.take(cells[0]), np.full((len(questions), MOST_PLACES), np.inf)
    metres[cells] = haversine(*(each[name].to_numpy() for each in (truths, suggestions) for name in POSITION))
    means = {
        f"within_{name}@{cut}": metres[:, :cut].min(axis=1) <= radius
        for cut in range(1, MOST_PLACES + 1)
        for name, radius in RADII_M.items()
    }
    if "place_id" in questions.column_names:
        is_same = np.zeros(metres.shape, bool)
        is_same[cells] = pc.equal(truths["place_id"], suggestions["place_id"]).to_numpy()
        is_found = is_same.cumsum(axis=1) > 0
        means |= {f"gpr@{cut}": is_found[:, cut - 1] for cut in range(1, MOST_PLACES + 1)}
    others = {"median_error_m": partial(_median, metres[:, 0], np.argsort(metres[:, 0]))}
    return _scores(questions, suggestions, cells, metres <= RIGHT_WITHIN_M, means, others, {}, seed)


def calibration(claimed: np.ndarray, is_right: np.ndarray, weights: np.ndarray) -> Calibration:
    numbers, bins = np.minimum((claimed * BINS).astype(int), BINS - 1), []
    for number in np.unique(numbers):
        rows = numbers == number
        means = (float(np.average(each[rows], weights=weights[rows])) for each in (claimed, is_right))
        bins.append(Bin(int(rows.sum()), float(weights[rows].sum() / weights.sum()), *means))
    return Calibration(sum(each.share * abs(each.claimed - each.right) for each in bins), bins)


def _in_grid(questions: pa.Table, suggestions: pa.Table, most: int) -> tuple[pa.Table, tuple[np.ndarray, np.ndarray]]:
    """The suggestions that count, by rank, and their cells in a (questions, most) array."""
    is_asked = pc.field("photo_id").isin(questions["photo_id"].combine_chunks())
    suggestions = suggestions.filter(is_asked & (pc.field("rank") <= most)).sort_by("rank")
    rows = pc.index_in(suggestions["photo_id"], questions["photo_id"]).to_numpy()
    return suggestions, (rows, suggestions["rank"].to_numpy() - 1)


def _scores(
    questions: pa.Table,
    suggestions: pa.Table,
    cells: tuple[np.ndarray, np.ndarray],
    is_right: np.ndarray,
    means: dict[str, np.ndarray],
    others: Mapping[str, Callable[[np.ndarray], float]],
    curve: dict[str, list[float]],
    seed: int,
) -> TaskScores:
    """`means` have a value for each question, and `others` make a figure of the questions' weights."""
    weights, owners, batches = (questions[name].to_numpy() for name in ("weight", "owner", "batch"))
    resampled, units = resampled_units(owners, batches)
    means = means | {"coverage": np.isin(np.arange(len(questions)), cells[0])}
    values = np.column_stack(list(means.values())).astype(float)

    def weighted(weights: np.ndarray) -> np.ndarray:
        return np.append(weights @ values / weights.sum(), [figure(weights) for figure in others.values()])

    figures = dict(zip([*means, *others], estimates(weighted, weights, units, seed), strict=True))
    calibrations = {}
    if "probability" in suggestions.column_names:
        claimed = suggestions["probability"].to_numpy()
        for name, rows in {"first": ~np.isnan(claimed) & (cells[1] == 0), "all": ~np.isnan(claimed)}.items():
            if rows.any():
                calibrations[name] = calibration(claimed[rows], is_right[cells][rows], weights[cells[0]][rows])
    shown = {name: estimate._asdict() for name, estimate in figures.items()}
    return TaskScores(len(questions), len(set(batches)), len(set(owners)), resampled, shown, curve, calibrations)


def _median(values: np.ndarray, order: np.ndarray, weights: np.ndarray) -> float:
    totals = weights[order].cumsum()
    return values[order[np.searchsorted(totals, totals[-1] / 2)]]


def _f1_of_means(precisions: np.ndarray, recalls: np.ndarray, weights: np.ndarray) -> float:
    precision, recall = weights @ precisions, weights @ recalls
    return 2 * precision * recall / (precision + recall) / weights.sum() if precision else 0

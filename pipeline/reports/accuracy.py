"""The accuracy page: the run's own test, and the newest stored evaluations, as tables and charts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath

import numpy as np
import pyarrow.compute as pc

from pipeline.evaluation.flickr.bootstrap import Estimate, estimates
from pipeline.evaluation.flickr.scores import TaskScores
from pipeline.reports.charts import Chart, Point
from pipeline.store.evaluations import AnnotationEvaluation, FlickrEvaluation
from pipeline.store.runs import Run
from pipeline.store.store import Store

MOST_SETS = 6
# A share of fewer is noise, which would dominate the plot.
LEAST_IN_A_BIN = 20
PROTOCOL_ORDER = ("batches", "owners", "time", "published")
TASK_ORDER = ("complete", "untagged", "place")
RADII = {"250m": "250 m", "500m": "500 m", "1km": "1 km", "25km": "25 km"}
TAG_COLUMNS = {"f1@5": "F1 at 5", **{f"f1@{k}": f"At {k}" for k in (1, 2, 10, 15)}, "precision@1": "First is right"}
PLACE_COLUMNS = {"within_1km@1": "Within 1 km", "within_250m@1": "250 m", "within_25km@1": "25 km"}
PAPER_PLACE_COLUMNS = {"gpr@1": "Own place first", "gpr@2": "In two", "gpr@3": "In three", "within_500m@1": "500 m"}


@dataclass(frozen=True)
class HeldOut:
    task: str
    batches: int
    own: Estimate
    ith: Estimate


@dataclass(frozen=True)
class Task:
    name: str
    methods: dict[str, TaskScores]
    """Those that suggested anything, best first."""
    columns: dict[str, str]
    """By figure, its heading. The first comes with its interval."""
    charts: list[Chart]


@dataclass(frozen=True)
class Protocol:
    name: str
    evaluation: FlickrEvaluation
    leaks: bool
    notes: list[str]
    tasks: list[Task]
    evaluated: list[str]
    """The methods, including any that suggested nothing."""


def held_out(run: Run) -> list[HeldOut]:
    table, found = run.read("held_out"), []
    for task in TASK_ORDER:
        if count := len(rows := table.filter(pc.field("task") == task)):
            scores = np.array([rows[name].to_numpy() for name in ("score", "ith_score")])
            means = estimates(partial(np.average, scores, 1), np.ones(count), np.arange(count), seed=0)
            found.append(HeldOut(task, count, *means))
    return found


def protocols(store: Store) -> list[Protocol]:
    """The newest result of each protocol, with and without a preset."""
    results: dict[tuple[int, str], list[FlickrEvaluation]] = defaultdict(list)
    for evaluation in store.evaluations.of("flickr", FlickrEvaluation):
        for name in evaluation.protocols:
            results[PROTOCOL_ORDER.index(name), evaluation.preset or ""].append(evaluation)
    return [_protocol(PROTOCOL_ORDER[key[0]], results[key]) for key in sorted(results)]


def _protocol(name: str, evaluations: list[FlickrEvaluation]) -> Protocol:
    """A method that the newest lacks comes from an earlier one that was as large and had the same seed."""

    def questions(evaluation: FlickrEvaluation) -> tuple[int, ...]:
        return evaluation.photos, evaluation.owners, evaluation.batches, evaluation.settings["run"]["seed"]

    newest = evaluations[0]
    scores: dict[str, dict[str, TaskScores]] = defaultdict(dict)
    for evaluation in reversed([each for each in evaluations if questions(each) == questions(newest)]):
        for task, methods in evaluation.protocols[name].tasks.items():
            scores[task] |= methods
    styles = list(dict.fromkeys(method for methods in scores.values() for method in methods))
    tasks = [_task(task, scores[task], styles) for task in TASK_ORDER if task in scores]
    return Protocol(name, newest, newest.protocols[name].leaks, newest.protocols[name].notes, tasks, styles)


def annotations(store: Store) -> list[tuple[str, AnnotationEvaluation]]:
    """Each method's newest result on each labelled set, with the set's name. Only like trials share a table."""
    newest: dict[tuple[object, ...], tuple[str, AnnotationEvaluation]] = {}
    for each in store.evaluations.of("annotation", AnnotationEvaluation):
        labels, split = (each.settings["evaluation"][name] for name in ("labels", "split"))
        key = (labels, split, each.model, each.images, each.labelled, each.vocabulary)
        later = newest[key][1] if key in newest else each
        newest[key] = (PurePath(labels).name, later.model_copy(update={"methods": each.methods | later.methods}))
    return list(newest.values())[:MOST_SETS]


def _task(name: str, scores: Mapping[str, TaskScores], styles: list[str]) -> Task:
    is_papers = "gpr@1" in next(iter(scores.values())).figures
    columns = TAG_COLUMNS if name != "place" else PAPER_PLACE_COLUMNS if is_papers else PLACE_COLUMNS
    answering = [(method, each) for method, each in scores.items() if each.figures["coverage"]["value"]]
    methods = dict(sorted(answering, key=lambda pair: -(pair[1].figures[next(iter(columns))]["value"] or 0)))
    charts = [*(_place_charts(methods, is_papers) if name == "place" else _tag_charts(methods)), *_calibration(methods)]
    styled = [chart.model_copy(update={"styles": styles}) for chart in charts if any(chart.series.values())]
    return Task(name, methods, columns | {"coverage": "Coverage"}, styled)


def _along(scores: TaskScores, prefix: str, factor: float = 1) -> list[Point]:
    """The figures `prefix@k`, by k."""
    cuts = {int(name.split("@")[1]): each for name, each in scores.figures.items() if name.startswith(f"{prefix}@")}
    return [(cut, factor * (cuts[cut]["value"] or 0)) for cut in sorted(cuts)]


def _tag_charts(methods: Mapping[str, TaskScores]) -> Iterator[Chart]:
    curves = {
        method: list(zip(each.curve["recall"], each.curve["precision"], strict=True))
        for method, each in methods.items()
    }
    yield Chart(
        title="Precision and recall, 1 to 15 tags",
        x_label="Recall (0 to 1)",
        y_label="Precision (0 to 1)",
        series=curves,
    )
    f1 = {method: _along(each, "f1") for method, each in methods.items()}
    yield Chart(title="F1 at k", x_label="Tags suggested (k)", y_label="F1 (0 to 1)", series=f1)


def _place_charts(methods: Mapping[str, TaskScores], is_papers: bool) -> Iterator[Chart]:
    prefix, y_label = ("gpr", "Own place found (%)") if is_papers else ("within_1km", "One within 1 km (%)")
    by_rank = {
        method: [(f"{cut}", share) for cut, share in _along(each, prefix, 100)] for method, each in methods.items()
    }
    yield Chart(title="Places by rank", x_label="Places suggested", y_label=y_label, series=by_rank)
    by_distance = {
        method: [(label, _along(each, f"within_{radius}", 100)[0][1]) for radius, label in RADII.items()]
        for method, each in methods.items()
    }
    yield Chart(title="The first place, by distance", x_label="Within", y_label="Photos (%)", series=by_distance)


def _calibration(methods: Mapping[str, TaskScores]) -> Iterator[Chart]:
    series = {
        f"{method}, {which}": [
            (100 * each.claimed, 100 * each.right) for each in calibration.bins if each.suggestions >= LEAST_IN_A_BIN
        ]
        for method, scores in methods.items()
        for which, calibration in scores.calibration.items()
    }
    labels = {"x_label": "Probability claimed (%)", "y_label": "Right (%)"}
    yield Chart(title=f"Calibration, in bins of {LEAST_IN_A_BIN} or more", series=series, kind="calibration", **labels)

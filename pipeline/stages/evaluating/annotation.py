"""`evaluate annotation`: reads a labelled set, gets its vectors, judges the methods, and stores the result."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from pipeline.annotation.metrics import TOP
from pipeline.annotation.registry import ANNOTATORS, annotator_class
from pipeline.annotation.task import Annotator
from pipeline.config import EvaluationSettings, Settings
from pipeline.errors import InputError, SettingsError
from pipeline.evaluation.annotation.prediction import Evidence
from pipeline.evaluation.annotation.protocol import Outcome, evaluate
from pipeline.evaluation.annotation.splits import FOLDS, SEEDS, ten_ninety
from pipeline.importers.annotation.labelled import LabelledSet
from pipeline.importers.annotation.layouts import read_set
from pipeline.stages.embedding import name_vectors
from pipeline.stages.evaluating.vectors import from_feature_files, from_images
from pipeline.stages.running.caller import Caller
from pipeline.stages.running.dask_workers import DaskWorkers
from pipeline.stages.running.planning import code_version, new_run_id
from pipeline.store.evaluations import AnnotationEvaluation, MethodResult, Scores, SplitResult
from pipeline.store.store import Store
from pipeline.vision.features import resolved

DEFAULT_METHODS = ("central-attention", "pixels")
# Feature files have no centre, and without its graph central attention is this.
DEFAULT_METHODS_ON_FEATURES = ("whole-graph", "pixels")


def evaluate_annotation(store: Store, settings: Settings, workers: DaskWorkers) -> AnnotationEvaluation:
    started_at, asked = datetime.now(UTC), settings.evaluation
    methods, notes = _methods(asked)
    if asked.folder is None:
        raise SettingsError("No set of labelled images is named. Give its folder, or set evaluation.folder.")
    if not (folder := Path(asked.folder).expanduser()).is_dir():
        raise InputError(f"{folder} is no folder. Name the folder of the images, and a table with --labels.")
    source = Path(asked.labels).expanduser() if asked.labels else folder
    labelled_set = read_set(source, settings.files)
    rows = np.flatnonzero(labelled_set.labels.sum(axis=1))
    _splits(labelled_set, rows, asked.split)  # Refuses a set before it is embedded.

    names = None
    if asked.features:
        vectors = from_feature_files(source, asked.features, labelled_set, rows)
    else:
        settings = settings.model_copy(update={"vision": resolved(settings.vision)})
        views = list(dict.fromkeys(view for method in methods.values() for view in method.views))
        vectors = from_images(store, folder, labelled_set, rows, settings.vision, views, workers)
        if any(method.uses_names for method in methods.values()):
            names = name_vectors(Caller(store), labelled_set.vocabulary, settings.vision, workers)
    splits = _splits(labelled_set, vectors.rows, asked.split, vectors.problems)
    with workers.keeping(evidence := Evidence(vectors.views, names)):
        outcomes = evaluate(methods, evidence, labelled_set.labels[vectors.rows], splits, workers)

    if len(labelled_set.vocabulary) <= TOP:
        notes.append(f"Each image is given {TOP} labels, and the set has no more, so all methods score alike.")
    used = {"folder": str(folder.resolve()), "labels": str(source.resolve()), "methods": list(methods)}
    evaluation = AnnotationEvaluation(
        evaluation_id=new_run_id(),
        started_at=started_at,
        seconds=(datetime.now(UTC) - started_at).total_seconds(),
        code_version=code_version(),
        settings={"evaluation": asked.model_dump(mode="json") | used}
        | settings.model_dump(mode="json", include={"files"} if asked.features else {"files", "vision"}),
        layout=labelled_set.layout,
        model=vectors.model,
        images=len(vectors.rows),
        labelled=len(splits[0]),
        vocabulary=len(labelled_set.vocabulary),
        without_labels=len(labelled_set.images) - len(rows),
        problems=vectors.problems,
        embedded=vectors.embedded,
        notes=notes,
        methods={name: _summary(outcome) for name, outcome in outcomes.items()},
    )
    store.create()
    store.evaluations.add(evaluation)
    return evaluation


def _methods(asked: EvaluationSettings) -> tuple[dict[str, type[Annotator]], list[str]]:
    """The methods, and a note on each that is left out."""
    defaults = DEFAULT_METHODS_ON_FEATURES if asked.features else DEFAULT_METHODS
    names = [*(ANNOTATORS if asked.all_methods else ()), *asked.methods] or defaults
    methods, notes = {name: annotator_class(name) for name in names}, []
    for name in [name for name, method in methods.items() if asked.features and method.views != ("whole",)]:
        cause = "needs parts of each image, and feature files describe only the whole"
        if name in asked.methods:
            raise SettingsError(f"{name} {cause}. Leave out --features, or use whole-graph.")
        notes.append(f"Left out: {name}, which {cause}.")
        del methods[name]
    return methods, notes


def _splits(
    labelled_set: LabelledSet, rows: np.ndarray, split: str, problems: dict[str, str] | None = None
) -> list[np.ndarray]:
    """The positions in `rows` that keep their labels."""
    if split == "10/90":
        splits = [ten_ninety(len(rows), seed) for seed in SEEDS]
    elif labelled_set.is_train is None:
        raise InputError(
            "The set has no standard split. That takes a column `split` with only `train` or `test` for each image."
        )
    else:
        splits = [np.flatnonzero(labelled_set.is_train[rows])]
    if not FOLDS <= len(splits[0]) < len(rows):
        cure = "Label more images."
        if problems:
            name, problem = next(iter(problems.items()))
            cure = f"Mend the {len(problems):,} that cannot be used, such as {name}: {problem}"
        raise InputError(
            f"Of {len(rows):,} usable images with labels, the {split} split learns from {len(splits[0]):,}. "
            f"It needs {FOLDS} to learn from, and one to judge on. {cure}"
        )
    return splits


def _summary(outcome: Outcome) -> MethodResult:
    figures = np.array([trial.figures for trial in outcome.trials])
    return MethodResult.of(
        figures.mean(axis=0),
        spread=Scores.of(figures.std(axis=0, ddof=1)) if len(figures) > 1 else None,
        seconds=outcome.search_seconds + sum(trial.seconds for trial in outcome.trials),
        search_seconds=outcome.search_seconds,
        splits=[SplitResult.of(each.figures, settings=each.annotator.model_dump()) for each in outcome.trials],
    )

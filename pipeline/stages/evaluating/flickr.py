"""`evaluate flickr`: judges the ranking methods on the store's own catalog, and stores the result."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
import pyarrow.compute as pc

from pipeline.config import Settings
from pipeline.errors import RunError, SettingsError
from pipeline.evaluation.flickr.hiding import TASKS
from pipeline.evaluation.flickr.metrics import MOST_PLACES, MOST_TAGS, score_places, score_tags
from pipeline.evaluation.flickr.scores import TaskScores
from pipeline.evaluation.flickr.splits import SPLITS, NotApplicableError
from pipeline.methods import METHODS
from pipeline.parallel import Workers
from pipeline.stages import select
from pipeline.stages.evaluating.protocols import PUBLISHED_METHODS, as_published, batches_of, leak_free
from pipeline.stages.evaluating.rebuilding import with_photos
from pipeline.stages.running.context import MemoryContext
from pipeline.stages.running.planning import code_version, new_run_id, result_settings
from pipeline.store.evaluations import FlickrEvaluation, ProtocolResult
from pipeline.store.schemas import PHOTOS
from pipeline.store.store import Store

PUBLISHED = "published"
PROTOCOLS = (*SPLITS, PUBLISHED)
DEFAULT_METHODS = ("fused", "ith", "popularity", "recent", "vote-plus", "language-model", "geonames")
PAPER_PHOTOS = 1292
PAPER_SETTINGS = {"places": {"count": 125}, "tags": {"min_photos": 3}, "selection": {"min_group_owners": 5}}


def evaluate_flickr(
    store: Store, settings: Settings, protocols: Sequence[str], preset: str | None, workers: Workers
) -> FlickrEvaluation:
    started_at, methods = datetime.now(UTC), list(dict.fromkeys(settings.evaluation.ranking_methods))
    _check("protocol", protocols, (*PROTOCOLS, "all"))
    _check("preset", [] if preset is None else [preset], ["paper"])
    _check("method", methods, list(dict.fromkeys([*METHODS, *PUBLISHED_METHODS])))
    protocols = PROTOCOLS if "all" in protocols else list(dict.fromkeys(protocols)) or ["batches"]
    selected = selection(store, settings, preset, workers)
    results = {protocol: _judge(protocol, selected, methods) for protocol in protocols}
    evaluation = FlickrEvaluation(
        evaluation_id=new_run_id(),
        started_at=started_at,
        seconds=(datetime.now(UTC) - started_at).total_seconds(),
        code_version=code_version(),
        # The other settings of that section are lists of tags.
        settings=result_settings(selected.settings)
        | {"tags": selected.settings.tags.model_dump(include={"min_photos", "merge"})},
        preset=preset,
        photos=len(selected.read("photos")),
        owners=pc.count_distinct(selected.read("photos")["owner_id"]).as_py(),
        batches=batches_of(selected).max() + 1,
        protocols=results,
    )
    store.evaluations.add(evaluation)
    return evaluation


def selection(store: Store, settings: Settings, preset: str | None, workers: Workers) -> MemoryContext:
    """The photos to judge on, with their answers. They are chosen by views and uploads, which no task hides."""
    if not store.catalog.count(PHOTOS):
        raise RunError(f"The store {store.files.root} has no photos. Add some with `tagatlas import` or `crawl`.")
    kept = {"tags_per_photo": MOST_TAGS, "places_per_photo": MOST_PLACES}
    settings = settings.overridden(run=kept, **(PAPER_SETTINGS if preset else {}))
    select.compute(context := MemoryContext(store, store.catalog.versions(), settings, workers))
    if not preset:
        return context
    photos = context.read("photos")
    by_views = pc.sort_indices(photos, [("views", "descending"), ("photo_id", "ascending")])
    return with_photos(context, photos.take(np.sort(by_views[:PAPER_PHOTOS])))


def _judge(protocol: str, selected: MemoryContext, asked: Sequence[str]) -> ProtocolResult:
    leaks, seed = protocol == PUBLISHED, selected.settings.run.seed
    known, defaults = (PUBLISHED_METHODS, PUBLISHED_METHODS) if leaks else (tuple(METHODS), DEFAULT_METHODS)
    methods = [method for method in asked or defaults if method in known]
    notes = [f"Left out: {method}, which this protocol does not have." for method in asked if method not in known]
    tasks: dict[str, dict[str, TaskScores]] = defaultdict(dict)
    attempts = as_published(selected, methods) if leaks else leak_free(protocol, selected, methods)
    try:
        for method, questions, suggestions in attempts if methods else ():
            for task in TASKS:
                if len(own := questions.filter(pc.field("task") == task)):
                    tasks[task][method] = (
                        score_places(own, suggestions["places"], seed)
                        if task == "place"
                        else score_tags(own, suggestions["tags"], seed, as_paper=leaks)
                    )
    except NotApplicableError as error:
        notes.append(f"It does not apply to this catalog. {error}")
    else:
        lacking = [task for task in TASKS if methods and task not in tasks and not (leaks and task == "untagged")]
        notes += [f"Left out: the task {task}, since its photos have nothing to hide." for task in lacking]
    return ProtocolResult(leaks=leaks, notes=notes, tasks=tasks)


def _check(kind: str, names: Sequence[str], known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            raise SettingsError(f"There is no {kind} {name!r}. Use one of {', '.join(known)}.")

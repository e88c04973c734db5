"""`evaluate flickr`: judges the ranking methods on the store's own catalog, and stores the result."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial

import numpy as np
import pyarrow.compute as pc

from pipeline.config import Settings
from pipeline.errors import SettingsError
from pipeline.evaluation.flickr.hiding import TASKS
from pipeline.evaluation.flickr.metrics import MOST_PLACES, MOST_TAGS, score_places, score_tags
from pipeline.evaluation.flickr.scores import TaskScores
from pipeline.evaluation.flickr.splits import SPLITS, NotApplicableError
from pipeline.methods import METHODS
from pipeline.parallel import Workers
from pipeline.stages import select
from pipeline.stages.evaluating.protocols import PUBLISHED_METHODS, as_published, batches_of, leak_free
from pipeline.stages.evaluating.rebuilding import with_photos
from pipeline.stages.running.caller import Caller
from pipeline.stages.running.context import MemoryContext
from pipeline.stages.running.leading import delegate
from pipeline.stages.running.planning import code_version, new_run_id, require_photos, result_settings
from pipeline.store.evaluations import FlickrEvaluation, ProtocolResult
from pipeline.store.store import Store

PUBLISHED = "published"
PROTOCOLS = (*SPLITS, PUBLISHED)
DEFAULT_METHODS = ("fused", "ith", "popularity", "recent", "vote-plus", "language-model", "geonames")
PAPER_PHOTOS = 1292
PAPER_SETTINGS = {"places": {"count": 125}, "tags": {"min_photos": 3}, "selection": {"min_group_owners": 5}}


def evaluate_flickr(
    store: Store, settings: Settings, protocols: Sequence[str], preset: str | None, workers: Workers
) -> FlickrEvaluation:
    methods = list(dict.fromkeys(settings.evaluation.ranking_methods))
    _check("protocol", protocols, (*PROTOCOLS, "all"))
    _check("preset", [] if preset is None else [preset], ["paper"])
    _check("method", methods, list(dict.fromkeys([*METHODS, *PUBLISHED_METHODS])))
    protocols = PROTOCOLS if "all" in protocols else list(dict.fromkeys(protocols)) or ["batches"]
    require_photos(store)
    # Keys and addresses stay here.
    shaping = Settings(**result_settings(settings))
    job = partial(_evaluate, shaping, protocols, methods, preset)
    store.evaluations.add(evaluation := delegate(job, store, workers, "evaluating"))
    return evaluation


def _evaluate(
    settings: Settings,
    protocols: Sequence[str],
    methods: Sequence[str],
    preset: str | None,
    caller: Caller,
    workers: Workers,
) -> FlickrEvaluation:
    started_at, selected = datetime.now(UTC), selection(caller, settings, preset, workers)
    results = {protocol: _judge(protocol, selected, methods) for protocol in protocols}
    return FlickrEvaluation(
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


def selection(caller: Caller, settings: Settings, preset: str | None, workers: Workers) -> MemoryContext:
    """The photos to judge on, with their answers. They are chosen by views and uploads, which no task hides."""
    kept = {"tags_per_photo": MOST_TAGS, "places_per_photo": MOST_PLACES}
    settings = settings.overridden(run=kept, **(PAPER_SETTINGS if preset else {}))
    select.compute(context := MemoryContext(caller, caller.ask(_versions), settings, workers))
    if not preset:
        return context
    photos = context.read("photos")
    by_views = pc.sort_indices(photos, [("views", "descending"), ("photo_id", "ascending")])
    return with_photos(context, photos.take(np.sort(by_views[:PAPER_PHOTOS])))


def _versions(store: Store) -> dict[str, int]:
    return store.catalog.versions()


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

"""Runs and imports over time, and what changed from one run to the next."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import date, datetime
from itertools import islice
from typing import Any

from pipeline.store.records import Counts, Import, Manifest, Plan, Record
from pipeline.store.store import Store

MOST_NIGHTS = 60
# With room for experiments and runs that failed.
RECENT_PLANS = 2 * MOST_NIGHTS
# By stage and count.
FIGURES = {
    "Photos": ("select", "photos"),
    "Owners": ("select", "owners"),
    "Tags in the vocabulary": ("tags", "tags"),
    "Places": ("places", "places"),
    "Photos with an image": ("features", "images"),
    "Photos offered tags": ("rank", "photos_with_tags"),
    "Photos offered places": ("rank", "photos_with_places"),
}


class RunFigures(Record):
    run_id: str
    started_at: datetime
    seconds: dict[str, float]
    """By stage."""
    figures: dict[str, int]


class Night(Counts):
    """The imports and crawled days that were stored on one UTC day."""

    day: date


class History(Record):
    runs: list[RunFigures]
    """The finished ones that are still in the store, experiments aside, oldest first."""
    nights: list[Night]
    changed_settings: list[str]
    """Between the last two runs."""
    has_code_changed: bool


def history_of(store: Store, imports: list[Import], until: Manifest | None) -> History:
    """With `until`, that run is the last."""
    plans = (
        plan for plan in _plans(store) if not plan.is_experiment and (not until or plan.started_at < until.started_at)
    )
    finished = (manifest for plan in plans if (manifest := store.run(plan.run_id).manifest()))
    runs = [*([until] if until else []), *islice(finished, MOST_NIGHTS)][::-1]
    by_day = defaultdict(list)
    for record in imports:
        by_day[record.stored_at.date()].append(record)
    return History(
        runs=[_figures(run) for run in runs],
        nights=[Night(day=day, **dict(summed_counts(by_day[day]))) for day in sorted(by_day)[-MOST_NIGHTS:]],
        changed_settings=list(_differences(runs[-2].settings, runs[-1].settings)) if runs[1:] else [],
        has_code_changed=len({run.code_version for run in runs[-2:]}) > 1,
    )


def summed_counts(imports: list[Import]) -> Counts:
    return Counts(**{name: sum(getattr(record.counts, name) for record in imports) for name in Counts.model_fields})


def _plans(store: Store) -> Iterator[Plan]:
    """Newest first. The older ones are read only if the recent ones do not suffice."""
    yield from (recent := store.recent_plans(RECENT_PLANS))
    if len(recent) == RECENT_PLANS:
        yield from (plan for plan in store.plans() if plan.started_at < recent[-1].started_at)


def _figures(run: Manifest) -> RunFigures:
    return RunFigures(
        run_id=run.run_id,
        started_at=run.started_at,
        seconds={name: stage.seconds for name, stage in run.stages.items()},
        figures={label: int(run.stages[stage].counts[count]) for label, (stage, count) in FIGURES.items()},
    )


def _differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[str]:
    for section, values in now.items():
        yield from (f"{section}.{name}" for name, value in values.items() if before.get(section, {}).get(name) != value)

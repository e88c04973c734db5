"""Sorts parsed rows into observations for the catalog and faults for the quarantine."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Generic, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.quality.cells.text import filled, only, text_array
from pipeline.quality.parsed import CHARACTERS_SHOWN, Parsed
from pipeline.quality.rules import MAX_ID_LENGTH, Rule, rules_for
from pipeline.quality.suites import Suite
from pipeline.store.merging import merge_chunks, merge_repeats
from pipeline.store.records import Check, Counts
from pipeline.store.schemas import FAULTS, UTC_TIME, Dataset
from pipeline.store.spool import Shelf, Spool

LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)

FindFailures = Callable[[Sequence[Rule], Mapping[str, pa.Array]], dict[str, np.ndarray]]
Held = TypeVar("Held", pa.Table, Shelf[pa.Table])


@dataclass(frozen=True)
class Validated(Generic[Held]):
    dataset: Dataset
    observations: Held
    """In `dataset.observation_schema`, one for each key. A table or chunk with a `crawl_source` has that column too."""
    faults: Held
    """In FAULTS, by row: one for each refused row, and one for each value dropped from another row."""
    checks: list[Check]
    """Every rule. What failed one is not counted in later ones, so the failures add up to the faults."""
    counts: Counts
    """Private photos are in none of them."""


def validate(parsed: Parsed, now: datetime | None = None, find: FindFailures | None = None) -> Validated[pa.Table]:
    """Judge every row by its dataset's suite. `now` is when the source was observed. Rows keep their order."""
    judged = _judge(parsed, now or datetime.now(UTC), find or Suite())
    return replace(judged, observations=_with_old_owners(judged.observations)) if parsed.is_owner_a_name else judged


def validate_chunks(
    chunks: Iterable[Parsed], now: datetime, spool: Spool, find: FindFailures | None = None
) -> Validated[Shelf[pa.Table]]:
    """As `validate` of the whole table, but for the order of the observations."""
    rows, faults, checks, totals = [], [], [], Counter[str]()
    find = find or Suite()
    for parsed in chunks:
        judged = _judge(parsed, now, find)
        rows.append(spool.put(judged.observations))
        faults.append(spool.put(judged.faults))
        checks.append(judged.checks)
        totals.update(dict(judged.counts))
    observations = merge_chunks(parsed.dataset, Shelf(rows), spool) if rows[1:] else Shelf(rows)
    kept = sum(map(len, observations))
    counts = Counts(**{**totals, "kept": kept, "duplicate": totals["read"] - totals["quarantined"] - kept})
    if parsed.is_owner_a_name:
        observations = observations.map(_with_old_owners)
    return Validated(parsed.dataset, observations, Shelf(faults), list(map(_summed, zip(*checks, strict=True))), counts)


def _summed(checks: Sequence[Check]) -> Check:
    totals = {"checked": sum(each.checked for each in checks), "failed": sum(each.failed for each in checks)}
    return checks[0].model_copy(update=totals)


def _with_old_owners(photos: pa.Table) -> pa.Table:
    """A name that stands in for an id must not replace a real one."""
    place = photos.column_names.index(name := "owner_id_observed_at")
    return photos.set_column(place, name, pa.repeat(pa.scalar(LONG_AGO, UTC_TIME), len(photos)))


def _judge(parsed: Parsed, now: datetime, find: FindFailures) -> Validated[pa.Table]:
    dataset, is_kept = parsed.dataset, ~parsed.remarks.is_private
    read = int(is_kept.sum())
    rules = rules_for(dataset.name, now)
    measures = {rule.name: rule.measure(parsed) for rule in rules}
    failures = find(rules, measures)

    facts = {**dataset.facts, "updated_at": ("updated_at",)}
    fact_of = {column: fact for fact, columns in facts.items() for column in columns}
    is_sound = {fact: np.ones(len(is_kept), bool) for fact in facts}
    checks, faults = [], []
    for rule in rules:
        survives = is_kept if rule.drops == "row" else is_sound[fact_of[rule.columns[0]]]
        is_judged = is_kept & survives & measures[rule.name].is_valid().to_numpy(zero_copy_only=False)
        failed = failures[rule.name][is_judged[failures[rule.name]]]
        survives[failed] = False
        checks.append(Check(name=rule.name, expectation=rule.sentence, checked=is_judged.sum(), failed=len(failed)))
        faults.append(_faults(parsed, rule, failed))

    has = {
        fact: np.logical_and.reduce([is_sound[fact], *(parsed.columns[column].is_stated for column in columns)])
        for fact, columns in facts.items()
    }
    observations = _observations(parsed, has, _observed_at(parsed, now))
    observations = merge_repeats(dataset, observations if is_kept.all() else observations.filter(is_kept))
    all_faults = pa.concat_tables(faults).sort_by("row")
    quarantined = read - int(is_kept.sum())
    counts = Counts(
        read=read,
        kept=len(observations),
        duplicate=read - quarantined - len(observations),
        quarantined=quarantined,
        dropped_values=len(all_faults) - quarantined,
    )
    return Validated(dataset, observations, all_faults, checks, counts)


def _faults(parsed: Parsed, rule: Rule, indices: np.ndarray) -> pa.Table:
    count = len(indices)
    if rule.columns:
        reasons = pa.repeat(rule.reason, count)
        cells = [parsed.columns[column].text.take(indices) for column in rule.columns]
        shown = cells[0] if len(cells) == 1 else pc.binary_join_element_wise(*cells, ",", null_handling="replace")
    else:
        reasons = pa.array([parsed.damage[index].reason for index in indices], pa.string())
        shown = text_array([parsed.damage[index].text for index in indices], pa.string())
    photo = parsed.columns.get("photo_id")
    ids = pc.coalesce(photo.values.take(indices), photo.text.take(indices)) if photo else pa.nulls(count, pa.string())
    return pa.table(
        {
            "row": parsed.row_numbers[indices],
            "photo_id": pc.utf8_slice_codeunits(ids, 0, MAX_ID_LENGTH),
            "reason": reasons,
            "dropped": pa.repeat(rule.drops, count),
            "column": pa.repeat(pa.scalar(",".join(rule.columns) or None, pa.string()), count),
            "value": pc.utf8_slice_codeunits(shown, 0, CHARACTERS_SHOWN),
        },
        FAULTS,
    )


def _observed_at(parsed: Parsed, now: datetime) -> pa.Array:
    """A row's own update time, or else `now`. One whose time is unreadable may be stale, so it only fills gaps."""
    stated = parsed.columns["updated_at"]
    unknown = pc.if_else(stated.text.is_valid(), pa.scalar(LONG_AGO, UTC_TIME), pa.scalar(now, UTC_TIME))
    times = pc.coalesce(stated.values, unknown)
    return pc.if_else(pc.greater(times, pa.scalar(now, UTC_TIME)), pa.scalar(now, UTC_TIME), times)


def _observations(parsed: Parsed, has: Mapping[str, np.ndarray], times: pa.Array) -> pa.Table:
    """Of every row. A fact that it lacks has no value and no time."""
    dataset, sources = parsed.dataset, parsed.remarks.crawl_source
    columns = {name: parsed.columns[name].values for name in dataset.key} | {"observed_at": times}
    for fact, names in dataset.facts.items():
        cells = {name: parsed.columns[name].values for name in names} | {f"{fact}_observed_at": times}
        columns |= cells if has[fact].all() else {name: only(each, pa.array(has[fact])) for name, each in cells.items()}
    rows = pa.table(columns, dataset.observation_schema)
    return rows.append_column("crawl_source", sources) if filled(sources) else rows

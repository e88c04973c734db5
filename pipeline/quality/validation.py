"""Sorts parsed rows into observations for the catalog and faults for the quarantine."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.quality.cells.text import text_array
from pipeline.quality.parsed import CHARACTERS_SHOWN, Parsed
from pipeline.quality.rules import MAX_ID_LENGTH, Rule, rules_for
from pipeline.quality.suites import find_failures
from pipeline.store.records import Check, Counts
from pipeline.store.schemas import FAULTS, UTC_TIME, Dataset

LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)

FindFailures = Callable[[str, Sequence[Rule], Mapping[str, pa.Array]], dict[str, np.ndarray]]


@dataclass(frozen=True)
class Validated:
    dataset: Dataset
    observations: pa.Table
    """In `dataset.observation_schema`: one row for each key, in order of first appearance."""
    faults: pa.Table
    """In FAULTS, by row: one for each refused row, and one for each value dropped from another row."""
    checks: list[Check]
    """Every rule. What failed one is not counted in later ones, so the failures add up to the faults."""
    counts: Counts
    """Private photos are in none of them."""


def validate(parsed: Parsed, now: datetime | None = None, find: FindFailures = find_failures) -> Validated:
    """Judge every row by its dataset's suite. `now` is when the source was observed."""
    now = now or datetime.now(UTC)
    dataset, is_kept = parsed.dataset, ~parsed.remarks.is_private
    read = int(is_kept.sum())
    rules = rules_for(dataset.name, now)
    measures = {rule.name: rule.measure(parsed) for rule in rules}
    failures = find(dataset.name, rules, measures)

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
    observations = _merge_repeats(parsed, np.flatnonzero(is_kept), has, _observed_at(parsed, now))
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


def _merge_repeats(parsed: Parsed, kept: np.ndarray, has: Mapping[str, np.ndarray], times: pa.Array) -> pa.Table:
    """One row for each key, with each fact from the newest row that has it; among equals, from the last."""
    dataset = parsed.dataset
    values = {name: column.values for name, column in parsed.columns.items()}
    # No id holds a control character, so joined keys cannot collide.
    keys = pc.binary_join_element_wise(*(values[name].take(kept) for name in dataset.key), "\t").dictionary_encode()
    order = np.argsort(times.take(kept).cast(pa.int64()).to_numpy(), kind="stable")
    oldest_first, key_numbers = kept[order], keys.indices.to_numpy()[order]

    def winners(is_candidate: np.ndarray) -> pa.Array:
        ranks = np.flatnonzero(is_candidate)
        best = np.full(len(keys.dictionary), -1)
        np.maximum.at(best, key_numbers[ranks], ranks)
        return pa.array(oldest_first[best], mask=best < 0)

    def taken(cells: pa.Array, rows: pa.Array) -> pa.Array:
        """With no copy in the usual case, where every row is sound and none is repeated."""
        return cells if len(rows) == len(cells) and not rows.null_count else cells.take(rows)

    newest = winners(np.ones(len(kept), bool))
    merged = {name: taken(values[name], newest) for name in dataset.key} | {"observed_at": taken(times, newest)}
    for fact, columns in dataset.facts.items():
        rows = winners(has[fact][oldest_first])
        merged |= {name: taken(values[name], rows) for name in columns} | {f"{fact}_observed_at": taken(times, rows)}
    if parsed.is_owner_a_name:  # It must not replace a real id.
        merged["owner_id_observed_at"] = pa.repeat(pa.scalar(LONG_AGO, UTC_TIME), len(newest))
    return pa.table(merged, dataset.observation_schema)

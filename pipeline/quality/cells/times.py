"""Dates and times, however they are spelled. Day and month are never guessed."""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.quality.cells.ballots import Ballot
from pipeline.quality.cells.numbers import plain_numbers
from pipeline.quality.cells.text import matches, only, trimmed, ungrouped
from pipeline.store.schemas import UTC_TIME

CLOCK_TIME = pa.timestamp("us")
WALL_CLOCK_COLUMNS = {"taken_at"}
ORDERS = DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "day-first", "month-first", "year-first"
SECONDS_A_DAY = 86_400
UNIX_EPOCH_AS_SPREADSHEET_DAY = 25_569

PARTS = (
    r"(?i)^(?P<day>.{6,40}?)"
    r"(?:(?:T|,?\s+(?:at\s+|-\s+)?)(?P<hour>\d\d?)[:.h](?P<minute>[0-5]\d)(?:[:.](?P<second>[0-5]\d(?:[.,]\d+)?))?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?P<zone>[a-z]{1,5})??"
    r"(?:(?P<sign>[-+])(?P<zone_hours>[01]?\d)(?::?(?P<zone_minutes>[0-5]\d))?)?(?P<year> \d{4})?(?: \(.*\))?)?$"
)
# As milliseconds, `202401310930` would be in 1976.
TO_THE_MINUTE = r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([01]\d|2[0-3])[0-5]\d"
MONTH_NAMES = "january february march april may june july august september october november december"
MONTHS = {name[:length]: number for number, name in enumerate(MONTH_NAMES.split(), 1) for length in (3, 4, 9)}
FILLER = re.compile(r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b|\bof\b|[年月日]")


def read_times(columns: Mapping[str, pa.Array], date_order: str | None, ballot: Ballot) -> dict[str, pa.Array]:
    """Each column as UTC, or as the owner's clock, whose zone is dropped.

    The columns are read together, since a day over 12 in any of them settles the order of day and month.
    """
    times = {
        name: _without_spelling(raw, name in WALL_CLOCK_COLUMNS, ballot.about(name)) for name, raw in columns.items()
    }
    texts = {
        name: only(trimmed(raw), times[name].is_null())
        for name, raw in columns.items()
        if pa.types.is_string(raw.type) and times[name].null_count > raw.null_count
    }
    parts = {name: _split(text) for name, text in texts.items()}
    readings = {day: _readings(day) for part in parts.values() for day in part["day"].unique().drop_null().to_pylist()}
    order = date_order or _settled_order(readings, ballot)
    for name, part in parts.items():
        days = part["day"].dictionary_encode()
        chosen, is_doubted = [], False
        for day in days.dictionary.to_pylist():
            dates = {readings[day].get(order)} if order else set(readings[day].values())
            if len(dates) > 1 and not is_doubted:
                index, is_doubted = pc.index(part["day"], day).as_py(), True
                advice = f"could be more than one date. Set files.date_order to {' or '.join(readings[day])}."
                ballot.about(name).doubt(index, texts[name][index].as_py(), advice)
            chosen.append(next(iter(dates), None))
        midnight = pa.array(chosen, pa.date32()).take(days.indices).cast(CLOCK_TIME)
        elapsed = _microseconds(_seconds_past_midnight(part, name in WALL_CLOCK_COLUMNS)).cast(pa.duration("us"))
        times[name] = pc.coalesce(times[name], pc.add(midnight, elapsed))
    return {name: time if name in WALL_CLOCK_COLUMNS else time.cast(UTC_TIME) for name, time in times.items()}


def _without_spelling(raw: pa.Array, is_wall_clock: bool, ballot: Ballot) -> pa.Array:
    """The times that need no taking apart: timestamps, numbers, and a whole column in ISO 8601."""
    if pa.types.is_timestamp(raw.type) and raw.type.tz and is_wall_clock:
        raw = pc.local_timestamp(raw)
    if pa.types.is_timestamp(raw.type) or pa.types.is_date(raw.type):
        seconds = raw.cast(pa.timestamp("s"), safe=False).cast(pa.int64())
        return only(raw, pc.less(pc.abs(seconds), 10**12)).cast(CLOCK_TIME, safe=False)  # More would overflow.
    if pa.types.is_floating(raw.type):
        return _from_numbers(raw.cast(pa.float64()))
    text = ungrouped(trimmed(raw), ballot)
    # Scientific notation is left out: a spreadsheet has rounded it by hours.
    is_number = pc.and_not(matches(text, r"-?\d+([.,]\d+)?"), matches(text, TO_THE_MINUTE))
    numbered = _from_numbers(plain_numbers(pc.replace_substring(only(text, is_number), ",", ".")))
    spelled = only(text, pc.invert(is_number))
    for kind in (CLOCK_TIME,) if is_wall_clock else (CLOCK_TIME, UTC_TIME):
        iso = None
        with suppress(pa.ArrowInvalid):
            spelled.drop_null()[:100].cast(kind)  # Failing is slow, so fail on a sample.
            iso = spelled.cast(kind)
        if not ballot.anywhere(f"no {kind}", iso is None) and iso is not None:
            return pc.coalesce(numbered, iso.cast(CLOCK_TIME))
    return numbered


def _from_numbers(numbers: pa.Array) -> pa.Array:
    """Told apart by size: a spreadsheet's day number, then Unix time in seconds down to nanoseconds.

    Sizes in between are left for `20240131` and `20240131093000`, or mean nothing, like 0.
    """

    def sized(low: float, high: float) -> pa.Array:
        return only(numbers, pc.and_(pc.greater_equal(pc.abs(numbers), low), pc.less(pc.abs(numbers), high)))

    days = pc.subtract(only(sized(1e4, 1e5), pc.greater(numbers, 0)), UNIX_EPOCH_AS_SPREADSHEET_DAY)
    seconds = pc.coalesce(
        pc.round(pc.multiply(days, SECONDS_A_DAY)),
        sized(1e8, 1e11),
        pc.divide(sized(1e11, 1e13), 1e3),
        pc.divide(sized(1e14, 1e16), 1e6),
        pc.divide(sized(1e17, 1e19), 1e9),
    )
    return _microseconds(seconds).cast(CLOCK_TIME)


def _microseconds(seconds: pa.Array) -> pa.Array:
    return pc.round(pc.multiply(seconds, 1e6)).cast(pa.int64())


def _split(text: pa.Array) -> dict[str, pa.Array]:
    text = pc.replace_substring_regex(text, r"\pZ", " ")
    text = pc.replace_substring_regex(text, r"^(\d{8})T?(\d\d)(\d\d)(\d\d)", r"\1T\2:\3:\4")
    text = pc.replace_substring_regex(text, r"^(\d{8})T?(\d\d)(\d\d)", r"\1T\2:\3")
    found = pc.extract_regex(text, PARTS)
    parts = dict(zip(found.type.names, found.flatten(), strict=True))
    return parts | {"day": pc.binary_join_element_wise(parts["day"], parts["year"], "")}


def _seconds_past_midnight(parts: Mapping[str, pa.Array], is_wall_clock: bool) -> pa.Array:
    def number(name: str) -> np.ndarray:
        return plain_numbers(pc.replace_substring(parts[name], ",", ".")).fill_null(0).to_numpy()

    def is_(name: str, pattern: str) -> np.ndarray:
        return matches(parts[name], f"(?i){pattern}").fill_null(False).to_numpy(zero_copy_only=False)

    hour = number("hour")
    is_readable = hour < 24
    hour = hour + 12 * (is_("half", "p") & (hour < 12)) - 12 * (is_("half", "a") & (hour == 12))
    seconds = hour * 3600 + number("minute") * 60 + number("second")
    if not is_wall_clock:
        seconds += (2 * is_("sign", "-") - 1) * (number("zone_hours") * 3600 + number("zone_minutes") * 60)
        is_readable &= is_("zone", "|z|utc|gmt")  # Other abbreviations, such as CST, name several zones.
    return pa.array(seconds, mask=~is_readable)


def _readings(day: str) -> dict[str, date]:
    """The date that `day` is under each order for which it is one."""
    words = re.findall(r"[0-9]+|[^\W\d_]+", FILLER.sub(" ", re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", day.lower())))
    if len(words) != 3:
        return {}
    first, second, third = words
    if len(first) == 4 and first.isdigit():
        orders = dict.fromkeys(ORDERS, (first, second, third))
    elif first in MONTHS or second in MONTHS:
        named = (third, first, second) if first in MONTHS else (third, second, first)
        orders = dict.fromkeys(ORDERS, named)
    else:
        orders = {DAY_FIRST: (third, second, first), MONTH_FIRST: (third, first, second)}
        if re.fullmatch(r"\d\d-\d\d-\d\d", day):  # ISO 8601 without its century.
            orders[YEAR_FIRST] = (first, second, third)
    dates = {}
    for order, (year, month, day_of_month) in orders.items():
        with suppress(ValueError, OverflowError):
            century = 0 if len(year) != 2 else 2000 if int(year) < 69 else 1900  # As POSIX reads %y.
            dates[order] = date(century + int(year), MONTHS.get(month) or int(month), int(day_of_month))
    return dates


def _settled_order(readings: Mapping[str, Mapping[str, date]], ballot: Ballot) -> str | None:
    orders = Counter(order for dates in readings.values() if len(dates) == 1 for order in dates)
    undotted = sum("." not in day for day, dates in readings.items() if len(set(dates.values())) > 1)

    def order_of(every: Counter[str]) -> str | None:
        if not every:
            return DAY_FIRST  # No country writes 01.02.2024 month first.
        proven = every.keys() & ORDERS
        return proven.pop() if len(proven) == 1 else None

    return ballot.decide("date order", {**orders, "undotted": undotted}, order_of)

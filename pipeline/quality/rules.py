"""What is expected of each dataset. A rule is one entry here, and one expectation in the dataset's suite."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.quality.cells.text import only
from pipeline.quality.expectations import TRUE, Expectation, between, free_of
from pipeline.quality.parsed import Parsed
from pipeline.store.schemas import CONTACTS, MEMBERSHIPS, PHOTOS, SIMILARITIES

MAX_ID_LENGTH = 256
MAX_TEXT_LENGTH = 10_000
MAX_TAGS = 1_000
MAX_TAG_LENGTH = 1_000

Drops = Literal["row", "value"]
Measure = Callable[[Parsed], pa.Array]


@dataclass(frozen=True)
class Rule:
    """Rows whose `measure` fails `expectation` are dropped, or lose `columns`. A null measure is not judged."""

    name: str
    sentence: str
    reason: str
    drops: Drops
    columns: tuple[str, ...]
    measure: Measure
    expectation: Expectation


PRINTABLE = free_of("[\\x00-\\x1f\\x7f\ufffd]")


def value(column: str) -> Measure:
    return lambda parsed: parsed.columns[column].values


def length(column: str) -> Measure:
    return lambda parsed: pc.utf8_length(parsed.columns[column].values)


def is_filled(column: str) -> Measure:
    return lambda parsed: parsed.columns[column].text.is_valid()


def is_readable(column: str) -> Measure:
    return lambda parsed: only(parsed.columns[column].values.is_valid(), is_filled(column)(parsed))


def is_intact(parsed: Parsed) -> pa.Array:
    intact = np.ones(len(parsed.row_numbers), bool)
    intact[list(parsed.damage)] = False
    return pa.array(intact)


def has_both_coordinates(parsed: Parsed) -> pa.Array:
    latitude, longitude = is_filled("latitude")(parsed), is_filled("longitude")(parsed)
    return only(pc.and_(latitude, longitude), pc.or_(latitude, longitude))


def degrees_from_origin(parsed: Parsed) -> pa.Array:
    return pc.add(pc.abs(value("latitude")(parsed)), pc.abs(value("longitude")(parsed)))


def is_not_minus_one(parsed: Parsed) -> pa.Array:
    return pc.or_(pc.not_equal(value("latitude")(parsed), -1), pc.not_equal(value("longitude")(parsed), -1))


def tag_count(parsed: Parsed) -> pa.Array:
    return only(pc.list_value_length(value("tags")(parsed)), is_filled("tags")(parsed))


def longest_tag(parsed: Parsed) -> pa.Array:
    tags = value("tags")(parsed)
    longest = np.zeros(len(tags), np.int32)
    np.maximum.at(longest, pc.list_parent_indices(tags).to_numpy(), pc.utf8_length(tags.flatten()).to_numpy())
    return pa.array(longest, mask=longest == 0)


def rule(
    column: str,
    code: str,
    should: str,
    fault: str,
    measure: Measure,
    expectation: Expectation = TRUE,
    drops: Drops = "value",
) -> Rule:
    columns = PHOTOS.facts.get(column, (column,))
    return Rule(f"{column}_{code}", f"{column} {should}.", f"{column} {fault}", drops, columns, measure, expectation)


def readable(column: str, kind: str, drops: Drops = "value") -> Rule:
    return rule(column, "readable", f"is {kind}", f"is not {kind}", is_readable(column), drops=drops)


def present(column: str) -> Rule:
    return rule(column, "present", "is filled in", "is missing", is_filled(column), drops="row")


def at_most(column: str, code: str, limit: int, unit: str, measure: Measure, drops: Drops = "value") -> Rule:
    amount = f"{limit:,} {unit}"
    return rule(column, code, f"has at most {amount}", f"has more than {amount}", measure, between(0, limit), drops)


def id_rules(column: str) -> list[Rule]:
    rounded = "is not plain text, or is a long number that a spreadsheet has rounded"
    unprintable = "has a control character or a broken one"
    return [
        present(column),
        rule(column, "exact", "is text or an exact whole number", rounded, is_readable(column), drops="row"),
        at_most(column, "length", MAX_ID_LENGTH, "characters", length(column), "row"),
        rule(column, "printable", "has only printable characters", unprintable, value(column), PRINTABLE, "row"),
    ]


def pair_rules(first: str, second: str) -> list[Rule]:
    def differ(parsed: Parsed) -> pa.Array:
        return pc.not_equal(value(first)(parsed), value(second)(parsed))

    distinct = rule(second, "distinct", f"differs from {first}", f"is the same as {first}", differ, drops="row")
    return [*id_rules(first), *id_rules(second), distinct]


def text_rules(column: str) -> list[Rule]:
    return [readable(column, "text"), at_most(column, "length", MAX_TEXT_LENGTH, "characters", length(column))]


def degree_rules(column: str, limit: int) -> list[Rule]:
    span = f"between -{limit} and {limit}"
    in_range = rule(column, "in_range", f"is {span}", f"is not {span}", value(column), between(-limit, limit))
    return [readable(column, "a number"), in_range]


def time_rules(column: str, first_year: int, latest: datetime) -> list[Rule]:
    def seconds(parsed: Parsed) -> pa.Array:
        return pc.divide(value(column)(parsed).cast(pa.int64()), 1_000_000)

    since = between(datetime(first_year, 1, 1, tzinfo=UTC).timestamp(), None)
    until = between(None, latest.timestamp())
    return [
        readable(column, "a whole, possible date"),
        rule(column, "not_too_old", f"is in {first_year} or later", f"is before {first_year}", seconds, since),
        rule(column, "not_future", "is not in the future", "is in the future", seconds, until),
    ]


def rules_for(dataset: str, now: datetime) -> list[Rule]:
    """In order: a row or value is charged to the first rule that it fails, so those that drop rows come first."""
    positive = between(0, None, strict_min=True)
    tomorrow = now + timedelta(days=1)  # Clocks east of Greenwich are ahead of UTC.
    particular = {
        PHOTOS.name: [
            *id_rules("photo_id"),
            *id_rules("owner_id"),
            *text_rules("title"),
            readable("tags", "a list of tags"),
            at_most("tags", "count", MAX_TAGS, "tags", tag_count),
            at_most("tags", "length", MAX_TAG_LENGTH, "characters in a tag", longest_tag),
            *degree_rules("latitude", 90),
            *degree_rules("longitude", 180),
            rule("position", "complete", "has both coordinates", "has only one coordinate", has_both_coordinates),
            rule("position", "not_zero", "is not 0,0", "is 0,0, which stands for none", degrees_from_origin, positive),
            rule("position", "not_minus_one", "is not -1,-1", "is -1,-1, which stands for none", is_not_minus_one),
            *time_rules("uploaded_at", 1971, tomorrow),
            *time_rules("taken_at", 1800, tomorrow),
            readable("views", "a whole number"),
            rule("views", "not_negative", "is not negative", "is negative", value("views"), between(0, None)),
            *text_rules("license"),
            *text_rules("owner_name"),
        ],
        CONTACTS.name: pair_rules("owner_id", "contact_id"),
        MEMBERSHIPS.name: [*id_rules("owner_id"), *id_rules("group_id")],
        SIMILARITIES.name: [
            *pair_rules("photo_id", "neighbour_id"),
            present("similarity"),
            readable("similarity", "a number", "row"),
            rule("similarity", "positive", "is above 0", "is not above 0", value("similarity"), positive, "row"),
        ],
    }
    intact = Rule("row_intact", "The row can be cut into its cells.", "the row is damaged", "row", (), is_intact, TRUE)
    return [intact, *particular[dataset], *time_rules("updated_at", 1971, tomorrow)]

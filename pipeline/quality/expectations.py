"""The kinds of expectation that rules use, each in Great Expectations' terms and in Arrow's."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc


class Expectation(NamedTuple):
    """A Great Expectations class by name, so that declaring rules does not import the library."""

    kind: str
    arguments: Mapping[str, Any]
    fails: Callable[[pa.Array], pa.Array]
    """The library's verdict on each value, for callers who cannot wait for it to load. Null for a null."""


def between(low: float | None, high: float | None, strict_min: bool = False, strict_max: bool = False) -> Expectation:
    def fails(values: pa.Array) -> pa.Array:
        too_low = low is not None and (pc.less_equal if strict_min else pc.less)(values, low)
        too_high = high is not None and (pc.greater_equal if strict_max else pc.greater)(values, high)
        return pc.or_(too_low, too_high)

    arguments = {"min_value": low, "max_value": high, "strict_min": strict_min, "strict_max": strict_max}
    return Expectation("ExpectColumnValuesToBeBetween", arguments, fails)


def free_of(regex: str) -> Expectation:
    return Expectation(
        "ExpectColumnValuesToNotMatchRegex", {"regex": regex}, lambda values: pc.match_substring_regex(values, regex)
    )


TRUE = Expectation("ExpectColumnValuesToBeInSet", {"value_set": [True]}, pc.invert)

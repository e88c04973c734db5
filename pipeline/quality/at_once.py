"""The rules' expectations without Great Expectations, for callers who cannot wait the seconds that it takes to load."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.quality.rules import Rule


def find_failures_at_once(name: str, rules: Sequence[Rule], measures: Mapping[str, pa.Array]) -> dict[str, np.ndarray]:
    """As `suites.find_failures`."""
    return {rule.name: np.asarray(pc.indices_nonzero(_fails(rule, measures[rule.name])), np.int64) for rule in rules}


def _fails(rule: Rule, values: pa.Array) -> pa.Array:
    arguments = rule.expectation.arguments
    if "value_set" in arguments:
        return pc.and_(values.is_valid(), pc.invert(pc.is_in(values, pa.array(arguments["value_set"]))))
    if "regex" in arguments:
        return pc.match_substring_regex(values, arguments["regex"])
    low, high = arguments["min_value"], arguments["max_value"]
    too_low = low is not None and (pc.less_equal if arguments.get("strict_min") else pc.less)(values, low)
    return pc.or_(too_low, high is not None and pc.greater(values, high))

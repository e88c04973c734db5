"""Runs rules as a Great Expectations suite."""

import os
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.quality.rules import Rule

FEW_VALUES = (pa.bool_(), pa.int32())
RESULT_FORMAT = {
    "result_format": "COMPLETE",
    "return_unexpected_index_query": False,
    "exclude_unexpected_values": True,
    "partial_unexpected_count": 0,
}


def find_failures(name: str, rules: Sequence[Rule], measures: Mapping[str, pa.Array]) -> dict[str, np.ndarray]:
    """For each rule by name, the indices at which its measure fails its expectation."""
    failures = {rule.name: np.empty(0, np.int64) for rule in rules}
    rules = [rule for rule in rules if measures[rule.name].null_count < len(measures[rule.name])]
    if not rules:
        return failures

    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    batches = context.data_sources.add_pandas(name).add_dataframe_asset(name).add_batch_definition_whole_dataframe(name)

    def judge(columns: Mapping[str, pa.Array]) -> Iterator[tuple[str, np.ndarray]]:
        if not columns:
            return
        expectations = [
            getattr(gx.expectations, rule.expectation.kind)(column=rule.name, **rule.expectation.arguments)
            for rule in rules
            if rule.name in columns
        ]
        height = max(map(len, columns.values()))
        padded = {
            key: pa.chunked_array([cells, pa.nulls(height - len(cells), cells.type)]) for key, cells in columns.items()
        }
        frame = pa.table(padded).to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get)
        suite = gx.ExpectationSuite(name, expectations=expectations)
        for outcome in batches.get_batch({"dataframe": frame}).validate(suite, result_format=RESULT_FORMAT).results:
            column = outcome.expectation_config.kwargs["column"]
            # The library reports its own errors as results, which must not pass for clean data.
            if "unexpected_index_list" not in outcome.result:
                raise RuntimeError(f"The expectation {column} did not run: {outcome.exception_info}")
            yield column, np.array(outcome.result["unexpected_index_list"], np.int64)

    # The library copies the whole frame for each expectation, so flags and lengths are judged once for each value.
    distinct = {rule.name: measures[rule.name].unique() for rule in rules if measures[rule.name].type in FEW_VALUES}
    for column, failed in judge(distinct):
        failures[column] = (
            pc.indices_nonzero(pc.is_in(measures[column], distinct[column].take(failed))).to_numpy().astype(np.int64)
        )
    return failures | dict(judge({rule.name: measures[rule.name] for rule in rules if rule.name not in distinct}))

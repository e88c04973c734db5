"""Runs rules as a Great Expectations suite."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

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


class Suite:
    """Judges the chunks of one table, by the same rules."""

    def __init__(self) -> None:
        self._verdicts: dict[str, dict[bool | int, bool]] = {}
        """By rule, whether each flag or length that was seen fails it."""

    def __call__(self, rules: Sequence[Rule], measures: Mapping[str, pa.Array]) -> dict[str, np.ndarray]:
        """For each rule by name, the indices at which its measure fails its expectation."""
        # The library copies the whole frame for each expectation, so flags and lengths are judged once for each value.
        few = {name: cells for name, cells in measures.items() if cells.type in FEW_VALUES}
        unseen = {}
        for name, cells in few.items():
            distinct, seen = cells.unique().drop_null(), pa.array(self._verdicts.setdefault(name, {}), cells.type)
            unseen[name] = distinct.filter(pc.invert(pc.is_in(distinct, seen)))
        for name, failed in self._judge(rules, unseen).items():
            fails = np.isin(np.arange(len(unseen[name])), failed)
            self._verdicts[name].update(zip(unseen[name].to_pylist(), fails, strict=True))
        failures = self._judge(rules, {name: cells for name, cells in measures.items() if name not in few})
        for name, cells in few.items():
            failing = pa.array([value for value, fails in self._verdicts[name].items() if fails], cells.type)
            failures[name] = np.asarray(pc.indices_nonzero(pc.is_in(cells, failing)) if failing else [], np.int64)
        return failures

    def _judge(self, rules: Sequence[Rule], columns: Mapping[str, pa.Array]) -> dict[str, np.ndarray]:
        failures = dict.fromkeys(columns, np.empty(0, np.int64))
        if not (columns := {name: cells for name, cells in columns.items() if cells.null_count < len(cells)}):
            return failures
        gx, batches = self._library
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
        suite = gx.ExpectationSuite("rules", expectations=expectations)
        for outcome in batches.get_batch({"dataframe": frame}).validate(suite, result_format=RESULT_FORMAT).results:
            column = outcome.expectation_config.kwargs["column"]
            # The library reports its own errors as results, which must not pass for clean data.
            if "unexpected_index_list" not in outcome.result:
                raise RuntimeError(f"The expectation {column} did not run: {outcome.exception_info}")
            failures[column] = np.array(outcome.result["unexpected_index_list"], np.int64)
        return failures

    @cached_property
    def _library(self) -> tuple[Any, Any]:
        """The module, and what hands it a frame."""
        os.environ["GX_ANALYTICS_ENABLED"] = "false"
        import great_expectations as gx
        from great_expectations.data_context.types.base import ProgressBarsConfig

        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = ProgressBarsConfig(globally=False)
        asset = context.data_sources.add_pandas("table").add_dataframe_asset("table")
        return gx, asset.add_batch_definition_whole_dataframe("chunk")

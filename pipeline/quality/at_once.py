"""The rules' expectations without Great Expectations, for callers who cannot wait the seconds that it takes to load."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.quality.rules import Rule


def find_failures_at_once(rules: Sequence[Rule], measures: Mapping[str, pa.Array]) -> dict[str, np.ndarray]:
    """As a `suites.Suite`."""
    failed = {rule.name: rule.expectation.fails(measures[rule.name]) for rule in rules}
    return {key: np.asarray(pc.indices_nonzero(marks), np.int64) for key, marks in failed.items()}

"""The one way by which a method is given labels."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from pipeline.annotation.metrics import best_labels
from pipeline.annotation.task import Annotator, Task
from pipeline.parallel import Workers

SCORES_A_BLOCK = 2_000_000


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a method may know of every image, labelled or not. The fields are those of `Task`."""

    views: Mapping[str, np.ndarray]
    names: np.ndarray | None = None


def predict(
    annotator: Annotator, evidence: Evidence, labelled: np.ndarray, labels: sp.csr_array, asked: np.ndarray
) -> np.ndarray:
    """The best labels of the rows `asked`. `labels` has the rows `labelled`, and no others."""
    views = {view: evidence.views[view] for view in annotator.views}
    scorer = annotator.fit(Task(views, labelled, labels, evidence.names if annotator.uses_names else None), Workers())
    blocks = Workers().split(len(asked), max(1, SCORES_A_BLOCK // labels.shape[1]))
    return np.concatenate([best_labels(scorer.scores(asked[block])) for block in blocks])

"""Central attention's search for settings, beside a dense NumPy transcription of the paper."""

import numpy as np
import scipy.sparse as sp
from sklearn.model_selection import KFold, ParameterGrid

from pipeline.annotation.central_attention import CentralAttention
from pipeline.annotation.metrics import best_labels
from pipeline.evaluation.annotation.prediction import Evidence, predict
from pipeline.evaluation.annotation.search import choose
from pipeline.evaluation.annotation.splits import FOLDS, SEEDS, ten_ninety
from pipeline.neighbours.search import nearest
from pipeline.parallel import Workers
from tests.benchmarks.attention_memory import generate_views
from tests.benchmarks.comparing import Cost, Row, measured

# Corel5K's, with SigLIP's vectors.
IMAGES, LABELS, LABELS_AN_IMAGE, WIDTH = 4999, 260, 3.4, 768
FITS_SAMPLED = 4


def attention(_):
    """The transcription builds its graphs once, and evaluates the paper's formula for each setting and fold."""
    shares = 1 / np.arange(1, LABELS + 1)
    is_given = np.random.default_rng(0).random((IMAGES, LABELS)) < shares * LABELS_AN_IMAGE / shares.sum()
    labels = sp.csr_array(is_given, dtype=np.float32)
    evidence = Evidence(generate_views(labels, CentralAttention.views, WIDTH))
    splits = [ten_ninety(IMAGES, seed) for seed in SEEDS]
    nearest(evidence.views["whole"][:500], 5, Workers())  # Compiles the kernels.
    with measured() as ours:
        choose({"": CentralAttention}, evidence, labels, splits, Workers())

    grid = [CentralAttention(**each) for each in ParameterGrid(CentralAttention.grid)]
    seen, held = (splits[0][rows] for rows in next(KFold(FOLDS, shuffle=True, random_state=0).split(splits[0])))
    whole, centre = (evidence.views[view].T for view in CentralAttention.views)
    with measured() as graphs:
        laplacians = [_dense_laplacian(x, grid[0].neighbours) for x in (whole, centre)]
    sample, x, y = grid[:: len(grid) // FITS_SAMPLED], whole[:, seen], is_given[seen].T.astype(np.float32)
    with measured() as fits:
        wanted = []
        for each in sample:
            system = x @ x.T + each.ridge * np.eye(WIDTH, dtype=np.float32)
            system += each.whole_weight * whole @ laplacians[0] @ whole.T
            system += each.part_weight * centre @ laplacians[1] @ centre.T
            wanted.append(best_labels((y @ x.T @ np.linalg.inv(system) @ whole[:, held]).T))
    count = len(grid) * len(splits) * FOLDS
    theirs = Cost(graphs.seconds + fits.seconds * count / len(sample), graphs.megabytes)
    share = np.mean(np.equal(wanted, [predict(each, evidence, seen, labels[seen], held) for each in sample]))
    work = f"Central attention's search, {IMAGES:,} generated images"
    yield Row(work, ours, "dense NumPy", theirs, 10, f"labels equal {share:.4f}", share >= 0.99)


def _dense_laplacian(x, k):
    squares = np.maximum(2 - 2 * x.T @ x, 0)
    np.fill_diagonal(squares, np.inf)
    is_near = squares <= np.partition(squares, k - 1, axis=1)[:, [k - 1]]
    weights = np.exp(-squares / squares[is_near].mean()) * (is_near | is_near.T)
    roots = weights.sum(axis=1) ** -0.5
    return np.eye(len(weights), dtype=np.float32) - roots[:, None] * weights * roots

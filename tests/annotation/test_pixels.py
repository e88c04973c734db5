import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.kernel_ridge import KernelRidge

from pipeline.annotation import kernel_ridge, pixels
from pipeline.annotation.kernel_ridge import fit_kernel_ridge
from pipeline.annotation.pixels import Pixels
from pipeline.annotation.task import Task
from pipeline.parallel import Workers
from tests.annotation.planted import planted, unit

pytestmark = pytest.mark.filterwarnings("error")


def scores_of(task, **settings):
    return Pixels(**settings).fit(task, Workers()).scores(np.arange(len(task.views["whole"])))


def found(task, truth):
    """The share of the hidden images' two labels that are their best two."""
    is_found = np.take_along_axis(truth, np.argsort(-scores_of(task), axis=1)[:, :2], axis=1)
    return np.delete(is_found, task.labelled, axis=0).mean()


def test_kernel_ridge_is_scikit_learns_and_leaves_each_example_out(monkeypatch):
    monkeypatch.setattr(kernel_ridge, "BLOCK_ROWS", 7)
    monkeypatch.setattr(kernel_ridge, "BLOCK_LABELS", 3)
    task, truth = planted(images=30, labelled=20, noise=0.3)
    whole = task.views["whole"]
    predicted = fit_kernel_ridge(whole, task.labelled, task.labels, 2, 0.3, Workers(2)).predict(np.arange(30))
    centred = unit(whole - whole.mean(axis=0))
    for row in range(30):
        others = task.labelled[task.labelled != row]
        reference = KernelRidge(alpha=0.3, kernel="rbf", gamma=1).fit(centred[others], truth[others].astype(float))
        np.testing.assert_allclose(predicted[row], reference.predict(centred[[row]])[0], atol=2e-3)


def test_a_few_landmarks_learn_from_every_example(monkeypatch):
    monkeypatch.setattr(kernel_ridge, "LANDMARKS", 40)
    task, truth = planted(images=900, labelled=800, vocabulary=20, noise=0.05)
    few = replace(task, labelled=task.labelled[:40], labels=task.labels[:40], names=None)
    assert found(replace(task, names=None), truth) > max(0.9, found(few, truth))


def test_names_find_labels_that_no_image_has():
    task, truth = planted(images=300, labelled=6, vocabulary=20, length=48, noise=0.05)
    assert found(task, truth) > 0.85
    assert found(replace(task, names=None), truth) < 0.5


def test_misleading_names_are_overruled():
    task, truth = planted(images=400, labelled=300)
    assert found(replace(task, names=np.roll(task.names, 1, axis=0)), truth) > 0.95


def test_a_labelled_image_is_offered_the_label_it_lacks():
    task, truth = planted(images=200, labelled=200)
    lacking, kept = truth[:20].argmax(axis=1), truth.copy()
    kept[np.arange(20), lacking] = False
    scores = scores_of(replace(task, labels=sp.csr_array(kept), names=None))
    offered = np.where(kept, 0, scores)[:20]
    np.testing.assert_array_equal(offered.argmax(axis=1), lacking)
    assert np.median(offered.max(axis=1)) > 0.5


def test_scores_are_probabilities():
    task, truth = planted(images=1200, labelled=400, vocabulary=100, noise=0.25)
    scores, truth = (np.delete(each, task.labelled, axis=0) for each in (scores_of(task), truth))
    for low, high in [(0, 0.02), (0.02, 0.2), (0.2, 1)]:
        is_within = (low <= scores) & (scores < high)
        assert truth[is_within].mean() == pytest.approx(scores[is_within].mean(), rel=0.2)


def test_context_adds_the_means_of_the_5_and_the_20_nearest():
    task, _ = planted(images=40, labelled=20)
    whole = task.views["whole"]
    near = np.argsort(-whole @ whole.T, axis=1)
    smoothed = whole + 0.25 * (whole[near[:, 1:6]].mean(axis=1) + whole[near[:, 1:21]].mean(axis=1))
    expected = scores_of(replace(task, views={"whole": smoothed}), context=0)
    np.testing.assert_allclose(scores_of(task), expected, atol=1e-3)


def test_balance_favours_the_rarer_label():
    task, _ = planted()
    gains = (scores_of(task, balance=0.5) / scores_of(task)).mean(axis=0)
    counts = task.labels.sum(axis=0)
    assert gains[counts.argmin()] > 1 > gains[counts.argmax()]


@pytest.mark.parametrize(("images", "vocabulary"), [(1, 1), (3, 1), (3, 2)])
@pytest.mark.parametrize("noise", [0, 0.3])
def test_tiny_tasks_with_names(images, vocabulary, noise):
    task, _ = planted(images, 1, vocabulary, noise=noise)
    scores = scores_of(task)
    assert ((scores > 0) & (scores < 1)).all()


def test_labels_that_are_never_shared_go_to_the_likest_image():
    rng = np.random.default_rng(0)
    originals = rng.normal(size=(12, 32))
    vectors = unit(np.r_[originals, originals + rng.normal(0, 0.2, originals.shape)])
    scores = scores_of(Task({"whole": vectors}, np.arange(12), sp.csr_array(np.eye(12))))
    np.testing.assert_array_equal(scores[12:].argmax(axis=1), np.arange(12))


def test_memory_never_holds_every_image_by_every_label(monkeypatch):
    monkeypatch.setattr(kernel_ridge, "LANDMARKS", 32)
    monkeypatch.setattr(pixels, "CELLS_AT_ONCE", 50_000)
    monkeypatch.setattr(pixels, "WEIGHING_ROWS", 100)
    task, truth = planted(images=3000, labelled=2900, vocabulary=2000)
    Pixels().fit(task, Workers())  # Finds the neighbours, whose search has a budget of its own.
    tracemalloc.start()
    Pixels().fit(task, Workers())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < truth.size * 4 / 3

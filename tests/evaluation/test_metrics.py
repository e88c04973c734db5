import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_fscore_support

from pipeline.annotation.metrics import per_label
from pipeline.evaluation.annotation.splits import SEEDS, ten_ninety


def test_a_case_worked_by_hand():
    scores = np.array([[3, 2, 1, 0], [3, 1, 2, 0], [0, 3, 2, 1]])
    truth = np.array([[1, 0, 1, 0], [0, 0, 1, 0], [1, 0, 1, 1]])
    # Precision by label is 1/2, 0, 1, 0, and recall 1/2, 0, 2/3, 0. A mean of the labels' F1 would be 32.5.
    assert per_label(scores, truth, top=2) == pytest.approx((37.5, 175 / 6, 32.8125, 2))


@given(st.integers(0, 1000), st.integers(1, 30), st.integers(2, 12))
def test_precision_and_recall_are_scikit_learns(seed, images, labels):
    random = np.random.default_rng(seed)
    scores, truth = random.random((images, labels)), random.random((images, labels)) < 0.2
    is_given = scores >= np.sort(scores)[:, [-min(5, labels)]]
    precision, recall, _, _ = precision_recall_fscore_support(truth, is_given, zero_division=0)
    figures = per_label(scores, sp.csr_array(truth))
    assert (figures.precision, figures.recall) == pytest.approx((100 * precision.mean(), 100 * recall.mean()))
    assert figures.n_plus == np.count_nonzero(recall)


def test_equal_scores_give_five_labels_and_no_more():
    assert per_label(np.zeros((3, 10)), np.ones((3, 10))).n_plus == 5


def test_the_splits_are_different_tenths_that_never_change():
    splits = [ten_ninety(4992, seed) for seed in SEEDS]
    assert all(len(split) == 500 and (np.diff(split) > 0).all() for split in splits)
    assert len(np.unique(splits)) > 1300
    assert np.array_equal(splits[0], ten_ninety(4992, SEEDS[0]))

"""What each part of `pixels` and of central attention is worth, on three development splits of 10/90.

    python -m tests.benchmarks.attention_ablation corel5k --store STORE [--backbone NAME] [--centre]

Prints mean per-label F1. The rows that begin with "then" are ideas that `pixels` leaves out.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from pipeline.annotation import kernel_ridge
from pipeline.annotation.central_attention import CentralAttention, WholeGraph
from pipeline.annotation.metrics import per_label
from pipeline.annotation.pixels import Pixels
from pipeline.annotation.task import Task
from pipeline.config import Settings, StoreSettings, VisionSettings
from pipeline.evaluation.annotation.splits import ten_ninety
from pipeline.importers.annotation.layouts import read_set
from pipeline.parallel import Workers
from pipeline.stages.embedding import name_vectors
from pipeline.stages.evaluating.vectors import from_images
from pipeline.stages.running.caller import Caller
from pipeline.store.store import Store
from pipeline.vision.features import resolved

DEVELOPMENT_SEEDS = (100, 101, 102)
WORKERS = Workers()


def variants(task):
    whole, labels = task.views["whole"], task.labels.toarray()
    rows = np.arange(len(whole))

    def scores(method, **changes):
        return method.fit(replace(task, **changes), WORKERS).scores(rows)

    yield "ridge, no graph", scores(WholeGraph(whole_weight=0))
    yield "whole-graph", scores(WholeGraph())
    if "centre" in task.views:
        yield "central-attention", scores(CentralAttention())
    fitted = Pixels().fit(task, WORKERS)
    if task.names is not None:
        yield "names alone", fitted.clues.names.of(rows)[0]
        yield "pixels without names", scores(Pixels(), names=None)
    yield "pixels without the logistic model", fitted.clues.of(rows)[0]
    yield "pixels without context", scores(Pixels(context=0))
    yield "pixels", (chances := fitted.scores(rows))
    yield "pixels, balance 0.25", scores(Pixels(balance=0.25))

    together = labels.T @ labels
    np.fill_diagonal(together, 0)
    yield "then relations between tags", chances + 0.1 * chances @ (together / (labels.sum(axis=0)[:, None] + 2))
    known = chances.astype(np.float32)
    known[task.labelled] = labels
    taught = kernel_ridge.fit_kernel_ridge(
        fitted.clues.ridge.kernel.vectors, rows, sp.csr_array(known * (known > 0.02)), 1, 1, WORKERS
    )
    yield "then self-training", chances + taught.kernel.of(rows) @ taught.weights
    if "centre" in task.views:
        yield "then the centre view", scores(Pixels(), views={"whole": normalize(whole + task.views["centre"] / 2)})


def ablate(views, names, labels):
    f1 = defaultdict(list)
    for seed in DEVELOPMENT_SEEDS:
        labelled = ten_ninety(labels.shape[0], seed)
        hidden = np.setdiff1d(np.arange(labels.shape[0]), labelled)
        for name, scores in variants(Task(views, labelled, labels[labelled], names)):
            f1[name].append(per_label(scores[hidden], labels[hidden]).f1)
    for name, values in f1.items():
        print(f"{name:36}{np.mean(values):.1f}")


def main():
    kernel_ridge.LANDMARKS = 1024  # More than the labelled images, so it only shortens self-training.
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--store", required=True)
    parser.add_argument("--backbone")
    parser.add_argument("--centre", action="store_true", help="add the rows that need the centre view")
    arguments = parser.parse_args()
    store, vision = Store(StoreSettings(url=arguments.store)), resolved(VisionSettings(backbone=arguments.backbone))
    labelled_set = read_set(arguments.folder, Settings().files)
    rows = np.flatnonzero(labelled_set.labels.sum(axis=1))
    views = CentralAttention.views if arguments.centre else WholeGraph.views
    vectors = from_images(store, arguments.folder, labelled_set, rows, vision, views, WORKERS)
    names = name_vectors(Caller(store), labelled_set.vocabulary, vision, WORKERS)
    ablate(vectors.views, names, labelled_set.labels[vectors.rows].astype(np.float32))


if __name__ == "__main__":
    main()

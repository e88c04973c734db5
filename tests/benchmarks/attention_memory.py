"""Central attention on all of a benchmark at once: three 10/90 splits of its real labels, with generated features.

    python -m tests.benchmarks.attention_memory LABELS_JSON/ESP-Game [--width 2048] [--method NAME]

Memory is this process's peak, interpreter, libraries and features included. F1 only shows that the labels were learnt:
it says nothing about real images.
"""

import argparse
import json
import resource
import sys
import time
from pathlib import Path

import numpy as np
from sklearn.preprocessing import MultiLabelBinarizer, normalize

from pipeline.annotation.metrics import per_label
from pipeline.annotation.registry import annotator_class
from pipeline.annotation.task import Task
from pipeline.evaluation.annotation.splits import SEEDS, ten_ninety
from pipeline.parallel import Workers

LIMIT_MB = 2000
NOISE = 12


def peak_mb():
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def read_labels(folder):
    samples = [
        each for part in ("train", "test") for each in json.loads((folder / f"{part}.json").read_text())["samples"]
    ]
    return MultiLabelBinarizer(sparse_output=True).fit_transform(
        filter(None, (each["image_labels"] for each in samples))
    )


def generate_views(labels, views, width):
    """An image is the sum of its labels' directions, and noise of each view's own."""
    rng = np.random.default_rng(0)
    signal = labels @ rng.standard_normal((labels.shape[1], width), dtype=np.float32)
    return {view: normalize(signal + NOISE * rng.standard_normal(signal.shape, dtype=np.float32)) for view in views}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--width", type=int, default=2048, help="ResNet-50's, the widest, by default")
    parser.add_argument("--method", default="central-attention")
    arguments = parser.parse_args()
    method = annotator_class(arguments.method)()
    labels = read_labels(arguments.folder).astype(np.float32)
    views = generate_views(labels, method.views, arguments.width)
    count = labels.shape[0]
    for seed in SEEDS:
        started = time.process_time()
        labelled = ten_ninety(count, seed)
        hidden = np.setdiff1d(np.arange(count), labelled)
        scores = method.fit(Task(views, labelled, labels[labelled]), Workers()).scores(hidden)
        f1, seconds = per_label(scores, labels[hidden]).f1, time.process_time() - started
        print(json.dumps({"seed": seed, "f1_generated": round(f1, 1), "cpu_seconds": round(seconds, 1)}))
    print(json.dumps({"images": count, "labels": labels.shape[1], "width": arguments.width, "peak_mb": peak_mb()}))
    if peak_mb() >= LIMIT_MB:
        sys.exit(f"The peak is not under {LIMIT_MB} MB.")


if __name__ == "__main__":
    main()

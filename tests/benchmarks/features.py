"""Fast vectors against plain float32 PyTorch, on one thread.

python -m tests.benchmarks.features speed BACKBONE FOLDER_OF_JPEGS [--images 48]
python -m tests.benchmarks.features quality BACKBONE COREL5K [--images 4999] [--store tagatlas-store]
"""

import argparse
import time
from hashlib import sha256
from io import BytesIO
from pathlib import Path

import numpy as np
import pyarrow as pa
from PIL import Image
from scipy.special import softmax
from scipy.stats import zscore
from sklearn.kernel_ridge import KernelRidge
from threadpoolctl import threadpool_limits

from pipeline.annotation.metrics import per_label
from pipeline.config import StoreSettings, VisionSettings
from pipeline.evaluation.annotation.splits import ten_ninety
from pipeline.parallel import Workers
from pipeline.stages.embedding import embed_missing, name_vectors, stored_vectors
from pipeline.stages.running.caller import Caller
from pipeline.store.store import Store
from pipeline.vision.checkpoints import checkpoint
from pipeline.vision.features import embed_images, embed_names, model_key, reads_text

BATCH = 8
NAMES = ("lighthouse", "goldengatebridge", "half dome", "yellowstonenationalpark", "fog", "elk", "2008", "café")
SEEDS = range(100, 120)


def plain_pytorch(backbone):
    """What a user of transformers would write."""
    import torch
    from transformers import AutoModel

    torch.set_num_threads(1)
    model = checkpoint(backbone)
    network = AutoModel.from_pretrained(model.folder)
    network = getattr(network, "vision_model", network)
    mean, spread = (torch.tensor(model.config[name]) for name in ("image_mean", "image_std"))

    def embed(contents):
        images = [Image.open(BytesIO(content)).convert("RGB").resize((model.side,) * 2) for content in contents]
        pixels = ((torch.from_numpy(np.stack(images)) / 255 - mean) / spread).permute(0, 3, 1, 2).contiguous()
        with torch.inference_mode():
            return network(pixels).pooler_output

    return embed


def speed(backbone, folder, images, **_):
    contents = [path.read_bytes() for path in sorted(folder.rglob("*.jp*g"))[: images or 48]]
    settings = VisionSettings(backbone=backbone)
    sides = {"plain": plain_pytorch(backbone), "fast": lambda batch: embed_images(batch, settings, ["whole"])}
    seconds = dict.fromkeys(sides, 0.0)
    for embed in sides.values():
        embed(contents[:BATCH])
    for start in range(0, len(contents), BATCH):
        for name, embed in sides.items():
            started = time.process_time()
            embed(contents[start : start + BATCH])
            seconds[name] += time.process_time() - started
    rates = ", ".join(f"{name} {len(contents) / spent:.1f}" for name, spent in seconds.items())
    print(f"{backbone}: images a CPU second: {rates}; ratio {seconds['plain'] / seconds['fast']:.2f}")
    for precision in ("float32", "fast") if reads_text(settings) else ():
        embed_names(NAMES[:1], settings := VisionSettings(backbone=backbone, precision=precision))
        started = time.process_time()
        embed_names(NAMES, settings)
        print(f"{backbone}: CPU seconds a name, {precision}: {(time.process_time() - started) / len(NAMES):.3f}")


def quality(backbone, folder, images, store):
    store, words = Store(StoreSettings(url=store)), (folder / "corel5k_dictionary.txt").read_text().split()
    parts = ("train", "test")
    ids = [line for part in parts for line in (folder / f"corel5k_{part}_list.txt").read_text().split()]
    truth = np.concatenate([np.fromfile(folder / f"corel5k_{part}_annot.hvecs", "<u2") for part in parts])
    truth = truth.reshape(len(ids), -1)[:, 1:]
    rows = np.random.default_rng(0).permutation(np.flatnonzero(truth.any(axis=1)))[:images]
    paths, truth = [folder / f"{ids[row]}.jpeg" for row in rows], truth[rows]
    digests = [sha256(path.read_bytes()).hexdigest() for path in paths]
    readers = {digest: lambda _, path=path: path.read_bytes() for digest, path in zip(digests, paths, strict=True)}
    vectors, names, figures = {}, {}, {}
    for precision in ("float32", "fast"):
        settings = VisionSettings(backbone=backbone, precision=precision)
        embed_missing(Caller(store), readers, settings, ["whole"], Workers())
        vectors[precision] = stored_vectors(store.files, model_key(settings), "whole", pa.array(digests)).astype("f")
        names[precision] = name_vectors(Caller(store), words, settings, Workers())
    if names["fast"] is not None:
        cosines = (names["fast"] * names["float32"]).sum(axis=1)
        print(f"{backbone}, {len(words)} names: mean cosine {cosines.mean():.4f}, least {cosines.min():.4f}")
    cosines = (vectors["fast"] * vectors["float32"]).sum(axis=1)
    print(f"{backbone}, {len(rows)} images: mean cosine {cosines.mean():.4f}, least {cosines.min():.4f}")
    for precision, matrix in vectors.items():
        figures[precision] = [f1_by_method(matrix, truth, names[precision], seed) for seed in SEEDS]
    for method in figures["fast"][0]:
        exact, fast = (np.array([each[method] for each in figures[precision]]) for precision in vectors)
        print(f"F1 of {method}: float32 {exact.mean():.2f}, fast {fast.mean():.2f}, spread {(fast - exact).std():.2f}")


def f1_by_method(vectors, truth, names, seed):
    known = np.isin(np.arange(len(truth)), ten_ninety(len(truth), seed))
    model = KernelRidge(alpha=0.1, kernel="rbf", gamma=1).fit(vectors[known], truth[known])
    scores = {"kernel ridge": model.predict(vectors)}
    if names is not None:
        scores["names alone"] = zscore(vectors @ names.T)
        scores["both"] = scores["kernel ridge"] + softmax(scores["names alone"], axis=1)
    return {method: per_label(each[~known], truth[~known]).f1 for method, each in scores.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "quality"])
    parser.add_argument("backbone")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--images", type=int)
    parser.add_argument("--store", default="tagatlas-store")
    arguments = vars(parser.parse_args())
    with threadpool_limits(1):
        {"speed": speed, "quality": quality}[arguments.pop("what")](**arguments)

"""How well each source of similarity edges joins photos that share tags.

    python -m tests.benchmarks.similarity FOLDER --store DIR [--photos N] [--sources sift gist resnet50 siglip]

FOLDER is Corel5K in the INRIA layout, or holds photos.parquet and images/<photo_id>.jpg. The store keeps the vectors.
A photo's figure is the mean over its 5 neighbours, and 0 if it has none; errors are standard errors over photos.
"""

import argparse
import json
import time
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from threadpoolctl import threadpool_limits

from pipeline.config import StoreSettings, VisionSettings
from pipeline.neighbours.pairs import similar_pairs
from pipeline.parallel import Workers
from pipeline.stages.embedding import embed_missing, stored_vectors
from pipeline.stages.running.caller import Caller
from pipeline.store.store import Store
from pipeline.vision.features import model_key
from pipeline.vision.matching import matched_pairs

CANDIDATES, NEIGHBOURS = 100, 5


def flickr(folder):
    photos = pd.read_parquet(folder / "photos.parquet")
    paths = [folder / "images" / f"{photo_id}.jpg" for photo_id in photos.photo_id]
    return pd.DataFrame({"path": paths, "tags": photos.tags.map(set), "owner": photos.owner_id})


def corel(folder):
    """The training part. A folder of 100 photos on one theme stands for an owner."""
    names = (folder / "corel5k_train_list.txt").read_text().split()
    labels = np.fromfile(folder / "corel5k_train_annot.hvecs", "<u2").reshape(len(names), -1)[:, 1:]
    paths = [next(folder.glob(f"{name}.*")) for name in names]
    tags = [set(np.flatnonzero(row)) for row in labels]
    return pd.DataFrame({"path": paths, "tags": tags, "owner": [path.parent.name for path in paths]})


def vectors_of(paths, backbone, store):
    settings, digests = VisionSettings(backbone=backbone), [sha256(path.read_bytes()).hexdigest() for path in paths]
    readers = {digest: lambda _, path=path: path.read_bytes() for digest, path in zip(digests, paths, strict=True)}
    embed_missing(Caller(store), readers, settings, ["whole"], Workers())
    return stored_vectors(store.files, model_key(settings), "whole", pa.array(digests))


def ranked_pairs(source, paths, store):
    """Each photo's candidates, best first, and the CPU seconds that pairing took."""
    if source == "chance":
        rows = np.repeat(np.arange(len(paths)), CANDIDATES)
        return rows, (rows + np.random.default_rng(0).integers(1, len(paths), len(rows))) % len(paths), 0
    if source == "sift":
        pair, inputs = matched_pairs, [vectors_of(paths, "gist", store), vectors_of(paths, "sift", store), CANDIDATES]
    else:
        pair, inputs = similar_pairs, [vectors_of(paths, source, store)]
    start = time.process_time()
    rows, neighbours, _ = pair(*inputs, CANDIDATES, Workers())
    return rows, neighbours, round(time.process_time() - start, 2)


def figures(pairs, count):
    pairs = pairs.groupby("row").head(NEIGHBOURS)
    means = 100 * pairs.groupby("row").mean().reindex(range(count), fill_value=0)
    return {"pairs": len(pairs)} | {name: f"{each.mean():.1f} ± {each.sem():.1f}" for name, each in means.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--store", required=True)
    parser.add_argument("--photos", type=int, default=1500)
    parser.add_argument("--sources", nargs="+", default=["chance", "gist", "sift", "resnet50", "siglip"])
    options = parser.parse_args()
    photos = (flickr if (options.folder / "photos.parquet").exists() else corel)(options.folder)
    photos = photos.sample(min(options.photos, len(photos)), random_state=0)
    tags, owners = photos.tags.to_numpy(), photos.owner.to_numpy()
    store = Store(StoreSettings(url=options.store))
    store.create()
    for source in options.sources:
        with threadpool_limits(1):
            rows, neighbours, seconds = ranked_pairs(source, list(photos.path), store)
        overlaps = np.array(
            [len(a & b) / max(1, len(a | b)) for a, b in zip(tags[rows], tags[neighbours], strict=True)]
        )
        is_own = owners[rows] == owners[neighbours]
        pairs = pd.DataFrame({"row": rows, "share_a_tag": overlaps > 0, "jaccard": overlaps, "same_owner": is_own})
        both = {"anyone": figures(pairs, len(photos)), "other_owners": figures(pairs[~is_own], len(photos))}
        print(json.dumps({"source": source, "seconds": seconds} | both, ensure_ascii=False), flush=True)


if __name__ == "__main__":
    main()

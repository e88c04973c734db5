"""How skewed a catalog is, for comparing a generated one with a real one."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def statistics(photos):
    owners = _codes(photos["owner_id"])
    spellings = _codes(pc.list_flatten(photos["tags"]))
    tagged = pc.list_parent_indices(photos["tags"]).to_numpy()
    lengths = np.bincount(tagged, minlength=len(photos))
    days = photos["uploaded_at"].cast(pa.date32()).cast(pa.int32()).to_numpy()
    uploads = np.unique(owners * 100_000 + days, return_counts=True)[1]
    positions = np.column_stack([photos[name].to_numpy() for name in ("latitude", "longitude")])
    positions = positions[~np.isnan(positions[:, 0])]
    cells = np.unique(np.floor(positions / 0.005) @ [1e6, 1], return_counts=True)[1]
    by_owner, by_tag = np.bincount(owners), np.bincount(spellings)
    tag_sets = _codes(pc.binary_join(photos["tags"], "|").fill_null(""))
    return {
        "photos": len(photos),
        "owners": len(by_owner),
        "median photos an owner": np.median(by_owner),
        "share of the largest owner": by_owner.max() / len(photos),
        "share of the largest 1% of owners": _share_of_largest(by_owner),
        "photos an upload": uploads.mean(),
        "largest upload": uploads.max(),
        "spellings": len(by_tag),
        "spellings in the earliest quarter": len(np.unique(spellings[days[tagged] <= np.quantile(days, 0.25)])),
        "spellings on three photos or more": (by_tag >= 3).sum(),
        "pairs of owner and spelling": len(np.unique(owners[tagged] * len(by_tag) + spellings)),
        "share of photos with the commonest tag": by_tag.max() / len(photos),
        "share of the commonest 1% of spellings": _share_of_largest(by_tag),
        "tags a photo": lengths.mean(),
        "tags a photo, 99th percentile": np.quantile(lengths, 0.99),
        "share untagged": (lengths == 0).mean(),
        "distinct owner and tags, a photo": len(np.unique(owners * len(photos) + tag_sets)) / len(photos),
        "share unplaced": 1 - len(positions) / len(photos),
        "distinct positions": len(np.unique(positions @ [1, 1j])),
        "cells of 0.005°": len(cells),
        "share of the fullest 1% of cells": _share_of_largest(cells),
        "distinct titles": len(pc.unique(photos["title"])),
    }


def _codes(texts):
    return texts.combine_chunks().dictionary_encode().indices.to_numpy().astype(np.int64)


def _share_of_largest(counts):
    return np.sort(counts)[-max(1, len(counts) // 100) :].sum() / counts.sum()

"""LightGBM's trees as arrays. Scoring many rows against one split at a time is many times faster than its own way."""

from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from pipeline.compiling import kernel
from pipeline.hypergraph.kernels import read_only

if TYPE_CHECKING:
    import lightgbm

# Not a power of two, or the rows of a block would evict each other from the cache.
ROWS_AT_ONCE = 576


def coded(features: np.ndarray) -> np.ndarray:
    """The upper halves of single-precision numbers. These keep the order of what is not negative, with NaN last."""
    return (np.ascontiguousarray(features, np.float32).view(np.int32) >> 16 & 0x7FFF).astype(np.int16)


class Forest(NamedTuple):
    """A tree's leaves are numbered from the left, and its splits are listed from the root down."""

    splits: np.ndarray
    """(splits, 4): the feature, the highest code that goes left, and the first leaf of each side."""
    first_splits: np.ndarray
    """Of each tree, and then their number."""
    leaves: np.ndarray
    """(trees, most leaves)"""

    @classmethod
    def of(cls, booster: "lightgbm.Booster") -> Self:
        trees = booster.dump_model()["tree_info"]
        splits: list[list[int]] = []
        first_splits, leaves = [0], np.zeros((len(trees), max(tree["num_leaves"] for tree in trees)), np.float32)

        def walk(node: dict[str, Any], values: list[float]) -> list[float]:
            if "leaf_value" in node:
                return [*values, node["leaf_value"]]
            splits.append(split := [node["split_feature"], int(min(node["threshold"], 0x7FFF)), len(values)])
            split.append(len(values := walk(node["left_child"], values)))
            return walk(node["right_child"], values)

        for number, tree in enumerate(trees):
            leaves[number, : tree["num_leaves"]] = walk(tree["tree_structure"], [])
            first_splits.append(len(splits))
        return cls(np.array(splits, np.int16).reshape(-1, 4), np.array(first_splits, np.int64), leaves)

    @classmethod
    def averaged(cls, forests: list["Forest"]) -> Self:
        most = max(forest.leaves.shape[1] for forest in forests)
        leaves = [np.pad(forest.leaves, ((0, 0), (0, most - forest.leaves.shape[1]))) for forest in forests]
        sizes = np.concatenate([[0], *(np.diff(forest.first_splits) for forest in forests)])
        return cls(np.vstack([forest.splits for forest in forests]), np.cumsum(sizes), np.vstack(leaves) / len(forests))

    def margins(self, codes: np.ndarray) -> np.ndarray:
        return _margins(read_only(self), read_only(np.ascontiguousarray(codes)))


@kernel
def _margins(forest: Forest, codes: np.ndarray) -> np.ndarray:
    margins, block = np.zeros(len(codes), np.float32), np.zeros((codes.shape[1], ROWS_AT_ONCE), np.int16)
    # The first leaf that each row can still reach.
    reached = np.empty(ROWS_AT_ONCE, np.int16)
    for start in range(0, len(codes), ROWS_AT_ONCE):
        rows, sums = codes[start : start + ROWS_AT_ONCE], margins[start : start + ROWS_AT_ONCE]
        for row in range(len(rows)):
            for feature in range(len(block)):
                block[feature, row] = rows[row, feature]
        for tree in range(len(forest.leaves)):
            reached[:] = 0
            for split in forest.splits[forest.first_splits[tree] : forest.first_splits[tree + 1]]:
                values, highest, left, right = block[split[0]], split[1], split[2], split[3]
                for row in range(ROWS_AT_ONCE):
                    reached[row] = right if (reached[row] == left) & (values[row] > highest) else reached[row]
            leaves = forest.leaves[tree]
            for row in range(len(rows)):
                sums[row] += leaves[np.uint16(reached[row])]
    return margins

"""The evidence on pairs of keys, beside its definition."""

from collections import Counter
from itertools import permutations, product

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

from pipeline.tags import company
from pipeline.tags.company import LEAST_AGREEMENT, Company, Scenes
from pipeline.tags.evidence import familiarities, letter_runs
from tests.tags.catalogs import catalog, day

KEYS, CELLS, PHOTOS = 9, 3, 40


def defined_likeness(has, owners, pairs):
    """`has` is photos, in the order of their ids, by keys and then cells."""
    sizes = has[:, :KEYS].sum(axis=1)
    speakers = [{} for _ in has.T]
    for photo in sorted(np.flatnonzero(sizes), key=lambda photo: -sizes[photo]):
        for column in np.flatnonzero(has[photo]):
            speakers[column].setdefault(owners[photo], photo)
    weights = np.log1p(len(set(owners[sizes > 0])) / np.array([max(len(each), 1) for each in speakers]))

    def vectors(key):
        rows = {who: has[photo] * weights * (np.arange(len(weights)) != key) for who, photo in speakers[key].items()}
        return {who: row / np.linalg.norm(row) for who, row in rows.items() if row.any()}

    def agreement(a, b):
        met = list(product(vectors(a).items(), vectors(b).items()))
        products = [x @ y for (one, x), (other, y) in met if one != other or (a != b and len(met) == 1)]
        return sum(products) / max(len(products), 1)

    for rare, common in pairs:
        trust = max(len(vectors(rare)) - 1, 0) / (len(vectors(rare)) + 2)
        own, other = (max(agreement(key, key), LEAST_AGREEMENT) for key in (rare, common))
        yield min(agreement(rare, common) / np.sqrt((trust * own + (1 - trust) * other) * other), 1)


@pytest.mark.parametrize(("seed", "block"), [(0, 1), (1, 20), (2, 20), (3, 10_000)])
def test_likeness_is_as_defined_in_blocks_of_any_size(seed, block, monkeypatch):
    monkeypatch.setattr(company, "USES_A_BLOCK", block)
    random = np.random.default_rng(seed)
    tagged = random.random((PHOTOS, KEYS)) < np.linspace(0, 0.6, KEYS) ** 2
    owners, cells = random.integers(8, size=PHOTOS), random.integers(-2, CELLS, size=PHOTOS)
    rows = [
        {"photo_id": f"{photo:02}", "owner_id": str(owner), "uploaded_at": day(0)}
        | ({"latitude": float(cell), "longitude": 0.0} if cell >= 0 else {})
        for photo, (owner, cell) in enumerate(zip(owners, cells, strict=True))
    ]
    order, pairs = random.permutation(PHOTOS), random.permutation(list(permutations(range(KEYS), 2)))
    keys = pa.array(map(str, range(KEYS)))
    found = Company(Scenes(catalog(rows).take(order)), keys, sparse.csr_array(tagged[order]))

    has = np.hstack([tagged, cells[:, None] == np.arange(CELLS)])
    assert found.witness_counts.tolist() == [len(set(owners[column])) for column in tagged.T]
    assert found.likeness(*pairs.T) == pytest.approx(list(defined_likeness(has, owners, pairs)))


@pytest.mark.parametrize("seed", range(3))
def test_familiarity_counts_the_used_keys_that_hold_a_typos_rarest_new_run(seed):
    random = np.random.default_rng(seed)
    keys = ["".join(random.choice(list("aя😀"), size)) for size in random.integers(1, 8, 30)]
    runs = [{f" {key} "[start : start + 4] for start in range(len(key) - 1)} for key in keys]
    is_used, pairs = random.random(len(keys)) < 0.7, np.array(list(product(range(len(keys)), repeat=2)))
    holders = Counter(run for key in np.flatnonzero(is_used) for run in runs[key])
    expected = [min((holders[run] for run in runs[typo] - runs[word]), default=1) for typo, word in pairs]
    assert familiarities(letter_runs(keys), is_used, *pairs.T).tolist() == expected

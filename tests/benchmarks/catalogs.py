"""Generated catalogs of any size, with the skew of a real crawl.

    python -m tests.benchmarks.catalogs 1700000 photos.parquet [--seed N] [--beside REAL.parquet]

Owners visit spots in regions, and upload each visit in one go. An upload's photos share most of their tags, which come
from the owner's habits, the region, the visit's subject and a vocabulary without end. The constants were set so that
172,000 photos resemble a crawl of US national parks; `--beside` prints both catalogs' statistics.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tests.benchmarks.skew import statistics

PHOTOS_AN_OWNER = 11
LARGEST_UPLOAD = 1000
SPOTS_A_REGION = 4000
SUBJECTS = 300
FIRST_UPLOAD, LAST_UPLOAD = np.array(["2005-01-01", "2020-05-01"], "datetime64[s]").astype(np.int64)
SYLLABLES = pa.array(["".join(letters) for letters in product("bcdfghklmnprstvw", "aeiou", ["", "", "n", "r", "l"])])
# Each kind of word has numbers of its own.
COMMON, PRIVATE, REGION, SPOT, SUBJECT = (kind << 48 for kind in range(5))


def generate(photos, seed=0, unplaced_share=0.1):
    """A table of photos in the order of upload, so its last rows are the latest night's."""
    random = np.random.default_rng(seed)
    uploads = _uploads(photos, random)
    upload = np.repeat(np.arange(len(uploads["size"])), uploads["size"])
    of_photo = {name: values[upload] for name, values in uploads.items()}
    spots, latitudes, longitudes = _positions(uploads, upload, random)
    is_unplaced = (random.random(len(uploads["size"])) < unplaced_share)[upload]
    uploaded_s = of_photo["time"] + 3 * (np.arange(photos) - np.searchsorted(upload, upload))
    taken_s = of_photo["time"] - (86_400 * of_photo["delay_days"]).astype(int) + 60 * (uploaded_s - of_photo["time"])
    table = {
        "photo_id": _text(10**9 + 7 * np.arange(photos)),
        "owner_id": _joined(_text(10**7 + of_photo["owner"]), "@N00"),
        "title": _titles(uploads, upload, spots, random),
        "tags": _tags(uploads, upload, spots, random),
        "latitude": pa.array(latitudes, mask=is_unplaced),
        "longitude": pa.array(longitudes, mask=is_unplaced),
        "uploaded_at": pa.array(uploaded_s * 10**6, pa.timestamp("us", "UTC")),
        "taken_at": pa.array(np.minimum(taken_s, uploaded_s) * 10**6, pa.timestamp("us")),
        "views": random.lognormal(4, 1.6, photos).astype(np.int64),
    }
    return pa.table(table).take(np.argsort(uploaded_s, kind="stable"))


def similarities(photos, neighbours=5, seed=0):
    """Edges for any catalog. Of a photo's neighbours most are of its owner or were taken nearby, as look-alikes are."""
    random, count = np.random.default_rng(seed), len(photos)
    by_owner = pc.sort_indices(photos, [("owner_id", "ascending"), ("photo_id", "ascending")])
    by_place = pc.sort_indices(photos, [("latitude", "ascending"), ("longitude", "ascending")])
    orders = np.array([by_owner, by_place, random.permutation(count)], np.int64)
    sources = np.repeat(np.arange(count), neighbours)
    order = random.choice(3, len(sources), p=[0.4, 0.4, 0.2])
    steps = random.geometric(np.array([0.15, 0.01, 0.001])[order]) * random.choice([-1, 1], len(sources))
    targets = orders[order, (np.argsort(orders)[order, sources] + steps) % count]
    sources, targets = np.divmod(np.unique((sources * count + targets)[sources != targets]), count)
    ids = photos["photo_id"]
    weights = random.uniform(0.5, 1, len(sources))
    return pa.table({"photo_id": ids.take(sources), "neighbour_id": ids.take(targets), "similarity": weights})


def _uploads(photos, random):
    """Each upload's owner, size, time, region and subject. The sizes add up to `photos`."""
    owners, regions = max(2, photos // PHOTOS_AN_OWNER), max(2, round(photos**0.8 / 260))
    zeal = random.normal(size=owners).clip(max=3.6)
    weights = np.exp(1.35 * zeal)
    owner = random.choice(owners, photos, p=weights / weights.sum())
    bulk = 0.6 + 1.05 * random.normal(size=owners).clip(max=3)
    size = np.exp(bulk[owner] + 1.15 * random.normal(size=photos)).round().clip(1, min(LARGEST_UPLOAD, photos / 20 + 1))
    size = np.diff(np.cumsum(size.astype(np.int64)).clip(max=photos), prepend=0)
    owner, size = owner[size > 0], size[size > 0]
    visits = _skewed(random, len(owner), 1.5, 1) - 1
    fame = 1 / (np.arange(regions) + 4.0) ** 1.3
    # An owner returns to a few regions and subjects, and is active for a few years.
    region = np.searchsorted(np.cumsum(fame) / fame.sum(), _uniform(owner, visits, 1))
    era = (_uniform(owner, 2) + random.normal(0, 0.06, len(owner))) % 1
    return {
        "owner": owner,
        "size": size,
        "region": region,
        "subject": (SUBJECTS * _uniform(owner, _skewed(random, len(owner), 1, 1), 3) ** 3).astype(np.int64),
        "time": (FIRST_UPLOAD + era * (LAST_UPLOAD - FIRST_UPLOAD)).astype(np.int64),
        "delay_days": random.lognormal(2, 1.5, len(owner)).clip(max=3000),
    }


def _positions(uploads, upload, random):
    """Each photo's spot and position. Some owners drop a whole upload on one point, and others have a GPS."""
    count, region = len(upload), uploads["region"][upload]
    has_gps = (_uniform(uploads["owner"], 4) < 0.47)[upload]
    # Photos in a row are of one spot.
    stop = np.cumsum((np.diff(upload, prepend=-1) > 0) | (random.random(count) < np.where(has_gps, 0.45, 0.08))) - 1
    spots = region * SPOTS_A_REGION + (_skewed(random, count, 0.52, 3) % SPOTS_A_REGION)[stop]
    scatter = random.standard_t(3, (2, count)) * 0.0005
    scatter = np.where(has_gps, scatter, (scatter * (random.random(count) < 0.5))[:, stop])
    latitudes = -40 + 100 * _uniform(region, 5) + 0.5 * (_uniform(spots, 6) - _uniform(spots, 7)) + scatter[0]
    longitudes = 360 * _uniform(region, 8) + 0.5 * (_uniform(spots, 9) - _uniform(spots, 10)) + scatter[1]
    return spots, latitudes.clip(-90, 90).round(6), (longitudes % 360 - 180).round(6)


def _tags(uploads, upload, spots, random):
    owner, count = uploads["owner"], len(upload)
    is_tagged = _uniform(owner, 11) + random.normal(0, 0.15, len(owner)) > 0.27
    habit = np.exp(1.65 + 2.1 * (_uniform(owner, 12) - _uniform(owner, 13)))
    shared = (random.poisson(habit) * random.lognormal(0, 0.3, len(owner))).astype(np.int64).clip(1, 60) * is_tagged
    words = _words(uploads, np.repeat(np.arange(len(owner)), shared), random)
    copies = np.repeat(np.arange(count), shared[upload])
    within = np.arange(len(copies)) - np.searchsorted(copies, copies)
    words = words[(np.cumsum(shared) - shared)[upload[copies]] + within]

    # Careful owners add tags to single photos, and name the spot.
    is_careful = (is_tagged & (_uniform(owner, 14) < 0.27))[upload]
    singles = np.repeat(np.arange(count), random.poisson(0.35 * habit[upload]) * is_careful)
    named = np.flatnonzero(is_tagged[upload] & (_uniform(upload, spots, 15) < np.where(is_careful, 0.6, 0.08)))
    rows = np.concatenate([copies, singles, named])
    words = np.concatenate([words, _words(uploads, upload[singles], random), SPOT + spots[named]])

    # An upload that gets a word wrong does so throughout.
    chance = _uniform(upload[rows], words, 16)
    forms, form_of_use = np.unique(words * 4 + np.searchsorted([0.975, 0.995, 0.998], chance), return_inverse=True)
    correct = _spelled(forms // 4)
    slips = [_joined(correct, "s"), *(pc.utf8_replace_slice(correct, 3, 4, letters) for letters in ("", "ii"))]
    spellings = pc.choose(forms % 4, correct, *slips).dictionary_encode()
    width = len(spellings.dictionary) + 1
    rows, uses = np.divmod(np.unique(rows * width + spellings.indices.to_numpy()[form_of_use]), width)
    return pa.ListArray.from_arrays(np.searchsorted(rows, np.arange(count + 1)), spellings.dictionary.take(uses))


def _words(uploads, upload, random):
    """A word for each entry of `upload`."""
    count = len(upload)
    owner, region, subject = (uploads[name][upload] for name in ("owner", "region", "subject"))
    favourite = _skewed(random, count, 1.3, 3)
    sources = [
        (0.26, COMMON + _skewed(random, count, 0.34, 4)),
        (0.17, COMMON + _pareto(_uniform(owner, favourite, 17), 0.45, 3)),
        (0.05, PRIVATE + (owner << 16) + favourite % 2**16),
        (0.32, REGION + (region << 24) + _skewed(random, count, 0.75, 2) % 2**24),
        (0.20, SUBJECT + (subject << 24) + _skewed(random, count, 0.9, 3) % 2**24),
    ]
    shares, words = zip(*sources, strict=True)
    return np.choose(random.choice(len(shares), count, p=shares), words)


def _titles(uploads, upload, spots, random):
    """By the owner's habit: nothing, the camera's file name, the visit and a number, the spot, or a few words."""
    number = _text(random.integers(1000, 10_000, len(upload)))
    spot, word = _spelled(SPOT + spots), _spelled(_words(uploads, upload, random))
    visit = _joined(_spelled(REGION + (uploads["region"] << 24) + 1).take(upload), " ", _text(upload % 97))
    styles = ["", _joined("IMG_", number), visit, _joined(visit, " ", number), spot, _joined(word, " at ", spot)]
    habits = np.searchsorted([0.05, 0.2, 0.27, 0.6, 0.66], _uniform(uploads["owner"], 18))
    return pc.utf8_capitalize(pc.choose(habits[upload], *styles))


def _spelled(words):
    """A word of two to six syllables for each number. Common words are shorter."""
    distinct, inverse = np.unique(words, return_inverse=True)
    lengths = 2 + (distinct > 300) + (3.3 * _uniform(distinct, 19) ** 2).astype(int)
    parts = [
        SYLLABLES.take(pa.array((len(SYLLABLES) * _uniform(distinct, 20 + at)).astype(int), mask=lengths <= at))
        for at in range(6)
    ]
    return pc.binary_join_element_wise(*parts, "", null_handling="replace").take(inverse)


def _skewed(random, count, exponent, head):
    return _pareto(random.random(count), exponent, head)


def _pareto(uniform, exponent, head):
    """Ranks from 1 without end. About `head` of them are common, and a smaller exponent gives a longer tail."""
    return (head * ((1 - uniform) ** (-1 / exponent) - 1) + 1).clip(max=2**40).astype(np.int64)


def _uniform(*keys):
    """A number in [0, 1) that depends only on the keys, so that a thing's traits need no table."""
    state = np.zeros(1, np.uint64)
    for key in keys:
        state = (state ^ np.asarray(key).astype(np.uint64)) + np.uint64(0x9E3779B97F4A7C15)
        for _ in range(2):
            state = (state ^ (state >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return (state >> np.uint64(11)) / 2**53


def _text(numbers):
    return pa.array(numbers).cast(pa.string())


def _joined(*parts):
    return pc.binary_join_element_wise(*parts, "")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=int)
    parser.add_argument("output", type=Path, help="a Parquet file")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--unplaced-share", type=float, default=0.1)
    parser.add_argument("--similarities", type=Path, help="also write five similarity edges a photo to this file")
    parser.add_argument("--beside", type=Path, help="a real catalog to compare with")
    options = parser.parse_args()

    photos = generate(options.photos, options.seed, options.unplaced_share)
    pq.write_table(photos, options.output)
    if options.similarities:
        pq.write_table(similarities(photos, seed=options.seed), options.similarities)
    if options.beside:
        generated, real = statistics(photos), statistics(pq.read_table(options.beside))
        print(f"{'':42}{'generated':>12}{'real':>12}")
        for name, value in generated.items():
            print(f"{name:42}{round(value, 3):12,}{round(real[name], 3):12,}")


if __name__ == "__main__":
    main()

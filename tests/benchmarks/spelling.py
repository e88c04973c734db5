"""How well tags are cleaned.

python -m tests.benchmarks.spelling pairs PHOTOS.parquet PAIRS.csv     columns first, second, verdict
python -m tests.benchmarks.spelling typos PHOTOS.parquet               plants typos, and counts those corrected
"""

import argparse
import json
import random
import string
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from rapidfuzz.distance import OSA
from rapidfuzz.process import cdist

from pipeline.config import TagSettings
from pipeline.parallel import Workers
from pipeline.tags.candidates import TWO_EDITS_FROM, close_pairs
from pipeline.tags.cleaning import clean_tags
from pipeline.tags.variants import can_be_misspelt
from tests.benchmarks.comparing import Row, measured

TAGS_COMPARED = 100_000


def replace_column(photos, name, values):
    return photos.set_column(photos.schema.get_field_index(name), name, pa.array(values, photos[name].type))


def with_one_owner(photos, dated):
    photos = replace_column(photos, "owner_id", ["owner"] * len(photos))
    for name in () if dated else ("uploaded_at", "taken_at"):
        photos = replace_column(photos, name, [None] * len(photos))
    return photos


def clean(photos):
    """Each spelling's tag, and a summary."""
    with measured() as cost:
        cleaned = clean_tags(photos, TagSettings(), Workers())
    columns = cleaned.vocabulary.to_pydict()
    summary = {"cpu_seconds": round(cost.seconds, 2), "outcomes": dict(Counter(columns["outcome"]))}
    return dict(zip(columns["spelling"], columns["tag"], strict=True)), summary


def are_merged(tags, first, second):
    return tags.get(first) is not None and tags.get(first) == tags.get(second)


def score_pairs(photos, path):
    pairs = pyarrow.csv.read_csv(path).to_pylist()
    catalogs = {
        "as_given": photos,
        "one_owner": with_one_owner(photos, dated=True),
        "one_owner_undated": with_one_owner(photos, dated=False),
    }
    result = {"pairs": dict(Counter(pair["verdict"] for pair in pairs))}
    for name, catalog in catalogs.items():
        tags, summary = clean(catalog)
        merged = Counter(pair["verdict"] for pair in pairs if are_merged(tags, pair["first"], pair["second"]))
        result[name] = {"merged": {verdict: merged[verdict] for verdict in result["pairs"]}, **summary}
    return result


def mistype(word, rng):
    at, letter = rng.randrange(len(word) - 1), rng.choice(string.ascii_lowercase)
    here, following = word[at], word[at + 1]
    slip = rng.choice([following, following + here, here + here + following, letter + following])
    return word[:at] + slip + word[at + 2 :]


def score_typos(photos):
    """Mistype, on one photo each, the words that ten or more owners use."""
    rng, rows, uses = random.Random(0), [tags or [] for tags in photos["tags"].to_pylist()], {}
    for row, (owner, tags) in enumerate(zip(photos["owner_id"].to_pylist(), rows, strict=True)):
        for tag in tags:
            uses.setdefault(tag, {})[owner] = row
    planted = {}
    for word in sorted(uses):
        if len(uses[word]) >= 10 and can_be_misspelt(word) and (typo := mistype(word, rng)) not in uses:
            row = rng.choice(sorted(uses[word].values()))
            rows[row] = [typo if tag == word else tag for tag in rows[row]]
            planted[typo] = word
    tags, _ = clean(replace_column(photos, "tags", rows))
    corrected = sum(are_merged(tags, typo, word) for typo, word in planted.items())
    wrong = sum(tags[typo] not in (None, typo, tags[word]) for typo, word in planted.items())
    return {"planted": len(planted), "corrected": corrected, "wrongly_merged": wrong}


def pairs_by_cdist(words, block=1000):
    """Compare each block of words with itself and the words after it."""
    lengths, found = np.array([len(word) for word in words]), []
    for start in range(0, len(words), block):
        distances = cdist(words[start : start + block], words[start:], scorer=OSA.distance, score_cutoff=2, dtype="i1")
        first, second = np.divmod(np.flatnonzero(distances <= 2), distances.shape[1])
        allowed = np.where(np.minimum(lengths[first + start], lengths[second + start]) >= TWO_EDITS_FROM, 2, 1)
        found.append(np.column_stack([first, second])[(first < second) & (distances[first, second] <= allowed)] + start)
    return np.concatenate(found)


def candidates(catalog, count=TAGS_COMPARED):
    """The catalog's words, filled up to `count` with generated compounds and typos."""
    rng, photos = random.Random(0), catalog.photos
    real = sorted(
        word for word in photos["tags"].combine_chunks().flatten().unique().to_pylist() if can_be_misspelt(word)
    )
    short, words = [word for word in real if len(word) < 10], set(real[:count])
    count = min(count, len(short) ** 2 // 2)
    while len(words) < count:
        words.add(mistype(rng.choice(real), rng) if rng.random() < 0.1 else rng.choice(short) + rng.choice(short))
    words = sorted(words)
    with measured() as ours:
        found = close_pairs(words, Workers())
    with measured() as theirs:
        wanted = pairs_by_cdist(words)
    work, check = f"Spelling candidates, {len(words):,} tags", f"{len(found):,} pairs compared"
    yield Row(work, ours, "rapidfuzz's `cdist`", theirs, 10, check, np.array_equal(found, wanted))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["pairs", "typos"])
    parser.add_argument("photos")
    parser.add_argument("pairs", nargs="?")
    options = parser.parse_args()
    if options.measure == "pairs" and not options.pairs:
        parser.error("pairs needs a CSV file of labelled pairs")
    photos = pq.read_table(options.photos)
    measures = {
        "pairs": lambda: score_pairs(photos, options.pairs),
        "typos": lambda: score_typos(photos),
    }
    print(json.dumps(measures[options.measure](), indent=2))


if __name__ == "__main__":
    main()

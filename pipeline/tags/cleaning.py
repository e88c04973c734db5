"""From tags as they were typed to one vocabulary, with a reason for every spelling."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from pipeline.config import TagSettings
from pipeline.numbering import item_offsets, number_distinct, positions_in
from pipeline.parallel import Workers
from pipeline.tags.junk import is_machine_tag, junk_kind
from pipeline.tags.lists import UserLists, read_lists
from pipeline.tags.merging import Link, column_counts, final_keys, link_keys, relabel
from pipeline.tags.normalising import lower_case, readability, tag_key
from pipeline.witnesses import owner_numbers

VOCABULARY = pa.schema(
    {
        "spelling": pa.string(),
        "tag": pa.string(),
        "photos": pa.int64(),
        "owners": pa.int64(),
        "outcome": pa.string(),
        "reason": pa.string(),
    }
)
# A more readable spelling is shown if it has this share of the owners of the commonest one.
REASONABLY_COMMON = 0.1

# An outcome and its reason.
Verdict = tuple[str, str]


@dataclass(frozen=True)
class CleanedTags:
    photo_tags: pa.ListArray
    """Each input row's tags: never null, distinct and sorted."""
    vocabulary: pa.Table
    """One row for each spelling seen, sorted by spelling, with the schema `VOCABULARY`.

    `outcome` is `kept`, `normalised`, `word_form`, `misspelling` or `synonym` where there is a `tag`, and
    `machine_tag`, `junk`, `blocked` or `rare` where it is null.
    """


def clean_tags(photos: pa.Table, settings: TagSettings, workers: Workers) -> CleanedTags:
    """Clean the tags of a table of photos. Cleaning the result again changes nothing."""
    lists = read_lists(settings)
    spellings, typed = _spellings(photos["tags"])
    photo_counts, owner_counts = column_counts(typed), _owner_counts(typed, owner_numbers(photos))

    lowered = [lower_case(spelling) for spelling in spellings]
    spelling_keys = [tag_key(spelling) for spelling in lowered]
    refusals = [_refusal(spelling, key, lists) for spelling, key in zip(lowered, spelling_keys, strict=True)]
    real = [row for row, refusal in enumerate(refusals) if refusal is None]
    keys = sorted({spelling_keys[row] for row in real}.union(lists.block, lists.synonyms, lists.names))
    position = {key: number for number, key in enumerate(keys)}
    key_of = np.full(len(spellings), -1)
    key_of[real] = [position[spelling_keys[row]] for row in real]

    tagged = relabel(typed, key_of, len(keys))
    links = link_keys(photos, keys, tagged, lists, settings, workers)
    final = final_keys(links, len(keys))
    totals = column_counts(relabel(tagged, final, len(keys))).tolist()
    del tagged

    shown = _shown_spellings([(spelling_keys[row], lowered[row], owner_counts[row], photo_counts[row]) for row in real])
    names = [lists.names.get(key) or shown.get(key, key) for key in keys]
    drops = [_drop(key, name, total, lists, settings) for key, name, total in zip(keys, names, totals, strict=True)]

    tags: list[str | None] = []
    verdicts = []
    for spelling, key, refusal in zip(spellings, key_of.tolist(), refusals, strict=True):
        drop = refusal or drops[final[key]]
        tags.append(None if drop else names[final[key]])
        verdicts.append(refusal or _explain(spelling, key, links, names, drop))

    outcomes, reasons = [outcome for outcome, _ in verdicts], [reason for _, reason in verdicts]
    vocabulary = pa.table([spellings, tags, photo_counts, owner_counts, outcomes, reasons], schema=VOCABULARY)
    return CleanedTags(_photo_tags(typed, vocabulary["tag"].combine_chunks()), vocabulary)


def _spellings(tags: pa.ChunkedArray) -> tuple[list[str], sparse.csr_array]:
    """The sorted spellings, and which photo has which."""
    spellings, columns = number_distinct(pc.list_flatten(tags), np.int32)
    is_tag = spellings.is_valid().to_numpy(zero_copy_only=False)[columns]
    matrix = sparse.csr_array((is_tag, columns, item_offsets(tags)), (len(tags), len(spellings)))
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    spellings = spellings.drop_null()  # A null is sorted last.
    matrix.resize(len(tags), len(spellings))
    return spellings.to_pylist(), matrix


def _owner_counts(typed: sparse.csr_array, owners: np.ndarray) -> np.ndarray:
    each = np.ones(len(owners), bool), owners.astype(np.int32), np.arange(len(owners) + 1, dtype=np.int32)
    return column_counts(sparse.csc_array(each, (owners.max(initial=0) + 1, len(owners))).tocsr() @ typed)


def _refusal(lower_spelling: str, key: str, lists: UserLists) -> Verdict | None:
    """Why a spelling is no tag at all. What the user lists is theirs to decide."""
    if key in lists:
        return None
    if is_machine_tag(lower_spelling):
        return "machine_tag", "It is a machine tag, of the form namespace:predicate=value."
    kind = junk_kind(lower_spelling, key)
    return ("junk", f"It is {kind}.") if kind else None


def _shown_spellings(uses: Sequence[tuple[str, str, int, int]]) -> dict[str, str]:
    """Choose what people see for each key, given each typed spelling's key, lower case, owners and photos."""
    shown, rivals = {key: spelling for key, spelling, _, _ in uses}, Counter(key for key, _, _, _ in uses)
    by_key: dict[str, dict[str, tuple[int, int]]] = defaultdict(dict)
    for key, spelling, owners, photos in (use for use in uses if rivals[use[0]] > 1):
        owners_before, photos_before = by_key[key].get(spelling, (0, 0))
        by_key[key][spelling] = (owners_before + owners, photos_before + photos)

    def best(counts: dict[str, tuple[int, int]]) -> str:
        least = REASONABLY_COMMON * max(counts.values())[0]
        common = [spelling for spelling in counts if counts[spelling][0] >= least]
        return max(common, key=lambda spelling: (readability(spelling), counts[spelling], spelling))

    return shown | {key: best(counts) for key, counts in by_key.items()}


def _drop(key: str, name: str, photos: int, lists: UserLists, settings: TagSettings) -> Verdict | None:
    """Why a key that is linked to no other is dropped."""
    if key in lists.block:
        return "blocked", f'"{name}" is in tags.block.'
    if photos < settings.min_photos and key not in lists.keep:
        count = "1 photo" if photos == 1 else f"{photos} photos"
        return "rare", f'"{name}" is on {count}, and tags.min_photos asks for {settings.min_photos}.'
    return None


def _explain(spelling: str, key: int, links: dict[int, Link], names: Sequence[str], drop: Verdict | None) -> Verdict:
    """Tell each step from a spelling to its tag, or to being dropped."""
    steps = []
    while link := links.get(key):
        relation = link.outcome.replace("_", " ")
        steps.append((link.outcome, f'"{names[key]}" is a {relation} of "{names[link.target]}": {link.evidence}.'))
        key = link.target
    if drop:
        return drop[0], " ".join(reason for _, reason in [*steps, drop])
    if steps:
        return steps[0][0], " ".join(reason for _, reason in steps)
    if spelling == names[key]:
        return "kept", "It is kept as typed."
    return "normalised", f'It is "{names[key]}" but for case, spacing, punctuation or Unicode form.'


def _photo_tags(typed: sparse.csr_array, tag_of_spelling: pa.Array) -> pa.ListArray:
    tags = pc.unique(tag_of_spelling).drop_null().sort()
    tagged = relabel(typed, positions_in(tag_of_spelling, tags), len(tags))
    return pa.ListArray.from_arrays(pa.array(tagged.indptr, pa.int32()), tags.take(tagged.indices))

"""A user's own table of labels, in any format that can be imported."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config import FileSettings
from pipeline.errors import InputError
from pipeline.importers.annotation.images import plain_name
from pipeline.importers.annotation.labelled import PARTS, LabelledSet, label_matrix, plain_label
from pipeline.importers.files import only_part
from pipeline.importers.wanted import Wanted
from pipeline.quality.cells.tags import TAGS, is_list, read_tags, without_blank_tags
from pipeline.quality.cells.text import read_ids, trimmed
from pipeline.quality.columns import best_names, only_names, plain_column, quoted, ranked

LAYOUT = "table"
# By these a table is told from a folder's other files.
SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".xlsx")
SINGULAR = ("label", "tag", "keyword")
KNOWN = ranked(
    {
        "image": ("image_path", "file_path", "path", "image_name", "file_name", "file", "image_id", "photo_id", "id"),
        "labels": ("image_labels", "tags", "keywords", *SINGULAR),
        "split": (),
    }
)


class WantedLabels(Wanted):
    required = ("image", "labels")
    list_column = "labels"

    def recognise(self, names: Iterable[str]) -> dict[str, list[str]]:
        return best_names(names, lambda name: KNOWN.get(plain_column(name)))

    def is_header(self, names: Sequence[str]) -> bool:
        return self.recognise(names).keys() >= {*self.required}

    def match(self, names: Sequence[str], source: str) -> dict[str, str]:
        if not self.is_header(names):
            raise InputError(f"{source} has {quoted(names)}. Name one column `image` and one `labels` in its header.")
        return only_names(self.recognise(names), source)


def read_table(path: Path, settings: FileSettings) -> LabelledSet:
    """Rows that name the same image are joined."""
    wanted = WantedLabels(settings)
    with only_part(path) as file:
        table, origin = file.read_cells(wanted)
    numbers = origin.row_numbers or range(1, len(table) + 1)
    faults = {index: damage.reason for index, damage in origin.damage.items()}
    for name, is_misshapen in origin.misshapen.items():
        faults |= dict.fromkeys(np.flatnonzero(is_misshapen)[:1].tolist(), f"{name!r} is not text")
    if faults:
        raise InputError(f"{path}, row {numbers[min(faults)]}: {faults[min(faults)]}. Correct that row.")
    found = wanted.match(table.column_names, str(path))
    cells = {column: table[name].combine_chunks() for column, name in found.items()}
    try:
        images = read_ids(cells["image"]).to_pylist()
        lists = _labels(cells["labels"], found["labels"], settings.tag_separator).to_pylist()
        parts = trimmed(cells["split"]).to_pylist() if "split" in cells else [None] * len(images)
    except pa.ArrowException as error:
        raise InputError(f"{path} has images or labels that are not text. Save them as text.") from error
    labels_of: dict[str, set[str]] = {}
    parts_of: dict[str, set[str]] = {}
    for number, image, labels, part in zip(numbers, images, lists, parts, strict=True):
        if labels is None:
            raise InputError(f"{path}, row {number}: the list of labels is broken. Correct that row.")
        if image is None and labels:
            raise InputError(f"{path}, row {number}: the image's name is empty or was rounded. Correct that row.")
        if image is not None:
            labels_of.setdefault(plain_name(image), set()).update(plain_label(each).lower() for each in labels)
            parts_of.setdefault(plain_name(image), set()).add((part or "").lower())
    vocabulary = sorted(set().union(*labels_of.values()))
    has_split = all(len(each) == 1 and each <= set(PARTS) for each in parts_of.values())
    is_train = np.array([each == {"train"} for each in parts_of.values()]) if has_split else None
    return LabelledSet(LAYOUT, list(labels_of), vocabulary, label_matrix(labels_of.values(), vocabulary), is_train)


def _labels(cells: pa.Array, column: str, separator: str | None) -> pa.Array:
    if is_list(cells):
        return without_blank_tags(cells.cast(TAGS).fill_null([]))
    # Under `label`, "polar bear" is one label. Under `labels`, and with no mark in the column, it is two.
    if plain_column(column) in SINGULAR and not pc.match_substring_regex(trimmed(cells), "[;,|]").true_count:
        separator = separator or "\n"
    return read_tags(cells, separator)

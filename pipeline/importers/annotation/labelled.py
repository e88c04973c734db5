"""What every layout is read into."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

import numpy as np
import scipy.sparse as sp

from pipeline.errors import InputError
from pipeline.importers.lines import open_text, read_lines
from pipeline.importers.sources import file_source

PARTS = ("train", "test")
ENCODING = "utf-8-sig"


@dataclass(frozen=True)
class LabelledSet:
    layout: str
    images: list[str]
    """Names, as the labels give them."""
    vocabulary: list[str]
    labels: sp.csr_array
    """(images, vocabulary), of ones."""
    is_train: np.ndarray | None
    """The standard split, if there is one."""


def plain_label(label: str) -> str:
    """Labels that look alike are alike."""
    return " ".join(normalize("NFC", label).replace("\0", "").split())


def label_matrix(lists: Collection[Collection[str]], vocabulary: Sequence[str]) -> sp.csr_array:
    column_of = {label: column for column, label in enumerate(vocabulary)}
    columns = [sorted({column_of[label] for label in labels}) for labels in lists]
    indices = np.array([column for row in columns for column in row], np.int32)
    offsets = np.cumsum([0, *map(len, columns)], dtype=np.int32)
    return sp.csr_array((np.ones(len(indices), np.float32), indices, offsets), (len(lists), len(vocabulary)))


def read_list(path: Path, clean: Callable[[str], str] = str.strip) -> list[str]:
    """One entry a line, each once."""
    with open_text(file_source(path), ENCODING) as text:
        entries = [entry for line in read_lines(text, str(path)) if (entry := clean(line))]
    check_distinct(entries, str(path))
    return entries


def check_distinct(entries: Sequence[str], source: str) -> None:
    """An image that stood twice could be both learnt from and judged on."""
    seen: set[str] = set()
    for entry in entries:
        if entry in seen:
            raise InputError(f"{entry!r} stands twice in {source}. Remove one.")
        seen.add(entry)


def only_file(folder: Path, *endings: str) -> Path | None:
    """The file whose name has the first of these endings that any has."""
    for ending in endings:
        found = sorted(path for path in folder.iterdir() if path.name.endswith(ending) and path.name[0] != ".")
        if len(found) > 1:
            raise InputError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one set to a folder.")
        if found:
            return found[0]
    return None

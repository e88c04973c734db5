"""Which files of a folder are one photo, and which sidecars are theirs."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from pipeline.errors import InputError

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".gif", ".tif", ".tiff", ".bmp", ".avif", ".heic", ".heif"}
RAW_SUFFIXES = {
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".erf", ".iiq", ".kdc", ".mrw", ".nef", ".nrw", ".orf"),
    *(".pef", ".raf", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"),
}
# Thumbnails and deleted files, which a NAS or Windows keeps among the photos.
NOT_PHOTOS = ("@eaDir", "#recycle", "#snapshot", "$RECYCLE.BIN")


@dataclass(frozen=True)
class Shot:
    files: tuple[Path, ...]
    """One image, or a RAW file and the others of its name. The first is the best for pixels."""
    sidecars: tuple[Path, ...]
    shared_sidecars: tuple[Path, ...]
    """`1.xmp` beside `1.jpg` and `1.png`. It speaks of both, so neither's suggestions may go there."""
    new_sidecar: Path
    """Lightroom looks for `IMG.xmp`, and only beside RAW files. digiKam and Immich write `IMG.jpg.xmp`."""


def suffix_of(name: str) -> str:
    return name[name.rfind(".") :].lower()


def printable(path: Path) -> str:
    """It differs from the path if that is not UTF-8."""
    return os.fsencode(path).decode(errors="replace")


def is_raw(name: str) -> bool:
    return suffix_of(name) in RAW_SUFFIXES


def walk(folder: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with the names of its files, in order. Hidden ones are passed over."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename} cannot be listed: {error.strerror}. Check the path and its permissions.")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in NOT_PHOTOS)
        yield Path(parent), sorted(name for name in names if name[0] != ".")


def find_shots(folder: Path) -> Iterator[Shot]:
    for parent, names in walk(folder):
        present, stems = frozenset(names), defaultdict(list)
        for name in names:
            # Reading a pipe would never end.
            if (suffix_of(name) in IMAGE_SUFFIXES or is_raw(name)) and (parent / name).is_file():
                stems[name.rpartition(".")[0]].append(name)
        for stem, namesakes in stems.items():
            yield from _shots(parent, stem, sorted(namesakes, key=_merit), present)


def _shots(folder: Path, stem: str, names: list[str], present: Collection[str]) -> Iterator[Shot]:
    def sidecars(*bases: str) -> tuple[Path, ...]:
        return tuple(folder / name for base in bases for name in (f"{base}.xmp", f"{base}.XMP") if name in present)

    # `a.cr2.xmp` belongs to `a.cr2`, and not to `a.cr2.jpg`.
    stems = [] if stem in present else [stem]
    if is_raw(names[-1]) or len(names) == 1:
        new = f"{stem if stems and is_raw(names[-1]) else names[0]}.xmp"
        yield Shot(tuple(folder / name for name in names), sidecars(*names, *stems), (), folder / new)
    else:
        yield from (Shot((folder / name,), sidecars(name), sidecars(*stems), folder / f"{name}.xmp") for name in names)


def _merit(name: str) -> tuple[bool, bool]:
    return is_raw(name), suffix_of(name) not in (".jpg", ".jpeg")

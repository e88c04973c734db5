"""Finds each photo's image in a folder, by its name."""

import re
from collections import defaultdict
from collections.abc import Container, Mapping
from hashlib import sha256
from pathlib import Path

from pipeline.errors import InputError
from pipeline.xmp.shots import IMAGE_SUFFIXES, suffix_of, walk

MAX_IMAGE_MB = 256
# As Flickr names a download, `id_secret_size`, and a file of an account export, `title_id_o`.
FLICKR_NAME = re.compile(r"(\d+)_[0-9a-f]{6,10}(?:_\w{1,2})?|.*_(?P<exported>\d+)_o")


def image_files(folder: Path) -> list[Path]:
    """In the folder and those within it, hidden ones aside."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give --images the folder that holds the images.")
    files = (parent / name for parent, names in walk(folder) for name in names if suffix_of(name) in IMAGE_SUFFIXES)
    return sorted(path for path in files if path.is_file())


def read_image(path: Path, digest: str | None = None) -> bytes:
    """With `digest`, only if the content is still that. Errors name no path: other files may have this content."""
    try:
        if path.stat().st_size > MAX_IMAGE_MB * 10**6:
            raise InputError(f"The file is over {MAX_IMAGE_MB} MB.")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"The file cannot be read: {error.strerror}.") from error
    if digest and sha256(content).hexdigest() != digest:
        raise InputError("The file has changed since it was imported. Import its folder again.")
    return content


def file_row(path: Path, before: Mapping[str, str] | None) -> dict[str, str]:
    """The `path`, `stamp` and `digest` of a file. It is read only if it differs from the catalog's row `before`."""
    status = path.stat()
    row = {"path": str(path), "stamp": f"{status.st_size}:{status.st_ctime_ns}"}
    if before and (before["path"], (before["stamp"] or "").partition(" ")[0]) == (row["path"], row["stamp"]):
        return row | {"digest": before["digest"]}
    try:
        return row | {"digest": sha256(read_image(path)).hexdigest()}
    except InputError:
        # A run records why it cannot be read. Without a stamp, the next import tries again.
        return row | {"digest": sha256(bytes(path)).hexdigest(), "stamp": ""}


def possible_ids(folder: Path, path: Path) -> list[str]:
    """The photos that the file may be named for, the likeliest first."""
    relative, flickr = path.relative_to(folder), FLICKR_NAME.fullmatch(path.stem)
    names = [relative.as_posix(), relative.with_suffix("").as_posix(), path.name, path.stem]
    return names + [name for name in (flickr.groups() if flickr else ()) if name]


def match_images(folder: Path, files: list[Path], photo_ids: Container[str]) -> dict[str, Path]:
    """Several files for a photo in one folder are sizes or formats of one image. The largest sound one is taken."""
    found = defaultdict(list)
    for path in files:
        if photo_id := next((name for name in possible_ids(folder, path) if name in photo_ids), None):
            found[photo_id].append(path)
    for photo_id, paths in found.items():
        if other := next((path for path in paths if path.parent != paths[0].parent), None):
            raise InputError(f"Both {paths[0]} and {other} could be photo {photo_id}. Give a folder with only one.")
    if not found:
        raise InputError(f"None of the {len(files):,} images in {folder} is named for a photo, like PHOTO_ID.jpg.")
    return {photo_id: max(paths, key=_merit) if paths[1:] else paths[0] for photo_id, paths in found.items()}


def _merit(path: Path) -> tuple[bool, int]:
    from pipeline.vision.decoding import opened

    try:
        with path.open("rb") as file, opened(file):
            return True, path.stat().st_size
    except (OSError, InputError):
        return False, path.stat().st_size

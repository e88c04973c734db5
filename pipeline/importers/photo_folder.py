"""Ids for the photos of a folder, which have none of their own."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from itertools import count
from pathlib import Path

from pipeline.xmp.shots import Shot

FOLDER_ID = re.compile(r"[^/]*-[0-9a-f]{12}/[^/]+")
UNPRINTABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff\ufffd\\\\]")


def assign_ids(shots: Sequence[Shot], digests: Sequence[str], known: Mapping[str, Mapping[str, str]]) -> list[str]:
    """A photo keeps its id while either its path or its content stays. `known` are the catalog's images, by id."""
    at_path = {row["path"]: photo_id for photo_id, row in known.items()}
    ids = [next((at_path[str(path)] for path in shot.files if str(path) in at_path), None) for shot in shots]
    if None not in ids:
        return list(filter(None, ids))
    vanished, taken = defaultdict(list), set()
    for photo_id, row in sorted(known.items(), reverse=True):
        taken.add(photo_id) if Path(row["path"]).exists() else vanished[row["digest"]].append(photo_id)
    ids = [
        photo_id or (vanished[digest].pop() if vanished[digest] else None)
        for photo_id, digest in zip(ids, digests, strict=True)
    ]
    taken.update(filter(None, ids))

    def free_id(shot: Shot) -> str:
        taken.add(photo_id := next(each for each in _ids_for(shot.files[0]) if each not in taken))
        return photo_id

    return [photo_id or free_id(shot) for photo_id, shot in zip(ids, shots, strict=True)]


def _ids_for(path: Path) -> Iterator[str]:
    """Like `Paris-3f9a1c07b2de/IMG_0001`. Photos without a date are put in batches by what precedes the slash."""
    folder = f"{_part(path.parent.name[:40])}-{sha256(os.fsencode(path.parent)).hexdigest()[:12]}"
    yield f"{folder}/{_part(path.stem[:180])}"
    yield (with_suffix := f"{folder}/{_part(path.stem[:180] + path.suffix)}")
    yield from (f"{with_suffix}~{number}" for number in count(2))


def _part(name: str) -> str:
    return UNPRINTABLE.sub("_", name).strip() or "_"

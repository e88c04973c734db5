"""Cached files that carry a checksum. A cache only saves time, so no fault of one is an error."""

import hashlib
from contextlib import suppress
from pathlib import Path

CHECKSUM_BYTES = 32


def read_checked(path: Path) -> bytes | None:
    """None if the file is missing, half written or damaged."""
    with suppress(OSError), path.open("rb") as file:
        checksum, content = file.read(CHECKSUM_BYTES), file.read()
        return content if checksum == hashlib.sha256(content).digest() else None
    return None


def write_checked(path: Path, content: bytes) -> None:
    try:
        with path.open("wb") as file:
            file.writelines((hashlib.sha256(content).digest(), content))
    except OSError:
        # If the disk is full, the store needs the room more.
        with suppress(OSError):
            path.unlink()

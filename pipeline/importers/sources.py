"""The files in a folder or a zip archive, and their bytes, unpacked."""

import hashlib
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import IO

import pyarrow as pa

from pipeline.errors import InputError
from pipeline.xmp.shots import walk

MAX_UNPACKED_GB = 50
MAX_GROWTH = 200  # Real tables shrink 3 to 30 times.
ALWAYS_UNPACKED_MB = 50
CHUNK = 1 << 20
UNPACKERS: dict[str, Callable[[IO[bytes]], IO[bytes]]] = {
    ".gz": partial(pa.CompressedInputStream, compression="gzip"),
    ".bz2": partial(pa.CompressedInputStream, compression="bz2"),
    ".zst": partial(pa.CompressedInputStream, compression="zstd"),
    ".xz": lzma.LZMAFile,
}
# What zipfile raises for an unknown method, a wrong offset and a name that is not UTF-8, beside the codecs' errors.
DAMAGE = (
    zipfile.BadZipFile,
    NotImplementedError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    pa.ArrowException,
    UnicodeError,
)


@dataclass(frozen=True)
class Source:
    """A file on disk or in an archive. A member's name is only ever shown, never written to."""

    name: str
    within: PurePosixPath
    """Its path in the folder or archive that the user named."""
    size: int
    open_stored: Callable[[], IO[bytes]]

    @property
    def suffix(self) -> str:
        """The format's, in lower case: `.csv` for `Photos.CSV.gz`."""
        path = PurePosixPath(self.within.name.lower())
        return PurePosixPath(path.stem).suffix if path.suffix in UNPACKERS else path.suffix

    @property
    def is_compressed(self) -> bool:
        return self.within.suffix.lower() in UNPACKERS

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """A compressed file is unpacked to disk first, so one that is cut short or too large is refused unread."""
        with explained(self.name), self.open_stored() as stored:
            if not self.is_compressed:
                yield stored
                return
            with TemporaryFile() as unpacked, UNPACKERS[self.within.suffix.lower()](stored) as stream:
                while chunk := stream.read(CHUNK):
                    unpacked.write(chunk)
                    check_growth(self.name, min(stored.tell(), self.size), unpacked.tell())
                unpacked.seek(0)
                yield unpacked

    def digest(self) -> str:
        with explained(self.name), self.open_stored() as stored:
            return hashlib.file_digest(stored, "sha256").hexdigest()  # type: ignore[call-overload]


def joint_digest(sources: Iterable[Source]) -> str:
    """With their places, which may hold values: `year=2024/part-0.parquet`."""
    return hashlib.sha256(ascii([(str(source.within), source.digest()) for source in sources]).encode()).hexdigest()


def shown(path: Path) -> str:
    """As the catalog records it: whole, on one line, and in UTF-8 whatever the file system holds."""
    return _printable(str(path.resolve()))


def file_source(path: Path, root: Path | None = None) -> Source:
    with explained(str(path)):
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a plain file. Save its content to one.")
        within = PurePosixPath(path.relative_to(root or path.parent).as_posix())
        return Source(shown(path), within, path.stat().st_size, lambda: path.open("rb"))


def folder_sources(folder: Path) -> list[Source]:
    """In the folder and those within it, aside from hidden ones and stores."""
    paths, stores = [], []
    for parent, names in walk(folder):
        if "store.json" in names and (parent / "catalog").is_dir():
            stores.append(parent)
        if any(map(parent.is_relative_to, stores)) or any(map(_is_hidden, parent.relative_to(folder).parts)):
            continue
        if parent.name == "_delta_log":  # Its table also holds the files of earlier versions.
            raise InputError(f"{parent.parent} is a Delta table. Export its rows as Parquet.")
        paths += [parent / name for name in names if not _is_hidden(name)]
    return [file_source(path, folder) for path in paths if path.is_file()]


def zip_sources(source: Source, stack: ExitStack) -> list[Source]:
    """The archive stays open as long as `stack`."""
    with explained(source.name):
        archive = stack.enter_context(zipfile.ZipFile(stack.enter_context(source.open_stored())))
    members = [member for member in archive.infolist() if not member.filename.endswith("/")]
    if any(member.flag_bits & 1 for member in members):
        raise InputError(f"{source.name} needs a password. Unpack it, and import the folder.")
    # zipfile yields no more than a member's declared size.
    check_growth(source.name, source.size, sum(member.file_size for member in members))
    return [
        Source(_printable(f"{source.name}/{within}"), within, member.compress_size, partial(archive.open, member))
        for member in sorted(members, key=lambda member: member.filename)
        if not any(map(_is_hidden, (within := PurePosixPath(member.filename.replace("\\", "/"))).parts))
    ]


def check_growth(name: str, packed: int, unpacked: int) -> None:
    if unpacked > min(max(ALWAYS_UNPACKED_MB * 10**6, MAX_GROWTH * packed), MAX_UNPACKED_GB * 10**9):
        raise InputError(
            f"{name} unpacks to over {MAX_GROWTH} times its size, or over {MAX_UNPACKED_GB} GB. "
            "If you trust it, unpack it yourself, or save it as CSV."
        )


@contextmanager
def explained(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, *DAMAGE) as error:
        if isinstance(error, OSError) and error.errno:
            cure = "Check the path, its permissions and the room in the temporary folder."
            raise InputError(f"{error.filename or name} cannot be read: {error.strerror}. {cure}") from error
        raise InputError(f"{name} is cut short, damaged or misnamed. Save or copy it again.") from error


def _printable(name: str) -> str:
    return re.sub("[\0-\x1f\ud800-\udfff]", "\ufffd", name)


def _is_hidden(name: str) -> bool:
    """Also what Spark, macOS and Office leave beside the files."""
    return name.startswith((".", "~$")) or name in ("__MACOSX", "_temporary", "_SUCCESS")

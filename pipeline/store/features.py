"""Vectors by content and model, in Parquet files that are only added to the folder, or replaced whole."""

from collections.abc import Collection, Iterator, Sequence
from hashlib import sha256
from uuid import uuid4
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pipeline.store.files import Files
from pipeline.store.runs import from_parquet

BYTES_A_FILE = 32 * 2**20
COLUMNS = ["digest", "vector"]
SMALL = "small-"
MOST_SMALL_FILES = 16


def name_digest(name: str) -> str:
    return sha256(name.encode()).hexdigest()


class Vectors:
    """Those of one model and view. `digest` is the SHA-256 of an image or a name. A damaged file is deleted."""

    def __init__(self, files: Files, folder: str) -> None:
        self._files, self._folder = files, folder

    def add(self, digests: Sequence[str], vectors: np.ndarray) -> None:
        rows = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
        self._write(pa.table({"digest": pa.array(digests, pa.string()), "vector": rows}))

    def digests(self) -> set[str]:
        return {digest for *_, table in self._tables(["digest"]) for digest in table["digest"].to_pylist()}

    def get(self, digests: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """A row for each digest, and whether it was found. Other rows are zero."""
        distinct = pc.unique(digests)
        positions = {digest: position for position, digest in enumerate(distinct.to_pylist())}
        vectors, is_found = np.zeros((len(distinct), 0)), np.zeros(len(distinct), bool)
        for *_, table in self._tables(COLUMNS):
            rows = np.array([positions.get(digest, -1) for digest in table["digest"].to_pylist()], np.int64)
            stored = pc.list_flatten(table["vector"]).to_numpy().reshape(len(table), -1)
            if not vectors.shape[1]:
                vectors = np.zeros((len(distinct), stored.shape[1]), stored.dtype)
            is_wanted = rows >= 0
            vectors[rows[is_wanted]], is_found[rows[is_wanted]] = stored[is_wanted], True
        order = pc.index_in(digests, distinct).to_numpy()
        return vectors[order], is_found[order]

    def erase(self, digests: Collection[str]) -> None:
        listed = pa.array(digests, pa.string())
        for path, content, table in self._tables(["digest"]):
            is_erased = pc.is_in(table["digest"], listed)
            if pc.any(is_erased).as_py():
                self._replace([path], from_parquet(content, COLUMNS).filter(pc.invert(is_erased)))

    def is_cluttered(self) -> bool:
        return len(self._names(SMALL)) > MOST_SMALL_FILES

    def tidy(self) -> None:
        """Join small files."""
        small: dict[str, pa.Table] = {}
        for path, _, table in self._tables(COLUMNS, SMALL):
            small[path] = table
            if sum(each.nbytes for each in small.values()) >= BYTES_A_FILE:
                self._join(small)
                small = {}
        self._join(small)

    def _join(self, tables: dict[str, pa.Table]) -> None:
        if len(tables) > 1:
            self._replace(list(tables), pa.concat_tables(tables.values()))

    def _replace(self, sources: list[str], table: pa.Table) -> None:
        """If a source has gone meanwhile, the new file is withdrawn: it may hold what a takedown has just erased."""
        written = self._write(table)
        for path in sources if all(map(self._files.exists, sources)) else written:
            self._files.delete(path)

    def _write(self, table: pa.Table) -> list[str]:
        """The file's path, or none for an empty table."""
        if not table:
            return []
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink, write_page_checksum=True, use_dictionary=False)
        content, size = sink.getvalue().to_pybytes(), SMALL if table.nbytes < BYTES_A_FILE / 2 else ""
        path = f"{self._folder}/{size}{uuid4().hex}{_ending(content)}"
        self._files.write(path, content)
        return [path]

    def _names(self, prefix: str) -> list[str]:
        return [name for name in self._files.names(self._folder) if name.startswith(prefix)]

    def _tables(self, columns: list[str], prefix: str = "") -> Iterator[tuple[str, bytes, pa.Table]]:
        """Any file may be replaced meanwhile, by one that is written first, so list until no name is new."""
        seen: set[str] = set()
        while names := sorted(set(self._names(prefix)) - seen):
            seen.update(names)
            for path in (f"{self._folder}/{name}" for name in names):
                if (content := self._files.read(path)) is None:
                    continue
                try:
                    # A file that does not match its name is decoded in full, which checks every page.
                    table = from_parquet(content, columns if path.endswith(_ending(content)) else None)
                except (OSError, pa.ArrowInvalid):
                    self._files.delete(path)
                    continue
                yield path, content, table.select(columns)


def _ending(content: bytes) -> str:
    """A checksum in a file's name shows that its vectors are whole, many times faster than decoding them."""
    return f"-{crc32(content):08x}.parquet"


class Features:
    def __init__(self, files: Files) -> None:
        self._files = files

    def of(self, model_key: str, view: str) -> Vectors:
        return Vectors(self._files, f"features/{model_key}/{view}")

    def erase(self, digests: Collection[str]) -> None:
        for vectors in self.all() if digests else ():
            vectors.erase(digests)

    def all(self) -> list[Vectors]:
        return [
            self.of(key, view) for key in self._files.names("features") for view in self._files.names(f"features/{key}")
        ]

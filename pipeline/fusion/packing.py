"""Named rows of arrays as one table, which a run can store. Reading it runs no code, as a pickle could."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from io import BytesIO
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from pipeline.ranking import PACKED

# Parquet puts up to 1,024 cells into a page, which must stay under 2 GB.
CELL_BYTES = 2**18


def pack(pieces: Mapping[str, Iterable[Any]]) -> pa.Table:
    """Only the first cell of an array has its form."""
    rows = [
        {"name": name, "form": None if start else form, "content": content[start : start + CELL_BYTES]}
        for name, values in pieces.items()
        for form, content in map(_packed, values)
        for start in range(0, len(content), CELL_BYTES)
    ]
    return pa.Table.from_pylist(rows, PACKED)


def unpack(table: pa.Table) -> dict[str, tuple]:
    pieces: dict[str, tuple] = defaultdict(tuple)
    names, forms = table["name"].to_pylist(), table["form"].to_pylist()
    for start, stop in pairwise([*np.flatnonzero(table["form"].is_valid()), len(table)]):
        content = b"".join(table["content"][start:stop].to_pylist())
        pieces[names[start]] += (READERS[forms[start]](BytesIO(content)),)
    return dict(pieces)


def _packed(value: Any) -> tuple[str, bytes]:
    file = BytesIO()
    if sp.issparse(value):
        sp.save_npz(file, value, compressed=False)
        return "sparse", file.getvalue()
    if isinstance(value, pa.Array):
        with pa.ipc.new_stream(file, pa.schema({"text": value.type})) as stream:
            stream.write(pa.record_batch({"text": value}))
        return "text", file.getvalue()
    np.save(file, value, allow_pickle=False)
    return "dense", file.getvalue()


READERS = {
    "sparse": sp.load_npz,
    "text": lambda file: pa.ipc.open_stream(pa.py_buffer(file.read())).read_next_batch()[0],
    "dense": lambda file: np.load(file)[()],
}

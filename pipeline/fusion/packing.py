"""Named rows of arrays as one table, which a run can store. Reading it runs no code, as a pickle could."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from io import BytesIO
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from pipeline.ranking import PACKED


def pack(pieces: Mapping[str, Iterable[Any]]) -> pa.Table:
    rows = [(name, *_packed(value)) for name, values in pieces.items() for value in values]
    return pa.table([[row[column] for row in rows] for column in range(len(PACKED))], schema=PACKED)


def unpack(table: pa.Table) -> dict[str, tuple]:
    pieces: dict[str, tuple] = defaultdict(tuple)
    for name, form, content in zip(*(column.to_pylist() for column in table.columns), strict=True):
        pieces[name] += (READERS[form](BytesIO(content)),)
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

"""Writes a table in the format that a file's name asks for, a batch of rows at a time."""

import json
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as csv
import pyarrow.parquet as pq

from pipeline.errors import InputError
from pipeline.exports.json_text import joined, objects, values
from pipeline.spreadsheets import escape_formulas
from pipeline.store.files import replacing

Batches = Iterator[pa.RecordBatch]
"""At least one, which may be empty."""

BATCH_ROWS = 2**16
# With no `crs`, GeoParquet means WGS 84, longitude first.
GEOPARQUET = {
    "version": "1.1.0",
    "primary_column": "geometry",
    "columns": {"geometry": {"encoding": "WKB", "geometry_types": ["Point"]}},
}
WKB_POINT = np.dtype([("is_little_endian", "u1"), ("kind", "<u4"), ("x", "<f8"), ("y", "<f8")])


def write_table(parts: Iterator[pa.Table], out: Path) -> int:
    """Returns the number of rows. `out` is replaced only by a whole file. There is at least one part."""
    if out.parts[:1] == ("s3:",):
        raise InputError("An export goes to a file on this machine. Give a path, and upload the file.")
    if out.is_dir() or out.suffix.lower() == ".xmp":
        raise InputError(f"{out} is not the name of a table's file. For sidecars, give the photos' folder and --xmp.")
    if not (ending := next((ending for ending in FORMATS if out.name.lower().endswith(ending)), None)):
        raise InputError(f"Cannot tell a format from {out}. End the name in one of {', '.join(FORMATS)}.")
    first, sizes = next(parts), []
    if "geo" in ending and "latitude" not in first.column_names:
        raise InputError(f"This table has no positions, so it cannot be {ending}. Photos, places and clusters can.")

    def counted(batch: pa.RecordBatch) -> pa.RecordBatch:
        sizes.append(len(batch))
        return batch

    try:
        with replacing(out) as draft:
            FORMATS[ending](map(counted, _batches(first.schema, chain([first], parts))), draft)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror or error}. Check its folder and free space.") from error
    return sum(sizes)


def _batches(schema: pa.Schema, parts: Iterator[pa.Table]) -> Batches:
    """Large parts are cut, to bound memory, and small ones joined, since each batch has a fixed cost."""
    waiting, rows = [pa.RecordBatch.from_pylist([], schema)], 0
    for batch in (batch for part in parts for batch in part.to_batches(BATCH_ROWS)):
        if rows + len(batch) > BATCH_ROWS:
            yield pa.concat_batches(waiting)
            waiting, rows = [], 0
        waiting.append(batch)
        rows += len(batch)
    yield pa.concat_batches(waiting)


def _write_all(open_writer: Callable[..., pq.ParquetWriter | csv.CSVWriter], batches: Batches, path: Path) -> None:
    first = next(batches)
    with path.open("wb") as file, open_writer(file, first.schema) as writer:
        for batch in chain([first], batches):
            writer.write_batch(batch)


def _parquet(batches: Batches, path: Path) -> None:
    _write_all(pq.ParquetWriter, batches, path)


def _csv(batches: Batches, path: Path) -> None:
    cells = (pa.record_batch(list(map(_cells, batch.columns)), names=batch.column_names) for batch in batches)
    _write_all(csv.CSVWriter, cells, path)


def _cells(column: pa.Array) -> pa.Array:
    if pa.types.is_nested(column.type):
        # JSON, since a tag may hold any separator.
        return values(column)
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        distinct = column.dictionary_encode()
        return escape_formulas(distinct.dictionary).take(distinct.indices)
    return column


def _json_lines(batches: Batches, path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(_bytes(joined(*objects(batch), "\n")) for batch in batches)


def _geojson(batches: Batches, path: Path) -> None:
    with path.open("wb") as file:
        file.write(b'{"type":"FeatureCollection","features":[')
        for number, batch in enumerate(filter(len, batches)):
            x, y = values(batch["longitude"]), values(batch["latitude"])
            points = joined('{"type":"Point","coordinates":[', x, ",", y, "]}").fill_null("null")
            features = _bytes(
                joined(',\n{"type":"Feature","geometry":', points, ',"properties":', *objects(batch), "}")
            )
            file.write(features if number else features[1:])
        file.write(b"\n]}\n")


def _bytes(texts: pa.Array) -> pa.Buffer | bytes:
    """Of a fresh array with no nulls, whose texts lie end to end."""
    return texts.buffers()[2][: pc.sum(pc.binary_length(texts)).as_py()] if len(texts) else b""


def _geoparquet(batches: Batches, path: Path) -> None:
    _parquet(map(_with_geometry, batches), path)


def _with_geometry(batch: pa.RecordBatch) -> pa.RecordBatch:
    points = np.ones(len(batch), WKB_POINT)
    points["x"], points["y"] = (batch[name].to_numpy(zero_copy_only=False) for name in ("longitude", "latitude"))
    wkb = pa.Array.from_buffers(pa.binary(WKB_POINT.itemsize), len(batch), [None, pa.py_buffer(points.tobytes())])
    geometry = pc.if_else(batch["latitude"].is_valid(), wkb.cast(pa.binary()), None)
    return batch.append_column("geometry", geometry).replace_schema_metadata({"geo": json.dumps(GEOPARQUET)})


FORMATS: dict[str, Callable[[Batches, Path], None]] = {
    ".csv": _csv,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".geojson": _geojson,
    ".geoparquet": _geoparquet,
    ".geo.parquet": _geoparquet,
    ".parquet": _parquet,
}

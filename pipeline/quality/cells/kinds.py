"""Which reader each column gets."""

from collections.abc import Callable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.config import FileSettings
from pipeline.quality.cells.ballots import Ballot
from pipeline.quality.cells.numbers import find_decimal_mark, read_counts, read_decimals
from pipeline.quality.cells.tags import form_decoded_tags, is_form_encoded, is_list, read_tags
from pipeline.quality.cells.text import as_text, form_decoded, read_ids, without_float_endings
from pipeline.quality.cells.times import read_times


def typed_columns(
    raw: Mapping[str, pa.Array], settings: FileSettings, ballot: Ballot, is_localised: bool, is_surely_encoded: bool
) -> dict[str, pa.Array]:
    raw = {**raw, **_decoded(raw, ballot, is_surely_encoded)}
    coordinates = [raw[column] for column in ("latitude", "longitude") if column in raw]
    decimal_mark = find_decimal_mark(coordinates, ballot) if is_localised else "."
    readers: dict[str, Callable[[pa.Array, Ballot], pa.Array]] = {
        "title": lambda cells, _: as_text(cells),
        "owner_name": lambda cells, _: as_text(cells),
        "license": lambda cells, ballot: without_float_endings(as_text(cells), ballot),
        "tags": lambda cells, ballot: cells if is_list(cells) else read_tags(cells, settings.tag_separator, ballot),
        "latitude": lambda cells, _: read_decimals(cells, "NS"),
        "longitude": lambda cells, _: read_decimals(cells, "EW"),
        "views": lambda cells, ballot: read_counts(cells, decimal_mark, ballot),
        "similarity": lambda cells, _: read_decimals(cells),
    }
    readers |= {column: read_ids for column in raw if column.endswith("_id")}
    times = read_times(
        {name: cells for name, cells in raw.items() if name.endswith("_at")}, settings.date_order, ballot
    )
    return times | {name: readers[name](cells, ballot.about(name)) for name, cells in raw.items() if name not in times}


def _decoded(raw: Mapping[str, pa.Array], ballot: Ballot, is_surely_encoded: bool) -> dict[str, pa.Array]:
    """The columns that are form-encoded, as in YFCC100M."""
    if "tags" not in raw or raw["tags"].type != pa.string():
        return {}
    if not (is_surely_encoded or is_form_encoded(raw["tags"], ballot)):
        return {}
    texts = {name: as_text(raw[name]) for name in ("title", "owner_name")}
    return {"tags": form_decoded_tags(raw["tags"])} | {
        name: form_decoded(text)
        for name, text in texts.items()
        if is_surely_encoded or not ballot.about(name).anywhere("spaces", pc.match_substring(text, " ").true_count)
    }

"""JSON for whole columns at once. Arrow reads JSON but cannot write it, and a loop over rows is slow."""

import json

import pyarrow as pa
import pyarrow.compute as pc

# These are legal in JSON, but some readers end a line at them.
LINE_ENDS = {ord(character): f"\\u{ord(character):04x}" for character in "\x85\u2028\u2029"}
NEEDS_ESCAPE = '["\\\\\\x00-\\x1f\x85\u2028\u2029]'


def joined(*pieces: pa.Array | str) -> pa.Array:
    """Row by row. A row with a null piece is null."""
    return pc.binary_join_element_wise(*pieces, "")


def objects(rows: pa.RecordBatch) -> list[pa.Array | str]:
    """The pieces that, joined, give an object for each row."""
    pieces: list[pa.Array | str] = []
    for name, column in zip(rows.column_names, rows.columns, strict=True):
        pieces += [f"{',' if pieces else '{'}{json.dumps(name)}:", values(column).fill_null("null")]
    return [*pieces, "}"]


def values(column: pa.Array) -> pa.Array:
    """Null stays null, and so does a number that JSON has no word for."""
    kind = column.type
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        offsets = pc.subtract(column.offsets, column.offsets[0]).cast(pa.int32())
        items = pa.ListArray.from_arrays(
            offsets, values(column.values[column.offsets[0].as_py() : column.offsets[-1].as_py()]).fill_null("null")
        )
        return pc.if_else(column.is_valid(), joined("[", pc.binary_join(items, ", "), "]"), None)
    if pa.types.is_floating(kind):
        return pc.if_else(pc.is_finite(column), column, None).cast(pa.string())
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return column.cast(pa.string())
    if pa.types.is_timestamp(kind):
        clock = pc.replace_substring(column.cast(pa.timestamp(kind.unit)).cast(pa.string()), " ", "T")
        return joined('"', pc.replace_substring_regex(clock, r"\.0+$", ""), 'Z"' if kind.tz else '"')
    distinct = column.cast(pa.string()).dictionary_encode()
    return _strings(distinct.dictionary).take(distinct.indices)


def _strings(texts: pa.Array) -> pa.Array:
    is_awkward = pc.match_substring_regex(texts, NEEDS_ESCAPE)
    escaped = [
        json.dumps(text, ensure_ascii=False).translate(LINE_ENDS) for text in texts.filter(is_awkward).to_pylist()
    ]
    return pc.replace_with_mask(joined('"', texts, '"'), is_awkward, pa.array(escaped, pa.string()))

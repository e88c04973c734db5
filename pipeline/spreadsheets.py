"""Keeps text from running as a formula when a CSV file is opened, in a way that import can undo."""

import pyarrow as pa
import pyarrow.compute as pc

# Apostrophes that are already there get one more, so that undoing it is never ambiguous.
# East Asian spreadsheets also take the wide signs for the start of a formula.
FORMULA_START = r"'*[=+\-@\t\r\n＝＋－＠]"


def escape_formulas(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, f"^({FORMULA_START})", r"'\1")


def unescape_formulas(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, f"^'({FORMULA_START})", r"\1")

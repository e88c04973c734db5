"""Columns that say how to take a photo's other values: what is private, made up, or came from a crawl."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from pipeline.quality.cells.text import matches, only

YES, NO = r"(?i)\s*(1([.,]0+)?|t|true|y|yes)\s*", r"(?i)\s*(0([.,]0+)?|f|false|n|no)\s*"
FEW = r"(?i)\s*(private|friends?|family|only (me|you))\b.*"
# What the catalog, and so an export of it, has as the source of a searched or re-checked photo.
CRAWL_SOURCE = r"flickr/([0-9a-f]{12}/)?\d{4}-\d\d-\d\d(/\d+-recheck)?"


@dataclass(frozen=True)
class Remarks:
    """Each runs over the table's rows."""

    is_private: np.ndarray
    is_position_private: np.ndarray
    is_taken_unknown: np.ndarray
    """Flickr sends a likely date even where it knows none."""
    crawl_source: pa.Array
    """Null unless the row is from an export of a crawl."""

    @classmethod
    def read(cls, texts: Mapping[str, pa.Array], is_private_wanted: bool) -> Self:
        def says(column: str, pattern: str) -> np.ndarray:
            return matches(texts[column], pattern).fill_null(False).to_numpy(zero_copy_only=False)

        is_private = says("is_public", NO) | says("is_private", YES) | says("privacy", FEW)
        return cls(
            is_private & (not is_private_wanted),
            says("geo_is_public", NO) & (not is_private_wanted),
            says("date_taken_unknown", YES),
            only(texts["source"], pa.array(says("source", CRAWL_SOURCE))),
        )

    def hidden(self) -> dict[str, np.ndarray]:
        """By column, the rows that have no value whatever their cell says."""
        return dict.fromkeys(("latitude", "longitude"), self.is_position_private) | {"taken_at": self.is_taken_unknown}

"""What a reader is asked for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from pipeline.config import FileSettings
from pipeline.quality import columns


@dataclass(frozen=True)
class Wanted:
    """The columns of one of the catalog's datasets. A subclass asks for another kind of table."""

    settings: FileSettings
    is_chunked: bool = False
    """Otherwise the table comes as one chunk."""
    required: ClassVar[tuple[str, ...]] = columns.REQUIRED["photos"]
    """Of the usual table. The first names its rows."""
    list_column: ClassVar[str] = "tags"

    def recognise(self, names: Iterable[str]) -> dict[str, list[str]]:
        """Each known column, with the best of `names` for it: several if they are equally good."""
        return columns.recognise(names, self.settings)

    def is_header(self, names: Sequence[str]) -> bool:
        return bool(columns.possible_datasets(names, self.settings))

    def match(self, names: Sequence[str], source: str) -> dict[str, str]:
        """Each column to read, with its name in `names`. Raises InputError if one is missing or there twice."""
        return columns.match_columns(names, source, self.settings)[1]

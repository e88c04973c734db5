"""Data for a page's script: compact, of bounded size, and unable to close the element that holds it."""

import json
from typing import Any

from markupsafe import Markup

LONGEST_TEXT = 300


def embedded(data: Any) -> Markup:
    """JSON for a `<script type="application/json">`."""
    return Markup(_json(data))


def shortened(text: str) -> str:
    return text if len(text) <= LONGEST_TEXT else text[: LONGEST_TEXT - 1] + "…"


class Pack:
    """Rows, and a list of their texts in which each stands once. A row holds a text's number."""

    def __init__(self, most_bytes: int) -> None:
        self.rows: list[list[Any]] = []
        self._numbers: dict[str, int] = {}
        self._room = most_bytes

    def text(self, text: str | None) -> int | None:
        if text is None:
            return None
        if text not in self._numbers:
            self._numbers[text] = len(self._numbers)
            self._room -= _size(shortened(text))
        return self._numbers[text]

    def add(self, row: list[Any]) -> None:
        self.rows.append(row)
        self._room -= _size(row)

    @property
    def is_full(self) -> bool:
        return self._room <= 0

    def data(self) -> dict[str, Any]:
        return {"rows": self.rows, "texts": [shortened(text) for text in self._numbers]}


_compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode


def _json(value: Any) -> str:
    """Only `<` can end a script, or start a comment in it."""
    return _compact(value).replace("<", "\\u003c")


def _size(value: Any) -> int:
    return len(_json(value).encode()) + 1

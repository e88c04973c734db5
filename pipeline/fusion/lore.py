"""What the whole catalog says, such as which tags go together. All other evidence needs only an owner's own photos."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from pipeline.fusion.catalog import Catalog
from pipeline.fusion.facts import Facts


@dataclass
class Lore:
    """Each piece is worked out when it is first asked for. Once all are, the catalog is no longer needed."""

    catalog: Catalog | None
    pieces: dict[str, tuple] = field(default_factory=dict)
    is_for_keeps: bool = True
    """If not, it serves one set of photos, and a piece may leave out the keys that none of them has."""

    def recall(self, name: str, work: Callable[[Facts], Iterable[Any]]) -> Any:
        """`work` is given the facts about all photos, and returns arrays."""
        if name not in self.pieces:
            assert self.catalog, f"the lore lacks {name}"
            self.pieces[name] = tuple(work(self.catalog.facts))
        return self.pieces[name]

    def ties(self, name: str) -> Any:
        """As `Catalog.ties`."""
        return self.recall(name, lambda _: (self.catalog.ties(name),) if self.catalog else ())[0]

    def finished(self) -> "Lore":
        return Lore(None, self.pieces)

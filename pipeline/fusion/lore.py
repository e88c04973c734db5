"""What the whole catalog says, such as which tags go together. All other evidence needs only an owner's own photos."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from pipeline.fusion.corpus import Available, Corpus


@dataclass
class Lore:
    """Each piece is worked out when it is first asked for. Once all are, the corpus is no longer needed."""

    available: Available
    corpus: Corpus | None
    pieces: dict[str, tuple] = field(default_factory=dict)
    is_for_keeps: bool = True
    """If not, it serves one set of photos, and a piece may leave out the keys that none of them has."""

    def recall(self, name: str, work: Callable[[Corpus], Iterable[Any]]) -> Any:
        """`work` returns arrays."""
        if name not in self.pieces:
            assert self.corpus, f"the lore lacks {name}"
            self.pieces[name] = tuple(work(self.corpus))
        return self.pieces[name]

    def finished(self) -> "Lore":
        return Lore(self.available, None, self.pieces)

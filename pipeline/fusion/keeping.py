"""What a run keeps of `fused`: the judges, for later nights, and the lore, for new photos.

Only the code that wrote them reads them again.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from pipeline.fusion.corpus import Available
from pipeline.fusion.facts import KINDS, Names
from pipeline.fusion.forest import Forest
from pipeline.fusion.judge import Judge
from pipeline.fusion.lore import Lore
from pipeline.fusion.packing import pack, unpack
from pipeline.fusion.words import Words


@dataclass(frozen=True)
class Schooling:
    judges: dict[str, Judge]
    available: Available
    batch_prints: dict[str, np.ndarray]
    """Of the catalog that they learnt from."""
    held_out: pa.Table

    @classmethod
    def unpacked(cls, judges: pa.Table, held_out: pa.Table) -> Self:
        pieces = unpack(judges)
        kinds = [kind for kind in KINDS if kind in pieces]
        found = {
            kind: Judge(Forest(*pieces[f"{kind} screen"]), Forest(*pieces[f"{kind} final"]), *pieces[kind])
            for kind in kinds
        }
        prints = {kind: pieces[f"{kind} batches"][0] for kind in kinds}
        return cls(found, Available(*pieces["available"]), prints, held_out)

    def packed(self) -> pa.Table:
        pieces: dict[str, Iterable] = {"available": self.available}
        for kind, judge in self.judges.items():
            screen, final, *pieces[kind] = vars(judge).values()
            pieces |= {f"{kind} screen": screen, f"{kind} final": final, f"{kind} batches": [self.batch_prints[kind]]}
        return pack(pieces)


def pack_lore(lore: Lore, names: Names) -> pa.Table:
    words, *others = vars(names).values()
    return pack(lore.pieces | {"words": vars(words).values(), "names": others})


def unpack_lore(table: pa.Table, available: Available) -> tuple[Lore, Names]:
    pieces = unpack(table)
    names = Names(Words(*pieces.pop("words")), *pieces.pop("names"))
    return Lore(available, None, pieces), names

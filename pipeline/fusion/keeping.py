"""What a run keeps of `fused`: the judges, for later nights, and the lore, for new photos."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from pipeline.fusion.facts import Names
from pipeline.fusion.forest import Forest
from pipeline.fusion.judge import Judge
from pipeline.fusion.lore import Lore
from pipeline.fusion.packing import pack, unpack
from pipeline.fusion.words import Words


@dataclass(frozen=True)
class Schooling:
    judges: dict[str, Judge]
    batch_prints: np.ndarray
    """Of the catalog that they learnt from: see `hiding.batch_prints`."""
    held_out: pa.Table

    @classmethod
    def unpacked(cls, judges: pa.Table, held_out: pa.Table) -> Self:
        pieces = unpack(judges)
        found: dict[str, Judge] = {
            kind: Judge(Forest(*pieces[f"{kind} screen"]), Forest(*pieces[f"{kind} final"]), *pieces[kind])
            for kind in ("tags", "places")
            if kind in pieces
        }
        return cls(found, pieces["batches"][0], held_out)

    def packed(self) -> pa.Table:
        pieces: dict[str, tuple] = {"batches": (self.batch_prints,)}
        for kind, judge in self.judges.items():
            screen, final, *rest = vars(judge).values()
            pieces |= {f"{kind} screen": screen, f"{kind} final": final, kind: tuple(rest)}
        return pack(pieces)


def pack_lore(lore: Lore, names: Names) -> pa.Table:
    words, *others = vars(names).values()
    return pack(lore.pieces | {"words": vars(words).values(), "names": others})


def unpack_lore(table: pa.Table) -> tuple[Lore, Names]:
    pieces = unpack(table)
    names = Names(Words(*pieces.pop("words")), *pieces.pop("names"))
    return Lore(None, pieces), names

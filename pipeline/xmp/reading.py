"""What the person says of a photo: its files and sidecars together, less all that tagatlas wrote."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pipeline.errors import InputError
from pipeline.xmp.embedded import Embedded, read_embedded
from pipeline.xmp.facts import (
    LISTS,
    SINGLE_FACTS,
    TREE,
    Facts,
    Keyword,
    combined,
    entries,
    key,
    keyword_of,
    single_facts,
)
from pipeline.xmp.shots import Shot
from pipeline.xmp.sidecar import Sidecar


@dataclass
class Reading:
    images: list[Embedded] = field(default_factory=list)
    sidecars: list[Sidecar] = field(default_factory=list)
    shared_sidecars: list[Sidecar] = field(default_factory=list)
    problems: dict[Path, str] = field(default_factory=dict)

    @property
    def beneath(self) -> Facts:
        """What would be known without the photo's own sidecars."""
        return _overlaid(combined(image.facts for image in self.images), self.shared_sidecars)

    @property
    def facts(self) -> Facts:
        return _overlaid(self.beneath, self.sidecars)


def read_shot(shot: Shot) -> Reading:
    reading = Reading()
    for path in (*shot.files, *shot.sidecars, *shot.shared_sidecars):
        try:
            if path in shot.files:
                reading.images.append(image := read_embedded(path))
                reading.problems |= {path: image.problem} if image.problem else {}
            else:
                (reading.sidecars if path in shot.sidecars else reading.shared_sidecars).append(Sidecar.read(path))
        except InputError as error:
            reading.problems[path] = str(error)
    return reading


def _overlaid(beneath: Facts, sidecars: Sequence[Sidecar]) -> Facts:
    """Where a sidecar holds our copy of the person's values, only what has changed in it since counts.

    So an edit arrives whether it was made in the image or in the sidecar.
    """
    listed: list[Keyword] = []
    added: list[Keyword] = []
    deleted, singles = set(), {}
    for sidecar in reversed(sidecars):
        packet, record = sidecar.packet, sidecar.record
        for name in LISTS:
            now, copied = entries(packet, name), record.copied_lists.get(name)
            new = record.without_ours(Facts(tuple(now[text] for text in now if text not in (copied or ())))).keywords
            (listed if copied is None else added).extend(new)
            if copied:
                deleted |= {key(keyword_of(text, name)[-1]) for text in copied} - {key(k[-1]) for k in now.values()}
        # digiKam and Immich write every keyword there, so one that it lacks was deleted.
        if packet.has(TREE) and TREE not in record.copied_lists:
            beneath = replace(beneath, keywords=())
        stated = record.without_ours(single_facts(packet))
        for name in SINGLE_FACTS:
            if str(value := getattr(stated, name)) != record.copied_facts.get(name, str(None)):
                singles[name] = value
    kept = (keyword for keyword in (*listed, *beneath.keywords) if not deleted or key(keyword[-1]) not in deleted)
    return replace(beneath, keywords=tuple(dict.fromkeys([*kept, *added])), **singles)

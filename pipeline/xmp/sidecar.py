"""One sidecar: putting suggestions in, and taking them out again."""

import os
import shutil
from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Self

from pipeline.errors import InputError
from pipeline.store.files import replacing
from pipeline.xmp.facts import (
    FLAT,
    GPS,
    LISTS,
    SINGLE_FACTS,
    TREE,
    UNREADABLE,
    Facts,
    Keyword,
    entries,
    entry_of,
    key,
    keyword_of,
    read_position,
    single_facts,
    write_position,
)
from pipeline.xmp.packet import MAX_XMP_MB, Packet, plain
from pipeline.xmp.record import SEAL, Estimate, Record

# Lightroom reads the first, Immich the second, and digiKam the second before the first.
WRITTEN_LISTS = (FLAT, TREE)
# digiKam repeats every keyword in these when it saves.
ECHOES = ("MicrosoftPhoto:LastKeywordXMP", "mediapro:CatalogSets")
BLANK_SEAL = "0" * 32


class Sidecar:
    def __init__(self, path: Path, packet: Packet, content: bytes = b"") -> None:
        self.path, self.packet, self.content = path, packet, content
        self.record = Record.read(packet)
        seal = packet.value(SEAL)
        self.is_untouched = bool(seal and seal == _seal(content.replace(seal.encode(), BLANK_SEAL.encode())))
        """We made the file, and nothing else has written to it. It may be made anew, or deleted."""
        self._as_read = self._state()

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            if not path.is_file():
                raise InputError("It is not a file.")
            with path.open("rb") as file:
                content = file.read(min(os.fstat(file.fileno()).st_size, MAX_XMP_MB * 10**6 + 1))
        except OSError as error:
            raise InputError(f"It cannot be read: {error.strerror}.") from error
        return cls(path, Packet(content), content)

    @classmethod
    def made_over(cls, path: Path, xmp: bytes, captions: Mapping[str, list[str]], beneath: Facts) -> Self:
        """A sidecar hides what the image holds, so a new one starts as a copy of that."""
        sidecar = cls(path, packet := Packet(xmp))
        sidecar.withdraw_tags()
        sidecar.withdraw_estimate()
        packet.delete("xmpNote:HasExtendedXMP")
        for name, texts in {**captions, **({"dc:title": [beneath.title]} if beneath.title else {})}.items():
            if not packet.has(name):
                packet.set(name, *texts)
        if beneath.position and beneath.position != UNREADABLE:
            write_position(packet, beneath.position)
        copied = single_facts(packet)
        sidecar.is_untouched, sidecar.record = True, Record(is_our_file=True)
        sidecar.record.copied_lists = {name: list(entries(packet, name)) for name in LISTS if packet.has(name)}
        sidecar.record.copied_facts = {name: str(fact) for name in SINGLE_FACTS if (fact := getattr(copied, name))}
        return sidecar

    def suggest_tags(self, tags: Sequence[str], own: Sequence[Keyword]) -> None:
        """Put `tags` in place of our earlier ones. `own` are the person's keywords, from all the photo's files."""
        record = self.record
        present = [{key(keyword[-1]) for keyword in entries(self.packet, name).values()} for name in WRITTEN_LISTS]
        record.declined_tags += [tag for tag in record.tags if not all(key(tag) in keys for keys in present)]
        self._remove_tags()
        taken = {key(keyword[-1]) for keyword in own} | set(map(key, record.declined_tags + record.tags))
        # That includes one that they deleted from a list, and that another still holds.
        taken |= {key(keyword_of(text, name)[-1]) for name, texts in record.copied_lists.items() for text in texts}
        # Our `a/b` would change the meaning of their `b` filed under `a`.
        taken |= {key(text) for name in LISTS for text in self.packet.values(name)}
        new = list({key(tag): tag for tag in map(plain, tags) if tag and key(tag) not in taken}.values())
        for name in WRITTEN_LISTS:
            if not self.packet.has(name) and (new or (own and record.is_our_file)):
                record.copied_lists.setdefault(name, [])
            if name in record.copied_lists:
                self._copy_keywords(name, own)
            if new:
                self.packet.append(name, [entry_of((tag,), name) for tag in new])
        record.tags += new

    def withdraw_tags(self) -> None:
        self._remove_tags()
        self.record.declined_tags = []
        for name, copied in list(self.record.copied_lists.items()):
            if not self.record.is_our_file and self.packet.values(name) == copied:
                self.packet.delete(name)
                del self.record.copied_lists[name]

    def suggest_estimate(self, estimate: Estimate | None) -> None:
        """Put it in place of our earlier one, unless the person has given a position or deleted ours."""
        record = self.record
        is_declined = record.is_estimate_declined or bool(record.estimate and not any(map(self.packet.has, GPS)))
        self.withdraw_estimate()
        record.is_estimate_declined = is_declined
        if estimate and not is_declined and not any(map(self.packet.has, GPS)):
            record.estimate = estimate
            write_position(self.packet, estimate[:2])
            for name, mark in _marks(estimate).items():
                if not self.packet.has(name):
                    self.packet.set(name, mark)

    def withdraw_estimate(self) -> None:
        if estimate := self.record.estimate:
            for name in GPS if estimate.is_at(read_position(self.packet)) else ():
                self.packet.delete(name)
            for name, mark in _marks(estimate).items():
                self.packet.remove(name, [mark])
        self.record.estimate, self.record.is_estimate_declined = None, False

    def save(self) -> bool:
        """Returns whether the file changed. One of ours with no suggestion left in it is deleted."""
        try:
            return self._save()
        except OSError as error:
            raise InputError(f"Its sidecar cannot be written: {error.strerror}.") from error

    def _save(self) -> bool:
        if self.is_untouched and not (self.record.tags or self.record.estimate):
            if self.content:
                self._require_writable()
                self.path.unlink()
            return bool(self.content)
        if not self.is_untouched and self._state() == self._as_read:
            return False
        self.record.write(self.packet)
        if self.is_untouched:
            self.packet.set(SEAL, BLANK_SEAL)
        content = self.packet.to_bytes()
        content = content.replace(f">{BLANK_SEAL}</tagatlas:".encode(), f">{_seal(content)}</tagatlas:".encode())
        if content == self.content:
            return False
        self._require_writable()
        with replacing(self.path) as draft:
            draft.write_bytes(content)
            if self.content:
                shutil.copymode(self.path, draft)
        return True

    def _require_writable(self) -> None:
        """Replacing or deleting a file asks only its folder, so the system would not refuse."""
        if self.path.is_symlink() or (self.content and not self.path.stat().st_mode & 0o222):
            raise InputError("Its sidecar is read-only, or a link.")

    def _remove_tags(self) -> None:
        """One that was filed under a parent stays, and stays on record: a program may have done that unasked."""
        if not self.record.tags:
            return
        lists = {name: entries(self.packet, name) for name in LISTS}
        filed = {key(keyword[-1]) for found in lists.values() for keyword in found.values() if keyword[1:]}
        leaving = set(map(key, self.record.tags)) - filed
        for name, found in lists.items():
            self.packet.remove(name, [text for text, keyword in found.items() if key(keyword[-1]) in leaving])
        for name in ECHOES:
            self.packet.remove(name, [text for text in self.packet.values(name) if key(text) in leaving])
        self.record.tags = [tag for tag in self.record.tags if key(tag) in filed]

    def _copy_keywords(self, name: str, own: Sequence[Keyword]) -> None:
        """Bring a list that we made up to date. What the person added to it or deleted from it stays so."""
        now, copied = entries(self.packet, name), self.record.copied_lists[name]
        wanted = {key(keyword[-1]) for keyword in own}
        stale = [text for text in copied if text in now and key(now[text][-1]) not in wanted]
        self.packet.remove(name, stale)
        present = {key(keyword[-1]) for keyword in now.values()}
        missing = [keyword for keyword in own if key(keyword[-1]) not in present]
        filed = {keyword[-1] for keyword in missing if keyword[1:]}
        new = list(dict.fromkeys(entry_of(each, name) for each in missing if each[1:] or each[0] not in filed))
        if new:
            self.packet.append(name, new)
        self.record.copied_lists[name] = list(dict.fromkeys([*(text for text in copied if text not in stale), *new]))

    def _state(self) -> object:
        return self.record.model_dump(), [sorted(self.packet.values(name)) for name in (*LISTS, *GPS)]


def _marks(estimate: Estimate) -> dict[str, str]:
    """For programs that do not know our record."""
    return {
        "exif:GPSProcessingMethod": "Estimated by tagatlas",
        "exifEX:GPSHPositioningError": f"{estimate.radius_m:.0f}/1",
    }


def _seal(content: bytes) -> str:
    return sha256(content).hexdigest()[: len(BLANK_SEAL)]

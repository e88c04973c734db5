"""The EXIF, IPTC and XMP inside an image. No pixel is decoded."""

import math
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from io import SEEK_CUR
from pathlib import Path
from typing import Any, BinaryIO

from PIL import Image, IptcImagePlugin, PngImagePlugin
from PIL.ExifTags import GPS, IFD, Base

from pipeline.errors import InputError
from pipeline.vision.decoding import opened
from pipeline.xmp.facts import (
    LISTS,
    UNREADABLE,
    Facts,
    Position,
    combined,
    entries,
    position_of,
    read_time,
    single_facts,
)
from pipeline.xmp.packet import EMPTY, Packet, plain
from pipeline.xmp.record import Record
from pipeline.xmp.shots import is_raw

IPTC_KEYWORDS, IPTC_DAY, IPTC_TIME = (2, 25), (2, 55), (2, 60)
# digiKam shows none of these once there is a sidecar, unless that has them too.
IPTC_AS_XMP = {
    5: "dc:title",
    10: "photoshop:Urgency",
    15: "photoshop:Category",
    20: "photoshop:SupplementalCategories",
    40: "photoshop:Instructions",
    80: "dc:creator",
    85: "photoshop:AuthorsPosition",
    90: "photoshop:City",
    92: "Iptc4xmpCore:Location",
    95: "photoshop:State",
    100: "Iptc4xmpCore:CountryCode",
    101: "photoshop:Country",
    103: "photoshop:TransmissionReference",
    105: "photoshop:Headline",
    110: "photoshop:Credit",
    115: "photoshop:Source",
    116: "dc:rights",
    120: "dc:description",
    122: "photoshop:CaptionWriter",
}
EXIF_AS_XMP = {Base.ImageDescription: "dc:description", Base.Artist: "dc:creator", Base.Copyright: "dc:rights"}


@dataclass(frozen=True)
class Embedded:
    facts: Facts = field(default_factory=Facts)
    """Without what a program has carried over from one of our sidecars."""
    xmp: bytes = EMPTY
    captions: Mapping[str, list[str]] = field(default_factory=dict)
    """IPTC's and EXIF's texts, by their names in XMP."""
    is_read: bool = True
    """False for a RAW file of a kind that cannot be looked into."""
    problem: str | None = None
    """Why a part of it could not be read."""


def read_embedded(path: Path) -> Embedded:
    """Raises InputError, which names no path, if the file is no image."""
    try:
        with path.open("rb") as file:
            if is_raw(path.name):
                return _of_raw(file)
            with opened(file) as image:
                return _of_image(image, file)
    except OSError as error:
        raise InputError(f"The file cannot be read: {error.strerror}.") from error


def _of_raw(file: BinaryIO) -> Embedded:
    """Most makers' files are TIFF, though with pixels that Pillow does not know."""
    # Pillow reports damage with errors of many classes.
    with suppress(Exception), warnings.catch_warnings(action="error"):
        (exif := Image.Exif()).load_from_fp(file)
        return _embedded(exif, exif.get(Base.XMLPacket), {})
    return Embedded(is_read=False)


def _of_image(image: Any, file: BinaryIO) -> Embedded:
    if image.format == "PNG":
        image.info |= _png_chunks(file)
    try:
        # PNG's own method would decode the pixels.
        return _embedded(Image.Image.getexif(image), image.info.get("xmp"), IptcImagePlugin.getiptcinfo(image) or {})
    except Exception:
        return replace(_embedded(Image.Exif(), image.info.get("xmp"), {}), problem="Its EXIF or IPTC is damaged.")


def _png_chunks(file: BinaryIO) -> dict:
    """Opening a PNG stops at its pixels, and metadata may follow them."""
    file.seek(8)
    stream = PngImagePlugin.PngStream(file)
    while (chunk := stream.read())[0] != b"IEND":
        stream.call(*chunk) if chunk[0] in (b"eXIf", b"iTXt", b"tEXt", b"zTXt") else file.seek(chunk[2], SEEK_CUR)
        file.seek(4, SEEK_CUR)
    return stream.im_info


def _embedded(exif: Image.Exif, xmp: bytes | str | None, iptc: Mapping[tuple[int, int], Any]) -> Embedded:
    content = (xmp.encode() if isinstance(xmp, str) else bytes(xmp or EMPTY)).rstrip(b"\0")
    try:
        record, problem = Record.read(packet := Packet(content)), None
    except InputError as error:
        if b"tagatlas" in content:
            # The older blocks may hold our values too, and there is no telling which.
            return Embedded(problem=str(error))
        record, packet, problem = Record(), Packet(), str(error)
    captions = {name: texts for tag, name in EXIF_AS_XMP.items() if (texts := _texts(exif.get(tag)))}
    captions |= {name: texts for number, name in IPTC_AS_XMP.items() if (texts := _texts(iptc.get((2, number))))}
    camera = exif.get_ifd(IFD.Exif)
    day, time = ("".join(_texts(iptc.get(name))) for name in (IPTC_DAY, IPTC_TIME))
    older_keywords = [*_texts(iptc.get(IPTC_KEYWORDS)), *map(plain, _windows_text(exif, Base.XPKeywords).split(";"))]
    by_trust = (
        Facts(taken_at=read_time(camera.get(Base.DateTimeOriginal)), position=_position(exif.get_ifd(IFD.GPSInfo))),
        single_facts(packet),
        Facts(tuple(keyword for name in LISTS for keyword in entries(packet, name).values())),
        Facts(
            tuple((text,) for text in older_keywords if text),
            captions.get("dc:title", [_windows_text(exif, Base.XPTitle)])[0],
            read_time(f"{day[:4]}-{day[4:6]}-{day[6:]} {time[:2]}:{time[2:4]}:{time[4:6]}"),
        ),
        Facts(taken_at=read_time(camera.get(Base.DateTimeDigitized)) or read_time(packet.value("xmp:CreateDate"))),
    )
    return Embedded(combined(map(record.without_ours, by_trust)), content, captions, problem=problem)


def _texts(value: str | bytes | list[bytes] | None) -> list[str]:
    """Neither EXIF nor IPTC says reliably how its text is encoded. What is not UTF-8 is Windows' Latin."""
    texts = []
    for each in filter(None, value if isinstance(value, list) else [value]):
        raw = each.encode("latin-1", "replace") if isinstance(each, str) else bytes(each)  # As Pillow decoded it.
        try:
            texts.append(plain(raw.decode()))
        except UnicodeDecodeError:
            texts.append(plain(raw.decode("cp1252", "replace")))
    return list(filter(None, texts))


def _windows_text(exif: Image.Exif, tag: int) -> str:
    return plain(bytes(exif.get(tag, b"")).decode("utf-16-le", "replace"))


def _position(gps: Mapping[int, Any]) -> Position | None:
    def degrees(tag: int) -> float:
        parts = gps.get(tag, math.nan)
        return sum(float(part) / 60**place for place, part in enumerate(parts if isinstance(parts, tuple) else [parts]))

    sides = "".join(_texts(gps.get(GPS.GPSLatitudeRef)) + _texts(gps.get(GPS.GPSLongitudeRef))).upper()
    signs = {"NE": (1, 1), "NW": (1, -1), "SE": (-1, 1), "SW": (-1, -1)}.get(sides)
    position = position_of(degrees(GPS.GPSLatitude), degrees(GPS.GPSLongitude))
    return position and ((position[0] * signs[0], position[1] * signs[1]) if signs else UNREADABLE)

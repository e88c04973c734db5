"""An XMP document whose properties can be read and changed, while all else in it stays."""

import re
from collections.abc import Iterable
from functools import cache

from lxml import etree

from pipeline.errors import InputError

MAX_XMP_MB = 32
NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpNote": "http://ns.adobe.com/xmp/note/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "exifEX": "http://cipa.jp/exif/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "MicrosoftPhoto": "http://ns.microsoft.com/photo/1.0/",
    "mediapro": "http://ns.iview-multimedia.com/mediapro/1.0/",
    "tagatlas": "urn:tagatlas:xmp:1/",
}
# The kind of array of each property that is one, and that may have to be made.
ARRAYS = {
    **dict.fromkeys(("dc:title", "dc:description", "dc:rights"), "rdf:Alt"),
    **dict.fromkeys(("dc:creator", "digiKam:TagsList"), "rdf:Seq"),
    **dict.fromkeys(("dc:subject", "photoshop:SupplementalCategories", "tagatlas:Tags"), "rdf:Bag"),
}
EMPTY = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{NAMESPACES["rdf"]}"/></x:xmpmeta>'.encode()
LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def plain(text: str) -> str:
    """As a property would hold it: XML has no way to write most control characters."""
    return NOT_XML.sub(" ", text).strip()


class Packet:
    """Properties are named as `dc:subject`, whatever prefix the document uses."""

    def __init__(self, content: bytes = EMPTY) -> None:
        if len(content) > MAX_XMP_MB * 10**6:
            raise InputError(f"Its XMP is over {MAX_XMP_MB} MB.")
        try:
            # The parser itself refuses nesting beyond 256 levels.
            self._root = etree.fromstring(content.lstrip(), etree.XMLParser(resolve_entities=False))
        except etree.XMLSyntaxError as error:
            raise InputError(f"Its XMP is damaged or nested too deeply, at line {error.lineno}.") from None
        if self._root.getroottree().docinfo.doctype:
            raise InputError("Its XMP has a DOCTYPE, which XMP does not allow.")
        if (rdf := next(self._root.iter(_tag("rdf:RDF")), None)) is None:
            raise InputError("It holds XML that is not XMP.")
        self._rdf = rdf
        self._descriptions = list(rdf.iterchildren(etree.Element))

    def to_bytes(self) -> bytes:
        etree.indent(self._root, " ")
        return etree.tostring(self._root.getroottree(), encoding="utf-8") + b"\n"

    def has(self, name: str) -> bool:
        return bool(self._attributes(name) or self._elements(name))

    def values(self, name: str) -> list[str]:
        """An array's items, or the one value. A text's default language comes first."""
        items = [item for element in self._elements(name) for item in _items(element)]
        if ARRAYS.get(name) == "rdf:Alt":
            items.sort(key=lambda item: item.get(LANGUAGE) != "x-default")
        return [text for text in (*self._attributes(name), *map(_text, items)) if text]

    def value(self, name: str) -> str | None:
        return next(iter(self.values(name)), None)

    def set(self, name: str, *values: str) -> None:
        self.delete(name)
        if not self._descriptions:
            about = {_tag("rdf:about"): ""}
            self._descriptions.append(etree.SubElement(self._rdf, _tag("rdf:Description"), about))
        prefix = name.partition(":")[0]
        element = etree.SubElement(self._descriptions[0], _tag(name), nsmap={prefix: NAMESPACES[prefix]})
        if name in ARRAYS:
            etree.SubElement(element, _tag(ARRAYS[name]))
            self.append(name, values)
        else:
            element.text = plain(values[0])

    def append(self, name: str, values: Iterable[str]) -> None:
        arrays = [array for element in self._elements(name) if (array := _array(element)) is not None]
        if not arrays:
            return self.set(name, *self.values(name), *values)
        language = {LANGUAGE: "x-default"} if ARRAYS.get(name) == "rdf:Alt" else {}
        for value in values:
            etree.SubElement(arrays[-1], _tag("rdf:li"), language).text = plain(value)
        return None

    def remove(self, name: str, values: Iterable[str]) -> None:
        """Take items out of an array. A lone value counts as an array of one."""
        unwanted = frozenset(values)
        for description in self._descriptions if unwanted else ():
            if description.get(_tag(name), "").strip() in unwanted:
                del description.attrib[_tag(name)]
        for item in [item for element in self._elements(name) for item in _items(element)]:
            if _text(item) in unwanted:
                item.getparent().remove(item)

    def delete(self, name: str) -> None:
        for description in self._descriptions:
            description.attrib.pop(_tag(name), None)
        for element in self._elements(name):
            element.getparent().remove(element)

    def _attributes(self, name: str) -> list[str]:
        return [text.strip() for each in self._descriptions if (text := each.get(_tag(name))) is not None]

    def _elements(self, name: str) -> list[etree._Element]:
        return [element for each in self._descriptions for element in each.iterchildren(_tag(name))]


@cache
def _tag(name: str) -> str:
    prefix, _, local = name.partition(":")
    return f"{{{NAMESPACES[prefix]}}}{local}"


def _array(element: etree._Element) -> etree._Element | None:
    return next((child for child in element if child.tag in map(_tag, ("rdf:Bag", "rdf:Seq", "rdf:Alt"))), None)


def _items(element: etree._Element) -> list[etree._Element]:
    return [element] if (array := _array(element)) is None else list(array.iterchildren(_tag("rdf:li")))


def _text(item: etree._Element) -> str:
    if not len(item):
        return (item.text or "").strip()
    # A value with qualifiers is wrapped.
    return "".join(next(item.iter(_tag("rdf:value")), item).itertext()).strip()

"""A photo's licence, and its page on Flickr if it has one."""

import re
from urllib.parse import quote

FLICKR_OWNER = re.compile(r"[0-9]+@N[0-9]+")
FLICKR_PHOTO = re.compile(r"[0-9]+")
CREATIVE_COMMONS = "https://creativecommons.org"


def _cc(terms: str, version: str) -> tuple[str, str]:
    return f"CC {terms.upper()} {version}", f"{CREATIVE_COMMONS}/licenses/{terms}/{version}/"


# By the numbers of flickr.photos.licenses.getInfo.
FLICKR_LICENCES: dict[str, tuple[str, str | None]] = {
    "0": ("All rights reserved", None),
    "1": _cc("by-nc-sa", "2.0"),
    "2": _cc("by-nc", "2.0"),
    "3": _cc("by-nc-nd", "2.0"),
    "4": _cc("by", "2.0"),
    "5": _cc("by-sa", "2.0"),
    "6": _cc("by-nd", "2.0"),
    "7": ("No known copyright restrictions", "https://www.flickr.com/commons/usage/"),
    "8": ("United States Government Work", None),
    "9": ("CC0 1.0", f"{CREATIVE_COMMONS}/publicdomain/zero/1.0/"),
    "10": ("Public Domain Mark", f"{CREATIVE_COMMONS}/publicdomain/mark/1.0/"),
    "11": _cc("by", "4.0"),
    "12": _cc("by-sa", "4.0"),
    "13": _cc("by-nd", "4.0"),
    "14": _cc("by-nc", "4.0"),
    "15": _cc("by-nc-sa", "4.0"),
    "16": _cc("by-nc-nd", "4.0"),
}


def is_from_flickr(photo_id: str, owner_id: str, is_crawled: bool) -> bool:
    """An imported photo is if both its ids have Flickr's form."""
    return is_crawled or bool(FLICKR_PHOTO.fullmatch(photo_id) and FLICKR_OWNER.fullmatch(owner_id))


def flickr_page(photo_id: str, owner_id: str) -> str:
    return f"https://www.flickr.com/photos/{quote(owner_id, safe='@')}/{quote(photo_id, safe='')}"


def licence_of(stated: str | None, is_flickrs: bool) -> tuple[str | None, str | None]:
    """Its name and its address. Another source's numbers may mean anything, and its text is never made a link."""
    return FLICKR_LICENCES.get(stated or "", (stated, None)) if is_flickrs else (stated, None)

"""Places' ids and names. No two places of a run share either."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa

from pipeline.places.towns import spell_position

# Makers that are also words or places count only with a model: Canon City and Mount Olympus are places.
_MAKERS = "nikon|nikkor|pentax|fujifilm|panasonic|lumix|leica|hasselblad|minolta|tamron|tokina|gopro|lensbaby|kodak"
_WITH_MODEL = "canon|olympus|sony|sigma|fuji|samsung|apple|dji|zeiss|ricoh"
_ABOUT_THE_PICTURE = re.compile(
    rf"(?:{_MAKERS}|iphone|ipad|iphoto|powershot|coolpix|cybershot|finepix|ilce|photoshop|lightroom|photomatix).*"
    rf"|(?:{_WITH_MODEL})(?:(?:eos|ef|rebel|digital|alpha|dsc|nex|omd|galaxy|mavic|power|iphone).*|[a-z]{{0,3}}\d.*)"
    r"|canon|sony|sigma|samsung|dji|zeiss|ricoh|eos(?:\d.*)?|d\d{2,4}|\d{1,4}d(?:m(?:ar)?k\w+)?|.*\dmm(?:f?[\d.]+\w*)?"
    r"|.*(?:photograph|camera(?:phone)?$|photoofthe).*|photos?|dslr|hdr|film|raw|lens|square|bw|blackandwhite"
    r"|monochrome|panorama|longexposure|(?:19|20)\d\d"
)


def may_name_a_place(tag: str) -> bool:
    """False for cameras, lenses, software, techniques and years."""
    return not _ABOUT_THE_PICTURE.fullmatch(_letters(tag))


def place_ids(latitudes: np.ndarray, longitudes: np.ndarray) -> list[str]:
    """Ids such as `48.8583N2.2945E`. Places that would share one, being under 11 m apart, are numbered."""
    seen: Counter[str] = Counter()
    ids = []
    for latitude, longitude in zip(latitudes.tolist(), longitudes.tolist(), strict=True):
        spelled = spell_position(latitude, longitude, "{:.4f}{}{:.4f}{}")
        seen[spelled] += 1
        ids.append(spelled if seen[spelled] == 1 else f"{spelled}-{seen[spelled]}")
    return ids


def place_names(ids: list[str], tags: list[list[str]], locations: list[str], owners: np.ndarray) -> pa.Array:
    """A tag and a location. Of places that would share a name, all but the one with most owners add their id."""
    names, taken = [_name(own, location) for own, location in zip(tags, locations, strict=True)], set()
    for place in np.argsort(-owners, kind="stable").tolist():
        if names[place] in taken:
            names[place] += f" ({ids[place]})"
        taken.add(names[place])
    return pa.array(names, pa.string())


def _name(tags: list[str], location: str) -> str:
    """The best tag that the location does not already spell, then the location."""
    return next((f"{tag}, {location}" for tag in tags if _letters(tag) not in _letters(location)), location)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))

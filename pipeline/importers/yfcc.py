"""The two layouts of YFCC100M, whose files have no header."""

import re

NAMES_23 = (
    *("photo_id", "owner_id", "owner_name", "taken_at", "uploaded_at", "device", "title", "description"),
    *("tags", "machine_tags", "longitude", "latitude", "accuracy", "page_url", "download_url", "license"),
    *("license_url", "server", "farm", "secret", "original_secret", "extension", "is_video"),
)
NAMES_25 = ("line_number", NAMES_23[0], "hash", *NAMES_23[1:])
NSID = re.compile(r"\s*\d+@N\d+\s*")


def yfcc_names(cells: list[str]) -> list[str] | None:
    """The names of the columns, if this row is a photo of YFCC100M."""
    for names in (NAMES_23, NAMES_25):
        row = dict(zip(names, cells, strict=False))
        is_as_wide = len(row) == len(names) and not "".join(cells[len(names) :]).strip()
        if is_as_wide and NSID.fullmatch(row["owner_id"]) and "flickr.com/" in row["page_url"].lower():
            return list(names)
    return None

"""Finds the tables in what the user names: a file, a workbook, a zip archive or a folder."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from glob import escape
from pathlib import Path

from pipeline.config import FileSettings
from pipeline.errors import InputError
from pipeline.importers.account_export import PHOTO_FILE, PROFILE_FILE, is_export_file, read_account_export
from pipeline.importers.delimited import read_delimited
from pipeline.importers.images import FLICKR_NAME
from pipeline.importers.json_files import read_json
from pipeline.importers.parquet import column_names, read_parquet
from pipeline.importers.sources import Source, file_source, folder_sources, joint_digest, shown, zip_sources
from pipeline.importers.wanted import Wanted
from pipeline.importers.workbooks import read_sheet, sheet_names
from pipeline.quality.parsed import Chunk, Parsed, parse_chunks
from pipeline.store.spool import Shelf, Spool
from pipeline.xmp.shots import IMAGE_SUFFIXES, RAW_SUFFIXES

PARQUET = (".parquet", ".pq")
DELIMITED = (".csv", ".tsv", ".tab", ".txt", "")  # The files of YFCC100M have no extension.
JSON = (".json", ".jsonl", ".ndjson", ".xml")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# Beside images, these are notes and sidecars.
VAGUE = (".txt", ".xml", "")
EXPORT_ARCHIVE = re.compile(r"(.*_part)\d+(\.zip)?")
STARTS_A_REPLY = re.compile(rb'(?s).{0,60}?(<rsp |\{\s*"(photos|photoset|photo)"\s*:\s*\{|\{\s*"stat"\s*:)')


@dataclass(frozen=True)
class Part:
    """One table, and so one import."""

    name: str
    digest: str
    chunks: Callable[[Wanted], Iterator[Chunk]]

    def read_cells(self, wanted: Wanted) -> Chunk:
        [whole] = self.chunks(wanted)
        return whole

    def read(self, settings: FileSettings) -> Parsed:
        """Raises InputError if the table as a whole cannot be read. Bad rows are left for `validate`."""
        table, origin = self.read_cells(Wanted(settings))
        return Parsed.from_table(table, settings, origin)

    def read_in_chunks(self, settings: FileSettings, spool: Spool) -> Shelf[Parsed]:
        """As `read`, in memory that does not grow with the table."""
        with Spool() as cells:
            return parse_chunks(cells.shelve(self.chunks(Wanted(settings, is_chunked=True))), settings, spool.put)


@dataclass(frozen=True)
class Contents:
    parts: list[Part]
    images: list[Source]


@contextmanager
def contents_of(path: Path) -> Iterator[Contents]:
    """The parts can be read while this is open."""
    with ExitStack() as stack:
        if path.is_dir():
            yield _contents(path, folder_sources(path), stack)
        elif (source := file_source(path)).suffix == ".zip":
            yield _contents(path, zip_sources(source, stack), stack)
        elif PHOTO_FILE.fullmatch(path.name):
            yield _contents(path, [source], stack)
        elif parts := _file_parts(source):
            yield Contents(parts, [])
        else:
            kinds = ", ".join(filter(None, (*PARQUET, *DELIMITED, *JSON, *WORKBOOKS, ".zip")))
            raise InputError(f"{path} has an extension that cannot be imported. Name a folder, or one of {kinds}.")


def read_file(path: Path, settings: FileSettings) -> Parsed:
    with only_part(path) as part:
        return part.read(settings)


@contextmanager
def only_part(path: Path) -> Iterator[Part]:
    with contents_of(path) as contents:
        if len(contents.parts) != 1:
            raise InputError(f"{path} holds {len(contents.parts)} tables. Name a file with one.")
        yield contents.parts[0]


def _contents(path: Path, sources: list[Source], stack: ExitStack) -> Contents:
    images = [source for source in sources if source.suffix in IMAGE_SUFFIXES | RAW_SUFFIXES]
    archives = [source for source in sources if source.suffix == ".zip" and not source.is_compressed]
    if images and not any(FLICKR_NAME.fullmatch(image.within.stem) for image in images):
        archives = []  # A folder of photos may hold any archive.
    unpacked = [member for archive in archives for member in zip_sources(archive, stack)]
    export = [source for source in (*sources, *unpacked) if is_export_file(source)]
    if any(PHOTO_FILE.fullmatch(source.within.name) for source in export):
        if all(source.within.name != PROFILE_FILE for source in export):
            export += _profile_near(path, stack)
        name = shown(path)
        return Contents([Part(name, joint_digest(export), partial(read_account_export, name, export))], images)
    if images:
        sources = [source for source in sources if len(source.within.parts) == 1 and source.suffix not in VAGUE]
    else:
        sources = [*sources, *unpacked]
    return Contents(list(_table_parts(sources)), images)


def _table_parts(sources: list[Source]) -> Iterator[Part]:
    """The pieces of a Parquet table are one part, and so are the pages of saved replies."""
    pieces, replies = defaultdict(list), []
    for source in sources:
        if source.suffix in PARQUET:
            pieces[column_names(source)].append(source)
        elif source.suffix in JSON and _is_reply(source):
            replies.append(source)
        elif source.suffix or source.within.name.lower().startswith(("yfcc", "part-")):
            yield from _file_parts(source)
    for group, read in [*((group, read_parquet) for group in pieces.values()), (replies, read_json)]:
        if len(group) == 1 and "=" not in str(group[0].within):
            yield from _file_parts(group[0])
        elif group:
            label = f"{group[0].name} and {len(group) - 1:,} more"
            yield Part(label, joint_digest(group), partial(read, label, group))


def _file_parts(source: Source) -> list[Part]:
    name, suffix = source.name, source.suffix
    if suffix in WORKBOOKS:
        digest, sheets = source.digest(), sheet_names(source)
        labels = {sheet: f"{name} (sheet {sheet})" if sheets[1:] else name for sheet in sheets}
        return [
            Part(
                each, hashlib.sha256(f"{digest}{sheet}".encode()).hexdigest(), partial(read_sheet, each, source, sheet)
            )
            for sheet, each in labels.items()
        ]
    if suffix in DELIMITED:
        return [Part(name, source.digest(), partial(read_delimited, source))]
    if suffix in (*PARQUET, *JSON):
        return [Part(name, source.digest(), partial(read_parquet if suffix in PARQUET else read_json, name, [source]))]
    return []


def _is_reply(source: Source) -> bool:
    with source.open() as stream:
        return bool(STARTS_A_REPLY.match(stream.read(200)))


def _profile_near(path: Path, stack: ExitStack) -> list[Source]:
    """The profile of the account export that `path` may be a piece of: it names the owner, and may hide positions.

    A large export comes as `NAME_part1.zip`, `NAME_part2.zip`, ..., and only one has it.
    """
    path = path.absolute()
    if PHOTO_FILE.fullmatch(path.name):
        beside = path.with_name(PROFILE_FILE)
        return [file_source(beside)] if beside.is_file() else _profile_near(path.parent, stack)
    if not (numbered := EXPORT_ARCHIVE.fullmatch(path.name)):
        return []
    sources = []
    for other in sorted(set(path.parent.glob(f"{escape(numbered[1])}*")) - {path}):
        if (other / PROFILE_FILE).is_file():
            sources.append(file_source(other / PROFILE_FILE))
        elif other.suffix == ".zip":
            sources += zip_sources(file_source(other), stack)
    return [source for source in sources if source.within.name == PROFILE_FILE]

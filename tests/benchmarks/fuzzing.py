"""Damages small files of every format, and reports each traceback, hang and error of more than one line.

python -m tests.benchmarks.fuzzing CASES [SEED]
"""

import gzip
import io
import json
import re
import signal
import sys
import traceback
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.config import FileSettings
from pipeline.errors import InputError
from pipeline.flickr.bodies import SEARCH, UnreadableReplyError, read_body
from pipeline.flickr.photos import photo_records, to_parsed
from pipeline.importers.files import read_file
from pipeline.quality.at_once import find_failures_at_once
from pipeline.quality.validation import validate
from pipeline.store.records import Reply
from tests.importers.reading import export_photo, workbook, yfcc_line, zipped

HANG_CPU_SECONDS = 5
TOKEN = re.compile(rb'"[^"\n]*"|[\w.@:%+-]+|.', re.DOTALL)
ODDITIES = [
    *(bytes([byte]) for byte in b"\"',;\t\r\n\0[]{}\\%<\xff"),
    *(b"null", b"true", b"[]", b"{}", b'""', b"NaN", b"NULL", b"1e999", b"-0", b"9" * 25, b"9" * 5000, b"[" * 200),
    *(b'"\\ud800"', b'{"_content": []}', b'[{"tag": {}}]', b"[[1]]", b'"photo"', b'"id"', b"0000-00-00", b"31/02/99"),
    *(text.encode() for text in ("\ufeff", "\u2028", "²", "٣", "İ", "°", "sep=")),
]
ROW = {"id": "1", "owner": "a", "ownername": "A", "title": "T", "tags": "x y", "latitude": 1.5, "longitude": "2"}
ROW |= {"datetaken": "2020-01-02 03:04:05", "dateupload": "1416093772", "views": "7", "ispublic": 1}
INFO = {"id": "2", "owner": {"nsid": "a"}, "tags": {"tag": [{"raw": "A b"}]}, "location": {"latitude": 1}}
TABLE = [
    ["id", "owner", "title", "tags", "lat", "lon", "date_taken", "views"],
    [1, "a", "T", "['x', 'y z']", "12°30'N", 2.5, "March 25th, 2021 at 3:06 PM", "1 234"],
    [2, "b", "U", "{x,y}", "NA", "", "25/03/2021", 7],
]


def samples():
    table = "".join(";".join(f'"{cell}"' for cell in row) + "\r\n" for row in TABLE)
    search = json.dumps({"photos": {"photo": [ROW, ROW]}, "stat": "ok"}, indent=1)
    attributes = " ".join(f'{key}="{value}"' for key, value in ROW.items())
    export = export_photo(1, geo=[{"latitude": "5", "longitude": "-7"}], tags=[{"tag": "x"}])
    pq.write_table(pa.Table.from_pylist([ROW | {"tags": ["x"]}]), parquet := io.BytesIO())
    texts = {
        "a.csv": table,
        "b.csv": "id,owner,tags,lat,lon\n1,a,{x},1,2\n2,a,{},3,4\n",
        "yfcc.tsv": yfcc_line(1, tags="a+%26+b,c") + yfcc_line(2),
        "a.jsonl": "\n".join(map(json.dumps, [ROW, INFO, ROW | {"tags": ["x"]}])),
        "search.json": search,
        "info.json": json.dumps({"photo": INFO, "stat": "ok"}),
        "search.xml": f'<rsp stat="ok"><photos><photo {attributes}/></photos></rsp>',
        "photo_1.json": export,
    }
    return {name: text.encode() for name, text in texts.items()} | {
        "export.zip": zipped({"photo_1.json": export, "account_profile.json": '{"nsid": "1@N0", "screen_name": "A"}'}),
        "a.xlsx": workbook(TABLE),
        "a.csv.gz": gzip.compress(table.encode(), mtime=0),
        "a.parquet": parquet.getvalue(),
    }


def damaged(content, random):
    if content.startswith(b"PK") and random.random() < 0.7:
        archive = ZipFile(io.BytesIO(content))
        members = {name: archive.read(name) for name in archive.namelist()}
        name = random.choice([name for name in members if name.endswith((".json", "sheet1.xml", "workbook.xml"))])
        return zipped(members | {name: damaged(members[name], random)})
    tokens = TOKEN.findall(content)
    for _ in range(random.choice((1, 1, 2, 5))):
        at, new = random.randrange(len(tokens)), random.choice([random.choice(ODDITIES), random.choice(tokens), b""])
        tokens[at] = random.choice([new, new, new + tokens[at], random.randbytes(1) + tokens[at][1:]])
    content = b"".join(tokens)
    return content[: random.randrange(len(content) + 1)] if random.random() < 0.05 else content


def attempt(path):
    now = datetime.now(UTC)
    method = "flickr.photos.getInfo" if path.stem == "info" else SEARCH
    with suppress(UnreadableReplyError):
        reply = Reply(method=method, arguments={}, fetched_at=now, body=read_body(method, path.read_bytes()))
        validate(to_parsed(photo_records(reply), "A reply"), now, find_failures_at_once)
    try:
        parsed = read_file(path, FileSettings())
    except InputError as error:
        if "\n" in str(error):
            raise
        return
    validate(parsed, now, find_failures_at_once)


def hang(*_):
    raise KeyboardInterrupt("a hang")


def findings(folder, cases, seed):
    """One input for each place where something went wrong."""
    random, found, originals = Random(seed), {}, list(samples().items())
    signal.signal(signal.SIGPROF, hang)
    for case in range(cases):
        name, original = random.choice(originals)
        (folder / name).write_bytes(content := damaged(original, random))
        signal.setitimer(signal.ITIMER_PROF, HANG_CPU_SECONDS * (1 if case else 10))  # The first loads libraries.
        try:
            attempt(folder / name)
        except BaseException as error:  # A panic in Rust is no Exception.
            *_, frame = (each for each in traceback.extract_tb(error.__traceback__) if "site-packages" not in each[0])
            found.setdefault(f"{type(error).__name__} at {frame.filename}:{frame.lineno}", (name, str(error), content))
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    return found


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        result = findings(Path(scratch), int(sys.argv[1]), int(next(iter(sys.argv[2:]), 0)))
    for place, (file_name, message, data) in result.items():
        print(place, file_name, message[:200], data[:600], sep="\n  ")
    print(f"{len(result)} findings in {sys.argv[1]} cases")
    sys.exit(bool(result))

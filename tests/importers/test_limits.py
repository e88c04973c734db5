"""Each limit, tried in a process with a cap on its memory and its CPU time."""

import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pipeline.importers.batches import MAX_ROWS
from pipeline.importers.lines import MAX_DOCUMENT_LENGTH
from tests.importers.reading import zipped

MEMORY_GB, CPU_SECONDS = 3, 30
SCRIPT = f"""
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, ({MEMORY_GB} * 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, ({CPU_SECONDS},) * 2)
from pathlib import Path
from pipeline.config import FileSettings
from pipeline.errors import InputError
from pipeline.importers.files import read_file
from pipeline.quality.at_once import find_failures_at_once
from pipeline.quality.validation import validate

def outcome(path):
    try:
        faults = validate(read_file(path, FileSettings()), find=find_failures_at_once).faults
        return "; ".join(faults["reason"].to_pylist())
    except InputError as error:
        return str(error)

print(json.dumps({{path.name: outcome(path) for path in Path(sys.argv[1]).iterdir()}}))
"""
OUTCOMES = {
    "line.csv": "line 2: over the limit",
    "document.json": "one document of over 200,000,000",
    "bomb.csv.gz": "unpacks to over 200 times",
    "bomb.zip": "unpacks to over 200 times",
    "bomb.xlsx": "unpacks to over 200 times",
    "far.xlsx": "over 100 million cells",
    "nested.json": "nested more than 100 deep",
    "nested.jsonl": "the line is nested more than 100 deep",
    "nested.xml": "no whole reply",
    "titles.csv": "lacks a required column",
    "quotes.csv": "too many quotes",
    "cell.csv": "a quote is not closed",
    "rows.parquet": "over 20,000,000 rows",
    "column.parquet": "is over 1 GB",
    "values.csv": "photo_id has more than 256 characters; title has more than 10,000 characters; "
    "tags has more than 1,000 tags; tags has more than 1,000 characters in a tag",
}


def write_files(folder):
    bomb, word = zipped({"a.csv": b"\n" * 60_000_000}), "x" * 10**5
    contents = {
        "line.csv": "id,owner\n1," + "a" * 2_000_000,
        "document.json": "[{" + " " * 9,
        "bomb.csv.gz": gzip.compress(b"\n" * 10_000_000) * 1000,
        "bomb.zip": bomb,
        "bomb.xlsx": bomb,
        "nested.json": '[{"a":' * 1_000_000,
        "nested.jsonl": '{"id": 1, "owner": 2}\n' + '{"a":' * 100_000,
        "nested.xml": "<rsp>" + "<a>" * 100_000 + "</a>" * 100_000 + "</rsp>",
        "titles.csv": "title\n" * 51 + "id,owner\n1,a",
        "quotes.csv": "id,owner,title\n" + 'a",b,"c\n' * 200_000,
        "cell.csv": 'id,owner,title\n1,a,"' + f"2,a,{'x' * 999}\n" * 1100,
        "values.csv": f"id,owner,title,tags\n{word},a,,\n2,a,{word},\n3,a,,{'a ' * 10**5}\n4,a,,{word}",
    }
    for name, content in contents.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    os.truncate(folder / "line.csv", 10**8)
    os.truncate(folder / "document.json", MAX_DOCUMENT_LENGTH + 1)
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(folder / "far.xlsx")
    nothing = pa.nulls(MAX_ROWS + 1, pa.bool_())
    pq.write_table(pa.table({"id": nothing, "owner": nothing}), folder / "rows.parquet")
    titles = pa.DictionaryArray.from_arrays([0] * 100_000, ["x" * 100_000])
    pq.write_table(
        pa.table({"id": titles.indices, "owner": titles.indices, "title": titles}), folder / "column.parquet"
    )


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    write_files(folder := tmp_path_factory.mktemp("limits"))
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2]), "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, "-c", SCRIPT, folder], env=environment, capture_output=True, text=True)
    for path in folder.iterdir():
        path.unlink()
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", OUTCOMES)
def test_past_a_limit(outcomes, name):
    assert OUTCOMES[name] in outcomes[name]

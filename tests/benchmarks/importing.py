"""CPU time and peak memory of importing generated files, beside pandas and DuckDB reading the same columns.

python -m tests.benchmarks.importing ROWS FOLDER [FORMAT...]

Each side has a process of its own and one thread. Reading is timed after the libraries have loaded. After Parquet,
1% of new photos and then 1% of changed ones are imported into its store.
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

FORMATS = ("parquet", "csv", "yfcc")
NIGHTS = ("1% new", "1% changed")
YFCC_USED = [0, 1, 2, 3, 4, 6, 8, 10, 11, 15]
YFCC_ROW = """photo_id, hash(owner_id) % 100000000 || '@N00', owner_id, strftime(taken_at, '%Y-%m-%d %H:%M:%S.0'),
    epoch(uploaded_at)::bigint, 'Canon+EOS+5D', replace(url_encode(title), '%20', '+'), repeat('some+words%2C+', 8),
    array_to_string([replace(url_encode(tag), '%20', '+') for tag in tags], ','), null, longitude, latitude, 16,
    'http://www.flickr.com/photos/12345678@N00/' || photo_id || '/',
    'http://farm6.staticflickr.com/5263/' || photo_id || '_fd145ac94b.jpg', 'Attribution License',
    'http://creativecommons.org/licenses/by/2.0/', 5263, 6, 'fd145ac94b', '83ae88a5e1', 'jpg', 0"""


def write_files(rows, folder):
    import duckdb
    import pyarrow.parquet as pq

    from tests.benchmarks.catalogs import generate

    pq.write_table(generate(int(rows), 0), source := f"{folder}/{rows}.parquet")
    duckdb.sql("set enable_progress_bar = false")
    table = f"* replace (array_to_string(tags, ';') as tags) from '{source}'"
    duckdb.sql(f"copy (select {table}) to '{folder}/{rows}.csv'")
    duckdb.sql(f"copy (select {YFCC_ROW} from '{source}') to '{folder}/{rows}.tsv' (header false, delimiter '\t')")


def write_night(side, path):
    import duckdb

    change = {"1% new": "'9' || photo_id as photo_id", "1% changed": "views + 1 as views"}[side]
    duckdb.sql(f"copy (select * replace ({change}) from '{path}' where hash(photo_id) % 100 = 0) to '{path}.1.parquet'")


def reader(side, path):
    if side == "pandas":
        import pandas as pd

        return {
            ".parquet": lambda: pd.read_parquet(path),
            ".csv": lambda: pd.read_csv(path, dtype={"photo_id": str, "owner_id": str}),
            ".tsv": lambda: pd.read_csv(path, sep="\t", header=None, usecols=YFCC_USED, dtype={0: str}),
        }[path.suffix]
    if side == "duckdb":
        import duckdb

        duckdb.sql("set threads = 1; set enable_progress_bar = false")
        columns = ", ".join(f"#{index + 1}" for index in YFCC_USED) if path.suffix == ".tsv" else "*"
        return lambda: duckdb.sql(f"select {columns} from '{path}'").to_arrow_table()
    from pipeline.config import FileSettings
    from pipeline.importers.files import contents_of
    from pipeline.importers.wanted import Wanted
    from pipeline.store.spool import Spool

    if side in ("tagatlas import", *NIGHTS):
        from pipeline.api import Collection

        store, file = path.with_name(f"store-{path.name}"), f"{path}.1.parquet" if side in NIGHTS else path
        if side not in NIGHTS:
            shutil.rmtree(store, ignore_errors=True)
        return lambda: range(Collection(store).import_files(file)[0].counts.kept)
    import pandas as pd  # Arrow would load it on first use.

    with contents_of(path) as contents:
        [part] = contents.parts
    if side == "cells":
        return lambda: range(sum(len(table) for table, _ in part.chunks(Wanted(FileSettings(), is_chunked=True))))
    return lambda: range(sum(len(parsed.row_numbers) for parsed in part.read_in_chunks(FileSettings(), Spool())))


def measure(side, path):
    read = reader(side, Path(path))
    started = time.process_time()
    rows = len(read())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(json.dumps({"rows": rows, "cpu_s": round(time.process_time() - started, 2), "peak_gb": round(peak / 1e9, 2)}))


def apart(function, *arguments):
    code = f"from {__spec__.name} import {function}; {function}(*{arguments!r})"
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.run([sys.executable, "-c", code], env=environment, check=True, stdout=subprocess.PIPE, text=True)


if __name__ == "__main__":
    count, place, *formats = sys.argv[1:]
    if not Path(place, f"{count}.tsv").exists():
        Path(place).mkdir(exist_ok=True)
        apart("write_files", count, place)
    for name in formats or FORMATS:
        file = Path(place, f"{count}.{name.replace('yfcc', 'tsv')}")
        for each in ("pandas", "duckdb", "cells", "values", "tagatlas import", *(NIGHTS if name == "parquet" else ())):
            if each in NIGHTS:
                apart("write_night", each, str(file))
            print(name, f"{file.stat().st_size / 1e6:.0f} MB", each, apart("measure", each, str(file)).stdout.strip())

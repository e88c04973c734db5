"""Measures each piece of work beside its best alternative, and checks that both give the same answer.

Prints a Markdown table for each catalog. Times are CPU seconds on one thread, with kernels compiled. Memory is the most
that the work added to the process. A slow alternative is timed on a sample of its queries, and scaled. The exit status
is 1 if an answer is wrong or, on a catalog of 100,000 photos or more, a target is missed.
"""

import argparse
import ast
import os
import sys
from importlib import import_module
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # Before NumPy is loaded.

import pyarrow as pa

from tests.benchmarks.comparing import figure
from tests.benchmarks.inputs import Catalog

# Each is a function from a catalog to rows.
PARTS = {
    "ith": "ranking:ith",
    "ith-similar": "ranking:ith_similar",
    "qgso": "ranking:qgso",
    "qgso-paper": "ranking:qgso_paper",
    "places": "places:places",
    "places-alone": "places:places_alone",
    "place-ids": "places:place_ids",
    "spelling": "spelling:candidates",
    "incidence": "incidence:incidence",
    "attention": "attention:attention",
    "growth": "growth:growth",
    "default-run": "default_run:default_run",
    "caller": "caller:caller",
    "year": "year:year",
    "interfaces": "interfaces:interfaces",
}
WITH_OWN_INPUT = ("qgso-paper", "attention", "year")
SIZES = ["13000", "172000"]
LEAST_PHOTOS_FOR_TARGETS = 100_000
COLUMNS = ("Work", "tagatlas", "Beside", "Its cost", "Ratio", "Target", "Check")


def other_commands():
    """The benchmarks that need inputs of their own, each with the first line of its description."""
    sources = {path.stem: path.read_text() for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))}
    return "other benchmarks, each `python -m tests.benchmarks.NAME`:\n" + "\n".join(
        f"  {name:20}{(ast.get_docstring(ast.parse(source)) or '').partition(chr(10))[0]}"
        for name, source in sources.items()
        if '__name__ == "__main__"' in source
    )


def print_line(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def measure(catalog, parts):
    """Prints the rows, and returns whether all passed."""
    print(f"\n{catalog.name}\n")
    print_line(*COLUMNS)
    print_line(*["---"] * len(COLUMNS))
    is_passed = True
    for part in parts:
        module, function = PARTS[part].split(":")
        has_targets = part in WITH_OWN_INPUT or len(catalog.photos) >= LEAST_PHOTOS_FOR_TARGETS
        for row in getattr(import_module(f"tests.benchmarks.{module}"), function)(catalog):
            target = row.target if has_targets else None
            is_missed = bool(target) and row.ratio < target
            ratio = f"{figure(row.ratio)}×" if row.theirs else ""
            aim = f"{target}×{' MISSED' * is_missed}" if target else ""
            check = row.check + " WRONG" * (not row.is_right)
            print_line(row.work, row.ours, row.beside, row.theirs or "", ratio, aim, check)
            is_passed &= bool(row.is_right) and not is_missed
    return is_passed


def main():
    parser = argparse.ArgumentParser(
        "python -m tests.benchmarks",
        description=__doc__,
        epilog=other_commands(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; by default all")
    parser.add_argument(
        "--photos",
        action="append",
        metavar="FILE_OR_SIZE",
        help=f"a Parquet file, or a number of photos to generate; may be repeated; by default {' and '.join(SIZES)}",
    )
    parser.add_argument("--seed", type=int, default=1, help="of generated catalogs")
    options = parser.parse_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"there is no part {min(unknown)}")
    pa.set_cpu_count(1)

    parts, is_passed = options.parts or list(PARTS), True
    for source in options.photos or SIZES:
        is_passed &= not parts or measure(Catalog(source, options.seed), parts)
        parts = [part for part in parts if part not in WITH_OWN_INPUT]
    sys.exit(not is_passed)


main()

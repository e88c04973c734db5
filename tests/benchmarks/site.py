"""The report's site: its CPU time beside that of the default run, and the bytes that each page loads."""

import argparse
import json
import re
import resource
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from pipeline.api import Collection
from pipeline.reports.pages import PAGES
from tests.benchmarks.measuring import tagatlas

MOST_SHARE_OF_RUN = 0.1
MOST_PAGE_MB = 5
MOST_THUMBNAILS_A_PAGE = 30


def megabytes(page):
    """With the scripts and styles that it names, and for the gallery a page of the largest thumbnails."""
    named = re.findall(r'<(?:script|link)[^>]* (?:src|href)="([^"]+)"', page.read_text(encoding="utf-8"))
    images = sorted(path.stat().st_size for path in page.parent.rglob("*.jpg") if page.name == "gallery.html")
    sizes = [path.stat().st_size for path in (page, *(page.parent / name for name in named))]
    return round(sum(sizes + images[-MOST_THUMBNAILS_A_PAGE:]) / 1e6, 2)


def measure(photos, folder):
    tagatlas("run", photos, "--store", folder / "store", "--workers", 1)
    run_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    started = time.process_time()
    Collection(folder / "store").report(folder / "site")
    site_s = time.process_time() - started
    return {
        "run_cpu_s": round(run_s, 1),
        "site_cpu_s": round(site_s, 2),
        "share_of_run": round(site_s / run_s, 3),
        "page_mb": {name: megabytes(folder / "site" / name) for name in PAGES},
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a file of photos")
    with TemporaryDirectory() as folder:
        result = measure(parser.parse_args().photos, Path(folder))
    print(json.dumps(result, indent=2))
    raise SystemExit(result["share_of_run"] >= MOST_SHARE_OF_RUN or max(result["page_mb"].values()) > MOST_PAGE_MB)

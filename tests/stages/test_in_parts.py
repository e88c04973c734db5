"""Whatever reads or rewrites a store gives the same from many parts as from one."""

import shutil
from itertools import count
from pathlib import Path

import pyarrow as pa
import pytest

from pipeline import witnesses
from pipeline.api import Collection
from pipeline.config import Settings
from pipeline.errors import StoreError
from pipeline.places import succession
from pipeline.reports import quality
from pipeline.stages.suggest import _photos_of
from pipeline.stages.tables import TABLES
from pipeline.stages.upkeep import run_scrubbing
from pipeline.stages.upkeep.run_scrubbing import scrub_runs
from pipeline.store.files import Files
from pipeline.store.runs import Run
from pipeline.store.store import Store
from pipeline.store.takedowns import Erased
from tests.conftest import QUICK
from tests.in_parts import cut_small, run_here
from tests.reports.sites import data_of
from tests.samples import photo, write_rows
from tests.stages.crawling.contents import files_holding

ROWS = 7
# Each of three places has photos of all five owners, a few metres apart. The last nine photos have no position.
PHOTOS = [
    photo(f"p{n:02}x", f"o{n % 5}x", tags=[("sea", "sun", "sky")[n % 3], *["secret"] * (n % 5 == 1)])
    | {"uploaded_at": f"2024-01-{1 + n:02}T12:00:00Z", "views": -1 if n % 2 else 1, "taken_at": "no" if n % 3 else None}
    | ({"latitude": 10 + n % 3 + n / 10_000, "longitude": 20} if n < 15 else {})
    for n in range(24)
]
OF_THE_RUN = ("tags", "places", "clusters", "vocabulary", "incidence")


def opened(folder):
    return Collection(folder, Settings(**QUICK, report={"gallery_photos": 10}))


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    opened(folder / "whole").import_files(write_rows(folder / "a.jsonl", PHOTOS))
    shutil.copytree(folder / "whole", folder / "cut")
    run_here(opened(folder / "whole"))
    with pytest.MonkeyPatch.context() as patch:
        cut_small(patch, ROWS)
        assert len(list(run_here(opened(folder / "cut"), partitions=3).parts("photos"))) == 4
    return folder


@pytest.fixture
def copy(stores, tmp_path):
    numbers = count()
    return lambda name: opened(shutil.copytree(stores / name, tmp_path / f"{name}{next(numbers)}"))


def all_that_is_read(collection):
    tables = [collection.table(name) for name in TABLES if name != "takedowns"]
    for chosen in ({"owners": ["o0x", "o3x"]}, {"first_day": "2024-01-05", "last_day": "2024-01-20"}):
        tables += [collection.table(name, **chosen) for name in ("photos", "tags", "places")]
        tables += [collection.table("photos", "night", **chosen)]
    report = collection.report()
    pages = [data_of(report.page.replace("index", name)) for name in ("gallery", "map")]
    return tables, report.faults, report.faults_total, pages, [collection.show(key) for key in ("p00x", "p19x")]


@pytest.mark.parametrize("owners", [[], ["o1x"]])
def test_exports_reports_and_views_are_the_same(owners, copy, monkeypatch):
    monkeypatch.setattr(quality, "FAULTS_SHOWN_PER_REASON", 4)
    monkeypatch.setattr(quality, "MOST_FAULTS", 7)
    whole, cut = copy("whole"), copy("cut")
    if owners:
        whole.forget(owners=owners)
    expected = all_that_is_read(whole)
    cut_small(monkeypatch, ROWS)
    if owners:
        cut.forget(owners=owners)
        for text in ("secret", "p06x", "o1x", "11.0001N"):
            assert files_holding(Path(cut.settings.store.url), text) <= {"takedowns"}
    assert all_that_is_read(cut) == expected


def take_down(collection, *photo_ids):
    """The part of a takedown that changes the runs."""
    store = Store(collection.settings.store)
    store.takedowns.record(Erased(frozenset(photo_ids)), is_permanent=True)
    assert not scrub_runs(store)[1]


def test_suggest_reads_only_the_parts_with_the_owners_photos(copy, monkeypatch):
    take_down(cut := copy("cut"), *(row["photo_id"] for row in PHOTOS if row["owner_id"] in ("o1x", "o2x")))
    run = Store(cut.settings.store).run("night")
    assert [len(part) for part in run.parts("photos")] == [5, 0, 6, 3]
    for owners in (["o0x"], ["o4x"], ["a", "o2x", "o3x", "z"], ["nobody"]):
        found = _photos_of(run, pa.array(owners))["photo_id"].to_pylist()
        assert sorted(found) == [row["photo_id"] for row in PHOTOS if row["owner_id"] in {*owners} - {"o2x"}]
    read, paths = Files.read, []
    monkeypatch.setattr(Files, "read", lambda files, path: paths.append(path) or read(files, path))
    _photos_of(run, pa.array(["o0x"]))
    assert 0 < len({path for path in paths if "/photos/" in path}) < 4


class CutShortError(Exception):
    pass


@pytest.mark.parametrize("is_cut_short", [True, False])
@pytest.mark.parametrize(
    ("method", "table", "part"),
    [("write", "places", 1), ("write", "photo_places", 1), ("write", "clusters", 0), ("parts", "photo_tags", 1)],
)
def test_a_takedown_that_is_cut_short_or_overtaken_ends_as_one_takedown_of_both(
    method, table, part, is_cut_short, copy, monkeypatch
):
    """The first takes the photo that gave a place its id, and another that only moves a centre. So does the second."""
    first, second = ("p00x", "p13x"), ("p03x", "p10x")
    take_down(expected := copy("whole"), *first, *second)
    cut, original, calls = copy("cut"), getattr(Run, method), count()

    def interrupted(run, name, *arguments):
        if name.split("/")[0] == table and next(calls) == part:
            monkeypatch.setattr(Run, method, original)
            if is_cut_short:
                raise CutShortError
            take_down(cut, *second)
        return original(run, name, *arguments)

    monkeypatch.setattr(Run, method, interrupted)
    if is_cut_short:
        with pytest.raises(CutShortError):
            take_down(cut, *first)
        take_down(cut, *second)
    else:
        take_down(cut, *first)
    assert cut.table("places")["place_id"].unique().sort().to_pylist()[0] == "10.0006N20.0000E"
    for name in OF_THE_RUN:
        assert cut.table(name) == expected.table(name), name


def test_the_hypergraph_is_not_exported_from_half_a_takedown(copy):
    run = Store((cut := copy("cut")).settings.store).run("night")
    run.rewrite("edges", lambda part: part[:0])
    with pytest.raises(StoreError, match="A takedown is rewriting"):
        cut.table("incidence")
    run.rewrite("vertices", lambda part: part[:0])
    assert cut.table("incidence") == copy("whole").table("incidence")
    run.rewrite("photo_tags", Erased(frozenset({"p00x"})).removed_from)
    with pytest.raises(StoreError, match="A takedown is rewriting"):
        cut.table("incidence")


def test_among_many_owners_a_takedown_describes_the_places_a_pile_at_a_time(copy, monkeypatch):
    monkeypatch.setattr(witnesses, "ENOUGH_OWNERS", 2)
    take_down(expected := copy("whole"), "p00x", "p13x")
    monkeypatch.setattr(run_scrubbing, "ENOUGH_OWNERS", 2)
    cut_small(monkeypatch, ROWS)
    sizes, sketch = [], succession.sketch_places
    monkeypatch.setattr(succession, "sketch_places", lambda pile, *rest: sizes.append(len(pile)) or sketch(pile, *rest))
    take_down(cut := copy("cut"), "p00x", "p13x")
    assert sizes[:3] == [4, 4, 5]
    for name in OF_THE_RUN:
        assert cut.table(name) == expected.table(name), name

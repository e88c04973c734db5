import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from pipeline.api import Collection
from pipeline.config import Settings
from pipeline.demo.stand_in.pictures import picture
from pipeline.store.store import Store
from tests.conftest import QUICK
from tests.samples import photo, write_rows

SCENES = {"harbour": 10, "desert": 20, "forest": 30}
PHOTOS = [
    photo(f"{tag}{n}x", f"owner{n % 5}", tags=[tag, "evening"][: n % 3], latitude=SCENES[tag], longitude=5)
    if n % 4
    else photo(f"{tag}{n}x", f"owner{n % 5}", tags=[tag])
    for n in range(12)
    for tag in SCENES
]


def suggestions(collection):
    return [collection.table(name) for name in ("tags", "places")]


@dataclass(frozen=True)
class Night:
    """A store with a live run and newer photos, and what that run and an undisturbed next one suggest."""

    folder: Path
    old: list
    new: list
    settings: Settings

    @property
    def collection(self):
        return Collection(settings=self.settings)

    def assert_live(self, expected):
        store = Store(self.settings.store)
        assert not store.publications.live().is_damaged()
        assert suggestions(self.collection) == expected
        assert self.collection.status().run.run_id == store.publications.live().run_id

    def assert_rerun_is_right(self):
        self.collection.run()
        self.assert_live(self.new)


@pytest.fixture(scope="session")
def first_night(tmp_path_factory, scheduler):
    folder = tmp_path_factory.mktemp("night")
    settings = Settings(compute={"scheduler": scheduler, "partitions": 2}, **QUICK)
    collection = Collection(folder / "store", settings)
    (folder / "images").mkdir()
    for row in PHOTOS[::2]:
        (folder / f"images/{row['photo_id']}.jpg").write_bytes(picture(row))
    collection.import_files(write_rows(folder / "old.jsonl", PHOTOS[:24]))
    collection.import_images(folder / "images")
    collection.run()
    collection.import_files(write_rows(folder / "new.jsonl", PHOTOS[24:]))
    collection.import_images(folder / "images")
    undisturbed = Collection(shutil.copytree(folder / "store", folder / "undisturbed"), settings)
    undisturbed.run()
    old, new = suggestions(collection), suggestions(undisturbed)
    assert all(before and before != after for before, after in zip(old, new, strict=True))
    return Night(folder / "store", old, new, settings)


@pytest.fixture
def night(first_night, tmp_path, scheduler, monkeypatch):
    """This test's copy. Commands find it, and the shared cluster, through their variables."""
    folder = shutil.copytree(first_night.folder, tmp_path / "store")
    monkeypatch.setenv("TAGATLAS_STORE__URL", str(folder))
    monkeypatch.setenv("TAGATLAS_COMPUTE__SCHEDULER", scheduler)
    monkeypatch.setenv("TAGATLAS_COMPUTE__PARTITIONS", "2")
    monkeypatch.setenv("TAGATLAS_RUN__METHOD", "ith")
    monkeypatch.setenv("TAGATLAS_VISION__BACKBONE", "gist")
    return Night(folder, first_night.old, first_night.new, first_night.settings.overridden(store={"url": str(folder)}))

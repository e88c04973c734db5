from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipeline import api
from pipeline.config import Settings
from pipeline.errors import RunError, StoreError
from tests.samples import photo, write_rows

PUBLIC_COLUMNS = {
    "photos": "photo_id owner_id title tags latitude longitude uploaded_at taken_at views license",
    "tags": "photo_id rank tag score",
    "places": "photo_id rank place_id latitude longitude radius_m score",
    "vocabulary": "spelling tag photos owners reason",
    "clusters": "place_id name latitude longitude radius_m photos owners",
    "incidence": "edge edge_kind weight vertex_kind vertex",
    "quarantine": "source row photo_id reason",
}


@pytest.mark.parametrize("name", PUBLIC_COLUMNS)
def test_every_table_exports_with_its_public_columns(name, published):
    for out, read in (("out.csv", pd.read_csv), ("out.parquet", pd.read_parquet)):
        rows = published.export(name, out)
        assert len(read(out)) == rows > 0
        assert set(PUBLIC_COLUMNS[name].split()) <= set(read(out))


def test_published_scores_solve_equation_2_on_the_exported_hypergraph(collect, world_files):
    pairs = [{"photo_id": 1_000_001 + n, "neighbour_id": 1_000_100 + 3 * n, "similarity": 1 + n % 7} for n in range(90)]
    collection = collect()
    collection.import_files(*world_files, write_rows("pairs.jsonl", pairs))
    collection.run()
    rows = collection.table("incidence").to_pandas()
    assert set(rows.edge_kind) == {"friendship", "group", "ownership", "location", "tagging", "similarity"}
    table = pd.crosstab([rows.vertex_kind, rows.vertex], rows.edge)
    h, weights = table.to_numpy(float), rows.groupby("edge").weight.first().to_numpy()
    scaled = h / np.sqrt(h @ weights)[:, None]
    a = scaled * (weights / h.sum(0)) @ scaled.T
    solve = 2 * np.linalg.inv(3 * np.eye(len(a)) - a)
    kinds = table.index.get_level_values(0)

    for row in collection.table("photos").to_pylist()[::37]:
        own, owner = table.index.get_loc(("photo", row["photo_id"])), table.index.get_loc(("owner", row["owner_id"]))
        y = a[own] * (kinds == "tag") + a[owner] * kinds.isin(["group", "place"])
        y[[own, owner]] = 1
        f = pd.Series(solve @ y, table.index)
        tags, places = f[y == 0]["tag"].nlargest(10), f["place"].nlargest(3 if row["latitude"] is None else 0)
        view = collection.show(row["photo_id"])
        assert [tag.score for tag in view.tags] == pytest.approx(list(tags), rel=1e-4)
        assert [f["tag", tag.tag] for tag in view.tags] == pytest.approx(list(tags), rel=1e-4)
        assert [f["place", place.place_id] for place in view.places] == pytest.approx(list(places), rel=1e-4)


def test_a_blocked_tag_is_never_suggested(collect, world_files, published):
    assert "paris" in published.table("tags")["tag"].to_pylist()
    collection = collect(tags={"block": ["PARIS"]})
    collection.import_files(*world_files)
    collection.run()
    assert "paris" not in collection.table("tags")["tag"].to_pylist()


def test_an_empty_catalog_gets_a_clear_line(collect):
    Path("empty.csv").write_text("photo_id,owner_id\n")
    for paths in ([], ["empty.csv"]):
        collection = collect()
        collection.import_files(*paths)
        with pytest.raises(RunError, match="has no photos"):
            collection.run()
        assert collection.status().photos == 0


HERE = {"latitude": 48.85, "longitude": 2.29}
SPARSE_CATALOGS = {
    "one photo": ([photo(1, tags=["sea"], **HERE)], [], []),
    "only ids": ([photo(1), photo(2)], [], []),
    "no tags": ([photo(1, **HERE), photo(2)], [], ["2"]),
    "no positions": ([*(photo(number, tags=["sea"]) for number in range(3)), photo(3)], ["3"], []),
}


@pytest.mark.parametrize("method", ["fused", "ith", "qgso"])
@pytest.mark.parametrize("case", SPARSE_CATALOGS)
def test_a_sparse_catalog_gets_what_can_be_suggested(case, method, collect):
    rows, offered_tags, offered_places = SPARSE_CATALOGS[case]
    collection = collect()
    collection.import_files(write_rows("photos.jsonl", rows))
    collection.run(method)
    assert collection.table("tags")["photo_id"].to_pylist() == offered_tags
    assert collection.table("places")["photo_id"].to_pylist() == offered_places
    for name in PUBLIC_COLUMNS:
        collection.export(name, "out.csv")
        assert set(PUBLIC_COLUMNS[name].split()) <= set(pd.read_csv("out.csv"))


def test_the_demo_refuses_a_store_in_use(published):
    with pytest.raises(StoreError, match="holds other photos"):
        api.demo(published.settings.store.url, Settings())

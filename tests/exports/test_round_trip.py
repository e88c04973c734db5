"""From a folder of photos, through a run and into its sidecars, and back."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from pipeline.errors import InputError
from tests.exports.albums import bag, edit, gps, picture, xmp
from tests.forking import output, tagatlas
from tests.samples import files_in


@pytest.fixture
def library(collect):
    for number in range(4):
        picture(f"photos/sea/{number}.jpg", xmp=xmp(bag("beach", "sand", "waves"), gps("10,30N", "20,30W")))
    picture("photos/sea/new.heic", "beach")
    picture("photos/town/new.jpg", "sand")
    collection = collect()
    collection.import_files("photos")
    assert collection.run().stages["features"].counts["images"] == 6
    return collection


def test_exported_sidecars_add_nothing_to_the_catalog_and_edits_do(library):
    images, photos = files_in("photos"), library.table("photos")
    with pytest.raises(InputError, match="Give --top"):
        library.export_sidecars("tags", "photos")
    assert library.export_sidecars("tags", "photos/sea", top=5).changed == 1
    assert "in its sidecars: 4" in output("export", "tags", "photos", "--xmp", "--top", 5, "--store", "store")
    assert b"GPS" not in Path("photos/sea/new.heic.xmp").read_bytes()
    assert library.export_sidecars("places", "photos", top=1).values == 2
    assert b"20,30.0000000W" in Path("photos/sea/new.heic.xmp").read_bytes()
    assert not library.import_files("photos")[0].is_new
    assert library.table("photos") == photos

    edit("photos/town/new.jpg.xmp", "<rdf:li>sand", "<rdf:li>typed</rdf:li><rdf:li>sand", 1)
    edit("photos/town/new.jpg.xmp", "10,30.0000000N", "11,0N")
    library.import_files("photos")
    (edited,) = (row for row in library.table("photos").to_pylist() if row not in photos.to_pylist())
    assert (edited["tags"], edited["latitude"]) == (["sand", "typed"], 11)

    Path("photos/town/new.jpg.xmp").write_text("<broken")
    refused = tagatlas("export", "tags", "photos", "--xmp", "--top", 1, "--store", "store", "--json")
    assert refused.status == 1
    assert "new.jpg.xmp: Its XMP is damaged" in json.loads(refused.out)["left_alone"].popitem()[1]
    for name in ("tags", "places"):
        assert len(library.withdraw_sidecars(name, "photos").left_alone) == 1
    assert files_in("photos") == images | {Path("photos/town/new.jpg.xmp"): b"<broken"}


def test_only_likely_tags_go_into_sidecars_by_default(library):
    # Six photos are too few for `fused` to learn probabilities.
    run = library._store.publications.live()
    run.rewrite("tags", lambda part: part.append_column("probability", pa.array(0.6 / np.array(part["rank"]))))
    stages = run.stages()
    stages["rank"].counts["tags_without_probability"] = 0
    run.finish(run.plan(), stages)
    assert library.export_sidecars("tags", "photos").values == 2
    assert library.export_sidecars("tags", "photos", min_probability=0.3).values == 4
    assert library.export_sidecars("tags", "photos", min_probability=0.7).changed == 2
    assert not list(Path("photos").rglob("*.xmp"))
    hint = output("export", "tags", "photos", "--xmp", "--min-probability", 0.7, "--store", "store")
    assert "left out has 0.6. To write such tags, lower --min-probability" in hint

import xml.etree.ElementTree as ET
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.api import Collection
from pipeline.errors import InputError
from pipeline.xmp.record import Estimate
from tests.exports.albums import (
    PREFIXES,
    bag,
    edit,
    exiftool,
    gps,
    needs_exiftool,
    own,
    picture,
    read_by_exiftool,
    suggest,
    xmp,
)
from tests.samples import files_in

LIMA = Estimate(-12.0464, -77.0428, 850.0)
LIGHTROOM = (
    b'<?xpacket begin="" id="W5M0MpCehiHzreSzNTczkc9d"?><!-- mine -->'
    + xmp(bag("Mine") + "<crs:Curve><rdf:Seq><rdf:li>0, 0</rdf:li></rdf:Seq></crs:Curve>", 'crs:Exposure2012="+0.35"')
    + b'<?xpacket end="w"?>'
)


def withdraw(name="tags", folder="."):
    return Collection("no-store").withdraw_sidecars(name, folder)


def listed(path, name="dc:subject"):
    return [item.text for item in ET.parse(path).iterfind(f".//{name}//rdf:li", PREFIXES)]


def latitude(path):
    return ET.parse(path).findtext(".//exif:GPSLatitude", namespaces=PREFIXES)


def canonical(content):
    return ET.canonicalize(content, with_comments=True, strip_text=True)


@needs_exiftool
def test_exiftool_reads_our_values_and_all_that_the_image_held():
    held = ["-IPTC:Keywords=old", "-XMP:HierarchicalSubject=Places|Peru", "-XMP:Rating=4", "-IPTC:City=Köln"]
    held += ["-EXIF:Copyright=Ann", "-GPSLatitude=1.5", "-GPSLatitudeRef=S", "-GPSLongitude=2.5", "-GPSLongitudeRef=E"]
    exiftool([*held, picture("placed.jpg")])
    picture("bare.jpg")
    images = files_in(".")
    tags = ["</rdf:li>&amp;", "f/1.8", "東京", "OLD", "bell\x07tower"]
    assert suggest(tags) == 2
    assert suggest(estimates=[LIMA]) == 1

    read = read_by_exiftool("-validate", "bare.jpg.xmp", "placed.jpg.xmp")
    bare, placed = read.values()
    assert not {"Warning", "Error"} & (bare.keys() | placed.keys())
    assert bare["Subject"] == bare["Tags"] == [*tags[:4], "bell tower"]
    assert (bare["GPSLatitude"], bare["GPSLongitude"], bare["GPSHPositioningError"]) == pytest.approx(LIMA)
    assert bare["GPSProcessingMethod"] == "Estimated by tagatlas"
    assert placed["Subject"] == ["Peru", "old", *placed["Tags"]]
    assert placed["TagsList"] == [
        "Places/Peru",
        "old",
        "</rdf:li>&amp;".replace("/", "⁄"),
        "f⁄1.8",
        "東京",
        "bell tower",
    ]
    assert "OLD" not in placed["Tags"]
    assert [placed[name] for name in ("Rating", "City", "Rights", "GPSLatitude")] == [4, "Köln", "Ann", -1.5]
    assert "EstimatedPosition" not in placed
    withdraw("tags"), withdraw("places")
    assert files_in(".") == images


@needs_exiftool
def test_edits_with_exiftool_are_the_persons_and_outlast_withdrawal():
    picture("a.jpg", "old", "stale")
    suggest(["ours", "wrong"]), suggest(estimates=[LIMA])
    changes = ["-Subject+=typed", "-Subject-=stale", "-TagsList-=wrong", "-GPSLatitude=-12.05", "-Title=Mine"]
    exiftool([*changes, "a.jpg.xmp"])
    theirs = own()
    assert (theirs.tags, theirs.title, theirs.position) == (["old", "typed"], "Mine", (-12.05, LIMA.longitude))

    suggest(["wrong", "stale", "typed", "new"]), suggest(estimates=[LIMA])
    read = read_by_exiftool("a.jpg.xmp")["a.jpg.xmp"]
    assert read["Subject"] == read["TagsList"] == ["old", "typed", "new"]
    assert (read["Tags"], read["GPSLatitude"]) == (["new"], -12.05)
    assert "GPSProcessingMethod" not in read
    withdraw("tags"), withdraw("places")
    assert listed("a.jpg.xmp") == ["old", "typed"]
    assert own() == theirs


def test_an_existing_sidecar_keeps_everything_and_is_restored_by_withdrawal():
    picture("a.jpg")
    Path("a.cr2").write_bytes(b"raw")
    (sidecar := Path("a.xmp")).write_bytes(LIGHTROOM)
    sidecar.chmod(0o640)
    assert suggest(["mine"]) == 0
    assert suggest(["first"]) == suggest(["mine", "second"]) == suggest(estimates=[LIMA]) == 1
    assert suggest(["mine", "second"]) == suggest(estimates=[LIMA]) == 0
    assert listed(sidecar) == listed(sidecar, "digiKam:TagsList") == ["Mine", "second"]
    assert (own().tags, own().position) == (["Mine"], None)
    assert withdraw("places").changed == 1
    assert (listed(sidecar), latitude(sidecar)) == (["Mine", "second"], None)
    withdraw("tags")
    assert canonical(sidecar.read_bytes()) == canonical(LIGHTROOM)
    assert sidecar.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("present", "written"),
    [
        (["a.jpg"], ["a.jpg.xmp"]),
        (["a.CR3"], ["a.xmp"]),
        (["a.CR3", "a.JPG"], ["a.xmp"]),
        (["a.jpg", "a.XMP"], ["a.XMP"]),
        (["a.CR3", "a.xmp", "a.CR3.xmp"], ["a.CR3.xmp", "a.xmp"]),
        (["a.jpg", "a.png", "a.xmp"], ["a.jpg.xmp", "a.png.xmp"]),
        (["a.CR3", "a.CR3.jpg"], ["a.CR3.jpg.xmp", "a.xmp"]),
    ],
)
def test_suggestions_go_where_the_photos_programs_look(present, written):
    for name in present:
        picture(name) if name.lower().endswith(("jpg", "png")) else Path(name).write_bytes(xmp(bag("mine")))
    suggest(["ours"])
    assert sorted(path.name for path, content in files_in(".").items() if b"ours" in content) == written
    expected = ["mine", "ours"] if any(name.lower().endswith("xmp") for name in present) else ["ours"]
    assert all(listed(name) == expected for name in written)


@pytest.mark.parametrize("is_touched", [False, True])
def test_later_edits_of_the_image_win_over_our_copy_and_our_estimate(is_touched):
    picture("a.jpg", xmp=xmp(bag("old") + "<dc:title>Old</dc:title>"))
    suggest(["ours"]), suggest(estimates=[LIMA])
    if is_touched:
        edit("a.jpg.xmp", "<rdf:Bag>", "<rdf:Bag >")
    picture("a.jpg", xmp=xmp(bag("Ours") + "<dc:title>New</dc:title>", gps("1,30N", "2,30E")))
    assert (own().tags, own().title, own().position) == (["Ours"], "New", (1.5, 2.5))
    suggest(["ours", "other"])
    assert listed("a.jpg.xmp") == ["Ours", "other"]
    assert latitude("a.jpg.xmp") in (None, "1,30.0000000N")
    withdraw()
    assert own().tags == ["Ours"]
    assert Path("a.jpg.xmp").exists() == is_touched


def test_what_a_program_only_respelled_or_carried_into_the_image_is_still_ours():
    picture("a.jpg")
    suggest(["lima", "sea"]), suggest(estimates=[LIMA])
    edit("a.jpg.xmp", ">lima<", ">Lima<", 1)
    edit("a.jpg.xmp", ">lima<", ">Peru/Lima<", 1)
    edit("a.jpg.xmp", "12,2.7840000S", "12,2.7842S")
    picture("a.jpg", xmp=Path("a.jpg.xmp").read_bytes())
    assert (own().tags, own().position) == ([], None)
    assert (withdraw().values, withdraw("places").changed) == (1, 1)
    assert listed("a.jpg.xmp", "digiKam:TagsList") == ["Peru/Lima"]
    assert (own().tags, own().position) == ([], None)


def test_an_estimate_is_not_written_where_a_position_may_be_or_was_deleted():
    picture("zero/a.jpg"), picture("odd/a.jpg", xmp=xmp(attributes=gps("here", "there"))), picture("deleted/a.jpg")
    Path("zero/a.xmp").write_bytes(xmp(attributes=gps("0,0N", "0,0E")))
    assert suggest(estimates=[LIMA]) == 1
    edit("deleted/a.jpg.xmp", "exif:GPSL", "exif:Former")
    suggest(estimates=[LIMA]), suggest(estimates=[LIMA])
    assert latitude("deleted/a.jpg.xmp") is None
    for name in ("closed.cr3", "closed.dng"):
        Path(name).write_bytes(b"raw")
        with pytest.raises(InputError, match="may hold a position"):
            suggest(estimates=[LIMA])


@pytest.mark.parametrize("is_link", [False, True])
def test_a_read_only_or_linked_sidecar_is_neither_changed_nor_deleted(is_link):
    picture("a.jpg")
    suggest(["ours"])
    sidecar = Path("a.jpg.xmp")
    sidecar.symlink_to(sidecar.rename("annexed")) if is_link else sidecar.chmod(0o444)
    with pytest.raises(InputError, match="read-only, or a link"):
        suggest(["other"])
    assert list(withdraw().left_alone) == [str(sidecar.resolve().parent / sidecar)]
    assert listed(sidecar) == ["ours"]


WORDS = st.lists(st.text("aA /|<&é\x01", min_size=1, max_size=3), max_size=3)
THEIRS = st.lists(st.sampled_from(["a", "A a", "a/a", "a|é", "é", "/"]), max_size=3)
LIST = st.sampled_from(["dc:subject", "lr:hierarchicalSubject", "digiKam:TagsList"])


@given(THEIRS, LIST, st.none() | THEIRS, LIST, st.lists(WORDS | st.none(), max_size=4))
def test_no_export_or_withdrawal_changes_what_the_person_said(embedded, inner, beside, outer, exports):
    with TemporaryDirectory(dir=".") as folder:
        picture(f"{folder}/a.jpg", xmp=xmp(bag(*embedded, name=inner)))
        if beside is not None:
            Path(folder, "a.xmp").write_bytes(xmp(bag(*beside, name=outer)))
        before = own(folder)
        for tags in exports:
            suggest(tags, [LIMA] if tags is None else None, folder)
            assert (own(folder).tags, own(folder).position) == (before.tags, None)
        withdraw("tags", folder), withdraw("places", folder)
        left = [canonical(path.read_bytes()) for path in Path(folder).glob("*.xmp")]
        assert left == ([] if beside is None else [canonical(xmp(bag(*beside, name=outer)))])

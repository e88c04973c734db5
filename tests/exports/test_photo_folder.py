import os
import random
import shutil
import struct
import zlib
from datetime import datetime
from pathlib import Path

import pytest
from PIL import Image

from pipeline.api import Collection
from pipeline.config import FileSettings
from pipeline.errors import InputError
from pipeline.stages.ingest_folder import ingest_folder
from pipeline.stages.running.progress import untracked
from pipeline.store.schemas import IMAGES
from pipeline.witnesses import upload_batches
from pipeline.xmp.packet import MAX_XMP_MB
from pipeline.xmp.reading import read_shot
from pipeline.xmp.shots import find_shots
from tests.exports.albums import bag, exiftool, gps, needs_exiftool, own, picture, suggest, xmp
from tests.samples import catalogued, photo, write_rows

RIO = (-22.951916, -43.210487)
KEYWORDS = ["Cristo Redentor", "b/w", "São <Paulo> & 東京"]


@pytest.fixture
def collection():
    return Collection("store")


def imported(collection, folder="photos", **settings):
    return ingest_folder(collection._store, Path(folder), FileSettings(**settings), untracked)


def by_path(collection):
    paths = {row["photo_id"]: row["path"] for row in catalogued(collection._store, IMAGES).to_pylist()}
    rows = collection.table("photos").to_pylist()
    return {os.path.relpath(paths[row["photo_id"]]): row for row in rows if row["photo_id"] in paths}


@needs_exiftool
def test_what_exiftool_wrote_is_read_from_every_format(collection):
    position = [f"-GPSLatitude={-RIO[0]}", "-GPSLatitudeRef=S", f"-GPSLongitude={-RIO[1]}", "-GPSLongitudeRef=W"]

    def told(keywords, title, time):
        texts = [*(f"-{keywords}={each}" for each in KEYWORDS), f"-{title}=Über"]
        return [*texts, f"-{time}=2019:03:02 23:04:05", *position]

    in_exif = told("XMP:Subject", "XMP:Title", "EXIF:DateTimeOriginal")
    in_xmp = [*in_exif[:4], "-XMP:DateTimeOriginal=2019:03:02 23:04:05-03:00"]
    in_xmp += [f"-XMP:GPSLatitude={RIO[0]}", f"-XMP:GPSLongitude={RIO[1]}"]
    in_iptc = ["-IPTC:CodedCharacterSet=\x1b%G", *told("IPTC:Keywords", "IPTC:ObjectName", "EXIF:CreateDate")]
    in_windows = [f"-XPKeywords={';'.join(KEYWORDS)}", "-XPTitle=Über", *in_exif[4:]]
    kinds = ("jpg", "png", "tif", "webp", "heic", "avif")
    groups = {"exif": (in_exif, kinds), "xmp": (in_xmp, kinds), "iptc": (in_iptc, ("jpg", "tif"))}
    groups["windows"] = (in_windows, ("jpg",))
    commands = [[*tags, *(picture(f"photos/{name}-{k}.{k}") for k in ends)] for name, (tags, ends) in groups.items()]
    Path("photos/closed.CR3").write_bytes(b"\0\0\0\x18ftypcrx " + bytes(99))
    exiftool(*commands, [*in_xmp, "photos/closed.xmp"])
    shutil.copy("photos/exif-tif.tif", "photos/open.NEF")

    counts = imported(collection, owner="ann").counts
    assert (counts.read, counts.kept, counts.dropped_values) == (17, 17, 0)
    for path, row in by_path(collection).items():
        said = (row["owner_id"], row["tags"], row["title"], row["taken_at"])
        assert said == ("ann", sorted(KEYWORDS), "Über", datetime(2019, 3, 2, 23, 4, 5)), path
        assert (row["latitude"], row["longitude"]) == pytest.approx(RIO, abs=1e-6), path


@pytest.mark.parametrize(
    ("latitude", "longitude", "position"),
    [
        ("33,51.6S", "151,12.6E", (-33.86, 151.21)),
        ("33,51,36S", "0,7,30W", (-33.86, -0.125)),
        ("-33.86", "151.21", (-33.86, 151.21)),
        ("0,0.0N", "0,0.0E", None),
        ("33,86", "151,21", (float("inf"),) * 2),
        ("151,12.6E", "33,51.6S", (float("inf"),) * 2),
    ],
)
def test_positions_are_read_or_refused_and_never_guessed(latitude, longitude, position):
    picture("a.jpg", xmp=xmp(attributes=gps(latitude, longitude)))
    assert own().position == position


def test_metadata_after_a_pngs_pixels_is_found_and_the_pixels_are_not_decoded():
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 10**6, 10**6, 8, 2, 0, 0, 0))
    text = chunk(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + xmp(bag("vast")))
    Path("a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b"no") + text + chunk(b"IEND", b""))
    assert own().tags == ["vast"]


def test_damaged_xmp_in_an_image_leaves_its_exif():
    (exif := Image.Exif()).get_ifd(0x8769)[0x9003] = "2020:01:02 03:04:05"
    picture("a.jpg", exif=exif.tobytes(), xmp=b"<cut")
    reading = read_shot(*find_shots(Path()))
    assert reading.facts.taken_at == datetime(2020, 1, 2, 3, 4, 5)
    with pytest.raises(InputError, match=r"a\.jpg: Its XMP is damaged"):
        suggest(["ours"])


def test_a_list_of_digikam_or_immich_is_complete_and_any_other_adds_to_the_image():
    picture("a.jpg", "kept", "deleted")
    Path("a.xmp").write_bytes(
        xmp(bag("more") + bag("Places|Paris", "darktable|format|jpg", name="lr:hierarchicalSubject"))
    )
    assert own().tags == ["Paris", "deleted", "kept", "more"]
    Path("a.xmp").write_bytes(xmp(bag("kept", "Places/Paris", name="digiKam:TagsList")))
    assert own().tags == ["Paris", "kept"]


def test_ids_differ_between_folders_and_outlast_edits_and_moves(collection):
    for path in ("a/trip/IMG_1.jpg", "b/trip/IMG_1.jpg", "b/trip/IMG_1.png", "b/IMG_2.jpg", "b/@eaDir/thumb.jpg"):
        picture(f"photos/{path}", "old")
    Path("photos/b/IMG_2.CR2").write_bytes(b"raw")
    imported(collection, "photos/a")
    imported(collection)
    ids = {path: row["photo_id"] for path, row in by_path(collection).items()}
    assert len(set(ids.values())) == len(collection.table("photos")) == 4
    assert upload_batches(collection.table("photos")).max() + 1 == 3

    picture("photos/a/trip/IMG_1.jpg", "new")
    Path("photos/b/trip").rename("photos/b/moved")
    picture("photos/b/trip/IMG_1.jpg", "another")
    Path("photos/b/IMG_2.jpg").unlink()
    imported(collection)
    now = by_path(collection)
    for before, after in (
        ("a/trip/IMG_1.jpg",) * 2,
        ("b/trip/IMG_1.png", "b/moved/IMG_1.png"),
        ("b/IMG_2.jpg", "b/IMG_2.CR2"),
    ):
        assert now[f"photos/{after}"]["photo_id"] == ids[f"photos/{before}"]
    assert now["photos/a/trip/IMG_1.jpg"]["tags"] == ["new"]
    assert (now["photos/b/trip/IMG_1.jpg"]["tags"], now["photos/b/moved/IMG_1.jpg"]["tags"]) == (["another"], ["old"])


def test_an_undone_edit_arrives_and_an_unchanged_file_undoes_nothing(collection):
    for keywords in (["a"], [], ["a"]):
        picture("photos/1.jpg", *keywords)
        assert imported(collection).is_new
        assert by_path(collection)["photos/1.jpg"]["tags"] == keywords
    assert not imported(collection).is_new
    collection.import_files(
        write_rows("fix.jsonl", [photo(by_path(collection)["photos/1.jpg"]["photo_id"], tags=["b"])])
    )
    picture("photos/2.jpg")
    suggest(["ours"], folder="photos")
    imported(collection)
    assert [row["tags"] for row in by_path(collection).values()] == [["b"], []]


def test_a_forgotten_photo_stays_out_even_if_it_moves(collection):
    picture("photos/1.jpg"), picture("photos/2.jpg")
    imported(collection)
    collection.forget(photos=by_path(collection)["photos/1.jpg"]["photo_id"])
    Path("photos").rename("moved")
    assert imported(collection, "moved").withheld == 1
    assert list(by_path(collection)) == ["moved/2.jpg"]
    assert len(collection.table("photos")) == 1


def test_bad_files_are_named_and_cost_only_themselves(collection):
    Path("secret.txt").write_text("secret")
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    bad = {
        "cut": (xmp(bag("x"))[:-20], "damaged"),
        "outside": (b'<!DOCTYPE x [<!ENTITY e SYSTEM "secret.txt">]>' + xmp(bag("&e;")), "DOCTYPE"),
        "growing": (f'<!DOCTYPE x [<!ENTITY e0 "ha">{entities}]>'.encode() + xmp(bag("&e9;")), "Its XMP"),
        "deep": (xmp("<dc:a>" * 5000 + "</dc:a>" * 5000), "nested too deeply"),
        "large": (xmp(" " * MAX_XMP_MB * 10**6), f"over {MAX_XMP_MB} MB"),
        "other": (b"<html/>", "not XMP"),
    }
    picture("photos/cut.jpg", "embedded")
    Path("photos/cut.jpg.xmp").write_bytes(xmp(bag("known")))
    imported(collection)
    for name, (content, _) in bad.items():
        picture(f"photos/{name}.jpg", "embedded")
        Path(f"photos/{name}.jpg.xmp").write_bytes(content)
    Path("photos/empty.jpg").touch()
    picture(os.fsdecode(b"photos/latin\xe9.jpg")), picture("photos/two\nlines .jpg")
    picture("photos/nowhere.jpg", xmp=xmp(attributes=gps("here", "there")))
    os.mkfifo("photos/pipe.jpg")

    counts = imported(collection).counts
    assert (counts.kept, counts.quarantined, counts.dropped_values) == (len(bad) + 2, 2, len(bad) + 1)
    reasons = {Path(row["value"]).name: row["reason"] for row in collection.table("quarantine").to_pylist()}
    assert all(cause in reasons[f"{name}.jpg.xmp"] for name, (_, cause) in bad.items())
    assert "not a JPEG" in reasons["empty.jpg"]
    assert by_path(collection)["photos/cut.jpg"]["tags"] == ["embedded", "known"]
    assert by_path(collection)["photos/outside.jpg"]["tags"] == ["embedded"]
    with pytest.raises(InputError, match="holds no photos"):
        imported(collection, "store")


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.tif", "a.nef", "a.heic", "a.xmp"])
def test_damaged_bytes_raise_nothing(name, capfd):
    (exif := Image.Exif()).get_ifd(0x8825).update({1: "S", 2: (1.0, 2.0, 3.0), 3: "W", 4: (4.0, 5.0, 6.0)})
    exif.get_ifd(0x8769)[0x9003] = "2020:01:02 03:04:05"
    whole = xmp(bag("a", "b"), gps("1,2N", "3,4E"))
    if name == "a.xmp":
        picture("a.jpg")
    else:
        whole = picture(name, exif=exif.tobytes(), xmp=whole, format="TIFF" if "nef" in name else None).read_bytes()
    chance, problems = random.Random(0), 0
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", 100))):
        content = bytearray(whole)
        for _ in range(3):
            content[chance.randrange(min(len(content), 900))] = chance.randrange(256)
        Path(name).write_bytes(content)
        reading = read_shot(*find_shots(Path()))
        assert all(isinstance(tag, str) for tag in reading.facts.tags)
        problems += bool(reading.problems) or not reading.images[0].is_read
    assert problems
    assert not capfd.readouterr().err

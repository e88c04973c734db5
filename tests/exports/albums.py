"""Folders of photos, written and read by Pillow and ExifTool and not by the code under test."""

import json
import shutil
import subprocess
from hashlib import sha256
from pathlib import Path

import pillow_heif
import pytest
from PIL import Image

from pipeline.exports.sidecars import with_suggestions
from pipeline.xmp.reading import read_shot
from pipeline.xmp.shots import find_shots

pillow_heif.register_heif_opener()
needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="ExifTool is not installed")
PREFIXES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "crs": "http://ns.adobe.com/camera-raw-settings/1.0/",
}


def xmp(body="", attributes=""):
    names = " ".join(f'xmlns:{prefix}="{name}"' for prefix, name in PREFIXES.items())
    description = f'<rdf:Description rdf:about="" {attributes}>{body}</rdf:Description>'
    return f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF {names}>{description}</rdf:RDF></x:xmpmeta>'.encode()


def bag(*items, name="dc:subject"):
    return f"<{name}><rdf:Bag>{''.join(f'<rdf:li>{item}</rdf:li>' for item in items)}</rdf:Bag></{name}>"


def gps(latitude, longitude):
    return f'exif:GPSLatitude="{latitude}" exif:GPSLongitude="{longitude}"'


def picture(path, *keywords, **options):
    """Its colour comes from its path."""
    (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    options = {"xmp": xmp(bag(*keywords))} | options if keywords else options
    Image.new("RGB", (32, 32), tuple(sha256(bytes(path)).digest()[:3])).save(path, **options)
    return path


def exiftool(*commands):
    """Runs several commands in one process. Returns what they printed."""
    common = ["-common_args", "-q", "-n", "-overwrite_original"]
    arguments = [str(argument) for command in commands for argument in (*command, "-execute")]
    done = subprocess.run(["exiftool", *arguments[:-1], *common], capture_output=True, text=True, check=True)
    return done.stdout


def read_by_exiftool(*arguments):
    """By the file's name."""
    found = json.loads(exiftool(["-json", "-struct", "-XMP:all", "-Warning", "-Error", *arguments]))
    return {Path(each.pop("SourceFile")).name: each for each in found}


def own(folder="."):
    (shot,) = find_shots(Path(folder))
    reading = read_shot(shot)
    assert not reading.problems
    return reading.facts


def suggest(tags=None, estimates=None, folder="."):
    """To every photo. Returns how many sidecars changed."""
    return sum(each.save() for shot in find_shots(Path(folder)) for each in with_suggestions(shot, tags, estimates))


def edit(path, old, new, count=-1):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new, count))

"""Tells from its files which layout a set has."""

from pathlib import Path

import numpy as np

from pipeline.config import FileSettings
from pipeline.errors import InputError
from pipeline.importers.annotation.inria import TRAIN_LIST, InriaFiles
from pipeline.importers.annotation.labelled import LabelledSet, only_file
from pipeline.importers.annotation.samples import read_samples
from pipeline.importers.annotation.table import SUFFIXES, read_table
from pipeline.importers.sources import explained


def read_set(source: Path, settings: FileSettings) -> LabelledSet:
    """`source` is a table, or a folder with a benchmark's files or a table."""
    with explained(str(source)):
        if source.name in ("train.json", "test.json") and source.is_file():
            return read_samples(source.parent)
        if source.is_file():
            return read_table(source, settings)
        if train_list := only_file(source, TRAIN_LIST):
            return InriaFiles(train_list).labelled_set()
        if (source / "train.json").exists():
            return read_samples(source)
        tables = sorted(path for path in source.iterdir() if path.suffix.lower() in SUFFIXES and path.name[0] != ".")
        tables = [path for path in tables if path.stem.lower() == "labels"] or tables
        if len(tables) != 1:
            raise InputError(
                f"{source} has {'several tables' if tables else f'no *{TRAIN_LIST}, train.json or labels.csv'}. "
                "Name the table of labels with --labels."
            )
        return read_table(tables[0], settings)


def read_features(source: Path, name: str) -> np.ndarray:
    """A row for each image of `read_set(source)`."""
    with explained(str(source)):
        if not (train_list := source.is_dir() and only_file(source, TRAIN_LIST)):
            raise InputError(f"{source} is not in INRIA's layout, so it has no feature files. Leave out --features.")
        return InriaFiles(train_list).features(name)

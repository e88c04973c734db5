"""Export: a table to a file, or suggestions to the sidecars of a folder."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import InputError
from pipeline.exports.filters import Filters, of_photos
from pipeline.exports.tables import write_table
from pipeline.stages.running.progress import Track
from pipeline.stages.tables import SUGGESTIONS, chosen_photo_ids, has_probabilities, table_parts, why_no_probabilities
from pipeline.store.records import Import, Record
from pipeline.store.runs import Run
from pipeline.store.schemas import IMAGES, PHOTOS
from pipeline.store.store import Store
from pipeline.xmp.shots import Shot, find_shots, printable, suffix_of, walk

if TYPE_CHECKING:
    from pipeline.xmp.sidecar import Sidecar

Job = TypeVar("Job")
# A keyword in someone's library should be more likely right than wrong.
SIDECAR_PROBABILITY = 0.5


class Sidecars(Record):
    folder: str
    changed: int
    """Sidecars that were made, altered or deleted."""
    values: int
    """Our tags or positions that the sidecars gone through now hold."""
    left_alone: dict[str, str]
    """Files, each with the cause."""
    min_probability: float | None = None
    best_left_out: float | None = None
    """If the sidecars hold none: the highest probability that fell short of `min_probability`."""


def export_table(store: Store, name: str, out: Path, run_id: str | None, filters: Filters) -> int:
    """An imported file is replaced only by a table that holds all that the file did."""
    source, is_whole_catalog = str(out.resolve()), name == PHOTOS.name and not (filters.chooses_photos or run_id)
    imports = [record for record in store.catalog.imports() if record.source == source]
    if imports and out.is_file() and not (is_whole_catalog and _is_all_in_photos(imports[-1])):
        raise InputError(f"{out} is a file that you imported, and would be overwritten. Choose another name.")
    return write_table(table_parts(store, name, run_id, filters), out)


def export_sidecars(
    store: Store, name: str, folder: Path, run_id: str | None, filters: Filters, track: Track
) -> Sidecars:
    """Each chosen photo's earlier suggestions of this kind are replaced, if need be by none."""
    # Not at the top: Pillow and lxml would slow every command.
    from pipeline.exports.sidecars import with_suggestions
    from pipeline.xmp.record import Estimate

    folder, manifest = _checked(name, folder), store.manifest(run_id)
    if filters.min_probability is None and has_probabilities(manifest, name):
        filters = replace(filters, min_probability=SIDECAR_PROBABILITY)
    if not filters.chooses_suggestions:
        raise InputError(f"{why_no_probabilities(manifest, name)} Give --top N to write each photo's first N.")
    paths = _paths_in(folder, store, store.run(manifest.run_id), filters)
    if not paths:
        raise InputError(f"None of the chosen photos has its image in {folder}. Import that folder, and run again.")

    columns = ["tag"] if name == "tags" else list(Estimate._fields)
    suggested: defaultdict[Path, list[Any]] = defaultdict(list)
    only_suggestions = Filters(filters.min_probability, filters.top)
    for part in of_photos(table_parts(store, name, manifest.run_id, only_suggestions), set(paths)):
        for key, *cells in _rows(part.select(["photo_id", *columns])):
            suggested[paths[key]].append(cells[0] if name == "tags" else Estimate(*cells))

    def update(shot: Shot) -> list["Sidecar"]:
        values = [value for path in shot.files for value in suggested.get(path, ())]
        if not (values or shot.sidecars):
            return []
        return with_suggestions(shot, values, None) if name == "tags" else with_suggestions(shot, None, values)

    wanted = set(paths.values())
    shots = [(shot.files[0], shot) for shot in find_shots(folder) if not wanted.isdisjoint(shot.files)]
    missing = sorted(suggested.keys() - {path for _, shot in shots for path in shot.files})
    done = _save_all(name, folder, shots, update, track)
    gone = dict.fromkeys(map(str, missing), "It is no longer there. Import its folder again.")
    more = {"left_alone": done.left_alone | gone, "min_probability": filters.min_probability}
    if filters.min_probability and not done.values:
        parts = of_photos(table_parts(store, name, manifest.run_id, Filters(top=filters.top)), set(paths))
        more["best_left_out"] = _best_below(filters.min_probability, parts)
    return done.model_copy(update=more)


def withdraw_sidecars(name: str, folder: Path, track: Track) -> Sidecars:
    """It goes by each sidecar's own record, so it reaches photos that have moved, or left the catalog."""
    from pipeline.xmp.sidecar import Sidecar

    def withdraw(path: Path) -> list[Sidecar]:
        sidecar = Sidecar.read(path)
        sidecar.withdraw_tags() if name == "tags" else sidecar.withdraw_estimate()
        return [sidecar]

    folder = _checked(name, folder)
    paths = [parent / each for parent, names in walk(folder) for each in names if suffix_of(each) == ".xmp"]
    return _save_all(name, folder, [(path, path) for path in paths], withdraw, track)


def _paths_in(folder: Path, store: Store, run: Run, filters: Filters) -> dict[str, Path]:
    """By photo id, the images in the folder of those photos of the run that the filters choose."""

    def in_folder(images: pa.Table) -> pa.Table:
        return images.filter(
            pa.array([Path(path).is_relative_to(folder) for path in images["path"].to_pylist()], "bool")
        )

    paths = dict(_rows(store.catalog.gather(IMAGES, ["photo_id", "path"], in_folder, "path IS NOT NULL")))
    ranked = (key for _, ids in chosen_photo_ids(run, filters) for key in ids.to_pylist())
    return {key: Path(paths[key]) for key in ranked if key in paths}


def _best_below(least: float, parts: Iterable[pa.Table]) -> float | None:
    bests = (pc.max(part.filter(pc.field("probability") < least)["probability"]).as_py() for part in parts)
    return max((best for best in bests if best is not None), default=None)


def _is_all_in_photos(record: Import) -> bool:
    refused = record.counts.quarantined + record.counts.dropped_values
    has_other_columns = any(not column.endswith(" (empty)") for column in record.ignored_columns)
    has_private_values = record.private_photos or record.private_positions
    return record.dataset == PHOTOS.name and not (refused or has_other_columns or has_private_values)


def _save_all(
    name: str, folder: Path, jobs: Sequence[tuple[Path, Job]], edit: Callable[[Job], list["Sidecar"]], track: Track
) -> Sidecars:
    changed, values, left_alone = 0, 0, {}
    for path, job in track(iter(jobs), len(jobs), "writing sidecars"):
        try:
            for sidecar in edit(job):
                changed += sidecar.save()
                values += len(sidecar.record.tags) if name == "tags" else bool(sidecar.record.estimate)
        except InputError as error:
            left_alone[printable(path)] = str(error)
    return Sidecars(folder=printable(folder), changed=changed, values=values, left_alone=left_alone)


def _checked(name: str, folder: Path) -> Path:
    if name not in SUGGESTIONS:
        raise InputError(f"Sidecars hold tags or places, and not {name}.")
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Sidecars go beside the images, so give the folder of those.")
    return folder.resolve()


def _rows(table: pa.Table) -> zip:
    return zip(*table.to_pydict().values(), strict=True)

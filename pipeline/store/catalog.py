"""The catalog: what is known about photos and owners, and what was refused."""

from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.store.delta import Shrink, Table, quoted
from pipeline.store.files import Files
from pipeline.store.records import Import
from pipeline.store.schemas import DATASETS, FAULTS, IMAGES, OWNERS, PHOTOS, UTC_TIME, Dataset
from pipeline.store.takedowns import Erased

QUARANTINE = pa.schema([("source", pa.string()), *FAULTS, ("import_id", pa.string())])
FAULT_KEY = ["import_id", "row", "reason"]
IMPORTS = pa.schema({"import_id": pa.string(), "observed_at": UTC_TIME, "record": pa.string()})
CLEARLY_MORE = 1.25
WITHDRAWN = "is_crawled AND was_placed AND latitude IS NULL"
CRAWLED_ONLY = "is_crawled AND NOT is_imported"
# These stay true once any write has made them so.
ORIGIN_FLAGS = ("is_imported", "is_crawled")
PHOTO_FLAGS = ("was_placed",)


class Catalog:
    def __init__(self, files: Files) -> None:
        self._datasets = {**DATASETS, OWNERS.name: OWNERS, IMAGES.name: IMAGES}
        self._tables = {name: Table(files, f"catalog/{name}", _stored(each)) for name, each in self._datasets.items()}
        self._quarantine = Table(files, "catalog/quarantine", QUARANTINE)
        self._imports = Table(files, "catalog/imports", IMPORTS)
        self.tables = [*self._tables.values(), self._quarantine, self._imports]

    def versions(self) -> dict[str, int]:
        return {name: table.version() for name, table in self._tables.items()}

    def identity(self) -> str | None:
        """Differs if the catalog was deleted and made again, which starts its versions again."""
        return self._tables[PHOTOS.name].identity()

    def count(self, dataset: Dataset) -> int:
        return self._tables[dataset.name].count()

    def read(self, dataset: Dataset, version: int | None = None, extra: Sequence[str] = ()) -> pa.Table:
        """The dataset's rows, in no particular order. `extra` names further stored columns, such as `source`."""
        return self._tables[dataset.name].read([*dataset.schema.names, *extra], version=version)

    def select(self, dataset: Dataset, columns: Sequence[str], where: str, version: int | None = None) -> pa.Table:
        return self._tables[dataset.name].read(columns, where=where, version=version)

    def parts(
        self, dataset: Dataset, columns: Sequence[str], where: str | None = None, version: int | None = None
    ) -> Iterator[pa.Table]:
        return self._tables[dataset.name].parts(columns, where=where, version=version)

    def gather(self, dataset: Dataset, columns: Sequence[str], shrink: Shrink, where: str | None = None) -> pa.Table:
        """What `shrink` leaves of each part, end to end."""
        return self._tables[dataset.name].read(columns, where=where, shrink=shrink)

    def photo(self, photo_id: str) -> pa.Table:
        return self.select(PHOTOS, PHOTOS.schema.names, f"photo_id = {quoted(photo_id)}")

    def is_position_withdrawn(self, photo_id: str) -> bool:
        return bool(self.select(PHOTOS, ["photo_id"], f"photo_id = {quoted(photo_id)} AND {WITHDRAWN}"))

    def observe(self, dataset: Dataset, observations: pa.Table, source: str, is_crawled: bool = False) -> None:
        """Merge rows of `dataset.observation_schema`, one for each key.

        Rows may bring their own `source` and origin flags, and photos an `image_url`.
        A fact yields only to one as recent, so the outcome does not depend on the order of the writes.
        """
        if not observations:
            return
        table = self._tables[dataset.name]
        constants = {"source": source, "is_imported": not is_crawled, "is_crawled": is_crawled}
        columns = {name: pa.repeat(value, len(observations)) for name, value in constants.items()}
        updates = _where_newer("observed_at", ["source"])
        for fact, names in dataset.facts.items():
            updates |= _where_newer(f"{fact}_observed_at", names)
        if dataset is PHOTOS:
            columns |= {"was_placed": observations["latitude"].is_valid(), "image_url": pa.nulls(len(observations))}
            updates["image_url"] = "COALESCE(new.image_url, old.image_url)"
        updates |= {flag: f"old.{flag} OR new.{flag}" for flag in (*ORIGIN_FLAGS, *PHOTO_FLAGS) if flag in columns}
        columns |= dict(zip(observations.column_names, observations.columns, strict=True))
        table.merge(pa.table(columns).select(table.schema.names).cast(table.schema), dataset.key, updates)

    def observe_images(self, rows: list[dict[str, str]], source: str, forgotten: Erased) -> None:
        times = dict.fromkeys(("observed_at", "file_observed_at"), datetime.now(UTC))
        observations = pa.Table.from_pylist([{**row, **times} for row in rows], IMAGES.observation_schema)
        self.observe(IMAGES, forgotten.removed_from(observations), source)

    def drop_images(self, photo_ids: Collection[str]) -> None:
        self._tables[IMAGES.name].delete(pa.table({"photo_id": pa.array(photo_ids, pa.string())}), IMAGES.key)

    def drop_unconfirmed(self, dataset: Dataset, owners: pa.Table) -> None:
        """Delete crawled pairs that were last seen before their owner's `observed_at`, when Flickr listed them all."""
        self._tables[dataset.name].delete(
            owners, ["owner_id"], "old.observed_at < new.observed_at AND NOT old.is_imported"
        )

    def add(self, record: Import, observations: pa.Table, faults: pa.Table, forgotten: Erased) -> Import:
        """Store an import. One that is cut short is done again in full, and keeps the age that it was given."""
        if forgotten:
            if record.dataset == PHOTOS.name:
                forgotten = forgotten.with_photos(
                    observations["photo_id"].filter(forgotten.named_in(observations)).to_pylist()
                )
            faults = faults.filter(pc.invert(forgotten.named_in_faults(faults)))
        kept = forgotten.removed_from(observations)

        row = {"import_id": record.import_id, "observed_at": record.observed_at}
        self._imports.merge(pa.Table.from_pylist([row], IMPORTS), ["import_id"], {})
        self.observe(DATASETS[record.dataset], kept, record.source, record.is_crawled)
        same_import = f"import_id = {quoted(record.import_id)}"
        if faults or self._quarantine.read(["row"], where=same_import):
            source, import_id = (pa.repeat(text, len(faults)) for text in (record.source, record.import_id))
            rows = pa.table([source, *faults.columns, import_id], schema=QUARANTINE)
            self._quarantine.replace(rows, FAULT_KEY, same_import)
        now, earlier = datetime.now(UTC), self._records(same_import)
        is_as_before = earlier and record.counts.quarantined <= CLEARLY_MORE * earlier[0].counts.quarantined
        times = {"stored_at": now, "worsened_at": earlier[0].worsened_at if is_as_before else now}
        record = record.model_copy(update={"withheld": len(observations) - len(kept), **times})
        finished = pa.Table.from_pylist([row | {"record": record.model_dump_json()}], IMPORTS)
        self._imports.merge(finished, ["import_id"], {"record": "new.record"})
        return record

    def erase(self, erased: Erased) -> None:
        """Delete every row that names one of them, from the tables and from their earlier versions."""
        for name, table in self._tables.items():
            key = self._datasets[name].key
            rows = table.read([column for column in table.schema.names if column.endswith("_id")])
            table.delete(rows.filter(erased.named_in(rows)), key)
            table.erase_history()
        faults = self._quarantine.read()
        self._quarantine.delete(faults.filter(erased.named_in_faults(faults)), FAULT_KEY)
        self._quarantine.erase_history()

    def first_observed(self, import_id: str) -> datetime | None:
        """When this content first arrived, whether or not that import finished."""
        times = self._imports.read(["observed_at"], where=f"import_id = {quoted(import_id)}")["observed_at"]
        return times[0].as_py() if times else None

    def imports(self, since: datetime | None = None, until: datetime | None = None) -> list[Import]:
        """The finished ones, in the order in which they were stored."""
        records = self._records()
        chosen = (r for r in records if (not since or r.stored_at > since) and (not until or r.stored_at <= until))
        return sorted(chosen, key=lambda record: record.stored_at)

    def _records(self, where: str | None = None) -> list[Import]:
        texts = self._imports.read(["record"], where=where)["record"].drop_null().to_pylist()
        return [Import.model_validate_json(text) for text in texts]

    def quarantine(self, imports: Sequence[Import]) -> pa.Table:
        """The faults of these imports, by source and row."""
        faults = self._quarantine.read()
        faults = faults.filter(pc.is_in(faults["import_id"], pa.array([r.import_id for r in imports], pa.string())))
        return faults.sort_by([(name, "ascending") for name in ("source", *FAULT_KEY)])


def _stored(dataset: Dataset) -> pa.Schema:
    fields = [*dataset.observation_schema, ("source", pa.string()), *((flag, pa.bool_()) for flag in ORIGIN_FLAGS)]
    if dataset is PHOTOS:
        fields += [*((flag, pa.bool_()) for flag in PHOTO_FLAGS), ("image_url", pa.string())]
    return pa.schema(fields)


def _where_newer(time: str, columns: Sequence[str]) -> dict[str, str]:
    is_newer = f"new.{time} >= old.{time} OR (old.{time} IS NULL AND new.{time} IS NOT NULL)"
    return {name: f'CASE WHEN {is_newer} THEN new."{name}" ELSE old."{name}" END' for name in (*columns, time)}

"""The catalog: what is known about photos and owners, and what was refused."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.store.delta import Shrink, Table, quoted
from pipeline.store.files import Files
from pipeline.store.keys import Keys, hashes_of, joined_keys
from pipeline.store.merging import ORIGIN_FLAGS, PHOTO_FLAGS, merge_chunks
from pipeline.store.records import Import
from pipeline.store.schemas import DATASETS, FAULTS, IMAGES, OWNERS, PHOTOS, UTC_TIME, Dataset
from pipeline.store.spool import Rows, Shelf, Spool, in_chunks
from pipeline.store.streaming import is_listed
from pipeline.store.takedowns import Erased

QUARANTINE = pa.schema([("source", pa.string()), *FAULTS, ("import_id", pa.string())])
FAULT_KEY = ["import_id", "row", "reason"]
FAULT_ORDER = ("source", *FAULT_KEY)
IMPORTS = pa.schema({"import_id": pa.string(), "observed_at": UTC_TIME, "record": pa.string()})
CLEARLY_MORE = 1.25
WITHDRAWN = "is_crawled AND was_placed AND latitude IS NULL"
CRAWLED_ONLY = "is_crawled AND NOT is_imported"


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

    def count_among(self, dataset: Dataset, shrink: Shrink = lambda keys: keys, where: str | None = None) -> int:
        """How many of their keys `shrink` leaves."""
        counts = self.gather(dataset, dataset.key, lambda keys: pa.table({"rows": [len(shrink(keys))]}), where)
        return sum(counts["rows"].to_pylist())

    def select(self, dataset: Dataset, columns: Sequence[str], where: str, version: int | None = None) -> pa.Table:
        return self._tables[dataset.name].read(columns, where=where, version=version)

    def parts(
        self, dataset: Dataset, columns: Sequence[str], where: str | None = None, version: int | None = None
    ) -> Iterator[pa.Table]:
        return self._tables[dataset.name].parts(columns, where=where, version=version)

    def gather(self, dataset: Dataset, columns: Sequence[str], shrink: Shrink, where: str | None = None) -> pa.Table:
        """What `shrink` leaves of each part, end to end."""
        return self._tables[dataset.name].read(columns, where=where, shrink=shrink)

    def rows_of(self, dataset: Dataset, columns: Sequence[str], ids: Iterable[str]) -> pa.Table:
        """The rows whose first of `columns` is one of `ids`."""
        wanted = frozenset(ids)
        return self.gather(dataset, columns, lambda part: part.filter(is_listed(part[0], wanted)))

    def photo_keys(self, dataset: Dataset, where: str | None = None) -> Keys:
        hashes = self.gather(dataset, ["photo_id"], lambda part: pa.table({"hash": hashes_of(part[0])}), where)
        return Keys.of([hashes[0].to_numpy()])

    def imageless(self) -> Shrink:
        """Leaves the photos that have no image now."""
        imaged = self.photo_keys(IMAGES)
        return lambda photos: photos.filter(~imaged.holds(photos["photo_id"]))

    def photo(self, photo_id: str) -> pa.Table:
        return self.select(PHOTOS, PHOTOS.schema.names, f"photo_id = {quoted(photo_id)}")

    def is_position_withdrawn(self, photo_id: str) -> bool:
        return bool(self.select(PHOTOS, ["photo_id"], f"photo_id = {quoted(photo_id)} AND {WITHDRAWN}"))

    def observe(self, dataset: Dataset, observations: Rows, source: str, is_crawled: bool = False) -> None:
        """Merge rows of `dataset.observation_schema`, one for each key.

        Rows may bring their own `source` and origin flags, and photos an `image_url`.
        A fact yields only to one as recent, so the outcome does not depend on the order of the writes.
        """
        chunks = in_chunks(observations)
        keys = Keys.of(hashes_of(joined_keys(chunk, dataset.key)) for chunk in chunks)
        if not len(keys.hashes):
            return
        new = chunks.map(partial(_as_stored, dataset, source, is_crawled))
        self._tables[dataset.name].rewrite(
            dataset.key,
            lambda stored: keys.holds(joined_keys(stored, dataset.key)),
            lambda old, spool: merge_chunks(dataset, old + new, spool) if old else new,
        )

    def observe_images(self, rows: list[dict[str, str]], source: str, forgotten: Erased) -> None:
        times = dict.fromkeys(("observed_at", "file_observed_at"), datetime.now(UTC))
        observations = pa.Table.from_pylist([{**row, **times} for row in rows], IMAGES.observation_schema)
        self.observe(IMAGES, forgotten.removed_from(observations), source)

    def drop_images(self, photo_ids: Collection[str]) -> None:
        if ids := pa.array(photo_ids, pa.string()):
            self._tables[IMAGES.name].rewrite(IMAGES.key, lambda stored: pc.is_in(stored["photo_id"], ids))

    def drop_unconfirmed(self, dataset: Dataset, owners: pa.Table) -> None:
        """Delete crawled pairs that were last seen before their owner's `observed_at`, when Flickr listed them all."""

        def is_unconfirmed(pairs: pa.Table) -> pa.ChunkedArray:
            listed_at = owners["observed_at"].take(pc.index_in(pairs["owner_id"], owners["owner_id"]))
            return pc.and_not(pc.less(pairs["observed_at"], listed_at), pairs["is_imported"]).fill_null(False)

        if owners:
            self._tables[dataset.name].rewrite(["owner_id", "observed_at", "is_imported"], is_unconfirmed)

    def add(self, record: Import, observations: Rows, faults: Rows, forgotten: Erased) -> Import:
        """Store an import. One that is cut short is done again in full, and keeps the age that it was given."""
        observations, faults, withheld = in_chunks(observations), in_chunks(faults), 0
        if forgotten:
            ids = [
                chunk[DATASETS[record.dataset].key[0]].filter(forgotten.named_in(chunk)).to_pylist()
                for chunk in observations
            ]
            withheld, observations = sum(map(len, ids)), observations.map(forgotten.removed_from)
            if record.dataset == PHOTOS.name:
                forgotten = forgotten.with_photos(chain.from_iterable(ids))
            faults = faults.map(lambda chunk: chunk.filter(pc.invert(forgotten.named_in_faults(chunk))))

        row = {"import_id": record.import_id, "observed_at": record.observed_at}
        self._imports.merge(pa.Table.from_pylist([row], IMPORTS), ["import_id"], {})
        self.observe(DATASETS[record.dataset], observations, record.source, record.is_crawled)
        self._put_in_quarantine(record, faults)
        same_import = f"import_id = {quoted(record.import_id)}"
        now, earlier = datetime.now(UTC), self._records(same_import)
        is_as_before = earlier and record.counts.quarantined <= CLEARLY_MORE * earlier[0].counts.quarantined
        times = {"stored_at": now, "worsened_at": earlier[0].worsened_at if is_as_before else now}
        record = record.model_copy(update={"withheld": withheld, **times})
        finished = pa.Table.from_pylist([row | {"record": record.model_dump_json()}], IMPORTS)
        self._imports.merge(finished, ["import_id"], {"record": "new.record"})
        return record

    def _put_in_quarantine(self, record: Import, faults: Shelf[pa.Table]) -> None:
        """In place of those that the import had before."""

        def labelled(_: Shelf[pa.Table], __: Spool) -> Iterator[pa.Table]:
            for chunk in faults:
                source, import_id = (pa.repeat(text, len(chunk)) for text in (record.source, record.import_id))
                yield pa.table([source, *chunk.columns, import_id], schema=QUARANTINE)

        self._quarantine.rewrite(
            ["import_id"],
            lambda stored: pc.equal(stored["import_id"], record.import_id),
            labelled if any(faults) else None,
        )

    def erase(self, erased: Erased) -> None:
        """Delete every row that names one of them, from the tables and from their earlier versions."""
        for table in self._tables.values():
            table.rewrite([column for column in table.schema.names if column.endswith("_id")], erased.named_in)
            table.erase_history()
        self._quarantine.rewrite(["photo_id", "column", "value"], erased.named_in_faults)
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

    def faults(self, imports: Sequence[Import]) -> Iterator[pa.Table]:
        """The quarantine's rows from these imports, in parts and in no particular order."""
        ids = {record.import_id for record in imports}
        return (part.filter(is_listed(part["import_id"], ids)) for part in self._quarantine.parts())


def _stored(dataset: Dataset) -> pa.Schema:
    fields = [*dataset.observation_schema, ("source", pa.string()), *((flag, pa.bool_()) for flag in ORIGIN_FLAGS)]
    if dataset is PHOTOS:
        fields += [*((flag, pa.bool_()) for flag in PHOTO_FLAGS), ("image_url", pa.string())]
    return pa.schema(fields)


def _as_stored(dataset: Dataset, source: str, is_crawled: bool, observations: pa.Table) -> pa.Table:
    constants = {"source": source, "is_imported": not is_crawled, "is_crawled": is_crawled}
    columns = {name: pa.repeat(value, len(observations)) for name, value in constants.items()}
    if dataset is PHOTOS:
        columns |= {"was_placed": observations["latitude"].is_valid(), "image_url": pa.nulls(len(observations))}
    columns |= dict(zip(observations.column_names, observations.columns, strict=True))
    schema = _stored(dataset)
    return pa.table(columns).select(schema.names).cast(schema)

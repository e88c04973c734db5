"""Small worlds whose every value is known, and ways to look at what a crawl made of them."""

from datetime import UTC, date, datetime, time, timedelta

from pipeline.demo.world import World
from pipeline.flickr.bodies import SEARCH
from pipeline.store.schemas import CONTACTS, MEMBERSHIPS, OWNERS, PHOTOS
from pipeline.store.store import Store
from tests.samples import catalogued

DAY, NEXT_DAY, THIRD_DAY = (date(2024, 1, number) for number in (1, 2, 3))
BOX = (20, 30, 30, 40)
KEY, SECRET = "key-that-only-these-tests-use", "secret-that-only-these-tests-use"


def today():
    return datetime.now(UTC).date()


def midnight(day):
    return datetime.combine(day, time(), UTC)


def photo(number, day=DAY, second=43_200, **cells):
    return {
        "photo_id": str(7_000_000 + number),
        "owner_id": f"owner{number % 3}",
        "title": f'Ναός "{number}" <b>',
        "tags": ["temple", f"tag{number % 5}"],
        "latitude": round(37 + number / 1000, 6),
        "longitude": round(23 + number / 500, 6),
        "uploaded_at": midnight(day) + timedelta(seconds=second),
        "taken_at": datetime(2023, 5, 1) + timedelta(hours=number),
        "views": number * 7,
        "license": str(number % 4),
    } | cells


def world(count=6, days=(DAY,)):
    """`count` photos a day, from its first second to its last. owner2 has no contacts and no groups."""
    photos = [photo(count * d + n, day, n * 86_399 // (count - 1)) for d, day in enumerate(days) for n in range(count)]
    pairs = [("owner0", "owner1"), ("owner0", "owner2"), ("owner1", "owner0")]
    return World(
        photos,
        [{"owner_id": owner, "contact_id": contact} for owner, contact in pairs],
        [{"owner_id": owner, "group_id": "ruins"} for owner in ("owner0", "owner1")],
    )


def store_of(collection):
    return Store(collection.settings.store)


def rows(collection, dataset, extra=()):
    table = catalogued(store_of(collection), dataset, extra=extra)
    return table.sort_by([(name, "ascending") for name in dataset.key]).to_pylist()


def ids(collection):
    return [row["photo_id"] for row in rows(collection, PHOTOS)]


def tables(collection):
    """The catalog, less the times of fetching."""
    return {
        "photos": rows(collection, PHOTOS, ["source", "image_url", "was_placed", "is_crawled", "is_imported"]),
        **{dataset.name: rows(collection, dataset) for dataset in (OWNERS, CONTACTS, MEMBERSHIPS)},
        "quarantine": collection.table("quarantine").to_pylist(),
    }


def state_of(collection, day):
    return next(state for state, days in collection.status().crawl.days.items() if day in days)


def searching(day):
    """For `StandIn.fail`. A day's searches reach a little into the days on either side."""

    def is_of_day(method, arguments):
        if method != SEARCH:
            return False
        middle = (int(arguments["min_upload_date"]) + int(arguments["max_upload_date"])) / 2
        return datetime.fromtimestamp(middle, UTC).date() == day

    return is_of_day


def backdate(collection, visited_at):
    """As if every day had been crawled at this time."""
    days = store_of(collection).days
    for record in days.all().values():
        days.put(record, visit_started_at=visited_at, seen_at=visited_at)

"""A seeded world of photographers who visit landmarks, with the mess that real uploads have."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import combinations
from random import Random
from typing import Any

Row = dict[str, Any]


@dataclass(frozen=True)
class Landmark:
    name: str
    city: str
    latitude: float
    longitude: float
    subjects: str


LANDMARKS = (
    Landmark("Acropolis", "Athens", 37.9715, 23.7257, "parthenon temple columns marble ruins ακρόπολη"),
    Landmark("Syntagma Square", "Athens", 37.9755, 23.7348, "parliament guards fountain parade"),
    Landmark("Eiffel Tower", "Paris", 48.8584, 2.2945, "ironwork lights skyline seine"),
    Landmark("Louvre", "Paris", 48.8606, 2.3376, "museum pyramid painting sculpture"),
    Landmark("Colosseum", "Rome", 41.8902, 12.4922, "amphitheatre arches ruins gladiator"),
    Landmark("Trevi Fountain", "Rome", 41.9009, 12.4833, "fountain baroque coins sculpture"),
    Landmark("Kinkakuji", "Kyoto", 35.0394, 135.7292, "temple pavilion garden reflection 金閣寺"),
    Landmark("Fushimi Inari", "Kyoto", 34.9671, 135.7727, "shrine torii vermilion forest"),
    Landmark("Golden Gate Bridge", "San Francisco", 37.8199, -122.4783, "bridge mist pacific cables"),
    Landmark("Alcatraz", "San Francisco", 37.8267, -122.4230, "prison island ferry lighthouse"),
    Landmark("Opera House", "Sydney", -33.8568, 151.2153, "harbour sails ferry architecture"),
    Landmark("Bondi Beach", "Sydney", -33.8908, 151.2743, "surfing waves sand pacific"),
)
HABITS = ("blackandwhite", "sunset", "streetphotography", "panorama", "longexposure", "travel", "portrait", "film")
JUNK = ("uploaded:by=instagram", "squareformat", "geotagged", "vision:outdoor=0990")
BAD_CELLS: tuple[Row, ...] = (
    {"owner_id": ""},
    {"photo_id": ""},
    {"latitude": 0, "longitude": 0},
    {"latitude": 123.4},
    {"taken_at": "2024-02-30 12:00:00"},
    {"views": -1},
)
FIRST_DAY = datetime(2024, 1, 1, tzinfo=UTC)
DAYS = 4
FIRST_PHOTO_ID = 1_000_001
SCATTER_DEGREES = 0.0005


@dataclass(frozen=True)
class World:
    photos: list[Row]
    contacts: list[Row]
    memberships: list[Row]


def generate_world(seed: int, owners: int = 120) -> World:
    """Owners who share a favourite city tend to be friends and to join its group."""
    random = Random(seed)
    cities = sorted({landmark.city for landmark in LANDMARKS})
    homes = {f"owner{number:03}": random.choice(cities) for number in range(1, owners + 1)}
    photos: list[Row] = []
    memberships = []
    for owner, city in homes.items():
        habit = random.choice(HABITS)
        memberships += [{"owner_id": owner, "group_id": group} for group in (city, habit) if random.random() < 0.7]
        favourite = random.choice([landmark for landmark in LANDMARKS if landmark.city == city])
        weights = [60 if landmark is favourite else 15 if landmark.city == city else 1 for landmark in LANDMARKS]
        for landmark in random.choices(LANDMARKS, weights, k=random.randint(1, 6)):
            photos += _visit(random, owner, habit, landmark, FIRST_PHOTO_ID + len(photos))
    contacts = [
        {"owner_id": first, "contact_id": second}
        for first, second in combinations(homes, 2)
        if random.random() < (0.15 if homes[first] == homes[second] else 0.005)
    ]
    return World(_with_faults(random, photos), contacts, memberships)


def _visit(random: Random, owner: str, habit: str, landmark: Landmark, first_id: int) -> list[Row]:
    """One upload. Its photos are all tagged or all not, and all placed or all not."""
    uploaded = FIRST_DAY + timedelta(days=random.randrange(DAYS), seconds=random.randrange(80_000))
    is_tagged, is_placed = random.random() < 0.85, random.random() < 0.75
    words = [landmark.name, landmark.city, *landmark.subjects.split(), habit]
    return [
        {
            "photo_id": str(first_id + number),
            "owner_id": owner,
            "title": random.choice([landmark.name, f"A day in {landmark.city}", f"IMG_{random.randrange(10_000):04}"]),
            "tags": _tags(random, words) if is_tagged else [],
            "latitude": round(random.gauss(landmark.latitude, SCATTER_DEGREES), 6) if is_placed else None,
            "longitude": round(random.gauss(landmark.longitude, SCATTER_DEGREES), 6) if is_placed else None,
            "uploaded_at": (uploaded + timedelta(seconds=number)).isoformat(),
            "taken_at": f"{uploaded - timedelta(days=2, minutes=5 * number):%Y-%m-%d %H:%M:%S}",
            "views": int(random.lognormvariate(4, 1.3)),
            # For its picture, which must not depend on what its owner typed.
            "scene": f"{landmark.name}/{landmark.subjects}",
        }
        for number in range(random.randint(2, 9))
    ]


def _tags(random: Random, words: list[str]) -> list[str]:
    tags = [_typed(random, word) for word in words if random.random() < 0.55]
    return [*tags, random.choice(JUNK)] if random.random() < 0.08 else tags


def _typed(random: Random, word: str) -> str:
    chance = random.random()
    if chance < 0.01 and len(word) > 6:
        slip = random.randrange(2, len(word) - 2)
        return word[:slip] + word[slip + 1] + word[slip] + word[slip + 2 :]
    return word.lower().replace(" ", "") if chance < 0.4 else word


def _with_faults(random: Random, photos: list[Row]) -> list[Row]:
    placed = [row for row in photos if row["latitude"] is not None]
    for row, cells in zip(random.sample(placed, 2 * len(BAD_CELLS)), 2 * BAD_CELLS, strict=True):
        row.update(cells)
    return photos + random.sample([row for row in photos if row["latitude"] is None], 5)

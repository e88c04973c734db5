"""Every setting, read from `tagatlas.toml`, then `TAGATLAS_<SECTION>__<KEY>` variables, then options."""

import os
import tomllib
from datetime import date
from difflib import get_close_matches
from functools import cache, reduce
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    SecretStr,
    ValidationError,
)
from pydantic_core import ErrorDetails
from pydantic_settings import EnvSettingsSource, NoDecode
from pydantic_settings import SettingsError as VariableError

from pipeline.errors import SettingsError

SETTINGS_FILE = Path("tagatlas.toml")
VARIABLE_PREFIX = "TAGATLAS_"
VARIABLE_FORMAT: dict[str, Any] = {
    "env_prefix": VARIABLE_PREFIX,
    "env_nested_delimiter": "__",
    "env_ignore_empty": True,
}


Box = tuple[float, float, float, float]
GateAction = Literal["stop", "warn", "off"]


def _split_box(box: object) -> object:
    return box.strip("[] ").split(",") if isinstance(box, str) else box


def _check_box(box: Box | None) -> Box | None:
    if box and not (max(abs(box[0]), abs(box[2])) <= 180 and box[0] != box[2] and -90 <= box[1] < box[3] <= 90):
        raise ValueError("give west,south,east,north in degrees, with south below north")
    return box


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class StoreSettings(Section):
    url: str = Field(default="tagatlas-store", min_length=1)
    """A folder, or `s3://bucket/prefix`. Keys for S3 come from the usual `AWS_*` variables or profile."""
    endpoint_url: str | None = None
    """The address of an S3 server other than Amazon's."""
    region: str | None = None
    """The bucket's region."""


class ComputeSettings(Section):
    workers: int | None = Field(default=None, ge=1)
    """Processes in the local Dask cluster. By default one a core, up to eight."""
    scheduler: str | None = None
    """The address of an existing Dask scheduler, used in place of a local cluster."""
    partitions: int | None = Field(default=None, ge=1)
    """The least number of parts that work is cut into. By default four a worker. It changes speed only."""


class FlickrSettings(Section):
    api_key: SecretStr | None = None
    """The Flickr API key. It is never stored or logged."""
    api_secret: SecretStr | None = None
    """The key's secret. It is never stored or logged."""
    api_url: str = "https://api.flickr.com/services/rest/"
    """Where API calls go."""
    calls_per_hour: int = Field(default=3600, ge=1)
    """The call budget of the key, retries included. Every process that uses the key shares it."""
    backfill_share: float = Field(default=0.75, gt=0, le=1)
    """The share of the budget that backfills and re-checks may use. The rest is kept for the latest days."""
    budget_url: SecretStr | None = None
    """Where the budget is counted: a file, or `postgresql://...` across machines. By default a file of this user's."""
    attempts: int = Field(default=6, ge=1)
    """How often a call or a download is tried before a passing fault counts as a failure."""
    backoff_s: float = Field(default=1, ge=0)
    """The wait before the first retry. It doubles with each."""
    timeout_s: float = Field(default=30, gt=0)
    """How long to wait for an answer."""
    image_hosts: tuple[str, ...] = ("*.staticflickr.com", "*.static.flickr.com")
    """The only hosts that images are downloaded from, redirects included."""


class CrawlSettings(Section):
    bbox: Annotated[Box | None, NoDecode, BeforeValidator(_split_box), AfterValidator(_check_box)] = None
    """Search this box: west, south, east, north. With west beyond east, it crosses 180°."""
    tags: tuple[str, ...] = ()
    """Also search for photos with any of these tags, wherever they are."""
    text: tuple[str, ...] = ()
    """Also search titles, descriptions and tags for each of these."""
    users: tuple[str, ...] = ()
    """Also search the photos of each of these user ids."""
    groups: tuple[str, ...] = ()
    """Also search the pool of each of these group ids."""
    first_day: date | None = None
    """Days from this one on count as missing until they are crawled. By default, from the first that was."""
    revisit_after_days: tuple[PositiveInt, ...] = (3, 14)
    """Search a day again when it reaches each of these ages, since tags and positions change after upload."""
    social: bool = True
    """Fetch owners' upload counts, contacts and groups."""
    social_max_age_days: float = Field(default=30, ge=0)
    """Fetch an owner's data again once it is this old."""
    images: bool = False
    """Download images."""


class RecheckSettings(Section):
    calls: int = Field(default=2000, ge=0)
    """The calls that one `recheck` may plan. Retries come on top."""
    after_days: float = Field(default=30, ge=0)
    """Check a crawled photo again once Flickr last showed it this long ago."""
    max_purge_share: float = Field(default=0.2, ge=0, le=1)
    """Purge nothing, and stop, if over five and over this share of the owners checked, or of all photos, are hit."""


class GateSettings(Section):
    quarantine: GateAction = "stop"
    """What too many quarantined rows do: `stop`, `warn` or `off`. The other gates take the same values."""
    max_quarantined_share: float = Field(default=0.2, ge=0, le=1)
    """The share of one new file's or day's rows that may go to quarantine."""
    min_quarantined_rows: int = Field(default=20, ge=1)
    """Fewer quarantined rows than this pass, whatever their share."""
    volume: GateAction = "stop"
    """What a fall in the number of photos ranked does."""
    max_volume_fall: float = Field(default=0.3, ge=0, le=1)
    """The share of the live run's photos that a run may lack."""
    coverage: GateAction = "stop"
    """What a fall in the share of photos that get suggestions does."""
    max_coverage_fall: float = Field(default=0.2, ge=0, le=1)
    """How far that share may fall below the live run's."""
    accuracy: GateAction = "stop"
    """What a fall in accuracy on the held-out uploads does."""
    max_accuracy_fall: float = Field(default=0.1, ge=0, le=1)
    """The share by which it may fall. A larger fall counts only if it is also beyond the noise."""
    crawl: GateAction = "warn"
    """What a newly missing, failed or incomplete day does."""
    daily_volume: GateAction = "warn"
    """What a newly crawled day with far fewer photos than the days before it does."""
    max_daily_fall: float = Field(default=0.8, ge=0, le=1)
    """The share by which a day may fall short of the median of the seven before it."""


class RetentionSettings(Section):
    raw_days: int = Field(default=30, ge=1)
    """`prune` deletes raw API replies after this many days."""
    runs: int = Field(default=7, ge=0)
    """`prune` keeps this many of the latest finished runs, besides the live run and the one before it."""
    unfinished_run_days: float = Field(default=2, gt=0)
    """`prune` takes an unfinished run to be in progress for this many days."""


class FileSettings(Section):
    encoding: str = "utf-8-sig"
    """The encoding of CSV and JSON Lines files, such as `cp1252` or `utf-16`."""
    date_order: Literal["day-first", "month-first", "year-first"] | None = None
    """How to read `01/02/2024` or `21-03-25`: `day-first`, `month-first` or `year-first`. Unset, the file must tell."""
    tag_separator: str | None = Field(default=None, min_length=1)
    """What stands between the tags in one cell. By default it is taken from the file."""
    columns: dict[str, str] = {}
    """Columns with unusual names, each with the field that it holds: `{ Fotograf = "owner_id" }`."""
    owner: str = Field(default="me", min_length=1)
    """The owner of a folder's photos, and of an account export that names none."""
    private: bool = False
    """Also import private photos and private positions, and an account export's images without their JSON."""


class ReportSettings(Section):
    tiles_url: str | None = Field(default=None, pattern=r"^https?://")
    """Background tiles for the map, such as `https://tile.openstreetmap.org/{z}/{x}/{y}.png`. By default none."""
    tiles_credit: str = ""
    """The credit that the tiles' provider asks for."""
    gallery_photos: int = Field(default=3000, ge=0, le=20_000)
    """The most photos in the gallery. Of a larger catalog it shows a sample."""


class SelectionSettings(Section):
    min_views: int = Field(default=0, ge=0)
    """Leave out photos with fewer views. Unknown views count as none."""
    min_uploads: int = Field(default=0, ge=0)
    """Leave out owners with fewer photos, both in the catalog and by Flickr's count."""
    min_group_owners: int = Field(default=5, ge=1)
    """Leave out groups with fewer of the selected owners."""


class TagSettings(Section):
    min_photos: int = Field(default=3, ge=1)
    """Drop tags that are on fewer photos, counted after merging."""
    merge: bool = True
    """Merge misspellings and word forms."""
    block: tuple[str, ...] = ()
    """Tags that are dropped, with their word forms, and so never suggested."""
    keep: tuple[str, ...] = ()
    """Tags that are never merged into another, nor dropped as junk or rare."""
    synonyms: dict[str, str] = {}
    """Spellings, each with the tag that it becomes."""


class PlaceSettings(Section):
    distance_m: float = Field(default=500, gt=0)
    """Cut the clustering at this distance. With complete linkage, no place is wider."""
    count: int | None = Field(default=None, ge=1)
    """Cut at this many places instead. The paper has 125."""
    linkage: Literal["complete", "average", "single"] = "complete"
    """How the distance between two clusters is measured: `complete`, `average` or `single`."""


class VisionSettings(Section):
    backbone: str | None = Field(default=None, min_length=1)
    """`siglip`, `dinov2`, `resnet50`, `gist`, a hub name or a folder. By default `siglip`, `gist` without its extra."""
    precision: Literal["fast", "float32"] = "fast"
    """`fast` computes with fewer bits, and `float32` as the model was published."""
    max_megapixels: float = Field(default=200, gt=0)
    """A larger image is recorded as oversized, and not decoded."""


class SimilaritySettings(Section):
    source: Literal["backbone", "sift", "off"] = "backbone"
    """What joins similar photos: `backbone` neighbours, GIST's cut down by `sift` matches, or `off`."""
    neighbours: int = Field(default=5, ge=1, le=100)
    """Similarity edges for each photo."""
    candidates: int = Field(default=100, ge=1, le=1000)
    """With `sift`, how many of GIST's nearest are matched."""


class RunSettings(Section):
    method: str = "fused"
    """The ranking method: `fused`, `ith`, `qgso`, a baseline, or one for images such as `central-attention`."""
    parameters: dict[str, int | float | bool | str] = {}
    """Settings of a method that learns from images, such as those that `evaluate annotation` chose."""
    tags_per_photo: int = Field(default=10, ge=1, le=1000)
    """Tags kept for every photo."""
    places_per_photo: int = Field(default=3, ge=1, le=1000)
    """Places kept for every photo without coordinates."""
    seed: int = Field(default=0, ge=0)
    """The seed of everything random, such as the demo's world."""


class FusedSettings(Section):
    min_probability: float = Field(default=0, ge=0, le=1)
    """Keep only suggestions that are at least this likely."""
    min_owners: int = Field(default=3, ge=1)
    """Offer a tag to others than those who use it only if this many owners do."""
    without: tuple[
        Literal["hypergraph", "cooccurrence", "owner", "social", "title", "time", "space", "pixels"], ...
    ] = ()
    """Sources of evidence to leave out."""
    relearn_share: float = Field(default=0.05, ge=0, le=1)
    """Keep the live run's trees until this share of the uploads is new or changed. With 0, every run learns."""


class IthSettings(Section):
    theta: float = Field(default=2, gt=0)
    """How strongly scores are held to the query. Smaller values reach further through the hypergraph."""
    tolerance: float = Field(default=1e-3, ge=0, lt=1)
    """How small a contribution may be left out, relative to the scores that are kept. 0 leaves out nothing."""
    max_iterations: int = Field(default=1000, ge=1)
    """A solve that needs more stops the run."""


class KindWeights(Section):
    photo: float = Field(default=0.25, gt=0)
    owner: float = Field(default=0.25, gt=0)
    group: float = Field(default=0.02, gt=0)
    place: float = Field(default=1e-10, gt=0)
    tag: float = Field(default=1e-10, gt=0)


class QgsoSettings(Section):
    theta: float = Field(default=0.2, gt=0)
    """The weight of the group-sparse penalty."""
    gamma: KindWeights = KindWeights()
    """The penalty's weight for each kind of vertex. A large one holds that kind at the query, so it gets no scores."""
    tolerance: float = Field(default=1e-3, gt=0, lt=1)
    """The relative step at which a solve has converged."""
    max_iterations: int = Field(default=1000, ge=1)
    """A solve that needs more stops the run."""


class EvaluationSettings(Section):
    folder: str | None = Field(default=None, min_length=1)
    """The labelled images that `evaluate annotation` uses when it is given none, as in the weekly DAG."""
    labels: str | None = Field(default=None, min_length=1)
    """That set's table of labels, if it is not found in the folder."""
    features: str | None = Field(default=None, min_length=1)
    """That set's INRIA features, such as `DenseSift`, to use in place of images."""
    methods: tuple[str, ...] = ()
    """The annotation methods to evaluate. By default `central-attention` and `pixels`."""
    all_methods: bool = False
    """Evaluate every annotation method."""
    split: Literal["10/90", "standard"] = "10/90"
    """`10/90` learns from three random tenths in turn, and `standard` from the set's own training part."""
    ranking_methods: tuple[str, ...] = ()
    """The methods that `evaluate flickr` judges. By default `fused`, `ith` and the baselines."""


class Settings(Section):
    """`Settings()` is the defaults, whatever the environment. Only `load_settings` looks outside."""

    store: StoreSettings = StoreSettings()
    compute: ComputeSettings = ComputeSettings()
    flickr: FlickrSettings = FlickrSettings()
    crawl: CrawlSettings = CrawlSettings()
    recheck: RecheckSettings = RecheckSettings()
    gates: GateSettings = GateSettings()
    retention: RetentionSettings = RetentionSettings()
    files: FileSettings = FileSettings()
    report: ReportSettings = ReportSettings()
    selection: SelectionSettings = SelectionSettings()
    tags: TagSettings = TagSettings()
    places: PlaceSettings = PlaceSettings()
    vision: VisionSettings = VisionSettings()
    similarity: SimilaritySettings = SimilaritySettings()
    run: RunSettings = RunSettings()
    fused: FusedSettings = FusedSettings()
    ith: IthSettings = IthSettings()
    qgso: QgsoSettings = QgsoSettings()
    evaluation: EvaluationSettings = EvaluationSettings()

    def overridden(self, /, **sections: dict[str, Any]) -> "Settings":
        """A copy with some keys changed: `settings.overridden(places={"count": 125})`."""
        try:
            return Settings(**_overlay(self.model_dump(), sections))
        except ValidationError as error:
            # Not chained: pydantic's own message quotes the value, which may be a key.
            raise SettingsError("; ".join(map(_explain, error.errors()))) from None


def load_settings(**sections: dict[str, Any]) -> Settings:
    """The settings in force here, with `sections` on top: `load_settings(run={"method": "qgso"})`."""
    return Settings().overridden(**reduce(_overlay, (_from_file(), _from_variables(), sections)))


def _from_file() -> dict[str, Any]:
    if not SETTINGS_FILE.exists():
        return {}
    try:
        return tomllib.loads(SETTINGS_FILE.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise SettingsError(f"{SETTINGS_FILE} is not UTF-8 text. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{SETTINGS_FILE} is not valid TOML: {error}. Correct that line.") from None


def _from_variables() -> dict[str, Any]:
    # pydantic-settings passes over what it does not know. Other names may be another program's, such as Kubernetes'.
    near_misses = {miss for name in _names() for miss in (name.replace(".", "_"), name.rpartition(".")[2])}
    for name in os.environ:
        section, separator, _ = name.removeprefix(VARIABLE_PREFIX).lower().partition("__")
        if name.startswith(VARIABLE_PREFIX) and (section not in _names() if separator else section in near_misses):
            sections = ", ".join(Settings.model_fields).upper()
            raise SettingsError(f"{name} is no setting. Use {VARIABLE_PREFIX}<SECTION>__<KEY>, with one of {sections}.")
    try:
        return EnvSettingsSource(Settings, **VARIABLE_FORMAT)()  # type: ignore[arg-type]
    except VariableError as error:
        section = str(error).split('"')[1].upper()
        raise SettingsError(
            f'A list or table in {VARIABLE_PREFIX}{section}__* must be JSON, like ["a", "b"].'
        ) from None


@cache
def _names() -> list[str]:
    """Every section, and every setting as `section.key`."""
    defaults = Settings().model_dump()
    return [*defaults, *(f"{section}.{key}" for section, keys in defaults.items() for key in keys)]


def _overlay(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    both = [key for key in over if isinstance(over[key], dict) and isinstance(under.get(key), dict)]
    return under | over | {key: _overlay(under[key], over[key]) for key in both}


def _explain(error: ErrorDetails) -> str:
    name = ".".join(map(str, error["loc"]))
    if error["type"] != "extra_forbidden":
        return f"Setting {name}: {error['msg'].lower().replace('tuple', 'list').removeprefix('value error, ')}"
    close = get_close_matches(name, _names(), n=1)
    return f"Unknown setting {name}: " + (f"did you mean {close[0]}?" if close else "remove it")

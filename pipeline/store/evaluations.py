"""The results of evaluations, of any kind: one file each, which never changes."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Self, TypeVar

from pipeline.evaluation.flickr.scores import TaskScores
from pipeline.store.files import Files
from pipeline.store.records import Record


class Evaluation(Record):
    """Each kind adds its own figures in a subclass."""

    kind: str
    evaluation_id: str
    started_at: datetime
    seconds: float
    code_version: str
    settings: dict[str, Any]
    """Those that shape the result. Keys and addresses are never among them."""


class ProtocolResult(Record):
    leaks: bool
    notes: list[str]
    """What could not be judged, and why."""
    tasks: dict[str, dict[str, TaskScores]]
    """By task, then by method."""


class FlickrEvaluation(Evaluation):
    """It names no photo, owner or tag, so a takedown has nothing to erase from it."""

    kind: str = "flickr"
    preset: str | None
    photos: int
    owners: int
    batches: int
    protocols: dict[str, ProtocolResult]


class Scores(Record):
    """Per cent, but for `n_plus`."""

    precision: float
    recall: float
    f1: float
    n_plus: float

    @classmethod
    def of(cls, values: Sequence[float], **others: Any) -> Self:
        return cls(**dict(zip(Scores.model_fields, values, strict=True)), **others)


class SplitResult(Scores):
    settings: dict[str, Any]
    """As chosen inside this split's labelled images."""


class MethodResult(Scores):
    """Means over the splits."""

    spread: Scores | None
    """Sample standard deviations, if there are several splits."""
    seconds: float
    """Summed over the workers, the search included."""
    search_seconds: float
    splits: list[SplitResult]


class AnnotationEvaluation(Evaluation):
    kind: str = "annotation"
    layout: str
    model: str
    """What the vectors came from."""
    images: int
    """How many were used."""
    labelled: int
    """How many of them keep their labels in a split."""
    vocabulary: int
    without_labels: int
    problems: dict[str, str]
    """By name, the images that have labels and could not be used."""
    embedded: int
    notes: list[str]
    methods: dict[str, MethodResult]


Kind = TypeVar("Kind", bound=Evaluation)


class Evaluations:
    def __init__(self, files: Files) -> None:
        self._files = files

    def add(self, evaluation: Evaluation) -> None:
        self._files.write_record(f"evaluations/{evaluation.kind}/{evaluation.evaluation_id}.json", evaluation)

    def of(self, kind: str, model: type[Kind]) -> list[Kind]:
        """Newest first."""
        folder = f"evaluations/{kind}"
        records = (self._files.read_record(f"{folder}/{name}", model) for name in self._files.names(folder))
        return sorted((record for record in records if record), key=lambda record: record.started_at, reverse=True)

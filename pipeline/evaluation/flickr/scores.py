"""What a method scored on a task. It is apart from the metrics, so that reading a result imports little."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Bin:
    """Suggestions whose probabilities lie in one tenth of the range."""

    suggestions: int
    share: float
    claimed: float
    right: float


@dataclass(frozen=True)
class Calibration:
    error: float
    """The expected calibration error: the mean gap between `claimed` and `right`, weighted by `share`."""
    bins: list[Bin]


@dataclass(frozen=True)
class TaskScores:
    photos: int
    batches: int
    owners: int
    resampled: str
    figures: dict[str, dict[str, float | None]]
    """Each has a `value`, and the `low` and `high` of its interval."""
    curve: dict[str, list[float]]
    """For tags, `precision` and `recall` with one suggestion, two, and so on."""
    calibration: dict[str, Calibration]
    """Of the `first` suggestions and of `all`, if there are probabilities."""

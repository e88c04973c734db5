"""Suggestions as XMP sidecars beside the images. A photo whose files cannot all be read is left as it is."""

from pipeline.errors import InputError
from pipeline.xmp.reading import Reading, read_shot
from pipeline.xmp.record import Estimate
from pipeline.xmp.shots import Shot
from pipeline.xmp.sidecar import Sidecar


def with_suggestions(shot: Shot, tags: list[str] | None, estimates: list[Estimate] | None) -> list[Sidecar]:
    """The photo's sidecars as they should now be, not yet saved. None leaves our earlier values of that kind."""
    reading = read_shot(shot)
    for path, problem in reading.problems.items():
        raise InputError(f"{path.name}: {problem} Repair or remove it.")
    if estimates and not any(image.is_read for image in reading.images):
        raise InputError("It may hold a position: tagatlas cannot look into this kind of RAW file.")
    own = reading.facts
    is_placed = own.position or reading.beneath.position
    sidecars = []
    for before in reading.sidecars or [_new_sidecar(shot, reading)]:
        # Made anew, its copy of the image's metadata is up to date.
        sidecar = _new_sidecar(shot, reading, before) if before.is_untouched and before.content else before
        if tags is not None or sidecar.is_untouched:
            sidecar.suggest_tags(before.record.tags if tags is None else tags, own.keywords)
        if is_placed:
            sidecar.withdraw_estimate()
        elif estimates is not None or sidecar.is_untouched:
            sidecar.suggest_estimate(before.record.estimate if estimates is None else next(iter(estimates), None))
        sidecars.append(sidecar)
    return sidecars


def _new_sidecar(shot: Shot, reading: Reading, before: Sidecar | None = None) -> Sidecar:
    image = reading.images[0]
    xmp = reading.shared_sidecars[0].content if reading.shared_sidecars else image.xmp
    sidecar = Sidecar.made_over(before.path if before else shot.new_sidecar, xmp, image.captions, reading.beneath)
    sidecar.content = before.content if before else b""
    return sidecar

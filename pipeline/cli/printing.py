"""What each command prints."""

from __future__ import annotations

import shlex
from typing import TYPE_CHECKING

from pipeline.cli.terminal import say

if TYPE_CHECKING:
    from pipeline.reports.crawl import CrawlStatus
    from pipeline.reports.photo import PhotoView, Suggestion
    from pipeline.reports.status import Status
    from pipeline.stages.crawling.crawl import Crawled
    from pipeline.stages.crawling.plan import CrawlPlan
    from pipeline.stages.demo import Demo
    from pipeline.stages.report import WrittenReport
    from pipeline.store.publications import Publication
    from pipeline.store.records import Manifest

DEMO_TAGS_SHOWN = 3
TROUBLES_SHOWN = 5
HELD_OUT_TASKS = {
    "complete": "F1@5 on partly tagged photos",
    "untagged": "F1@5 on untagged photos",
    "place": "first places within 1 km",
}


def json(result: object) -> None:
    from pydantic_core import to_json

    print(to_json(result, indent=1, ensure_ascii=True).decode())


def crawl_plan(plan: CrawlPlan) -> None:
    from pipeline.reports.crawl import day_ranges

    if not plan.days:
        say("Nothing to do: all those days are crawled.")
        return
    for query, state in dict.fromkeys((day.query, day.state) for day in plan.days):
        days = [day.day for day in plan.days if (day.query, day.state) == (query, state)]
        say(f"{query}: days {state} {len(days):,}: {day_ranges(days, most=len(days))}")
    cost = f"{plan.calls:,} calls and {plan.hours:,.2f} hours of the call budget"
    if plan.days_measured:
        say(f"About {cost}. Crawled days behind this estimate: {plan.days_measured:,}.")
    else:
        say(f"At least {cost}. Crawl one day first for an estimate.")


def crawled(result: Crawled) -> None:
    say(f"Days {len({day.day for day in result.days}):,}, calls to Flickr {result.calls:,}")
    for label in dict.fromkeys(day.label for day in result.days):
        counts = [day.photos for day in result.days if day.label == label and day.photos is not None]
        say(f"  {label}: " + (f"photos {sum(counts):,}" if counts else "not in the catalog yet"))
    revisited = len({day.day for day in result.revisited})
    say(f"  Owners fetched {result.owners:,}, images saved {result.images:,}, earlier days revisited {revisited:,}")


def publication(row: Publication) -> None:
    notes = {
        "publish": "",
        "accept": " A gate had stopped it.",
        "rollback": " A rollback holds it there, until `tagatlas rollback --release`.",
        "release": " The rollback is released, so the next run is published. So is the newest, by `tagatlas publish`.",
    }
    say(f"Run {row.run_id} is live.{notes[row.action]}" + (f" Reason: {row.reason}" if row.reason else ""))


def finished_run(manifest: Manifest, is_published: bool) -> None:
    say(f"Run {manifest.run_id} is {'live' if is_published else 'finished, and not published'}.")
    _run_counts(manifest)


def finished_stage(name: str, run_id: str) -> None:
    say(f"Stage {name} of run {run_id} is done.")


def status(result: Status) -> None:
    if not result.exists:
        say(f"There is no store at {result.store} yet. Check --store, or import or crawl some photos.")
        return
    say(f"Store {result.store}")
    say(f"  photos {result.photos:,}, contacts {result.contacts:,}, memberships {result.memberships:,}")
    if result.crawl:
        _crawl_status(result.crawl)
    if result.publication and result.publication.action != "publish":
        publication(result.publication)
    if run := result.run:
        say(f"Run {run.run_id}, finished {run.finished_at:%Y-%m-%d %H:%M} UTC")
        _run_counts(run)
        for name, stage in run.stages.items():
            reuse = f"  reused from {stage.reused_from}" if stage.reused_from else ""
            say(f"  {name:<11}{stage.seconds:8.1f} s{reuse}")
        if not result.is_current:
            say("  The catalog has changed since this run started.")
    else:
        say("No run is live. " + ("Make one with `tagatlas run`." if result.photos else "Import or crawl some photos."))
    if result.runs:
        say("Latest runs")
    for summary in result.runs:
        cause = f" at {summary.failure.stage}: {summary.failure.cause}" if summary.failure else ""
        if summary.state == "stopped" and summary.verdict:
            cause = f" by a gate: {summary.verdict.causes('stopped')[0]}"
        say(f"  {summary.run_id}  {summary.method:<5} {summary.state}{cause}")


def photo(view: PhotoView) -> None:
    _own_details(view)
    if not view.is_ranked:
        why = f"run {view.run_id} is older than it, or did not select it" if view.run_id else "no run is live"
        say(f"No suggestions: {why}.")
        return
    say("Suggested tags" if view.tags else "No suggested tags: the run's method has none for this photo.")
    for tag in view.tags:
        _suggestion(tag, tag.tag)
    if view.places:
        say("Suggested places")
    elif view.is_position_withdrawn:
        say("No suggested places: its owner withdrew its position.")
    elif view.photo.latitude is None:
        say("No suggested places: the run's method has none for this photo.")
    for place in view.places:
        where = f"{place.latitude:.5f}, {place.longitude:.5f}, radius {place.radius_m:,.0f} m"
        _suggestion(place, f"{place.name} ({where})")


def report(written: WrittenReport) -> None:
    say(f"Data quality: {written.verdict}")
    for finding in written.findings:
        say(f"  {finding.text}")
    say(f"Report: {written.page}")


def demo(result: Demo, store: str) -> None:
    crawled(result.crawled)
    finished_run(result.run, is_published=True)
    for view in result.examples:
        say()
        _own_details(view)
        say("  suggested tags:")
        for tag in view.tags[:DEMO_TAGS_SHOWN]:
            _suggestion(tag, tag.tag)
        for place in view.places[:1]:
            say("  suggested place:")
            _suggestion(place, place.name)
    say()
    say(f"The world is generated, bad rows included. Look further with `tagatlas status --store {shlex.quote(store)}`.")
    report(result.report)


def _crawl_status(crawl: CrawlStatus) -> None:
    from pipeline.reports.crawl import day_ranges

    say(f"Crawl of {'; '.join(crawl.queries)}")
    for state, days in crawl.days.items():
        if days:
            say(f"  {state:<11}{len(days):>5,}  {day_ranges(days)}")
    if crawl.recheck_failure:
        say(f"  The last re-check failed. {crawl.recheck_failure}")
    if crawl.unchecked_days:
        say(f"  Days since the longest-unchecked photo was seen on Flickr: {crawl.unchecked_days:,}")
    for day in crawl.troubles[-TROUBLES_SHOWN:]:
        say(f"  {day.trouble}")


def _suggestion(suggested: Suggestion, text: str) -> None:
    chance = suggested.probability
    strength = f"{suggested.score:<9.3g}" if chance is None else " <1% " if chance < 0.01 else f"{chance:>4.0%} "
    say(f"  {suggested.rank:>2}  {strength} " + (f"{text:<24}  {suggested.reason}" if suggested.reason else text))


def _own_details(view: PhotoView) -> None:
    own = view.photo
    say(f"Photo {own.photo_id} by {own.owner_id}" + (f": {own.title}" if own.title else ""))
    say(f"  tags:     {', '.join(own.tags or ['none'])}")
    say(f"  position: {'none' if own.latitude is None else f'{own.latitude}, {own.longitude}'}")


def _run_counts(manifest: Manifest) -> None:
    counts = {
        name: count for stage in ("tags", "places", "rank") for name, count in manifest.stages[stage].counts.items()
    }
    unplaced = manifest.photos_to_place
    method = manifest.settings["run"]["method"]
    say(f"  Method {method}: photos {manifest.photos:,}, tags {counts['tags']:,}, places {counts['places']:,}")
    say(f"  Photos offered tags: {counts['photos_with_tags']:,}")
    if manifest.stages["select"].counts["image_files"]:
        pixels = manifest.stages["features"].counts
        say(f"  Images usable: {pixels['images']:,}; newly embedded: {pixels['embedded']:,}")
        if pixels["unusable_images"]:
            say(f"  Images unusable: {pixels['unusable_images']:,}. `tagatlas export images OUT.csv` says why.")
    for task, name in HELD_OUT_TASKS.items():
        if f"held_out_{task}" in counts:
            say(f"  Held out, {name}: {counts[f'held_out_{task}']:.3f} (ITH {counts[f'held_out_{task}_by_ith']:.3f})")
    for kind in ("tags", "places"):
        if counts.get(f"{kind}_without_probability"):
            say(f"  There is too little to learn {kind} from, so they are ITH's, and have no probabilities.")
    if not counts["tags"]:
        say(f"  No tag is on {manifest.settings['tags']['min_photos']} photos, as tags.min_photos asks.")
    if unplaced:
        say(f"  Photos offered places: {counts['photos_with_places']:,} of {unplaced:,} without a position")

import json
from datetime import UTC, date, datetime, timedelta
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from pipeline.config import StoreSettings
from pipeline.evaluation.flickr.scores import TaskScores
from pipeline.ranking import HELD_OUT
from pipeline.reports.accuracy import held_out, protocols
from pipeline.reports.crawl import CrawlStatus
from pipeline.reports.credits import flickr_page
from pipeline.reports.drift import drift_of
from pipeline.reports.overview import months_of
from pipeline.reports.packing import Pack, embedded
from pipeline.store.evaluations import FlickrEvaluation, ProtocolResult
from pipeline.store.schemas import PHOTOS
from pipeline.store.store import Store

START = datetime(2024, 1, 1, tzinfo=UTC)
CURVE = {"precision": [1], "recall": [1]}
TEXTS = st.lists(st.sampled_from(["</script>", "<!--", "\\", "u003c", '"', "\u2028", "\0", "a", "é", "😀"])).map(
    "".join
)


def in_parts(photos, size=1000):
    return lambda columns: (photos.select(columns).slice(at, size) for at in range(0, len(photos) + 1, size))


def weeks(last_week=lambda row, number: row):
    """Eight weeks of 70 photos by ten owners."""
    rows = [
        {"owner_id": f"o{n % 10}", "tags": ["sea"], "latitude": 1.05, "longitude": -1.05}
        | {"uploaded_at": START + timedelta(days=n // 10)}
        for n in range(560)
    ]
    rows[-70:] = filter(None, (last_week(row, number) for number, row in enumerate(rows[-70:])))
    return pa.Table.from_pylist(rows, PHOTOS.schema)


@pytest.mark.parametrize(
    ("change", "drifted"),
    [
        (lambda row, n: row, {}),
        (lambda row, n: n >= 60 and row, {"photos": 10}),
        (lambda row, n: row | {"tags": None if n % 2 else ["sea"]}, {"tagged": 50}),
        (lambda row, n: row | {"tags": ["sea", "spam"]}, {"new_tags": 50}),
        (lambda row, n: row | {"latitude": None, "longitude": None}, {"placed": 0}),
        (lambda row, n: row | {"latitude": -1.05, "longitude": 1.05}, {"new_cells": 100}),
        (lambda row, n: row | {"owner_id": "bot"}, {"owners": 1, "largest_owner": 100}),
    ],
)
@pytest.mark.parametrize("size", [47, 1000])
def test_a_planted_change_is_the_only_drift(change, drifted, size):
    drift = drift_of(in_parts(weeks(change), size))
    assert (drift.period_days, drift.last_days[0], len(drift.last_days)) == (7, date(2024, 1, 7), 8)
    assert {each.name: each.values[-1] for each in drift.measures if each.has_drifted} == drifted


def test_too_few_photos_show_no_drift():
    assert drift_of(in_parts(weeks().slice(0, 100))) is None
    assert drift_of(in_parts(PHOTOS.schema.empty_table())) is None


def test_the_calendar_puts_each_day_under_its_weekday():
    days = {"done": [date(2024, 2, 29)], "failed": [date(2024, 3, 1)]}
    crawl = CrawlStatus(queries=[], days=days, troubles=[], recheck_failure=None, unchecked_days=None)
    february, march = months_of(crawl).values()
    assert february[-1][2:5] == [(date(2024, 2, 28), None), (date(2024, 2, 29), "done"), (None, None)]
    assert march[0][3:5] == [(None, None), (date(2024, 3, 1), "failed")]


@given(TEXTS)
def test_embedded_text_comes_back_the_same_and_closes_nothing(text):
    assert "<" not in embedded({text: [text]})
    assert json.loads(embedded({text: [text]})) == {text: [text]}


@given(st.lists(TEXTS, max_size=30))
def test_a_pack_that_is_not_full_is_within_its_bytes(texts):
    pack = Pack(500)
    for text in texts:
        pack.add([pack.text(text)])
        assert pack.is_full or len(embedded(pack.data()).encode()) <= 500 + len('{"rows":[],"texts":[]}')


def test_an_id_cannot_change_where_a_link_leads():
    assert flickr_page("../a?b#c", "1@N0/x") == "https://www.flickr.com/photos/1@N0%2Fx/..%2Fa%3Fb%23c"


def test_methods_from_several_evaluations_share_a_table_only_if_the_questions_were_the_same():
    store = Store(StoreSettings(url="store"))
    for day, (photos, f1_by_method) in enumerate(
        [(90, {"qgso": 0.9}), (99, {"ith": 0.1, "recent": 0.3}), (99, {"ith": 0.4})]
    ):
        methods = {
            method: TaskScores(1, 1, 1, "owners", {"f1@5": {"value": f1}, "coverage": {"value": 1}}, CURVE, {})
            for method, f1 in f1_by_method.items()
        }
        store.evaluations.add(
            FlickrEvaluation(
                **{"evaluation_id": f"{day}", "started_at": START + timedelta(day), "seconds": 1, "code_version": ""},
                **{"settings": {"run": {"seed": 0}}, "preset": None, "photos": photos, "owners": 9, "batches": 9},
                protocols={"batches": ProtocolResult(leaks=False, notes=[], tasks={"complete": methods})},
            )
        )
    [protocol] = protocols(store)
    shown = [(method, scores.figures["f1@5"]["value"]) for method, scores in protocol.tasks[0].methods.items()]
    assert shown == [("ith", 0.4), ("recent", 0.3)]


def test_the_runs_own_test_is_shown_with_the_interval_of_its_mean():
    scores = np.random.default_rng(0).random(400)
    table = pa.table([["place"] * 400, np.arange(400), scores, scores / 2], schema=HELD_OUT)
    [shown] = held_out(SimpleNamespace(read={"held_out": table}.get))
    margin = 1.96 * scores.std() / 20
    assert shown.own == pytest.approx((scores.mean(), scores.mean() - margin, scores.mean() + margin), abs=0.004)
    assert shown.ith.value == pytest.approx(scores.mean() / 2)


@pytest.mark.parametrize("right", [27, 0])
def test_uploads_that_all_agree_get_the_exact_binomial_interval(right):
    scores = np.full(27, right / 27)
    table = pa.table([["place"] * 27, np.arange(27), scores, scores], schema=HELD_OUT)
    [shown] = held_out(SimpleNamespace(read={"held_out": table}.get))
    assert shown.own == pytest.approx((right / 27, *binomtest(right, 27).proportion_ci()))

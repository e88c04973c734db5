import json
from html.parser import HTMLParser
from pathlib import Path

from pipeline.reports import history
from pipeline.reports.quality import FAULTS_SHOWN_PER_REASON
from pipeline.store.catalog import Catalog
from pipeline.store.store import Store
from tests.samples import photo, write_rows

CLEAN = [*(photo(number, tags=["sea"], latitude=1, longitude=1) for number in range(3)), photo(3)]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.texts = []
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_data(self, data):
        self.texts.append(data.strip())


def test_the_verdict_follows_the_data_and_recovers_when_a_file_is_put_right(collect):
    collection = collect()
    collection.import_files(write_rows("none.jsonl", [photo("")]))
    assert collection.report().verdict == "failed"
    collection.import_files(write_rows("first.jsonl", CLEAN[:1]))
    collection.run()

    collection.import_files(write_rows("photos.jsonl", [*CLEAN, photo(""), CLEAN[0]]))
    collection.run()
    faulty_run = collection.run().run_id
    report = collection.report()
    assert report.verdict == "warning"
    assert dict(report.counts) == {"read": 6, "kept": 4, "duplicate": 1, "quarantined": 1, "dropped_values": 0}
    assert [check.failed for check in report.checks if check.failed] == [1]
    assert [check.drops for check in report.checks if check.failed] == ["row"]
    assert [step.photos for step in report.funnel[:5]] == [8, 6, 5, 4, 4]
    assert [run.figures["Photos"] for run in report.history.runs] == [1, 4, 4]
    assert [(Path(fault.source).name, fault.row) for fault in report.faults] == [("photos.jsonl", 5)]

    collection.import_files(write_rows("photos.jsonl", CLEAN))
    assert "has changed" in collection.report().findings[0].text
    collection.run()
    assert (collection.report().verdict, collection.report().total_counts.read) == ("passed", 12)
    assert collection.report(run_id=faulty_run).faults == report.faults


def test_contacts_that_match_no_owner_are_pointed_out(collect):
    collection = collect()
    strangers = [{"owner_id": "ANN", "contact_id": "BO"}]
    collection.import_files(write_rows("photos.jsonl", CLEAN), write_rows("contacts.jsonl", strangers))
    collection.run()
    assert [finding.text[:20] for finding in collection.report().findings] == ["None of the contacts"]


def test_users_text_stays_text_and_the_json_agrees(collect):
    markup = "<script>alert(1)</script><img src=x>"
    collection = collect()
    collection.import_files(write_rows("<b>.jsonl", [photo(markup, views=markup, **{markup: 1})]))
    collection.report("site")
    page = Page("site/quality.html")
    assert page.texts.count(markup) == 3
    assert "<b>.jsonl" in " ".join(page.texts)
    assert json.loads(Path("site/quality.json").read_text())["faults"][0]["value"] == markup


def test_a_common_fault_does_not_hide_a_rare_one(collect):
    collection = collect()
    rows = [*(photo(number, latitude=0, longitude=0) for number in range(500)), photo("")]
    collection.import_files(write_rows("photos.jsonl", rows))
    report = collection.report()
    assert (report.faults_total, len(report.faults)) == (501, FAULTS_SHOWN_PER_REASON + 1)
    assert report.faults[-1].row == 501


def test_the_funnel_names_takedowns_only_if_there_were_some(collect):
    collection = collect()
    collection.import_files(write_rows("one.jsonl", CLEAN), write_rows("two.jsonl", CLEAN[1:]))
    lost = "3 were repeats across sources"
    assert lost in Page(Path(collection.report().page).with_name("quality.html")).texts
    collection.forget(photos="0")
    assert collection.report().funnel[3].note.endswith("or were taken down")


def test_a_report_reads_the_imports_once_and_old_plans_only_if_it_needs_them(collect, monkeypatch):
    collection = collect()
    collection.import_files(write_rows("photos.jsonl", CLEAN))
    run_ids = [collection.run().run_id for _ in range(3)]
    monkeypatch.setattr(history, "MOST_NIGHTS", 2)
    monkeypatch.setattr(history, "RECENT_PLANS", 2)
    assert [run.run_id for run in collection.report(run_id=run_ids[1]).history.runs] == run_ids[:2]

    reads, imports = [], Catalog.imports
    monkeypatch.setattr(Catalog, "imports", lambda *given, **named: reads.append(1) or imports(*given, **named))
    monkeypatch.delattr(Store, "plans")
    assert [run.run_id for run in collection.report().history.runs] == run_ids[1:]
    assert len(reads) == 1

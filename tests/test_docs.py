import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import typer

from pipeline.api import Collection
from pipeline.demo.stand_in.pictures import picture
from pipeline.demo.stand_in.quirks import Quirks
from pipeline.demo.stand_in.server import KEY, serving
from pipeline.demo.world import generate_world
from pipeline.stages.tables import TABLES
from tests import references
from tests.command_line import commands
from tests.forking import ROOT, output

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
# Where a line or a command starts, after any variables, or as what a container is told to run.
CALL = re.compile(r"(?:^|[;|&]|\bdo |\bexec .*?) *(?:\w+=\S+ +)*(?:\S*/)?tagatlas +([^;|&>\n]*)", re.MULTILINE)


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page, language):
    return [code for named, code in FENCED.findall(text_of(page)) if named == language]


@pytest.mark.parametrize("name", references.PAGES)
def test_a_reference_matches_the_code(name):
    assert text_of(ROOT / "docs" / name) == references.PAGES[name](), "Run `make docs`."


def test_the_data_dictionary_has_every_exported_column(published):
    page = (ROOT / "docs/data-dictionary.md").read_text(encoding="utf-8")
    for table in TABLES:
        section = page.split(f"## `{table}`\n")[1].split("\n## ")[0]
        named = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|([^|]*)\|", section, re.MULTILINE)))
        named = set(named) - {"probability", *["reason"] * (table in ("tags", "places"))}  # Only `fused` has these.
        assert sorted(named) == sorted(published.table(table).column_names)


def test_links_lead_to_a_page_and_a_heading():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", text_of(linked), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
                assert anchor in anchors, f"{page.name}: {target}#{anchor}"


def objection(line, is_whole=True):
    """What the real parser has against these arguments. A mention in a sentence may leave out required ones."""
    words, known = shlex.split(line, comments=True), commands()
    name = next((name for name in known if name.split() == words[: len(name.split())]), None)
    if name is None:
        return None if line.strip() in ("--help", "--version", "evaluate") else "no such command"
    command = known[name]
    try:
        given, extra, _ = command.make_parser(typer.Context(command)).parse_args(words[len(name.split()) :])
    except typer.TyperException as error:
        return error.format_message()
    missing = [each.name for each in command.params if each.required and not isinstance(given.get(each.name), str)]
    return f"extra {extra}" if extra else f"missing {missing}" if missing and is_whole else None


def mentions(text):
    return [" ".join(found.split()) for found in re.findall(r"`tagatlas\s([^`]+)`", text)]


@pytest.mark.parametrize("line", ["cook", "run --nope", "run --store", "show a b", "crawl --from DAY", "export tags"])
def test_a_wrong_command_would_be_noticed(line):
    [found] = CALL.findall(f"for a in b; do A=1 tagatlas {line}; done")
    assert objection(found)


def test_every_command_in_the_docs_and_in_messages_is_one_that_the_parser_takes():
    lines = {}
    for page in (page for page in PAGES if page.name != "commands.md"):
        prose = FENCED.sub("", text_of(page))
        shell = "\n".join([*blocks(page, "sh"), *re.findall(r"^ {4}(?!`).*", prose, re.MULTILINE)])
        lines |= {(page.name, re.sub(r"[][]", "", line)): False for line in mentions(prose)}
        lines |= {(page.name, line): True for line in CALL.findall(shell.replace("\\\n", " "))}
    for source in (ROOT / "pipeline").rglob("*.py"):
        filled_in = re.sub(r"""\{[^{}\n]*\}""", "VALUE", re.sub(r"""["']\n\s*f?["']""", "", text_of(source)))
        lines |= {(source.name, line.replace("VALUEVALUE", "VALUE")): False for line in mentions(filled_in)}
    assert len(lines) > 50
    assert {where: found for where, is_whole in lines.items() if (found := objection(where[1], is_whole))} == {}


def expanded(script):
    """The variables and arguments of each `tagatlas` in a script, as bash makes them. No other program is found."""
    recorder = """
        command_not_found_handle() { :; }
        tagatlas() {
            for each in ${!TAGATLAS_@}; do printf '%q ' "$each=${!each}"; done; echo
            printf '%q ' "$@"; echo
        }
    """
    environment = {"PATH": "/nowhere", "HOME": str(Path.cwd())}
    done = subprocess.run([shutil.which("bash"), "-c", recorder + script], env=environment, capture_output=True)
    lines = [shlex.split(line) for line in done.stdout.decode().splitlines()]
    calls = zip(lines[::2], lines[1::2], strict=True)
    return [(dict(each.split("=", 1) for each in variables), arguments) for variables, arguments in calls]


@pytest.fixture
def own_photos(scheduler, monkeypatch):
    """The files that the examples name, and a stand-in in case one of them crawls."""
    world = generate_world(seed=1, owners=60)
    photos = pd.DataFrame(world.photos)
    photos.assign(tags=[",".join(row.get("tags") or ()) for row in world.photos]).to_csv("photos.csv", index=False)
    Path("photos").mkdir()
    for row in world.photos[:6]:
        Path(f"photos/{row['photo_id']}.jpg").write_bytes(picture(row))
    monkeypatch.setenv("TAGATLAS_COMPUTE__SCHEDULER", scheduler)
    monkeypatch.setenv("TAGATLAS_VISION__BACKBONE", "gist")
    with serving(world, Quirks()) as stand_in:
        yield {"TAGATLAS_FLICKR__API_URL": stand_in.url, "TAGATLAS_FLICKR__API_KEY": KEY}


def test_the_examples_of_the_readme_and_of_usage_run_in_order(own_photos, monkeypatch):
    pages = [ROOT / "README.md", ROOT / "docs/usage.md"]
    calls = [call for page in pages for script in blocks(page, "sh") for call in expanded(script)]
    assert {"run", "export", "stage"} <= {arguments[0] for _, arguments in calls}
    for variables, arguments in calls:
        if arguments == ["demo"]:  # tests/cli runs it.
            continue
        with monkeypatch.context() as patch:
            for name, value in (variables | own_photos).items():
                patch.setenv(name, value)
            output(*(Collection().status().runs[0].run_id if word == "ID" else word for word in arguments))
    assert Collection().table("tags")
    for code in (code for page in pages for code in blocks(page, "python")):
        exec(code, {})

"""CSV files are read a block at a time, by Arrow where the block is plain."""

from random import Random

import pytest

from pipeline.errors import InputError
from pipeline.importers import delimited, lines
from tests.importers.reading import column, read

PLAIN = ["1", "ann", "x y", '"a,b"', '"say ""so"""', '""', "", "é", '12"', "\0"]
ODD = ['"open', '"Old" geyser', '"two\nlines"', '"\r"', " ", "\xa0", "id", ",", "\n", "\r", '"x" ', "\ufeff"]


def outcome(text):
    try:
        parsed = read("a.csv", text)
    except InputError as error:
        return str(error)
    return (
        parsed.row_numbers.tolist(),
        parsed.damage,
        [column(parsed, name) for name in ("photo_id", "owner_id", "title")],
    )


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_neither_arrow_nor_the_end_of_a_block_changes_a_row(ending, monkeypatch):
    random, taken, plain_columns = Random(0), [], delimited._plain_columns

    def watched(*arguments):
        taken.append(plain_columns(*arguments))
        return taken[-1]

    monkeypatch.setattr(delimited, "LINES_SAMPLED", 3)
    for _ in range(8):
        rows = [",".join(random.choice(ODD if random.random() < 0.07 else PLAIN) for _ in "abc") for _ in range(60)]
        text = ending.join(["id,owner,title", "1,a,b", "2,a,b", *rows])
        monkeypatch.setattr(lines, "BLOCK_LENGTH", len(text))
        monkeypatch.setattr(delimited, "_plain_columns", lambda *_: {})
        expected = outcome(text)
        monkeypatch.setattr(lines, "BLOCK_LENGTH", random.randrange(1, 40))
        monkeypatch.setattr(delimited, "_plain_columns", watched)
        assert outcome(text) == expected
    assert 0.2 < sum(map(bool, taken)) / len(taken) < 0.9


def test_a_long_line_is_named_in_a_later_block():
    with pytest.raises(InputError, match="line 200002: over the limit"):
        read("a.csv", "id,owner\r\n" + "1,a\r\n" * 200_000 + "x" * 1_000_001)


def test_joined_files_bring_their_headers_and_marks():
    parsed = read("a.csv", "\ufeffid,owner\n1,a\n" * 2)
    assert [damage.reason for damage in parsed.damage.values()] == ["the row repeats the header"]
    with pytest.raises(InputError, match="row 3: a second header, with other columns"):
        read("a.csv", "id,owner,lat,lon\n1,a,10,20\nid,owner,lon,lat\n2,a,20,10\n")

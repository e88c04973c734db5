import pyarrow as pa
from hypothesis import example, given
from hypothesis import strategies as st

from pipeline.fusion.titles import MOST_TITLE_WORDS, MOST_WORDS_IN_A_TAG, TitleRuns, title_words

TAGS = ["abab", "aab1", "1", "aaaaa", "aaaaaa"]
PIECES = ["a", "B", "ab", "1", "#", "'", "-", "\u0301", "´", "ﬁ", "\u00a0", " ", " ", " "]
TITLES = st.lists(st.none() | st.lists(st.sampled_from(PIECES), max_size=14).map("".join), max_size=6)


def runs_of(title, length):
    words = title_words(title or "")
    for run in (words[start : start + length] for start in range(len(words) - length + 1)):
        if "".join(run) in TAGS or (length <= 2 and not run[0].isdigit() and not run[-1].isdigit()):
            yield "".join(run), " ".join(run)


@given(TITLES)
@example(["a " * MOST_TITLE_WORDS + "beyond", "ab a", "a ba", "a b a b", "a a b 1"])
def test_runs_are_those_of_each_title_read_alone(titles):
    lengths, shown = range(1, MOST_WORDS_IN_A_TAG + 1), {}
    for length in lengths:
        for key, spaced in (run for title in sorted(filter(None, titles)) for run in runs_of(title, length)):
            shown.setdefault(key, spaced)

    found = TitleRuns.of(pa.chunked_array([titles[:2], titles[2:]], pa.string()), pa.array(TAGS))
    assert list(zip(found.keys.to_pylist(), found.spaced.to_pylist(), strict=True)) == sorted(shown.items())
    for title, row in zip(titles, found.of_photo.toarray(), strict=True):
        keys = {key for length in lengths for key, _ in runs_of(title, length)}
        assert row.tolist() == [key in keys for key in sorted(shown)]

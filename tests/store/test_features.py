"""Files of vectors are joined and erased by processes that know nothing of each other."""

import numpy as np
import pyarrow as pa
import pytest

from pipeline.config import StoreSettings
from pipeline.store.features import Vectors
from pipeline.store.files import Files

# Each job, with the digests that it removes.
JOBS = {
    "join": (Vectors.tidy, ""),
    "erase a": (lambda vectors: vectors.erase(["a"]), "a"),
    "erase b": (lambda vectors: vectors.erase(["b"]), "b"),
}


class MeddledFiles(Files):
    """Calls `meddle` just before its nth write or deletion."""

    def __init__(self, settings, nth, meddle):
        super().__init__(settings)
        self.changes_left, self.meddle = nth, meddle

    def write(self, path, content):
        self.count_change()
        super().write(path, content)

    def delete(self, path):
        self.count_change()
        super().delete(path)

    def count_change(self):
        self.changes_left -= 1
        if self.changes_left == 0:
            self.meddle()


@pytest.mark.parametrize("nth", [1, 2])
@pytest.mark.parametrize("second", JOBS)
@pytest.mark.parametrize("first", JOBS)
def test_jobs_that_overlap_lose_no_vector_and_bring_none_back(tmp_path, first, second, nth):
    settings = StoreSettings(url=str(tmp_path))
    vectors = Vectors(Files(settings), "vectors")
    for digests in ("abc", "de"):
        vectors.add(list(digests), np.array([[ord(digest)] for digest in digests], np.float16))
    (job, erased), (other_job, also_erased) = JOBS[first], JOBS[second]
    files = MeddledFiles(settings, nth, lambda: other_job(vectors))

    job(Vectors(files, "vectors"))

    assert files.changes_left <= 0
    kept = sorted(set("abcde") - {erased, also_erased})
    assert vectors.digests() == set(kept)
    assert vectors.get(pa.array(kept))[0].ravel().tolist() == list(map(ord, kept))

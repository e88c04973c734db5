import platform

import numpy as np
import psutil
import pytest

from pipeline.memory import give_back_memory


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other C libraries keep less")
def test_the_gaps_between_living_arrays_go_back_to_the_system():
    give_back_memory()
    survivors = [np.ones(10_000) for _ in range(2_000)][49::50]
    held = psutil.Process().memory_info().rss
    give_back_memory()
    assert held - psutil.Process().memory_info().rss > 30 * sum(each.nbytes for each in survivors)

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from pipeline.numbering import number_as_met, number_distinct, sorted_distinct


@given(st.lists(st.lists(st.sampled_from(["b", "", "é", "a", None]), max_size=4), max_size=3))
def test_numbers_lead_back_to_the_values_across_chunks(chunks):
    values = pa.chunked_array(chunks, pa.string())
    met = list(dict.fromkeys(values.to_pylist()))
    for number, expected in ((number_as_met, met), (number_distinct, sorted(met, key=lambda v: (v is None, v)))):
        distinct, nums = number(values)
        assert distinct.to_pylist() == expected
        assert [expected[num] for num in nums] == values.to_pylist()


@given(st.lists(st.integers(-3, 3)))
def test_sorted_distinct(numbers):
    assert sorted_distinct(np.array(numbers, int)).tolist() == sorted(set(numbers))

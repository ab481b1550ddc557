"""A run of passing tests reads the same in bulk as it does line by line."""

from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st

from bot.logs.runners import pytest_passes
from tests.logs.reading import read

NAMES = ["t/a.py::test_a", "t/a.py::T::test_b[x y]", "t/b.py::test_c[[1], é]", "t/b.py::test_d[0]"]
NAMES += ["t/b.py::test_e_{'a': 1, 'b': <X: 2>}", "t/b.py::T_{a=1}::test_f"]
WORDS = ["PASSED", "PASSED", "SKIPPED", "XFAIL", "FAILED", "RERUN"]
RESULTS = st.lists(st.tuples(st.sampled_from(NAMES), st.sampled_from(WORDS)), max_size=12)
FORMS = ["{name} {word} [ 50%]", "{name} \n[gw1] [ 50%] {word} {name} "]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(RESULTS, st.sampled_from(FORMS), st.sampled_from(["", "2026-10-02T16:13:02.1234567Z "]))
def test_bulk_reading_changes_nothing(results, form, prefix):
    printed = "\n".join(form.format(name=name, word=word) for name, word in results)
    lines = ["=== test session starts ===", *printed.split("\n")]
    log = "".join(f"{prefix}{line}\n" for line in lines)
    with mock.patch.object(pytest_passes, "read_following"):
        line_by_line = read(log)
    assert read(log) == line_by_line

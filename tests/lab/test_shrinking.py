"""Delta debugging, on made-up tests."""

from hypothesis import given
from hypothesis import strategies as st

from bot.lab.shrinking import shrink

TESTS = tuple(f"test_{number}" for number in range(1000))


@given(st.sets(st.sampled_from(TESTS[:40]), min_size=1, max_size=4))
def test_exactly_the_needed_tests_are_left_in_their_order(needed):
    left = shrink(TESTS[:40], needed.issubset)

    assert left == tuple(each for each in TESTS if each in needed)


def test_one_poisoner_among_a_thousand_takes_few_runs():
    tried = []

    left = shrink(TESTS, lambda tests: tried.append(tests) or "test_3" in tests)

    assert left == ("test_3",)
    assert len(tried) <= 20

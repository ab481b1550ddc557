"""A bug is its error, and not whichever of its tests failed first."""

import pytest

from bot.demo.github import failed
from tests.support.stories import ON_SQLITE, OUT_OF_MEMORY, on_main, on_pull, pytest_log, verdicts

pytestmark = ON_SQLITE

ERROR = "ValueError: the plan has no stage of that name"
TESTS = [f"tests/test_{name}.py::test_large" for name in ("sort", "scan", "join", "copy")]


def failing(numbers, error=ERROR):
    return failed(pytest_log(fails=[TESTS[number] for number in numbers], error=error))


@pytest.mark.parametrize(
    ("error", "here", "verdict"),
    [
        (ERROR, [2, 1, 0], "broken-base"),
        (OUT_OF_MEMORY, [1], "broken-base"),
        (ERROR, [3, 2, 1], "new"),
    ],
)
async def test_the_base_has_the_error_in_any_order_of_its_tests(bot, repo, error, here, verdict):
    await on_main(bot, repo, {"test": failing([0, 1, 2], error)})
    pull, _ = await on_pull(bot, repo, {"test": failing(here, error)})
    assert verdicts(pull) == [verdict]


@pytest.mark.parametrize(("error", "entries"), [(ERROR, 1), ("assert 3 == 4", 2)])
async def test_one_error_in_two_shards_is_one_entry(bot, repo, error, entries):
    shards = {f"test (shard {number})": failing([number], error) for number in (1, 2)}
    pull, _ = await on_pull(bot, repo, shards)
    assert (verdicts(pull), pull.report.count("### New")) == (["new", "new"], entries)
    assert TESTS[1] in pull.report and TESTS[2] in pull.report

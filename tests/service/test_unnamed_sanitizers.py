"""Which clean runs close a sanitizer's issue, when compute-sanitizer does not name its tool."""

import pytest

from bot.demo.github import failed, passed
from tests.support.stories import CAPTURED, ON_SQLITE, RACE, WRITE, configure, gtest, on_main

pytestmark = ON_SQLITE

BUGS = {
    "initcheck": (CAPTURED / "initcheck_mean_shifted_lines.log", "MeanTest.Columns"),
    "synccheck": (CAPTURED / "synccheck_invalid_mask.log", "BarrierTest.CountValid"),
    "racecheck": (RACE, "FragmentTest.ManyFragments"),
}
BANNER = "========= COMPUTE-SANITIZER\n"
NO_ERRORS = "========= ERROR SUMMARY: 0 errors\n"
NO_HAZARDS = "========= RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)\n"
NO_LEAKS = "========= LEAK SUMMARY: 0 bytes leaked in 0 allocations\n"
NOT_ATTACHED = "========= Error: No attachable process found. compute-sanitizer timed-out.\n"
UNNAMED = BANNER + "{tests}" + NO_ERRORS
RACECHECK = BANNER + "{tests}" + NO_HAZARDS

CASES = {
    "initcheck": ("initcheck", UNNAMED, "closed"),
    "synccheck": ("synccheck", UNNAMED, "closed"),
    "racecheck": ("racecheck", RACECHECK, "closed"),
    "racecheck with no summary of its own": ("racecheck", UNNAMED, "closed"),
    "one of several tools": ("initcheck", RACECHECK + UNNAMED, "closed"),
    "another tool": ("initcheck", "+ compute-sanitizer --tool memcheck ./T\n" + UNNAMED, "open"),
    "the default tool": ("initcheck", "+ compute-sanitizer ./T\n" + UNNAMED, "open"),
    "racecheck's summary": ("initcheck", RACECHECK, "open"),
    "memcheck's summary": ("initcheck", BANNER + "{tests}" + NO_LEAKS + NO_ERRORS, "open"),
    "memcheck's report": ("initcheck", UNNAMED + WRITE.read_text(), "open"),
    "no sanitizer": ("initcheck", "{tests}", "open"),
    "a sanitizer that checked nothing": ("initcheck", BANNER + "{tests}" + NOT_ATTACHED, "open"),
}


@pytest.mark.parametrize(("tool", "log", "state"), CASES.values(), ids=CASES)
async def test_a_clean_run_is_of_the_tool_that_its_job_showed(bot, repo, tool, log, state):
    configure(repo, "rerun: {auto: false}\n")
    report, test = BUGS[tool]
    for _ in range(2):
        await on_main(bot, repo, {"sanitize": failed(report)})
    [issue] = repo.issues
    for _ in range(3):
        await on_main(bot, repo, {"sanitize": passed(log.replace("{tests}", gtest(passes=[test])))})
    assert issue.state == state

"""An excuse covers only what it explains."""

import pytest

from bot.demo.github import cancelled, failed, lost, passed
from tests.support.stories import (
    DISK_FULL,
    ON_SQLITE,
    OUT_OF_MEMORY,
    advises,
    assertion,
    findings,
    flip_on_main,
    gtest,
    on_main,
    on_pull,
    pytest_log,
    success,
    verdicts,
)

pytestmark = ON_SQLITE

PARAMETERS = [f"tests/test_sort.py::test_sizes[{n}]" for n in range(49)]
TESTS = [f"tests/test_{n % 7}.py::test_case_{n}" for n in range(401)]
# The suite, the error, and how many of the suite's tests main fails.
SUITES = {
    "48 more parameters": (PARAMETERS, "assert 3 == 4", 1),
    "30 more out of memory": (TESTS[:31], OUT_OF_MEMORY, 1),
    "one more than 400": (TESTS, "ValueError: the plan has no stage of that name", 400),
}


def failing(count, tests, error):
    return {"test": failed(pytest_log(fails=tests[:count], passes=tests[count:], error=error))}


@pytest.mark.parametrize(("wider", "verdict"), [(True, "new"), (False, "broken-base")])
@pytest.mark.parametrize(("tests", "error", "on_base"), SUITES.values(), ids=SUITES)
async def test_the_base_excuses_only_the_tests_that_it_fails(
    bot, repo, tests, error, on_base, wider, verdict
):
    await on_main(bot, repo, failing(on_base, tests, error))
    pull, run = await on_pull(bot, repo, failing(len(tests) if wider else on_base, tests, error))
    assert (verdicts(pull)[0], advises(pull, "Fix"), run.reruns) == (verdict, wider, [])


@pytest.mark.parametrize(("here", "verdict"), [(49, "new"), (1, "flaky")])
async def test_a_flake_excuses_only_the_parameters_that_flipped(bot, repo, here, verdict):
    await flip_on_main(bot, repo, failing(1, PARAMETERS, "assert 3 == 4")["test"])
    pull, _ = await on_pull(bot, repo, failing(here, PARAMETERS, "assert 3 == 4"))
    assert verdicts(pull) == [verdict]


def races(*lines):
    reports = [
        f"========= Error: Race reported between Write access at sum()+0x80 in runtime.cu:{line}\n"
        f"=========     and Read access at sum()+0xa0 in runtime.cu:{line + 2} [64 hazards]\n"
        "========= \n"
        for line in lines
    ]
    return {"racecheck": failed("========= COMPUTE-SANITIZER\n" + "".join(reports))}


@pytest.mark.parametrize(
    ("lines", "verdict"),
    [((10, 30), "new"), ((14,), "broken-base"), ((10,), "broken-base")],
    ids=["a second race", "the old race, moved", "the old race"],
)
async def test_a_race_on_main_does_not_excuse_a_second_in_its_kernel(bot, repo, lines, verdict):
    await on_main(bot, repo, races(10))
    pull, _ = await on_pull(bot, repo, races(*lines), files=["src/runtime.cu"])
    assert verdicts(pull) == [verdict]


OLD_DRIVER = (
    "CUDA error at src/runtime.cu:13: 35 cudaErrorInsufficientDriver"
    " CUDA driver version is insufficient for CUDA runtime version\n"
)


def matrix(broken):
    """Six jobs on three pools, of which the first `broken` find the driver too old."""
    jobs = [(pool, python) for pool in ("a100", "h100", "l4") for python in ("3.11", "3.13")]
    return {
        f"test ({pool}, {python})": (
            failed(OLD_DRIVER, labels=[pool]) if index < broken else passed(labels=[pool])
        )
        for index, (pool, python) in enumerate(jobs)
    }


@pytest.mark.parametrize(
    ("file", "broken", "verdict", "reruns"),
    [
        ("dependencies.yaml", 6, "new", 0),
        ("src/change.cu", 6, "new", 0),
        ("dependencies.yaml", 1, "infrastructure", 1),
    ],
)
async def test_a_machine_fault_that_follows_one_change_across_pools_is_that_changes(
    bot, repo, file, broken, verdict, reruns
):
    await on_main(bot, repo, matrix(0))
    pull, run = await on_pull(bot, repo, matrix(broken), files=[file])
    assert (verdicts(pull), len(run.reruns), repo.issues) == ([verdict], reruns, [])


@pytest.mark.parametrize(("others", "verdict"), [(0, "new"), (6, "infrastructure")])
async def test_it_is_the_machines_if_they_fail_others_too(bot, repo, others, verdict):
    pull, _ = await on_pull(bot, repo, matrix(6), files=["dependencies.yaml"])
    await on_pull(bot, repo, matrix(others), author="author-2")
    assert verdicts(pull) == [verdict]


@pytest.fixture
def read_only(monkeypatch):
    """Stop reading a log after as many bytes as a text has."""
    return lambda text: monkeypatch.setattr("bot.logs.reader.MAX_LOG_BYTES", len(text))


@pytest.mark.parametrize(
    ("whole", "verdict", "reruns"), [(False, "unknown", 0), (True, "infrastructure", 1)]
)
async def test_a_machine_fault_in_a_log_read_in_part_earns_no_rerun(
    bot, repo, read_only, whole, verdict, reruns
):
    log = DISK_FULL + "Cleaning up.\n" * 9
    read_only(log * 2 if whole else DISK_FULL)
    pull, run = await on_pull(bot, repo, {"test": failed(log, raw=True)})
    assert (verdicts(pull), len(run.reruns)) == ([verdict], reruns)


@pytest.mark.parametrize(("whole", "verdict", "reruns"), [(False, "new", 0), (True, "flaky", 1)])
async def test_a_flake_in_a_log_read_in_part_earns_no_rerun(
    bot, repo, read_only, whole, verdict, reruns
):
    await flip_on_main(bot, repo, assertion())
    flake = gtest(fails=["Sort.Stable"])
    log = flake + "Cleaning up.\n" * 9
    read_only(log * 2 if whole else flake)
    pull, run = await on_pull(bot, repo, {"test": failed(log, raw=True)})
    assert (verdicts(pull), len(run.reruns)) == ([verdict], reruns)


VAGUE = "Segmentation fault (core dumped)\n"


@pytest.mark.parametrize(
    ("log", "job", "verdict"),
    [
        (VAGUE, "examples", "new"),
        (VAGUE, "test", "broken-base"),
        (f"[ RUN      ] Sort.Big\n{VAGUE}", "examples", "broken-base"),
    ],
    ids=["in another job", "in the same job", "naming its test, in another job"],
)
async def test_a_vague_failure_excuses_nothing_outside_its_job(bot, repo, log, job, verdict):
    await on_main(bot, repo, {"test": failed(log)})
    pull, _ = await on_pull(bot, repo, {job: failed(log)})
    assert verdicts(pull) == [verdict]


@pytest.mark.parametrize(
    ("file", "edits_it"), [("tests/runtime_tests.cpp", True), ("src/change.cu", False)]
)
async def test_a_change_that_edits_a_flaky_test_is_told_so(bot, repo, file, edits_it):
    await flip_on_main(bot, repo, assertion())
    pull, _ = await on_pull(bot, repo, {"test": assertion()}, files=[file])
    assert ("edits" in pull.report, verdicts(pull)) == (edits_it, ["new" if edits_it else "flaky"])


@pytest.mark.parametrize(("job", "verdict"), [("arm64", "broken-base"), ("amd64", "new")])
async def test_another_workflows_job_excuses_only_its_own_configuration(bot, repo, job, verdict):
    nightly = {"test (arm64)": assertion(), "test (amd64)": success()}
    await on_main(bot, repo, nightly, workflow="Nightly", event="schedule")
    pull, _ = await on_pull(bot, repo, {f"test ({job})": assertion()})
    assert verdicts(pull) == [verdict]


@pytest.mark.parametrize(("wheel", "verdict"), [(cancelled(), "broken-base"), (success(), "new")])
async def test_a_job_that_said_nothing_on_the_base_is_no_job_more(bot, repo, wheel, verdict):
    await on_main(bot, repo, {"conda": success(), "wheel": success()})
    await on_main(bot, repo, {"conda": assertion(), "wheel": wheel})
    pull, _ = await on_pull(bot, repo, {"conda": assertion(), "wheel": assertion()})
    assert verdicts(pull) == [verdict]


@pytest.mark.parametrize(("jobs", "verdict"), [(["conda"], "flaky"), (["conda", "wheel"], "new")])
async def test_a_flake_of_one_job_does_not_cover_two_other_families(bot, repo, jobs, verdict):
    await flip_on_main(bot, repo, assertion(), job="asan")
    pull, _ = await on_pull(bot, repo, dict.fromkeys(jobs, assertion()))
    assert verdicts(pull) == [verdict]


@pytest.mark.parametrize(("parameter", "verdict"), [(0, "flaky"), (1, "new")])
async def test_a_flaky_parameter_does_not_cover_another(bot, repo, parameter, verdict):
    await flip_on_main(bot, repo, failed(pytest_log(fails=PARAMETERS[:1])))
    pull, run = await on_pull(
        bot, repo, {"test": failed(pytest_log(fails=[PARAMETERS[parameter]]))}
    )
    assert (verdicts(pull), len(run.reruns)) == ([verdict], 1)


@pytest.mark.parametrize("command", ["mark {} flaky timing", "mute {} benign"])
async def test_a_mark_or_a_mute_does_not_cover_more_tests(bot, repo, command):
    first, _ = await on_pull(bot, repo, failing(1, PARAMETERS, "assert 3 == 4"))
    await first.say("maintainer", "/warpwatch " + command.format(findings(first.report)[0][0]))
    pull, _ = await on_pull(bot, repo, failing(1, PARAMETERS, "assert 3 == 4"))
    wider, _ = await on_pull(bot, repo, failing(49, PARAMETERS, "assert 3 == 4"))
    assert (verdicts(pull) in (["flaky"], ["muted"]), verdicts(wider)) == (True, ["new"])


@pytest.mark.parametrize(
    ("other", "verdict"), [(lost(), "new"), (failed(DISK_FULL), "infrastructure")]
)
async def test_one_unrelated_fault_elsewhere_makes_no_outage(bot, repo, other, verdict):
    await on_pull(bot, repo, {"test": other}, author="author-2")
    pull, _ = await on_pull(bot, repo, {f"test ({n})": failed(DISK_FULL) for n in "abcd"})
    assert verdicts(pull) == [verdict]

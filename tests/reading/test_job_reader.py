"""A job's log, notes and test reports, read together through the child process."""

from types import SimpleNamespace

import pytest

from bot.ci.job_reader import JobReader
from bot.models.errors import NotFoundError
from bot.models.runs import JobNotes, Outcome
from bot.reading.child import Readers


async def stream(text):
    if text is None:
        raise NotFoundError("The job has no log")
    yield text.encode()


async def read(log, *, outcome=Outcome.FAILED, notes=(), reports=()):
    async def job_notes(*_):
        return JobNotes(lines=notes, failed=True)

    async def job_reports(*_):
        for report in reports:
            yield stream(report)

    system = SimpleNamespace(notes=job_notes, reports=job_reports, log=lambda *_: stream(log))
    async with Readers() as readers:
        reader = JobReader(system, readers, None, None, ())
        return (await reader.read(SimpleNamespace(outcome=outcome, step_failed=False))).reading


def report(*parameters):
    failure = '<failure message="assert 1 == 2">E   assert 1 == 2</failure>'
    case = '<testcase classname="t.test_a" name="test_x[{}]">' + failure + "</testcase>"
    return f'<testsuite name="pytest">{"".join(map(case.format, parameters))}</testsuite>'


async def test_a_cause_has_the_failed_tests_of_all_the_jobs_reports():
    (cause,) = (await read("Tests failed.\n", reports=[report(1, 2), report(3)])).causes
    assert cause.failed_tests == tuple(f"t/test_a.py::test_x[{n}]" for n in (1, 2, 3))
    assert cause.runner == "pytest"


async def test_a_green_job_says_what_it_ran():
    log = (
        "=== test session starts ===\nt/test_a.py .. [100%]\n=== 2 passed in 1.00s ===\n"
        "=== test session starts ===\nt/test_b.py::test_x PASSED\n=== 1 passed in 1.00s ===\n"
    )
    reading = await read(log, outcome=Outcome.PASSED)
    assert (reading.passed, reading.finished_files) == ({"t/test_b.py::test_x"}, {"t/test_a.py"})
    assert reading.listed_by == ("pytest",)


@pytest.mark.parametrize(
    "note",
    [
        "The job was not acquired by Runner of type hosted even after multiple attempts",
        "The job was not acquired by Runner of type self-hosted even after multiple attempts",
        "The job has exceeded the maximum execution time while awaiting a runner for 24h0m0s",
        "This request was automatically failed because there were no enabled runners online to"
        " process the request for more than 1 days.",
        "The job was not started because it repeatedly failed to be acquired (5 attempts).",
    ],
)
async def test_a_job_that_no_runner_took_earns_a_rerun(note):
    reading = await read(None, notes=(note,))
    assert [cause.kind for cause in reading.causes] == ["infrastructure"]
    assert reading.retry


@pytest.mark.parametrize(
    "note",
    [
        "The job was not started because recent account payments have failed or your spending"
        " limit needs to be increased. Please check the 'Billing & plans' section in your settings",
        "The job was not started because your account is locked due to a billing issue.",
    ],
)
async def test_a_job_that_was_refused_over_billing_earns_none(note):
    reading = await read(None, notes=(note,))
    assert not reading.retry
    assert note[:60] in reading.causes[0].excerpt

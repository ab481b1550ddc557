"""Failures that no parser knows: what is shown of them, and which of them are one bug."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.logs.reader import read_log
from bot.models.findings import Kind
from bot.models.signatures import CustomSignature
from tests.logs.reading import actions, kinds, read, step

CHATTER = "".join(f"request {n} served\n" for n in range(120))


def cause_of(output, command="ci/run.sh", exit_code=1):
    (cause,) = read(actions(step(command, output, exit_code)), failed=True).causes
    return cause


def traceback(exception):
    return f'Traceback (most recent call last):\n  File "load.py", line 3, in load\n{exception}\n'


def test_one_error_has_one_fingerprint_whatever_its_time_folder_and_step():
    first = cause_of("2026-01-02 10:00:01,5 ERROR shard 3 of /tmp/a1/data.bin has no footer")
    second = cause_of("2026-03-04 11:12:13,9 ERROR shard 7 of /w/b/data.bin has no footer", "make")
    assert first.fingerprint == second.fingerprint
    assert first.fingerprint != cause_of("ERROR the licence has expired today").fingerprint


def test_a_step_with_no_output_is_vague_and_known_by_its_name():
    first, second = cause_of("", "test -f a.whl"), cause_of("", "test -d docs")
    assert (first.title, first.vague) == ("Failure with no output: Run test -f a.whl", True)
    assert first.fingerprint != second.fingerprint


def test_an_error_far_above_a_verdict_is_shown_with_the_last_lines():
    cause = cause_of(f"error: the schema has no root type\n{CHATTER * 3}BUILD FAILED in 6m")
    assert cause.title == "the schema has no root type"
    assert cause.excerpt.endswith("request 119 served\nBUILD FAILED in 6m")


def test_an_error_far_above_the_end_was_survived():
    cause = cause_of(f"error: the cache is cold\n{CHATTER * 3}")
    assert cause.title == "Failure after: request 119 served"


def test_only_the_failed_step_is_quoted():
    log = actions(step("warm", "error: the cache is cold"), step("pack", "wrote a.tar", 1))
    assert read(log).causes[0].excerpt == "wrote a.tar"


def test_a_long_line_keeps_the_reason_at_its_end():
    cause = cause_of(f"error: while doing {'one step after another, ' * 60}: the key is missing")
    assert cause.excerpt.endswith("the key is missing")


def test_a_network_error_that_the_step_survived_earns_no_rerun():
    output = f"curl: (56) Recv failure: Connection reset by peer\n{CHATTER[:700]}\n"
    reading = read(actions(step("run", output + "error: the graph has a cycle", 1)))
    assert (reading.causes[0].title, reading.retry) == ("the graph has a cycle", False)


def test_a_timeout_shows_where_the_job_hung():
    cause = cause_of("loading\nwaiting for rank 1", exit_code=124)
    assert cause.kind is Kind.TIMEOUT
    assert "waiting for rank 1" in cause.excerpt


def test_a_failed_check_counts_though_later_steps_ran():
    check = step("ci/docs.sh", "##[error]a.py:3:DS04:The summary should end in a stop", 2)
    assert kinds(read(actions(check, step("pytest", "=== 3 passed in 1s ===")))) == ["check"]


def test_a_servers_death_comes_before_its_clients_timeout():
    death = traceback("ValueError: the checkpoint lacks a weight")
    cause = cause_of(death + CHATTER + traceback("TimeoutError: timed out"))
    assert cause.title == "Uncaught ValueError: the checkpoint lacks a weight"


def test_a_custom_test_failure_keeps_its_kind_and_name():
    golden = CustomSignature(name="golden", pattern="differs from golden", kind=Kind.TEST_FAILURE)
    (cause,) = read("frame 3 differs from golden", signatures=[golden], failed=True).causes
    assert (cause.kind, cause.title) == (Kind.TEST_FAILURE, "golden")


NAMES = st.lists(st.from_regex(r"[g-m]{3,9}", fullmatch=True), min_size=2, max_size=6, unique=True)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(NAMES.flatmap(lambda names: st.tuples(st.just(names), st.permutations(names))))
def test_a_printed_set_has_one_fingerprint_in_any_order(orders):
    def fingerprint(names):
        listed = ", ".join(map(repr, names))
        return cause_of(traceback(f"ValueError: missing {{{listed}}}")).fingerprint

    assert fingerprint(orders[0]) == fingerprint(orders[1]) != fingerprint([*orders[0], "abc"])


PIECES = ["error: ", "Caused by: ", "+ ", "$ ", "\r", "\n", "a.py:3", ":", "{a, b", "FAIL", " "]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=8), max_size=30).map("".join))
def test_a_failed_job_always_has_a_cause_with_a_title(output):
    reading = read_log([output.encode(errors="replace")], failed=True)
    assert reading.causes[0].title
    assert (reading.causes[0].log_line or 0) <= output.count("\n") + output.count("\r") + 1


def test_a_cause_of_several_tests_keeps_each_ones_wrapper():
    def failure(name):
        inner = traceback("RuntimeError: the solver is not available on this device")
        message = "".join(f"E   {line}\n" for line in f"AssertionError: no\n{inner}".splitlines())
        return f"___ {name} ___\n{message}"

    (cause,) = read(f"=== FAILURES ===\n{failure('test_a')}{failure('test_b')}").causes
    assert [dict(parts)["test"] for parts in cause.outer_parts] == ["test_a", "test_b"]


SECRET = "Zx9qLm2Vt7Rb4Kd8"


@pytest.mark.parametrize(
    "output",
    [
        f"+ export API_TOKEN={SECRET}\n+ ./upload {SECRET}",
        f"+ DB_PASSWORD={SECRET}\n{CHATTER * 300}error: the key {SECRET} is wrong",
        f"+ tracker login {SECRET}",
        f"error: cannot reach ci:{SECRET}@tcp(db:3306)/x",
        f"___ test_a ___\napi_token = '{SECRET}'\nE   assert '{SECRET}' == 'x'",
        f"___ test_a ___\nE   assert '{SECRET}' is None\nE    +  where '{SECRET}' = get('A_TOKEN')",
    ],
    ids=["argument", "far below", "login", "address", "fixture", "explained"],
)
def test_a_secret_stays_out_where_it_has_no_label_of_its_own(output):
    cause = cause_of(output)
    assert SECRET[:8] not in repr(cause)
    assert "[redacted]" in cause.excerpt or "*" * len(SECRET) in cause.excerpt


def test_an_address_that_pytest_cut_is_masked():
    first, second = (
        cause_of(f"FAILED t.py::test_a - assert <Buffer...{address}> == 1")
        for address in ("x7f49d8c2f250", "x7f85e2249fd0")
    )
    assert first.fingerprint == second.fingerprint

"""What programs and experiments printed on a real GPU, which `fixtures/experiments` keeps."""

import json
from importlib.resources import files
from itertools import permutations
from pathlib import Path

import pytest

from bot.lab.bench import Bench
from bot.lab.budget import Budget
from bot.lab.commands import Command
from bot.lab.judging import Target
from bot.logs.reader import read_log

OUTPUT = Path(__file__).parents[1] / "fixtures" / "experiments" / "output"
TORCH = ("torch_assert_lost", "torch_assert_captured", "torch_assert_in_host_test")


def replay(bench, log, status=1):
    words = ["sh", "-c", f'cat "$0"; exit {status}', str(OUTPUT / f"{log}.log")]
    return bench.trial(Command.parse(words))


def result(name):
    return json.loads((OUTPUT / f"{name}.json").read_text())


def bench_for(name):
    found = result(name)
    return Bench(Budget(60), Target(test=found["test"], fingerprint=found["fingerprint"]))


@pytest.mark.parametrize("case", ["race", "segfault", "poison"])
@pytest.mark.parametrize("log", ["{}_ci", "{}_ctest.pasted"])
def test_the_job_and_the_pasted_line_show_the_failure_that_was_reproduced(case, log):
    assert replay(bench_for(f"{case}_ctest"), log.format(case), 8).failed


@pytest.mark.parametrize(
    ("log", "test"),
    [
        ("overrun_verbose", "FillTest.PartialBlock"),
        ("overrun_ci", "COPYING_TEST"),
        ("overrun_parallel", "COPYING_TEST"),
    ],
)
def test_a_sanitizer_that_runs_ctest_reports_one_cause_in_its_test(log, test):
    (cause,) = read_log([(OUTPUT / f"{log}.log").read_bytes()]).causes

    assert (cause.function, cause.test) == ("fill_kernel", test)
    assert "compute-sanitizer --tool memcheck" in cause.reproduce


def test_a_sanitizer_that_runs_ctest_shows_a_failure_and_then_its_absence():
    bench = bench_for("overrun_bisect_ctest")

    assert replay(bench, "overrun_verbose", 8).failed
    assert replay(bench, "overrun_clean", 0).passed


@pytest.mark.parametrize(("first", "later"), list(permutations(TORCH, 2)))
def test_a_device_assert_is_one_failure_wherever_its_message_lands(first, later):
    bench = Bench(Budget(60), Target())

    trials = [replay(bench, log) for log in (first, later)]

    assert [each.test for each in trials] == ["python/test_lookup.py::test_mean"] * 2


def test_another_device_assert_is_another_failure(tmp_path):
    bench = Bench(Budget(60), Target())
    replay(bench, "torch_assert_captured")
    text = (OUTPUT / "torch_assert_captured.log").read_text()
    (tmp_path / "other.log").write_text(text.replace("-sizes[i] <= index && index", "stride"))

    trial = replay(bench, tmp_path / "other")

    assert not (trial.failed or trial.passed)


def test_the_demo_replays_what_the_gpu_gave():
    samples = files("bot.demo.samples")
    for sample in (*(samples / "results").iterdir(), samples / "logs" / "race_ci.log"):
        assert sample.read_bytes() == (OUTPUT / sample.name).read_bytes()

"""One run is the failure, a pass of its test, or no evidence."""

import sys

import pytest

from bot.lab.bench import Bench
from bot.lab.budget import Budget
from bot.lab.commands import Command
from bot.lab.judging import Evidence, Target

OLD_PYTEST = """
case $PYTEST_ADDOPTS in
  *--verbosity=1) printf 'test_a.py::test_sum PASSED [100%%]\\n' ;;
  *) printf '.  [100%%]\\n' ;;
esac
echo '1 passed in 0.01s'
"""


def trial(bench, fault, *words):
    return bench.trial(Command.parse([f"FAULT={fault}", *words]))


@pytest.mark.parametrize(
    ("fault", "arguments", "evidence"),
    [
        ("steady", [], Evidence.FAILURE),
        ("none", ["--gtest_brief=1"], Evidence.PASS),
        ("parameter", [], Evidence.PASS),
        ("skipped", [], Evidence.NONE),
        ("other", [], Evidence.NONE),
        ("crash", [], Evidence.NONE),
        ("none", ["--gtest_filter=Host.*"], Evidence.NONE),
    ],
)
def test_the_status_does_not_decide(gtest, fault, arguments, evidence):
    bench = Bench(Budget(60), Target())
    trial(bench, "steady", gtest)

    assert trial(bench, fault, gtest, *arguments).evidence is evidence


def test_a_pytest_inside_a_script_names_what_it_passes_and_skips(copy_faults):
    script = ["sh", "-c", '"$0" -m pytest -q "$1"', sys.executable, copy_faults("test_copy.py")]
    bench = Bench(Budget(60), Target(test="test_gathers"))

    passed, skipped = trial(bench, "none", *script), trial(bench, "skipped", *script)

    assert (passed.evidence, passed.inferred) == (Evidence.PASS, False)
    assert skipped.evidence is Evidence.NONE


def test_a_pytest_that_still_prints_marks_is_made_verbose(folder):
    assert trial(Bench(Budget(60), Target(test="test_sum")), "", "sh", "-c", OLD_PYTEST).passed


@pytest.mark.parametrize(("is_same_code", "evidence"), [(True, "FAILURE"), (False, "NONE")])
def test_other_strings_are_the_same_failure_only_on_the_same_code(folder, is_same_code, evidence):
    script = ("sh", "-c", "echo \"FAILED test_a.py::test_says - assert '$FAULT' == 'hi'\"; exit 1")
    bench = Bench(Budget(60), Target())
    trial(bench, "one text", *script)
    bench.is_same_code = is_same_code

    assert trial(bench, "another", *script).evidence is Evidence[evidence]

"""The command line as a whole."""

from importlib.metadata import version

import pytest

from bot.cli import COMMANDS
from tests.support.cli import warpwatch


def test_version():
    assert warpwatch("--version").out == f"warpwatch {version('warpwatch')}\n"


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_is_listed_and_loads(name):
    assert f"  {name} " in warpwatch("--help").out
    done = warpwatch(name, "--help")
    assert (done.status, done.out.split()[:3]) == (0, ["Usage:", "warpwatch", name])


def test_a_misspelt_command_gets_a_suggestion():
    done = warpwatch("analyse", "job.log")
    assert done.status == 2
    assert "Did you mean 'analyze'?" in done.err

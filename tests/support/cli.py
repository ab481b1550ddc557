"""Runs the command line in this process."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

import pytest

from bot.cli import main


@dataclass
class Done:
    status: int
    out: str
    err: str

    @property
    def logs(self):
        return json.loads(self.out)["logs"]


def warpwatch(*args):
    with (
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as err,
        pytest.raises(SystemExit) as exit_,
    ):
        main([str(arg) for arg in args])
    return Done(exit_.value.code, out.getvalue(), err.getvalue())

"""Talks to the Actions runner: inputs, outputs, the step's summary and workflow commands."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path

from bot.render.annotations import workflow_command


def given(name: str) -> str:
    """Return an input. It comes through the environment, so that no shell ever reads it."""
    return os.environ.get(f"WARPWATCH_INPUT_{name.upper()}", "").strip()


def set_outputs(**values: object) -> None:
    """Set outputs, each of which is one line of our own."""
    _append("GITHUB_OUTPUT", "".join(f"{name}={value}\n" for name, value in values.items()))


def summarise(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", f"{markdown}\n")


def warn(message: str) -> None:
    print(workflow_command("warning", message, title="Warpwatch"), flush=True)


def error(message: str) -> None:
    print(workflow_command("error", message, title="Warpwatch"), flush=True)


@contextmanager
def commands_stopped() -> Iterator[None]:
    """Make the runner treat whatever is printed as text, and never as a workflow command.

    Errors go to standard output meanwhile, since the runner keeps no order between the two.
    """
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    try:
        with redirect_stderr(sys.stdout):
            yield
    finally:
        print(f"\n::{token}::", flush=True)


def _append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8", errors="replace") as file:
        file.write(text)

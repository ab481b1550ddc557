"""The `run` mode: `warpwatch run`, with a token that the tested command does not get."""

import os
import re
import shlex
from pathlib import Path

from bot.action import runner
from bot.cli.exit_codes import CANNOT_RUN
from bot.cli.run import run
from bot.render.controls import for_a_job_log

_OWN_VARIABLES = ("WARPWATCH_INPUT_", "WARPWATCH_PYTHON", "INPUT_TOKEN")
"""Some runners, such as `act`, also put a composite action's inputs in its steps' environment."""
# This matches quoted or escaped text that a shell would take literally.
_QUOTED = re.compile(r"""'[^']*'|"(?:\\.|\$(?![\w{(])|[^"\\$`])*"|\\.""")
_SHELL_SYNTAX = re.compile(r"[|&;<>()$`\n]")


def main() -> int:
    line, token = runner.given("command"), runner.given("token")
    file, config = runner.given("quarantine"), runner.given("config")
    folder = runner.given("directory") or "."
    for name in [name for name in os.environ if name.startswith(_OWN_VARIABLES)]:
        del os.environ[name]
    try:
        words = _words(line)
        if config and not file:
            raise ValueError("config: it counts only beside `quarantine`")
        files = [Path(each).absolute() if each else None for each in (file, config)]
        os.chdir(folder)
    except ValueError as error:
        runner.error(str(error))
        return CANNOT_RUN
    except OSError as error:
        runner.error(f"directory: {folder}: {error.strerror}")
        return CANNOT_RUN
    # The step's own script does not show the command, and the reader needs it.
    print(for_a_job_log(f"$ {shlex.join(words)}"), flush=True)
    return run(words, files[0], files[1], token=token)


def _words(line: str) -> list[str]:
    """Split a command as a shell would, and refuse what only a shell could do."""
    line = line.replace("\\\n", "")
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise ValueError(f"command: {str(error).lower()}") from None
    if not words:
        raise ValueError("command: give the command that runs the tests")
    if _SHELL_SYNTAX.search(_QUOTED.sub("", line)):
        raise ValueError(
            "command: no shell reads it, so give one command, or a script that has more"
        )
    return words

"""The pass of the `sync` mode."""

import os

from bot import cli
from bot.action import runner


def main() -> None:
    with runner.commands_stopped():  # An error can quote a branch's or a job's name.
        cli.main(["sync", os.environ.get("GITHUB_REPOSITORY", "")])

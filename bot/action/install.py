"""Installs this copy of Warpwatch into a folder of its own, and prints the program's path.

It runs before anything is installed, so it imports only the standard library.
"""

import argparse
import os
import shlex
import subprocess
import sys
import venv
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
OLDEST_PYTHON = (3, 11)
# A job's settings for its own packages would pin ours, or send them elsewhere. NVIDIA's images set
# `PIP_CONSTRAINT`, for one. The settings that say where packages come from still hold.
_JOB_PIP_SETTINGS = ("PIP_CONSTRAINT", "PIP_REQUIREMENT", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT")


def install(folder: Path, *, full: bool) -> Path:
    venv.create(folder, with_pip=True, symlinks=True)
    python = folder / "bin" / "python"
    light = ("--no-deps", "--requirement", str(SOURCE / "requirements-light.txt"))
    pins = ("--constraint", str(SOURCE / "constraints.txt"))
    # A job imports few of the modules, so compiling them all would only take time and room.
    _pip(python, "install", "--no-compile", *pins, *(() if full else light), str(SOURCE))
    _pip(python, "uninstall", "--yes", "--quiet", "pip", "setuptools")  # They take 20 MB.
    # With -I, the job's `PYTHONPATH` reaches the tests that we start, but not our own imports.
    program = folder / "bin" / "warpwatch"
    program.write_text(f'#!/bin/sh\nexec {shlex.quote(str(python))} -I -m bot.cli "$@"\n')
    return program


def _pip(python: Path, *arguments: str) -> None:
    kept = {
        name: value
        for name, value in os.environ.items()
        if name not in _JOB_PIP_SETTINGS and not name.startswith("PYTHON")
    }
    subprocess.run(
        [python, "-I", "-m", "pip", "--quiet", "--disable-pip-version-check", *arguments],
        env=kept | {"PIP_USER": "0"},
        stdin=subprocess.DEVNULL,
        stdout=sys.stderr,
        check=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Install Warpwatch with only the packages that a job's commands need."
    )
    parser.add_argument("folder", type=Path, help="where to make the virtual environment")
    parser.add_argument("--full", action="store_true", help="install what every command needs")
    options = parser.parse_args()
    if sys.version_info < OLDEST_PYTHON:
        parser.exit(2, "Warpwatch needs Python 3.11 or later.\n")
    try:
        print(install(options.folder.absolute(), full=options.full))
    except subprocess.CalledProcessError:
        parser.exit(2, "Warpwatch could not be installed: pip failed.\n")
    except OSError as error:
        parser.exit(2, f"Warpwatch could not be installed: {error}\n")


if __name__ == "__main__":
    main()

"""The `analyze` mode: one job's output becomes its summary, annotations and outputs."""

import glob
import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bot.action import runner
from bot.action.checkout import repo_paths
from bot.cli.analyze import CAUSE_FOUND
from bot.cli.analyze_sources import is_url, read_sources
from bot.cli.check_config import read_config
from bot.cli.exit_codes import CANNOT_RUN
from bot.config import CONFIG_PATH, Config
from bot.config_file import ConfigError
from bot.logs.secrets import redact
from bot.models.findings import Finding
from bot.reading.streams import STDIN
from bot.render.analysis import Entry
from bot.render.analysis_json import render_json
from bot.render.analysis_markdown import render_markdown
from bot.render.analysis_text import render_text
from bot.render.annotations import MAX_ANNOTATIONS, annotations
from bot.render.terminal import WIDTH

MAX_FINGERPRINTS = 1000  # A job's outputs may take 1 MB in all.
# These are the values of `job.status` and `steps.ID.outcome`. With None, the log decides.
_STATUSES = {"success": 0, "failure": 1, "": None, "cancelled": None, "skipped": None}


class InputError(ValueError):
    """One of the Action's inputs is missing or malformed."""


def main() -> int:
    """Return the status of `warpwatch analyze`. The Action ignores it unless it is to fail."""
    checkout = Path(runner.given("checkout")).absolute()
    try:
        status, sources = _status(runner.given("status")), _sources(runner.given("path"))
    except InputError as error:
        runner.error(str(error))
        return CANNOT_RUN
    config, problems = _config(checkout)
    with runner.commands_stopped():
        entries, skipped = read_sources(sources, config, status)
        print(render_text(entries, colour=False, width=WIDTH))
    problems += [f"{entry.source}: {entry.error}" for entry in entries if entry.error]
    for problem in problems[:MAX_ANNOTATIONS]:
        runner.warn(redact(problem))
    causes = report(entries, skipped, checkout)
    return CANNOT_RUN if problems else CAUSE_FOUND if causes else 0


def report(entries: list[Entry], skipped: Sequence[str], checkout: Path) -> list[Finding]:
    """Write the summary, the annotations and the outputs, and return the distinct causes."""
    distinct: dict[str, Finding] = {}
    for cause in (cause for entry in entries for cause in entry.reading.causes):
        distinct.setdefault(cause.fingerprint, cause)
    causes = list(distinct.values())
    runner.summarise(render_markdown(entries))
    files = {cause.file for cause in causes[:MAX_ANNOTATIONS] if cause.file}
    for line in annotations(causes, repo_paths(files, checkout)):
        print(line)
    json = Path(tempfile.mkdtemp(dir=os.environ.get("RUNNER_TEMP")), "warpwatch.json")
    json.write_text(render_json(entries, skipped=skipped))
    failing = [entry for entry in entries if entry.reading.causes or entry.error]
    runner.set_outputs(
        causes=len(causes),
        fingerprints=" ".join(list(distinct)[:MAX_FINGERPRINTS]),
        retry="true" if failing and all(entry.reading.retry for entry in failing) else "false",
        json=json,
    )
    return causes


def _status(given: str) -> int | None:
    if re.fullmatch(r"-?[0-9]{1,10}", given):
        return int(given)
    if given.lower() not in _STATUSES:
        raise InputError("status: expected an exit status, success, failure or cancelled")
    return _STATUSES[given.lower()]


def _sources(given: str) -> list[str]:
    """Expand each line. A pattern may match nothing, as a build that fails writes no reports."""
    lines = [os.path.expanduser(line.strip()) for line in given.splitlines() if line.strip()]  # noqa: PTH111
    if not lines:
        raise InputError("path: name the files, folders or patterns to analyse")
    found = [path for line in lines for path in _expanded(line)] or lines
    # Whatever a file is called, it is neither standard input nor an address.
    named = [f"./{path}" if path == STDIN or is_url(path) else path for path in found]
    # A pattern such as `logs/**` matches a folder and also all that is in it.
    places = {Path(path).absolute(): path for path in named}
    return [path for place, path in places.items() if places.keys().isdisjoint(place.parents)]


def _expanded(line: str) -> list[str]:
    if os.path.lexists(line) or glob.escape(line) == line:
        return [line]
    return sorted(glob.glob(line, recursive=True))  # noqa: PTH207 (`Path.glob` takes no full path)


def _config(checkout: Path) -> tuple[Config | None, list[str]]:
    """Return the config, or else its problems. The built-in signatures work without it."""
    named = runner.given("config")
    file = Path(named) if named else checkout / CONFIG_PATH
    if not (named or file.is_file()):
        return None, []
    try:
        return read_config(file), []
    except OSError as error:
        return None, [f"{file}: {error.strerror}"]
    except ConfigError as error:
        return None, [f"{file}: {error.problems[0]}"]

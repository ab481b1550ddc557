"""`warpwatch run`. Only a command that fails makes it import the reader or ask GitHub."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from bot.cli.exit_codes import CANNOT_RUN
from bot.lab.quarantine.list_file import MAX_BYTES, ListError, parse_list
from bot.lab.quarantine.relay import CancelledError, Ended, Relay
from bot.models.exit_statuses import SIGNAL_BASE
from bot.models.quarantine import Quarantined
from bot.render.controls import for_a_job_log

if TYPE_CHECKING:
    from bot.config import Config
    from bot.lab.quarantine.deciding import Rules


def command(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="-- COMMAND...",
            help="How the job runs its tests: a GoogleTest or Catch2 program, ctest, pytest, or "
            "any script.",
        ),
    ],
    file: Annotated[
        Path | None,
        typer.Option(
            "--quarantine",
            metavar="FILE",
            help="A fingerprint a line, then `steady` for one that always fails. By default the "
            "list is the repository's quarantined issues, read with GITHUB_TOKEN and "
            "GITHUB_REPOSITORY.",
        ),
    ] = None,
    config_file: Annotated[
        Path | None,
        typer.Option(
            "--config",
            metavar="FILE",
            help="With --quarantine, a warpwatch.yml whose signatures gave those fingerprints.",
        ),
    ] = None,
) -> None:
    """Run a job's tests, pass their output through, and retry the quarantined failures.

    Exits 0 if the job should pass, 2 if the file cannot be read or the command cannot be started,
    and otherwise with the command's own status.
    """
    if config_file and not file:
        hint = "the issues' fingerprints come from the default branch's config"
        raise typer.BadParameter(f"it needs --quarantine, since {hint}", param_hint="--config")
    raise typer.Exit(run(words, file, config_file, token=os.environ.get("GITHUB_TOKEN", "")))


def run(words: Sequence[str], file: Path | None, config_file: Path | None, *, token: str) -> int:
    """Return the status for the job. The command sees `token` only if it is in a variable."""
    listed = _read_list(file) if file else None
    config = None
    if config_file:
        from bot.cli.check_config import load

        config = load(config_file, status_if_invalid=CANNOT_RUN)
    relay, variables = Relay(), dict(os.environ)
    with relay.passing_signals():
        try:
            first = _run_first(relay, words, variables)
        except CancelledError:
            return SIGNAL_BASE + (relay.cancelled_by or 0)
        with closing(first.copy):
            if not first.status or relay.cancelled_by:
                return first.status
            from bot.lab.quarantine.deciding import decide
            from bot.logs.quarantine.notices import PREFIX

            rules = _from_issues(relay, token) if listed is None else _from_file(listed, config)
            return decide(
                relay,
                words,
                variables,
                first,
                rules=rules,
                say=lambda line: relay.say(PREFIX + for_a_job_log(line)),
            )


def _run_first(relay: Relay, words: Sequence[str], variables: Mapping[str, str]) -> Ended:
    rest, own = list(words), {}
    while rest and (assigned := re.fullmatch(r"(?s)([A-Za-z_]\w*)=(.*)", rest[0], re.ASCII)):
        own[assigned[1]] = assigned[2]
        del rest[0]
    if not rest or not rest[0]:
        _refuse("give the command that runs the tests, after --")
    try:
        return relay.run(rest, {**variables, **own})
    except OSError as error:
        is_a_line = " " in rest[0] and len(rest) == 1
        hint = ". No shell reads the command, so drop its quotes or put it in sh -c" * is_a_line
        _refuse(f"cannot run {rest[0]}: {error.strerror}{hint}")


def _read_list(file: Path) -> tuple[Quarantined, ...]:
    try:
        with file.open("rb") as opened:
            return parse_list(opened.read(MAX_BYTES + 1))
    except OSError as error:
        _refuse(f"{file}: {error.strerror}")
    except ListError as error:
        _refuse(f"{file}: {error}")


def _from_file(listed: Sequence[Quarantined], config: "Config | None") -> "Rules":
    from bot.lab.quarantine.deciding import Rules

    notes = [] if listed else ["nothing is forgiven, because the file lists no failure."]
    return Rules(listed, config.signatures if config else (), notes)


def _from_issues(relay: Relay, token: str) -> "Rules":
    from datetime import UTC, datetime

    from bot.github.in_a_job import JobApi, JobApiError
    from bot.github.quarantine_list import read_list, read_signatures
    from bot.lab.quarantine.deciding import Rules

    try:
        api = JobApi.from_variables(os.environ, token, check=relay.check)
        listed, notes = read_list(api, now=datetime.now(UTC))
        if not listed:
            return Rules(notes=[*notes, "nothing is forgiven, because no failure is quarantined."])
        return Rules(listed, read_signatures(api), notes)
    except JobApiError as error:
        return Rules(notes=[f"nothing is forgiven, because the list could not be read: {error}."])
    except CancelledError:
        return Rules()


def _refuse(problem: str) -> NoReturn:
    typer.echo(for_a_job_log(f"warpwatch: {problem}"), err=True)
    raise typer.Exit(CANNOT_RUN)

"""Takes a failed command from its first run to the summary and the status of `warpwatch run`."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bot.lab.quarantine.launcher import GaveUpError, Launcher, shell_message
from bot.lab.quarantine.ledger import Ledger
from bot.lab.quarantine.relay import CancelledError, Ended, Relay
from bot.lab.quarantine.retrying import Retrying
from bot.logs.quarantine.notices import Notice
from bot.models.quarantine import Quarantined
from bot.models.signatures import CustomSignature


@dataclass(frozen=True)
class Rules:
    """What is quarantined, and the signatures that those fingerprints were computed with."""

    listed: Sequence[Quarantined] = ()
    signatures: Sequence[CustomSignature] = ()
    notes: Sequence[str] = ()
    """Sentences for the summary, such as why the list could not be had."""


def decide(
    relay: Relay,
    words: Sequence[str],
    variables: Mapping[str, str],
    first: Ended,
    *,
    rules: Rules,
    say: Callable[[str], None],
) -> int:
    """Return 0 if every failure is forgiven, and else the command's own status."""
    ledger = Ledger.of(rules.listed)
    launcher = Launcher(relay, words, variables, signatures=rules.signatures, say=say)
    status = first.status
    try:
        run = launcher.read(launcher.command, first) if rules.listed else None
        if run and any(map(ledger.is_covered, run.results.failures)):
            relay.end_output()
        if message := shell_message(first, launcher.command.words):
            relay.say(message)
        say(Notice.FAILED.worded(status))
        if run:
            with tempfile.TemporaryDirectory(prefix="warpwatch-") as scratch:
                Retrying(launcher, ledger, Path(scratch)).settle(run)
    except GaveUpError as error:
        ledger.doubt(str(error))
    except OSError as error:
        ledger.doubt(f"a temporary file could not be used: {error.strerror}")
    except CancelledError:
        pass
    if relay.cancelled_by:
        lines = [Notice.DOUBT.worded("the run was cancelled.")]
    else:
        lines, status = [*rules.notes, *ledger.summary()], 0 if ledger.passes else status
    for line in (*lines, Notice.EXITS.worded(status)):
        say(line)
    return status

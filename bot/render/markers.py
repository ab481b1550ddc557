"""The hidden markers in what we post. Scripts rely on their form."""

import hashlib
import re
from datetime import UTC, datetime
from urllib.parse import quote, unquote

from bot.models.machines import Machines
from bot.models.quarantine import Quarantine, Quarantined
from bot.models.verdicts import Verdict

REPORT = "<!-- warpwatch:report -->"
SEEN_IN_CI = "<!-- warpwatch:seen -->"
ANY_REPLY = "<!-- warpwatch:reply "
ANY_OUTAGE = "<!-- warpwatch:sick "
BLOCK_BEGIN = "<!-- warpwatch:begin -->"
BLOCK_END = "<!-- warpwatch:end -->"

_QUARANTINED = re.compile(r"(?m)^<!-- warpwatch:quarantined (\S+) until (\d{1,10})( steady)? -->")
_QUARANTINE = re.compile(r"(?m)^<!-- warpwatch:quarantine by (\S+) at (\d{1,10}) for (\S*) -->")
MAX_REASON = 200  # Each character may take twelve in a marker.


def finding(fingerprint: str, verdict: Verdict) -> str:
    return f"<!-- warpwatch:finding {fingerprint} {verdict} -->"


def issue(fingerprint: str) -> str:
    return f"<!-- warpwatch:issue {fingerprint} -->"


def tracked_in(body: str) -> tuple[str, ...]:
    """Return the fingerprints in our block of an issue, the one that it is named after first."""
    return tuple(re.findall(r"(?m)^<!-- warpwatch:issue (\S+) -->", block_of(body)))


def quarantined(failure: Quarantined) -> str:
    until = int(failure.until.timestamp()) if failure.until else 0
    steady = " steady" if failure.steady else ""
    return f"<!-- warpwatch:quarantined {failure.fingerprint} until {until}{steady} -->"


def quarantined_in(body: str) -> tuple[Quarantined, ...]:
    """Return the failures that our block of an issue lists as quarantined, lapsed or not."""
    return tuple(
        Quarantined(
            fingerprint=fingerprint,
            steady=bool(steady),
            until=datetime.fromtimestamp(int(until), UTC),
        )
        for fingerprint, until, steady in _QUARANTINED.findall(block_of(body))
    )


def quarantine(of: Quarantine) -> list[str]:
    """Return the markers that `run` reads, and from which a lost history gets the quarantine."""
    by, reason = (quote(text, safe="") for text in (of.by, of.reason[:MAX_REASON]))
    head = f"<!-- warpwatch:quarantine by {by} at {int(of.at.timestamp())} for {reason} -->"
    return [head, *map(quarantined, of.failures)]


def quarantine_in(body: str) -> Quarantine | None:
    failures, head = quarantined_in(body), _QUARANTINE.search(block_of(body))
    if not (head and failures and failures[0].until):
        return None
    return Quarantine(
        by=unquote(head[1]),
        reason=unquote(head[3]),
        at=datetime.fromtimestamp(int(head[2]), UTC),
        until=failures[0].until,
        failures=failures,
    )


def block_of(body: str) -> str:
    """Return what lies between the markers of our block in an issue's body."""
    return body.partition(BLOCK_BEGIN)[2].partition(BLOCK_END)[0]


def broken_config(breakage: str) -> str:
    return f"<!-- warpwatch:config {_hashed(breakage)[:12]} -->"


def outage(machines: Machines, *, since: datetime) -> str:
    """Return the marker of one outage. A pool's name is untrusted, so it is hashed."""
    digest = _hashed(f"{machines.key} {since.timestamp()}")
    return f"{ANY_OUTAGE}{digest[:12]} -->"


def reply(key: str) -> str:
    """Return the marker by which we find our reply if GitHub's answer to posting it was lost."""
    return f"{ANY_REPLY}{_hashed(key)[:16]} -->"


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()

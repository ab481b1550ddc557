"""What "flaky" means, for verdicts, issues, the dashboard, chat and the backfill's summary."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from bot.models.facts import Sighting
from bot.models.findings import Kind
from bot.models.text import Text
from bot.models.verdicts import Marked, MarkedAs
from bot.triage import evidence
from bot.triage.flips import can_flip

FLAKY_WINDOW = timedelta(days=30)  # A flake that has been quiet for longer is taken as fixed.
FLAKE_MAX_FAILURES = 3  # Even a 20% flake fails three times in a row less than 1% of the time.


@dataclass(frozen=True)
class Flakiness:
    """Why a fingerprint is flaky."""

    evidence: Text
    proof: Sequence[Sighting]
    """The fewest sightings that show it."""


def why_flaky(
    kind: Kind, flips: Iterable[Sighting], isolated_failures: Sequence[Sighting], *, now: datetime
) -> Flakiness | None:
    if not can_flip(kind):
        return None
    recent = [flip for flip in flips if flip.at >= now - FLAKY_WINDOW]
    if tracked := [flip for flip in recent if flip.branch or flip.merged_into]:
        return Flakiness(evidence.flipped_on_branch(tracked, FLAKY_WINDOW), tracked[:1])
    isolated = [each for each in isolated_failures if each.at >= now - FLAKY_WINDOW]
    if len(isolated) >= 2:  # A single one may be a bug and its revert.
        return Flakiness(evidence.comes_and_goes(isolated, FLAKY_WINDOW), isolated[:2])
    if len(pulls := one_per_author(recent)) >= 2:
        return Flakiness(evidence.flipped_on_pulls(pulls, FLAKY_WINDOW), pulls[:2])
    return None


def counts_as_flaky(marked: Marked | None, why: Flakiness | None) -> bool:
    """Say whether a fingerprint is flaky. A maintainer's mark outranks `why_flaky`'s evidence."""
    return marked.mark is MarkedAs.FLAKY if marked else bool(why)


def one_per_author(sightings: Iterable[Sighting]) -> list[Sighting]:
    """Return each independent author's earliest flip, or else their earliest sighting."""
    on_pulls = (each for each in sightings if each.pull and each.author)
    trusted = (each for each in on_pulls if not (each.stranger or each.stacked))
    ordered = sorted(trusted, key=lambda each: (each.flip_url is None, each.at, each.url))
    by_author = {each.author: each for each in reversed(ordered)}
    return sorted(by_author.values(), key=lambda each: each.pull or 0)

"""What "flaky" means, for verdicts, issues, the dashboard, chat and the backfill's summary."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from bot.models.facts import Sighting
from bot.models.findings import Kind
from bot.models.text import Text
from bot.models.verdicts import Marked, MarkedAs
from bot.triage import evidence
from bot.triage.flips import can_flip

FLAKY_WINDOW = timedelta(days=30)  # A flake that has been quiet for longer is taken as fixed.


def why_flaky(
    kind: Kind,
    flips: Iterable[Sighting],
    isolated_failures: Sequence[Sighting],
    *,
    now: datetime,
    pull: int | None = None,
) -> Text:
    """Return the evidence that a fingerprint is flaky, if any. Flips on `pull` do not count."""
    if not can_flip(kind):
        return ()
    recent = [flip for flip in flips if flip.at >= now - FLAKY_WINDOW]
    others = [flip for flip in recent if flip.pull is None or flip.pull != pull]
    if tracked := [flip for flip in others if flip.branch or flip.merged_into]:
        return evidence.flipped_on_branch(tracked, FLAKY_WINDOW)
    isolated = [each for each in isolated_failures if each.at >= now - FLAKY_WINDOW]
    if len(isolated) >= 2:  # A single one may be a bug and its revert.
        return evidence.comes_and_goes(isolated, FLAKY_WINDOW)
    if len(pulls := one_per_author(others)) >= 2:
        return evidence.flipped_on_pulls(pulls, FLAKY_WINDOW)
    return ()


def counts_as_flaky(marked: Marked | None, why: Text) -> bool:
    """Say whether a fingerprint is flaky. A maintainer's mark outranks `why_flaky`'s evidence."""
    return marked.mark is MarkedAs.FLAKY if marked else bool(why)


def one_per_author(sightings: Iterable[Sighting]) -> list[Sighting]:
    """Return each pull request author's earliest flip, or else their earliest sighting."""
    ordered = sorted(sightings, key=lambda each: (each.flip_url is None, each.at, each.url))
    by_author = {each.author: each for each in reversed(ordered) if each.pull and each.author}
    return sorted(by_author.values(), key=lambda each: each.pull or 0)

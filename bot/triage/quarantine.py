"""What can be quarantined, what the label on an issue means, and when we offer a quarantine."""

from dataclasses import replace
from datetime import datetime

from bot.models.findings import Kind
from bot.models.issues import IssueFacts
from bot.models.quarantine import Ending, FlakeCost, Labelling, Quarantine
from bot.triage.issues.closing import is_steady, still_shows_it

COSTLY_JOBS = 3  # By now the flake is a habit, and people have begun to rerun without looking.
COSTLY_SECONDS = 2 * 3600  # Fewer jobs count too, if they are this long.


def can_be_quarantined(kind: Kind) -> bool:
    """Say whether a kind is a running test's failure, which is all that a quarantine covers.

    Any other kind leaves the change untested, or is nobody's bug.
    """
    return kind.is_from_a_run


def fails_every_run(facts: IssueFacts) -> bool:
    """Say whether a failure may be tolerated with no pass. A vague one may hide any other bug."""
    jobs = [job for job in facts.affected_jobs if not job.retired]
    always = is_steady(facts) and bool(jobs) and all(map(still_shows_it, jobs))
    return always and not facts.finding.vague


def is_costly(cost: FlakeCost) -> bool:
    return cost.jobs >= COSTLY_JOBS or (cost.jobs > 1 and cost.seconds >= COSTLY_SECONDS)


def with_its_end(quarantine: Quarantine, *, is_open: bool, now: datetime) -> Quarantine:
    """End a quarantine whose issue is closed, or whose time is up."""
    if quarantine.ended or (is_open and now < quarantine.until):
        return quarantine
    return replace(quarantine, ended=Ending.LAPSED if is_open else Ending.CLOSED)


def without_the_label(quarantine: Quarantine) -> Quarantine:
    """Return the quarantine of an issue that does not have the label now.

    It is lifted if the issue had the label, whoever took it off. Otherwise we have yet to put the
    label on.
    """
    ended = quarantine.ended or (Ending.LIFTED if quarantine.has_label else None)
    return replace(quarantine, ended=ended, has_label=False)


def with_the_label(
    stored: Quarantine | None,
    listed: Quarantine | None,
    labelling: Labelling,
    *,
    is_ours: bool,
    can_write: bool,
) -> Quarantine | None:
    """Return the known quarantine that a label stands for, or None if it asks for a new one.

    `listed` is the one in the issue's block, which a lost or restored history may not have.
    `is_ours` and `can_write` are about whoever put the label on.
    """
    if stored and stored.labelling == labelling.id:
        return replace(stored, has_label=True)
    if listed and (stored is None or listed.at > stored.at):
        stored = listed
    if stored is None or stored.labelling is not None:
        return None
    if stored.ended:  # It ended before we had seen its own label's event.
        return replace(stored, labelling=labelling.id) if stored.has_label and is_ours else None
    if is_ours or can_write:
        return replace(stored, has_label=True, labelling=labelling.id)
    return None if stored.has_label or stored is listed else stored


def has_a_label_to_write(quarantine: Quarantine) -> bool:
    """Say whether the label is missing from a quarantine in force, or left on an ended one."""
    return quarantine.has_label == bool(quarantine.ended)

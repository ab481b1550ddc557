"""What a tracking issue says of its quarantine."""

from bot.models.issues import IssueView
from bot.models.quarantine import Ending, Quarantine
from bot.models.text import Code, Text, counted, job_hours, some_of
from bot.render import markers

MAX_NAMED = 10


def marks(view: IssueView) -> list[str]:
    held = view.quarantine
    return markers.quarantine(held) if held and not (held.ended or view.fixed) else []


def state(view: IssueView) -> Text:
    """Say who quarantined which failures, why and until when, or how that ended."""
    if (held := view.quarantine) is None:
        return ()
    who = (Code(held.by), f" on {held.at.date()}")
    match Ending.CLOSED if view.fixed and not held.ended else held.ended:
        case None if held.failures:
            why = (": ", Code(held.reason), ".") if held.reason else (", by the label.",)
            until = f"until {held.until.date()}, or until this issue closes. It was set by "
            return (until, *who, *why, *_covers(held, view))
        case None:
            return ("none. The label covers only failures of a running test.",)
        case Ending.LAPSED:
            return (f"lapsed on {held.until.date()}, so this failure blocks merges again.",)
        case Ending.LIFTED:
            return ("lifted. It had been set by ", *who, ".")
        case Ending.CLOSED:
            return ("ended with this issue's closing. It had been set by ", *who, ".")
        case Ending.REFUSED:
            return ("none. ", *who, " put the label on, but that takes write access.")
        case Ending.UNSAFE_ISSUE:
            return ("none. This issue's author lacks write access, and could edit what it covers.",)


def cost(view: IssueView) -> Text:
    if view.cost is None or view.fixed:
        return ()
    jobs, pulls, hours = view.cost.jobs, view.cost.pulls, view.cost.seconds / 3600
    where = f", on {counted(pulls, 'pull request')}" if pulls else ""
    time = f", and cost {job_hours(hours)}" if round(hours, 1) else ""
    when = f"In the {view.cost.days} days to {view.now.date()}"
    return (f"{when} it failed {counted(jobs, 'job')}{where}{time}.",)


def _covers(held: Quarantine, view: IssueView) -> Text:
    text: Text = ()
    for steady, rule in ((False, "must still pass on a retry"), (True, "failed every run then")):
        if names := [Code(each.fingerprint) for each in held.failures if each.steady == steady]:
            verb = " It tolerates " if steady else " It covers "
            text += (verb, *some_of(names, most=MAX_NAMED), f", which {rule}.")
    covered = {each.fingerprint for each in held.failures}
    if set(view.facts.fingerprints) - covered:
        text += (" Failures that have joined this issue since are not covered.",)
    return text

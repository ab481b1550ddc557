"""Says why a failure has no tracking issue. `opening.py` has the rules that this explains."""

from bot.models.findings import Kind
from bot.models.issues import IssueFacts
from bot.models.text import Code, Text
from bot.models.verdicts import Marked
from bot.triage.issues.opening import UNKNOWN_RUNS, can_be_filed, why_open


def why_unfiled(facts: IssueFacts, marked: Marked | None) -> Text:
    """Return a clause that can follow "No issue:", for a failure with no decision on record."""
    kind, sightings = facts.finding.kind, facts.sightings
    if kind.is_machine:
        return ("a machine fault gets an alert, and only once its runner or pool is sick",)
    if not can_be_filed(kind):
        return ("a failed check, such as a linter's, is left to the change that fails it",)
    if all(each.stranger for each in sightings):
        return ("only a newcomer's unmerged pull request has shown it, which can print anything",)
    if all(each.backfilled or each.stranger for each in sightings):
        return ("it has been seen only in past runs, which Warpwatch learned from afterwards",)
    if why_open(facts, marked):
        return ("nothing showed that it was still there when Warpwatch was free to open one",)
    if kind is Kind.UNKNOWN:
        return (f"an unknown cause must fail {UNKNOWN_RUNS} runs of a tracked branch to get one",)
    if facts.tracked:
        branch = Code(facts.tracked[0].branch or "")
        return ("it has failed only one run of ", branch, ", and is not known to be flaky")
    if len({each.pull for each in sightings}) < 2:
        return ("only one pull request has shown it, so it may be that change's own",)
    return ("no tracked branch has shown it, and it is neither flaky nor failing many authors",)

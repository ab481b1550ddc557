"""The evidence for each verdict, in sentences that a person can follow by their links."""

from collections.abc import Sequence
from datetime import timedelta

from bot.models.facts import (
    BaseHistory,
    BaseMatch,
    BranchResult,
    JobAttempt,
    LogState,
    Sighting,
    VerdictFacts,
)
from bot.models.findings import Finding
from bot.models.text import Code, Link, Number, Text, commit, counted, listed, times
from bot.models.verdicts import Marked, Muted

MAX_PULLS = 3  # Each reference leaves a backlink on that pull request.


def marked(override: Marked) -> Text:
    return (Code(override.by), f" marked it {override.mark}: ", Code(override.reason), ".")


def muted(override: Muted) -> Text:
    return (Code(override.by), f" muted it on {override.at:%Y-%m-%d}: ", Code(override.reason), ".")


def unknown(finding: Finding, job: JobAttempt) -> Text:
    if job.log is LogState.MISSING:
        return ("The job left no log, or its log has expired.",)
    if job.log is not LogState.READ:
        return ("Its log could not be read.",)
    if job.summary.ends_early:
        return ("The log stops before the job did, and shows no cause.",)
    step = job.summary.failed_step
    if finding.excerpt:
        what = ("Step ", Code(step)) if step else ("The job",)
        return (*what, " failed, and its output fits no known kind of failure.")
    if step:
        return ("Step ", Code(step), " failed, and the log does not say why.")
    return ("The log does not say why.",)


def machine(hits: Sequence[JobAttempt]) -> Text:
    runners = sorted({hit.runner for hit in hits if hit.runner})
    if len(runners) == 1:
        return ("The machine or its network failed, on runner ", Code(runners[0]), ".")
    return ("The machine or its network failed.",)


def sick_machines(hits: Sequence[JobAttempt]) -> Text:
    return (*machine(hits), " The same machines were failing other changes too.")


def machine_fault_repeats(hits: Sequence[JobAttempt]) -> Text:
    return (
        f"It looks like a machine fault, but it struck {times(len(hits))} on this commit, on "
        "machines that are not known to be failing, so this change probably causes it.",
    )


def broken_base(base: BaseHistory, broken: BranchResult, fixed: BranchResult | None) -> Text:
    branch, where = Code(base.branch), _matched(base, broken)
    if fixed is None:
        return (
            branch,
            " ",
            Link("has it too", broken.url),
            " at ",
            commit(broken.sha),
            *where,
            ".",
        )
    return (
        *(branch, " ", Link("had it", broken.url), " at ", commit(broken.sha), *where, ", and "),
        *(
            Link("is clean", fixed.url),
            " again. Update your branch: a rerun would use the old code.",
        ),
    )


def flipped_on_branch(flips: Sequence[Sighting], window: timedelta) -> Text:
    latest = flips[0]
    place: Text = (
        (Code(latest.branch),) if latest.branch else (*_pulls([latest]), " (since merged)")
    )
    often = f" on one commit {times(len(flips))} in {window.days} days, "
    last = "last on " if len(flips) > 1 else "on "
    return ("It ", *_failed_then_passed(latest), often, last, *place, ".")


def comes_and_goes(failures: Sequence[Sighting], window: timedelta) -> Text:
    links = (Link("one run", failures[0].url), " and ", Link("another", failures[1].url))
    return (
        *("On ", Code(failures[0].branch or ""), " it failed ", *links),
        f" in {window.days} days, each between two runs that were clean.",
    )


def flipped_on_pulls(flips: Sequence[Sighting], window: timedelta) -> Text:
    return (
        *(f"Within {window.days} days it ", *_failed_then_passed(flips[0]), " on one commit of "),
        *("each of ", *_pulls(flips), ", by different authors."),
    )


def failed_repeatedly(facts: VerdictFacts) -> Text:
    how = "with no pass since" if facts.recovered else "and never passed"
    return (f"But here it has failed {times(len(facts.streak))} {how}: that is no flake.",)


def intermittent(facts: VerdictFacts, flip: Sighting) -> Text:
    earlier = facts.pull is not None and flip.sha != facts.pull.head_sha
    verdict: Text = (
        marked(facts.marked)
        if facts.marked
        else ("It is not a known flake, so this change may have brought it.",)
    )
    return (
        *("It ", *_failed_then_passed(flip), " on ", commit(flip.sha)),
        *(", an earlier push," if earlier else "", " with no change to the code. ", *verdict),
        " A pass does not show that it is gone.",
    )


def widespread(sightings: Sequence[Sighting]) -> Text:
    failed = Link("also failed", sightings[0].url)
    return ("It ", failed, " on ", *_pulls(sightings), ", by other authors, within 2 days.")


def new(facts: VerdictFacts) -> Text:
    return (*_against_base(facts), *_test_order(facts))


def _against_base(facts: VerdictFacts) -> Text:
    base = facts.base
    if base is None:
        return ("Nothing shows it to be a flake or a machine fault.",)
    known = [*base.before[-1:], *base.after]
    if not known:
        return ("There is no history of this job on ", Code(base.branch), " to compare with.")
    result = known[0]
    where = (" at ", commit(result.sha), *_matched(base, result))
    if result.present and (passed := len(facts.jobs & result.clean_jobs)):
        showed = (Code(base.branch), " ", Link("showed it", result.url), " at ", commit(result.sha))
        return (*showed, f", but passed {passed} of the jobs that fail here.")
    if result.present:
        return (Code(base.branch), " ", Link("showed it once", result.url), *where, ".")
    return (Code(base.branch), " ", Link("was clean", result.url), *where, ".")


def _test_order(facts: VerdictFacts) -> Text:
    passed = facts.other_order
    if passed is None and not facts.finding.order_dependent:
        return ()
    link = Link("passed", passed.url) if passed else "passed"
    return (" It depends on test order: it ", link, " under another shuffle seed.")


def _matched(base: BaseHistory, result: BranchResult) -> Text:
    match base.match:
        case BaseMatch.JOB:
            return (", in the same job",)
        case BaseMatch.FAMILY:
            return (", in ", Code(result.job), " of the same job family")
        case BaseMatch.FINGERPRINT:
            return (", in another job, ", Code(result.job))


def _failed_then_passed(flip: Sighting) -> Text:
    return (Link("failed", flip.url), ", then ", Link("passed", flip.flip_url or flip.url))


def _pulls(sightings: Sequence[Sighting]) -> Text:
    numbers = [Number(each.pull) for each in sightings if each.pull]
    if len(numbers) > MAX_PULLS:
        return listed([*numbers[:MAX_PULLS], counted(len(numbers) - MAX_PULLS, "other")])
    return listed(numbers)

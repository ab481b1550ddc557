"""The evidence for each verdict, in sentences that a person can follow by their links."""

from collections.abc import Sequence
from datetime import timedelta

from bot.models.facts import BranchResult, JobAttempt, LogState, Sighting
from bot.models.findings import Finding
from bot.models.privacy import any_private_to
from bot.models.quarantine import Covered
from bot.models.text import Code, Link, Number, Text, commit, counted, from_log, listed, times
from bot.models.verdict_facts import BaseHistory, BaseMatch, VerdictFacts
from bot.models.verdicts import Judgement, Marked, Muted
from bot.triage.passes import needs_reading
from bot.triage.privacy.names import bare_test

MAX_PULLS = 3  # Each reference leaves a backlink on that pull request.
_ORDINALS = ("one test", "a second", "a third")
ONLY_DOCUMENTATION = (
    " This pull request edits only documentation, so it is unlikely to be the cause.",
)


def marked(override: Marked) -> Text:
    return (Code(override.by), f" marked it {override.mark}: ", Code(override.reason), ".")


def muted(override: Muted) -> Text:
    return (Code(override.by), f" muted it on {override.at:%Y-%m-%d}: ", Code(override.reason), ".")


def quarantined(held: Covered) -> Text:
    why = (": ", Code(held.reason)) if held.reason else ()
    return (Code(held.by), f" quarantined it until {held.until.date()}", *why, ".")


def quarantined_on_base(held: Covered, base: BaseHistory, latest: BranchResult) -> Text:
    still = (Code(base.branch), " ", Link("has it", latest.url), " at ", commit(latest.sha))
    return (*still, ", and has not passed since. ", *quarantined(held))


def unknown(finding: Finding, job: JobAttempt) -> Text:
    if job.log is LogState.MISSING:
        return ("The job left no log, or its log has expired.",)
    if job.log is not LogState.READ:
        return ("Its log could not be read.",)
    if job.summary.ends_early:
        return ("The log stops before the job did, and shows no cause.",)
    step = job.summary.failed_step and from_log(job.summary.failed_step, job.private_to)
    if finding.excerpt:
        what = ("Step ", step) if step else ("The job",)
        return (*what, " failed, and its output fits no known kind of failure.")
    if step:
        return ("Step ", step, " failed, and the log does not say why.")
    return ("The log does not say why.",)


def machine(hits: Sequence[JobAttempt]) -> Text:
    runners = sorted({hit.runner for hit in hits if hit.runner})
    if len(runners) == 1:
        runner = from_log(runners[0], any_private_to(hits))
        return ("The machine or its network failed, on runner ", runner, ".")
    return ("The machine or its network failed.",)


def sick_machines(hits: Sequence[JobAttempt]) -> Text:
    return (*machine(hits), " The same machines were failing other changes too.")


def broken_base(base: BaseHistory, failures: Sequence[BranchResult], *, mended: bool) -> Text:
    text = _base_had_it(base, failures)
    if not (mended and base.mended):
        return text
    again = (Link("passed again", base.mended.url), " at ", commit(base.mended.sha))
    return (*text, " It ", *again, ". Update your branch: a rerun would use the old code.")


def mended_near_base(base: BaseHistory) -> Text:
    broken, clean = base.before[-1], base.after[0]
    return (
        *(Code(base.branch), " ", Link("had it", broken.url), " at ", commit(broken.sha)),
        *(" and ", Link("passed", clean.url), " at ", commit(clean.sha), ". This run is based on "),
        *(commit(base.commit.sha), ", between the two, and may lack the fix."),
    )


def vetoed(
    excuse: Judgement, base_results: Sequence[tuple[BaseHistory, Sequence[BranchResult]]]
) -> Text:
    """Give the part of an excuse's evidence that stays true once the excuse has been vetoed."""
    for base, failures in base_results:
        if failures:
            return _base_had_it(base, failures)
    is_machine = excuse.rule == "machine-fault"
    return ("It looks like a machine fault.",) if is_machine else excuse.evidence


def more_tests(tests: Sequence[str], hits: Sequence[JobAttempt]) -> Text:
    others = f" and {counted(len(tests) - 1, 'other')}" if len(tests) > 1 else ""
    test = from_log(tests[0], any_private_to(hits), Code(bare_test(tests[0])))
    return ("here it also fails ", test, others)


def edits(file: str) -> Text:
    return (" This pull request edits ", Code(file), ".")


def wanders(flips: Sequence[Sighting]) -> Text:
    links = listed(Link(word, flip.url) for word, flip in zip(_ORDINALS, flips, strict=False))
    return (
        "The same error strikes whichever test is running. On other changes it failed ",
        *(*links, ", and each then passed with no change to the code."),
    )


def flipped_on_branch(flips: Sequence[Sighting], window: timedelta) -> Text:
    latest = max(flips, key=lambda flip: flip.at)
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
    return (f"here it has failed {times(len(facts.streak))} {how}",)


def intermittent(facts: VerdictFacts, flip: Sighting, *, unlikely: bool) -> Text:
    earlier = facts.pull is not None and flip.sha != facts.pull.head_sha
    verdict: Text = (" ", *marked(facts.marked)) if facts.marked else ()
    if not (verdict or unlikely):
        verdict = (" No known flake explains it, so this change may have brought it.",)
    return (
        *("It ", *_failed_then_passed(flip), " on ", commit(flip.sha)),
        *(", an earlier push," if earlier else "", " with no change to the code.", *verdict),
        " A pass does not show that it is gone.",
    )


def widespread(sightings: Sequence[Sighting], window: timedelta) -> Text:
    failed = Link("also failed", sightings[0].url)
    when = f", by other authors, within {window.days} days."
    return ("It ", failed, " on ", *_pulls(sightings), when)


def new(facts: VerdictFacts) -> Text:
    return (*_against_base(facts), *_test_order(facts))


def _against_base(facts: VerdictFacts) -> Text:
    if facts.pull is None or not facts.bases:
        return ("Nothing shows it to be a flake or a machine fault.",)
    base = max(facts.bases, key=lambda each: bool(each.before or each.after))
    branch = Code(base.branch)
    if base.commit.problem:
        return ("It could not be compared with ", branch, f": {base.commit.problem}.")
    if not (nearest := [*base.before[-1:], *base.after]):
        what = "this test in this job" if facts.finding.test else "this job"
        return (f"There was no history of {what} on ", branch, " to compare with.")
    result = nearest[0]
    where = (" at ", commit(result.sha), *_matched(base, result), ".")
    if result.present:
        return (branch, " ", Link("showed it once", result.url), *where)
    unread = needs_reading(facts.finding, result.job)
    return (branch, " ", Link("passed" if unread else "was clean", result.url), *where)


def _base_had_it(base: BaseHistory, failures: Sequence[BranchResult]) -> Text:
    branch = Code(base.branch)
    result = base.at_commit if base.at_commit in failures else None
    result = result or failures[0]
    where = (" at ", commit(result.sha), *_matched(base, result))
    had_it = (branch, " ", Link("had it", result.url), *where)
    if result is base.at_commit:
        return (*had_it, ". This run is based on that commit.")
    based_on = (". This run is based on ", commit(base.commit.sha))
    if result not in base.after:
        return (*had_it, *based_on, ", which is later.")
    if not base.before:
        return (
            *had_it,
            *based_on,
            ", which is earlier and was not tested, so probably has it too.",
        )
    last = base.before[-1]
    earlier = (Link("the last result", last.url), " without it, at ", commit(last.sha))
    return (*had_it, *based_on, ", between that and ", *earlier, ", so probably has it too.")


def _test_order(facts: VerdictFacts) -> Text:
    passed = facts.other_order
    if passed is None and not facts.finding.order_dependent:
        return ()
    link = Link("passed", passed.url) if passed else "passed"
    return (" It depends on test order: it ", link, " under another shuffle seed.")


def _matched(base: BaseHistory, result: BranchResult) -> Text:
    job = result.job
    if any(hit.key == job.key for hit in base.hits):
        return (", in the same job",)
    if all(hit.workflow != job.workflow for hit in base.hits):
        return (", in ", Code(job.name), " of ", Code(job.workflow))
    if base.match is BaseMatch.FAMILY:
        return (", in ", Code(job.name), " of the same job family")
    return (", in another job, ", Code(job.name))


def _failed_then_passed(flip: Sighting) -> Text:
    return (Link("failed", flip.url), ", then ", Link("passed", flip.flip_url or flip.url))


def _pulls(sightings: Sequence[Sighting]) -> Text:
    numbers = [Number(each.pull) for each in sightings if each.pull]
    if len(numbers) > MAX_PULLS:
        return listed([*numbers[:MAX_PULLS], counted(len(numbers) - MAX_PULLS, "other")])
    return listed(numbers)

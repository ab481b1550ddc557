"""Gives a cause its verdict: the first excuse that no veto stops, or else the blame."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from bot.models.facts import Sighting
from bot.models.findings import Kind
from bot.models.text import Text
from bot.models.verdict_facts import VerdictFacts
from bot.models.verdicts import Assessment, Awaits, Judgement, NextStep, Verdict
from bot.triage import evidence
from bot.triage.branches import mended_near_base
from bot.triage.diffs import edited_file, edits_only_documentation, logged_files
from bot.triage.excuses import (
    Excuse,
    excuses,
    flips_here,
    may_be_wandering,
    widespread_pulls,
    without_the_change,
)
from bot.triage.passes import needs_reading
from bot.triage.vetoes import Veto, commits_to_compare, first_veto, repeats_on_machines

# A sighting after this comes too late for a probe, and is alone no reason to edit a comment.
RUN_LASTS = timedelta(hours=1)


def assess(facts: VerdictFacts) -> Assessment:
    in_other_order = facts.other_order is not None
    finding = replace(facts.finding, failed_tests=())  # The sightings keep these.
    judgement = judge(facts)
    return Assessment(
        finding=replace(finding, order_dependent=True) if in_other_order else finding,
        judgement=judgement,
        at=facts.now,
        failures=len(facts.hits),
        seen_elsewhere=_seen_elsewhere(facts),
        passed_in_other_order=in_other_order,
        steady=_is_steady(facts),
        only_documentation=edits_only_documentation(facts),
        quarantined=facts.quarantine is not None,
        base_has_run=all(base.at_commit or (base.before and base.after) for base in facts.bases),
        awaits=_awaits(facts, judgement),
    )


def judge(facts: VerdictFacts) -> Judgement:
    if facts.finding.kind is Kind.UNKNOWN:
        reason = evidence.unknown(facts.finding, facts.hits[-1])
        return Judgement(Verdict.UNKNOWN, "no-known-cause", reason)
    judgement = None
    for excuse in excuses(facts):
        if (vetoed := first_veto(facts, excuse)) is None:
            return _with_diff(facts, excuse.judgement)
        judgement = judgement or _vetoed(facts, excuse, *vetoed)
    if flips := flips_here(facts):
        reason = evidence.intermittent(facts, flips[0], unlikely=edits_only_documentation(facts))
        judgement = Judgement(Verdict.INTERMITTENT, "flipped-here", reason)
    return _with_diff(facts, judgement or _new(facts))


def logs_to_read(facts: VerdictFacts) -> list[int]:
    """Return the passing jobs that the verdict turns on, and whose logs are unread."""
    wandering = may_be_wandering(facts)
    wanted = list(facts.unread_passes)
    for base in (base for base in facts.bases if base.has_shown_it or wandering):
        nearest = [base.at_commit] if base.at_commit else [*base.before[-1:], *base.after[:1]]
        names = {hit.name for hit in base.hits}
        for result in nearest:
            jobs = [j for j in result.jobs if j.name in names] if result.present else [result.job]
            wanted += [job.id for job in jobs if needs_reading(facts.finding, job)][:1]
    return wanted


def depends_on_the_change(facts: VerdictFacts) -> bool:
    """Say whether the changed files can matter, which cost a call to list."""
    kind = facts.finding.kind
    return kind.is_about_the_code or (kind.is_machine and repeats_on_machines(facts))


def unchecked_files(facts: VerdictFacts) -> set[str]:
    """Return the files that must be unedited for an excuse to stand, if the diff is unknown."""
    vetoes = (first_veto(facts, excuse) for excuse in excuses(facts))
    if facts.changed_files is None and any(v and v[0].name == "edits-the-file" for v in vetoes):
        return logged_files(facts)
    return set()


def unchecked_commits(facts: VerdictFacts) -> set[str]:
    """Return the commits that must be without the change for an excuse to stand."""
    for excuse in excuses(facts):
        vetoed = first_veto(facts, excuse)
        if vetoed is None or vetoed[0].name == "shared-code":
            return commits_to_compare(facts, excuse)
    return set()


def may_make_it_widespread(on_pulls: Iterable[Sighting], *, now: datetime) -> bool:
    """Say whether three authors have hit a cause, so that each sees it fail for two others."""
    return len(widespread_pulls(on_pulls, now=now)) >= 3


def _vetoed(facts: VerdictFacts, excuse: Excuse, veto: Veto, why: Text) -> Judgement:
    reason = (*evidence.vetoed(excuse.judgement, excuse.base_results), " But ", *why, ".")
    if facts.finding.kind.is_machine:
        verdict = Verdict.UNKNOWN if veto.name == "read-in-part" else Verdict.NEW
        return Judgement(verdict, veto.name, reason)
    # One failure of one test can always be a flake that has reached a new place.
    just_once = len(facts.hits) == 1 and len(facts.finding.failed_tests) <= 1
    by_chance = just_once and excuse.judgement.verdict is Verdict.FLAKY
    sure = (veto.blames and not by_chance) or (
        veto.name in ("edits-the-file", "mute-lapsed") and _is_steady(facts)
    )
    to_fix = sure and not edits_only_documentation(facts)
    return Judgement(Verdict.NEW, veto.name, reason, NextStep.FIX if to_fix else NextStep.LOOK)


def _new(facts: VerdictFacts) -> Judgement:
    """A cause that nothing excuses is `new`. The author is asked for a fix only if it is theirs."""
    reason = evidence.new(facts)
    if facts.marked:
        reason = (*reason, " ", *evidence.marked(facts.marked))
    if facts.pull and (base := next(filter(mended_near_base, facts.bases), None)):
        reason = evidence.mended_near_base(base)
        return Judgement(Verdict.NEW, "base-mended-nearby", reason, NextStep.UPDATE_BRANCH)
    in_doubt = (
        edits_only_documentation(facts)
        or any(base.commit.problem and base.has_shown_it for base in facts.bases)
        # A change outside the code also breaks a base commit that was once clean.
        or (facts.pull is not None and any(base.still_fails for base in facts.bases))
        or (len(facts.hits) == 1 and _seen_elsewhere(facts) and not _is_steady(facts))
    )
    return Judgement(Verdict.NEW, "no-excuse", reason, NextStep.LOOK if in_doubt else NextStep.FIX)


def _with_diff(facts: VerdictFacts, judgement: Judgement) -> Judgement:
    """Add what the changed files say to the evidence."""
    if judgement.verdict.blames and edits_only_documentation(facts):
        return replace(judgement, evidence=(*judgement.evidence, *evidence.ONLY_DOCUMENTATION))
    file = None if facts.finding.kind.is_machine else edited_file(facts)
    if file and judgement.rule != "edits-the-file":
        return replace(judgement, evidence=(*judgement.evidence, *evidence.edits(file)))
    return judgement


def _seen_elsewhere(facts: VerdictFacts) -> bool:
    """Say whether others have seen the cause too, and in a way that fits a flake."""
    if facts.twice_in_a_row and not facts.flips:
        return False
    under_other_tests = [each for seen in facts.same_symptom.values() for each in seen]
    others = without_the_change(facts, [*facts.elsewhere, *under_other_tests])
    return facts.pull is not None and any(each.at <= facts.now + RUN_LASTS for each in others)


def _is_steady(facts: VerdictFacts) -> bool:
    """Say whether a rerun would fail again. A tool's finding would, and so would a repeated one."""
    kind = facts.finding.kind
    if facts.flips or facts.other_order or facts.finding.order_dependent:
        return False
    return kind.is_build or kind.from_sanitizer or (kind.is_defect and len(facts.streak) > 1)


def _awaits(facts: VerdictFacts, judgement: Judgement) -> Awaits:
    if judgement.verdict in (Verdict.FLAKY, Verdict.INFRASTRUCTURE, Verdict.MUTED):
        return Awaits.A_FAILURE
    for base in facts.bases:
        if not base.at_commit and len(base.after) < 2 and (base.before or base.has_shown_it):
            return Awaits.ANY_RESULT
    return Awaits.A_PASS if any(base.still_fails for base in facts.bases) else Awaits.A_FAILURE

"""An issue is edited only when its story changes, and not when a count or a date does."""

import hashlib
from datetime import timedelta

from bot.models.findings import Kind
from bot.models.issues import IssueView, Told
from bot.triage.issues.closing import CloseDecision

# GitHub keeps a log for 90 days, so a bug that is still there gets a newer link before then.
REFRESH_AFTER = timedelta(days=75)
NEEDED_RUNS_FACTOR = 2  # The clean runs that an issue asks for may drift this far from its text.


def what_it_tells(view: IssueView, decision: CloseDecision, *, title: str) -> Told:
    """Sum up what an issue would now tell a maintainer."""
    story, began = view.story, view.story.regression_range
    gist = (
        (decision.rule, view.clean_everywhere, view.comes_and_goes, view.failing_jobs),
        [(test.key, view.steady and bool(test.mended)) for test in story.tests],
        (sorted(story.jobs), sorted({each.branch or "" for each in view.facts.last_in_each_job})),
        [test.key for test in story.tests if view.steady and test.is_program and test.is_quiet],
        [link.label for link in view.clean_branches],
        began and (began.first_bad.sha, began.last_good, began.differences),
        (view.source.owners, view.mention_owners, view.marked, view.linked, view.experiments),
        () if view.finding.kind is Kind.UNKNOWN else sorted(view.fingerprints),
        [(finding.fingerprint, fixed) for finding, fixed in view.others],
        (view.relations, story.merged_flip and story.merged_flip.pull),
        *(["bisect"] if view.can_bisect else []),
        *(["costly"] if view.cost else []),
        *([len(view.quarantine.failures)] if view.quarantine else []),
    )
    digest = hashlib.sha256(repr(gist).encode()).hexdigest()[:32]
    return Told(gist=digest, title=title, needed=decision.needed, at=view.now)


def is_news(new: Told, old: Told | None, view: IssueView) -> bool:
    if old is None or (new.gist, new.title) != (old.gist, old.title):
        return True
    fewer, more = sorted((old.needed, new.needed))
    return more > fewer * NEEDED_RUNS_FACTOR or view.latest.at - old.at > REFRESH_AFTER

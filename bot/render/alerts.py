"""Words the alerts that go to a repository's Slack channel."""

from collections.abc import Sequence

from bot.models.facts import JobAttempt
from bot.models.findings import Finding
from bot.models.machines import Machines, RunnerJob
from bot.models.messages import Bullets, Excerpt, Message, Part, RerunButton
from bot.models.repos import IssueState, Repo
from bot.models.runs import Outcome, Run
from bot.models.text import Code, Link, Number, Text, commit, counted
from bot.render.naming import located

MAX_CAUSES = 3


def defect(
    repo: Repo, branch: str, finding: Finding, hit: JobAttempt, button: RerunButton | None
) -> Message:
    green = " Its job passed all the same." if hit.outcome is Outcome.PASSED else ""
    parts: list[Part] = [
        ("New defect on ", *_place(repo, branch), ": ", *located(finding), "."),
        ("Seen in ", Link(hit.name, hit.url), " at ", commit(hit.sha), f".{green}"),
    ]
    if finding.excerpt:
        parts.append(Excerpt(finding.excerpt))
    parts.append(("Fingerprint: ", Code(finding.fingerprint)))
    return Message(tuple(parts), button)


def broken(
    repo: Repo, branch: str, run: Run, causes: Sequence[Finding], button: RerunButton
) -> Message:
    lines = [located(cause) for cause in causes[:MAX_CAUSES]]
    if len(causes) > MAX_CAUSES:
        lines.append((f"And {counted(len(causes) - MAX_CAUSES, 'more cause')}",))
    headline = (*_place(repo, branch), " is broken: ", *_run(run, "failed"), ".")
    return Message((headline, Bullets(tuple(lines))), button)


def fixed(branch: str, run: Run) -> Message:
    return Message(((Code(branch), " is green again: ", *_run(run, "passed"), "."),))


def issue_news(number: int, state: IssueState, *, is_new: bool) -> Message:
    if is_new and state is IssueState.OPEN:
        return Message((("Tracked in ", Number(number), "."),))
    return Message((("Its issue, ", Number(number), f", {_ISSUE_NEWS[state]}."),))


def sick(repo: Repo, machines: Machines, faults: Sequence[RunnerJob]) -> Message:
    headline = (
        f"Check {machines.scope} ",
        Code(machines.name),
        ": its latest jobs for ",
        Link(repo.name, repo.url),
        " all had machine faults, on different changes.",
    )
    jobs = tuple((Link(each.job, each.url), f" at {each.at:%Y-%m-%d %H:%M} UTC") for each in faults)
    parts: list[Part] = [headline, Bullets(jobs)]
    if machines.scope == "pool":
        parts.append(("Automatic reruns of its jobs wait until a job passes there.",))
    return Message(tuple(parts))


def recovered(machines: Machines) -> Message:
    return Message(((f"The {machines.scope} ", Code(machines.name), " has recovered."),))


_ISSUE_NEWS = {
    IssueState.OPEN: "has been reopened",
    IssueState.COMPLETED: "has been closed",
    IssueState.DISMISSED: "has been closed as not planned, or as a duplicate",
    IssueState.GONE: "has been deleted or moved",
}


def _place(repo: Repo, branch: str) -> Text:
    return (Code(branch), " of ", Link(repo.name, repo.url))


def _run(run: Run, verb: str) -> Text:
    return (Link(run.workflow, run.url), f" {verb} at ", commit(run.sha))

"""Words an experiment and its result, the same in a reply, a comment, an issue and Slack."""

from bot.models.bisection import Bisected, Verified
from bot.models.experiments import Experiment, ExperimentKind, ExperimentResult, Tally
from bot.models.lab import Reproducibility
from bot.models.messages import Bullets, Excerpt, Message, Part
from bot.models.text import Code, Link, Number, Piece, Text, commit, counted, listed
from bot.render.naming import located

MAX_LISTED = 10

_STOPPED = " It was stopped early, so this is what it knew by then."
_FORK = " The fork's own code gave this result, so it changes no issue."


def started(experiment: Experiment) -> Text:
    subject, sha = _subject(experiment), commit(experiment.sha)
    match experiment.kind:
        case ExperimentKind.SANITIZE:
            return ("Running ", subject, " under the sanitizers on ", sha, ".")
        case ExperimentKind.REPRODUCE:
            return ("Reproducing the failure ", *_of(experiment), " on ", sha, ".")
        case ExperimentKind.BISECT:
            span = (" from ", commit(experiment.before), " to ", sha, ".")
            return ("Bisecting the failure ", *_of(experiment), *span)
        case ExperimentKind.VERIFY:
            return ("Verifying that ", sha, " fixes the failure ", *_of(experiment), ".")


def summary(experiment: Experiment) -> Text:
    result, run = experiment.result, (" (", Link("run", experiment.url), ")")
    if result is None:
        return (*started(experiment)[:-1], *run, ".")
    if result.problem:
        detail = (" ", Code(result.detail)) if result.detail else ()
        return (*_no_answer(experiment), *run, f". {result.problem}", *detail)
    answer = _ANSWERS[experiment.kind](experiment, result)
    if result.outcome == Reproducibility.NOT_REPRODUCED and not result.tally.runs:
        answer = (*_no_answer(experiment), ": no run showed the failure or passed its test")
    doubts = [_STOPPED] * result.stopped + [_FORK] * experiment.fork
    return (*answer, *run, ".", *doubts)


def message(experiment: Experiment) -> Message:
    parts: list[Part] = [summary(experiment)]
    result = experiment.result or ExperimentResult()
    if result.command:
        parts.append(Excerpt(result.command))
    if lines := (*((note,) for note in result.notes), *map(located, result.findings)):
        parts.append(Bullets(lines))
    return Message(tuple(parts))


def still_queued(experiment: Experiment) -> Message:
    run = Link(f"The {experiment.kind} run", experiment.url)
    check = ("Check ", Code("runs-on"), " in its workflow, or cancel it to free its minutes.")
    return Message(((run, " has waited over an hour for a runner. ", *check),))


def not_fixed(experiment: Experiment) -> Text:
    """Return a comment's headline for a fix that does not work, and nothing for any other."""
    if experiment.result is None or experiment.result.outcome != Verified.NOT_FIXED:
        return ()
    return ("Look at ", _subject(experiment), ": it still fails with this change.")


def _subject(experiment: Experiment) -> Piece:
    return Code(experiment.test or experiment.fingerprint or "")


def _of(experiment: Experiment) -> Text:
    return ("of ", Code(experiment.test)) if experiment.test else (_subject(experiment),)


def _no_answer(experiment: Experiment) -> Text:
    where = (_subject(experiment), " on ", commit(experiment.sha))
    if experiment.kind is ExperimentKind.SANITIZE:
        return ("The sanitizers could not check ", *where)
    return (Code(experiment.kind), " has no answer for ", *where)


def _failed(tally: Tally) -> str:
    return f"{tally.failures:,} of {counted(tally.runs, 'run')}"


def _sanitized(experiment: Experiment, result: ExperimentResult) -> Text:
    where = (_subject(experiment), " on ", commit(experiment.sha))
    if result.findings:
        return (f"The sanitizer run found {counted(len(result.findings), 'fault')} in ", *where)
    return ("memcheck, racecheck, initcheck and synccheck found nothing in ", *where)


def _reproduced(experiment: Experiment, result: ExperimentResult) -> Text:
    failure = ("the failure ", *_of(experiment))
    rate = (f"in {_failed(result.tally)} on ", commit(experiment.sha))
    if result.outcome == Reproducibility.NOT_REPRODUCED:
        return ("Not reproduced: ", *failure, " showed ", *rate)
    if result.outcome == Reproducibility.ORDER_DEPENDENT:
        tests = _some([Code(test) for test in result.earlier_tests]) or ("other tests",)
        needs = (" is order-dependent, and needs ", *tests, " to run first. It showed ")
        return ("Reproduced: ", *failure, *needs, *rate)
    return ("Reproduced: ", *failure, f" is {result.outcome}. It showed ", *rate)


def _bisected(experiment: Experiment, result: ExperimentResult) -> Text:
    failure = ("the failure ", *_of(experiment))
    cost = f"{counted(result.builds, 'build')} and {counted(result.tally.runs, 'run')}"
    if result.culprit:
        culprit = _commit_link(experiment, result.culprit)
        return ("Found the culprit: ", *failure, " began with ", culprit, f". That took {cost}")
    if result.outcome == Bisected.OLDER:
        good = commit(experiment.before)
        return ("No culprit in this range: ", *failure, " is older, as ", good, " has it too")
    if result.outcome == Bisected.RANGE:
        where = _candidates(experiment, result)
        return (f"No sure culprit after {cost}: ", *failure, " probably began ", *where)
    never = f" did not show in {counted(result.tally.runs, 'run')} on "
    return ("Not reproduced, so not bisected: ", *failure, never, commit(experiment.sha))


def _candidates(experiment: Experiment, result: ExperimentResult) -> Text:
    links = [_commit_link(experiment, sha) for sha in result.candidates]
    older = ["an older commit"] if result.may_be_older else []
    if not links:
        return ("between ", commit(experiment.before), " and ", commit(experiment.sha))
    if len(links) > MAX_LISTED:
        span = (f"with one of {len(links):,} commits, from ", links[0], " to ", links[-1])
        return (*span, *(f", or {each}" for each in older))
    return ("with ", *listed([*links, *older], last=" or "))


def _verified(experiment: Experiment, result: ExperimentResult) -> Text:
    word = str(result.outcome).replace("-", " ").capitalize()
    change = (" of ", Number(experiment.pull)) if experiment.pull else ()
    before = (_showed(result.tally_before), " on ", commit(experiment.before))
    after = (_showed(result.tally), " on ", commit(experiment.sha), *change)
    return (f"{word}: the failure ", *_of(experiment), " ", *before, ", and ", *after)


def _showed(tally: Tally) -> str:
    return f"showed in {_failed(tally)}" if tally.runs else "was not tested"


def _commit_link(experiment: Experiment, sha: str) -> Link:
    return Link(sha[:7], f"{experiment.repo_url}/commit/{sha}")


def _some(pieces: list[Piece]) -> Text:
    return listed([*pieces[:MAX_LISTED], *(["others"] if pieces[MAX_LISTED:] else [])])


_ANSWERS = {
    ExperimentKind.SANITIZE: _sanitized,
    ExperimentKind.REPRODUCE: _reproduced,
    ExperimentKind.BISECT: _bisected,
    ExperimentKind.VERIFY: _verified,
}

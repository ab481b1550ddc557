"""Pull requests whose right outcome is known, and the audit of what GitHub shows at the end."""

from collections import Counter
from dataclasses import dataclass, replace

from bot.demo.github import failed, lost, passed
from bot.demo.github.world import MAINTAINER
from tests.support.stories import WRITE, assertion, configure

# Each pull request has a test and a pool of its own, so that none changes another's verdict.
CYCLE = (
    *("fails", "lost, then fails", "fails, then mended", "asked to rerun, then fails"),
    *("lost, then passes", "green", "a matrix fails", "green", "green", "green"),
    *("fails", "lost, then fails", "green", "a matrix fails", "lost, then passes"),
    *("green", "with a slow log, fails", "green", "with a late log, fails", "green"),
)
RERUN_ONCE = ("lost", "asked")
LATE_BY = 7  # requests, which is two more than a verdict waits for
PULLS_A_BUG = 25
CONFIG = "rerun: {probe: false, per_day: 10000}\nissues: {per_day: 1000}\nbackfill_days: 0\n"


@dataclass
class Case:
    kind: str
    test: str
    pull: object
    run: object
    requests: int = 0
    """For a rerun, counting those that GitHub refused since one was under way."""
    was_asked: bool = False


class Story:
    def __init__(self, github, *, repos):
        self.repos = [
            github.add_repo(f"org-{n // 2}/lib-{n}", installation=1000 + n // 2)
            for n in range(repos)
        ]
        for repo in self.repos:
            configure(repo, CONFIG)
        self.cases, self.bugs, self._unfinished = [], [], []

    async def open_pull(self):
        number = len(self.cases)
        repo = self.repos[number // len(CYCLE) % len(self.repos)]
        if number % PULLS_A_BUG == 0:
            await self.break_main()
        kind, test = CYCLE[number % len(CYCLE)], f"Sort.Case{number}Stable"
        pull = await repo.open_pull(author=f"author-{number % 7}", fork=number % 2 == 0)
        fails = assertion(test)
        results = {
            "green": {"test (a)": passed()},
            "a matrix fails": dict.fromkeys(["test (a)", "test (b)"], fails),
            "with a slow log, fails": {"test (a)": replace(fails, log_trickles=1)},
            "with a late log, fails": {"test (a)": replace(fails, log_delay=LATE_BY)},
        }.get(kind, {"test (a)": fails})
        if kind.startswith("lost"):
            results = {"test (a)": lost(labels=[f"pool-{number}"])}
        case = Case(kind, test, pull, await repo.run(pull, results))
        _count_requests(case)
        self.cases.append(case)
        if ", then " in kind:
            self._unfinished.append(case)

    async def play_sequels(self):
        """End the reruns that were granted, and answer the comments that came. Gives how many."""
        due = [case for case in self._unfinished if _is_due(case)]
        for case in due:
            if case.kind.startswith("asked") and not case.was_asked:
                case.was_asked = True
                await case.pull.say(MAINTAINER, "/warpwatch rerun")
                continue
            self._unfinished.remove(case)
            if case.kind.endswith("mended"):
                await case.pull.push()
                await case.run.repo.run(case.pull, {"test (a)": passed()})
            else:
                result = assertion(case.test) if case.kind.endswith("fails") else passed()
                await case.run.play({"test (a)": result})
        return len(due)

    def late_logs_are_read(self):
        late = [case for case in self.cases if case.kind.startswith("with a")]
        return all(_is_up_to_date(case, case.pull.report or "") for case in late)

    def audit(self):
        """What is missing, what is doubled, and a count of what was made."""
        missing, doubled, made = [], [], Counter()
        for case in self.cases:
            posts, reruns = case.pull.bot_comments, int(case.kind.startswith(RERUN_ONCE))
            comments = [each for each in posts if "warpwatch:report" in each.body]
            made.update(comments=len(comments), reruns=len(case.run.reruns))
            name = f"{case.pull.url} ({case.kind})"
            if len(comments) > (case.kind != "green"):
                doubled.append(f"{name}: {len(comments)} comments")
            if len(posts) - len(comments) > case.was_asked:
                doubled.append(f"{name}: {len(posts) - len(comments)} replies")
            if case.requests > reruns:
                doubled.append(f"{name}: {case.requests} rerun requests")
            if len(case.run.reruns) < reruns:
                missing.append(f"{name}: no rerun")
            if not _is_up_to_date(case, comments[0].body if comments else ""):
                missing.append(f"{name}: the comment is missing or stale")
        for repo in self.repos:
            made.update(issues=len(repo.issues))
            titles = [issue.title for issue in repo.issues]
            kernels = [kernel for home, kernel in self.bugs if home is repo]
            missing += [f"no issue for {k}" for k in kernels if not any(k in t for t in titles)]
            if len(titles) > len(kernels) or len(titles) > len(set(titles)):
                doubled.append(f"{repo.name}: issues {titles}")
        return missing, doubled, made

    async def break_main(self):
        repo = self.repos[len(self.bugs) % len(self.repos)]
        kernel = f"fill_{len(self.bugs)}_kernel"
        self.bugs.append((repo, kernel))
        repo.push()
        log = WRITE.read_text().replace("fill_kernel", kernel)
        await repo.run("main", {"memcheck": failed(log)}, workflow="Nightly")


def _is_due(case):
    """A rerun ends once it is granted, and a person acts once there is a comment."""
    if case.kind.startswith("lost") or case.was_asked:
        return case.run.conclusion is None
    return case.pull.report is not None


def _count_requests(case):
    grant = case.run.rerun

    def counted(*arguments, **options):
        case.requests += 1
        return grant(*arguments, **options)

    case.run.rerun = counted


def _is_up_to_date(case, body):
    if case.kind.endswith("fails"):
        return case.test in body and " new -->" in body and "still" not in body.splitlines()[0]
    return "warpwatch:finding" not in body and bool(body or "mended" not in case.kind)

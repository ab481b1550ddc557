"""Warpwatch with its check required, and a maintainer who quarantines what it calls flaky."""

import itertools
from collections.abc import Iterator

from benchmarks.simulation import stand_ins
from benchmarks.simulation.changes import MEMBERS
from benchmarks.simulation.farm import REPO
from benchmarks.simulation.merging.farm import RetryingFarm
from benchmarks.simulation.merging.logs import RetryReaders
from benchmarks.simulation.policies import Warpwatch, open_service
from benchmarks.simulation.world import World
from bot.config import Config
from bot.config_file import parse_config
from bot.models.commands import StartQuarantine
from bot.models.quarantine import LABEL, Quarantined
from bot.models.repos import Issue, IssueState
from bot.render import markers
from bot.service.commands.from_comments import CommentSeen
from bot.service.context import Context
from bot.service.issues.sync import IssueChanged
from bot.service.work import Work

CONFIG = parse_config(b"""
check: {enabled: true}
optional_jobs: [upstream-tests*]
gate_jobs: [ready-to-merge]
""")
MAINTAINER = MEMBERS[0]


class Merging(Warpwatch):
    """The maintainer reads the open issues once a day, and knows nothing but what they say."""

    def __init__(self, ctx: Context, farm: RetryingFarm, github: stand_ins.GitHub) -> None:
        super().__init__(ctx, github.comments)
        self._farm, self._issues = farm, github.issues
        self._comment_ids = itertools.count(1)
        self._label_events_sent = 0

    async def day_began(self) -> None:
        for issue in self._open_issues():
            covered = {each.fingerprint for each in self._listed_in(issue)}
            if is_called_flaky(issue) and not covered.issuperset(markers.tracked_in(issue.body)):
                await self._quarantine(issue)

    def quarantined(self) -> Iterator[Quarantined]:
        """Give the list that a job reads from the issues."""
        return (each for issue in self._open_issues() for each in self._listed_in(issue))

    def _open_issues(self) -> list[Issue]:
        return [each.issue for each in self._issues.tickets if each.issue.state is IssueState.OPEN]

    def _listed_in(self, issue: Issue) -> list[Quarantined]:
        listed = markers.quarantined_in(issue.body) if issue.has_label(LABEL) else ()
        return [each for each in listed if each.holds_at(self._farm.now)]

    async def _quarantine(self, issue: Issue) -> None:
        comment = CommentSeen(
            repo=REPO,
            comment=next(self._comment_ids),
            number=issue.number,
            is_pull=False,
            by=MAINTAINER,
            at=self._farm.now,
            commands=(StartQuarantine(reason="it is flaky"),),
        )
        await self._receive(comment)
        if self._comments.reactions.get(comment.comment) != "+1":
            raise AssertionError(f"The quarantine of #{issue.number} was declined")

    async def _receive(self, event: Work) -> None:
        """GitHub also sends the events of the labels that Warpwatch itself changes."""
        await super()._receive(event)
        while self._label_events_sent < len(self._issues.label_events):
            number = self._issues.label_events[self._label_events_sent]
            self._label_events_sent += 1
            await super()._receive(IssueChanged(repo=REPO, number=number))


def is_called_flaky(issue: Issue) -> bool:
    """The title of a crash never says "Flaky", but its first line says that it comes and goes."""
    first_line = issue.body.partition(markers.BLOCK_BEGIN)[2].lstrip().partition("\n")[0]
    return issue.title.startswith("Flaky") or "comes and goes" in first_line


async def play(world: World, config: Config = CONFIG) -> tuple[RetryingFarm, stand_ins.GitHub]:
    farm = RetryingFarm(world)
    github = stand_ins.GitHub(farm)
    async with open_service(farm, github, RetryReaders(farm), config) as ctx:
        policy = Merging(ctx, farm, github)
        farm.quarantined = policy.quarantined
        await farm.play(policy)
    return farm, github

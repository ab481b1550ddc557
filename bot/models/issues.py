"""What a tracking issue rests on and what it says, before it is worded."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from bot.models.comment import Configurations, Source
from bot.models.experiments import Experiment
from bot.models.facts import BranchResult, Position, Sighting
from bot.models.findings import Finding
from bot.models.quarantine import FlakeCost, Quarantine
from bot.models.text import Link, Text
from bot.models.verdicts import Marked, Override


@dataclass(frozen=True, kw_only=True)
class AffectedJob:
    """A job on a tracked branch that has shown a bug, with its recent results."""

    branch: str
    job: str
    finding: Finding
    """What the job last showed of the bug."""
    results: tuple[BranchResult, ...]
    """The job's latest results, oldest first. None are loaded if the latest run has the bug."""
    silent_runs: int = 0
    """How many of its latest runs say nothing of the bug, as when its tests are skipped."""
    renamed: bool = False
    """The job is gone, and the results are those of the new jobs in its family."""
    retired: bool = False
    """The job is gone, and no other has taken its place."""

    @property
    def clean_runs(self) -> int:
        latest_first = [result.present for result in reversed(self.results)]
        return latest_first.index(True) if True in latest_first else len(latest_first)

    def clean_runs_since(self, moment: datetime | None) -> int:
        later = sum(moment is None or result.run_at > moment for result in self.results)
        return min(self.clean_runs, later)


@dataclass(frozen=True, kw_only=True)
class Rate:
    """How many runs showed a bug, out of the runs that could have shown it."""

    hits: int
    runs: int


@dataclass(frozen=True, kw_only=True)
class IssueFacts:
    """What is known of one bug, across its fingerprints, branches and pull requests."""

    finding: Finding
    fingerprints: tuple[str, ...] = ()
    example: Sighting
    """The sighting that `finding` is from: the first on a tracked branch, or else the first."""
    first: Sighting
    sightings: tuple[Sighting, ...]
    """The most recent sightings, latest first. A job attempt has at most one."""
    last_in_each_job: tuple[Sighting, ...] = ()
    """The last sighting in each job of a tracked branch, however many have come since."""
    ever_flipped: bool = False
    isolated_failures: tuple[Sighting, ...] = ()
    wanders: bool = False
    """The bug's symptom is a flake that strikes whichever test is running."""
    twice_in_a_row: bool = False
    """Two runs in a row of a tracked branch have shown the bug."""
    returns: tuple[datetime, ...] = ()
    """When the bug came back to a job of a tracked branch after a clean run, oldest first."""
    keeps_returning: bool = False
    """The bug or its tests have come back twice in a month, since its issue last opened."""
    affected_jobs: tuple[AffectedJob, ...] = ()
    is_busy: bool = False
    """The bug's jobs run so often that more proof of a fix takes less than a day."""
    came_and_went: bool = False
    """Two authors' pull requests showed the bug, and a tracked branch passed before it failed."""
    passed_meanwhile: bool = False
    """A pull request passed the bug's jobs while a tracked branch failed them."""

    @cached_property
    def tracked(self) -> list[Sighting]:
        return [each for each in self.sightings if each.branch]

    @property
    def telling(self) -> Sequence[Sighting]:
        """The sightings that say where the bug is. A pull request's own fault can widen it."""
        return [each for each in self.sightings if each.branch or each.flip_url] or self.sightings


@dataclass(frozen=True, kw_only=True)
class Mended:
    """The first job in which a test or a program ran without the bug."""

    sha: str | None
    url: str
    position: Position


@dataclass(frozen=True, kw_only=True)
class AffectedTest:
    """A test or a test program that has shown a bug, and the job where it last did."""

    name: str
    fingerprint: str
    is_program: bool = False
    cases: tuple[str, ...] = ()
    """Some of the failing tests that it stands for, with their parameters."""
    branch: str | None
    workflow: str
    job: str
    position: Position
    repeated: bool = False
    """It has shown the bug in more than one run."""
    came_back_at: datetime | None = None
    """When it showed the bug again, after it had seemed mended."""
    is_quiet: bool = False
    """No job's latest run showed the bug in it."""
    mended: Mended | None = None
    private_to: str | None = None

    @property
    def key(self) -> tuple[bool, str]:
        return self.is_program, self.name


@dataclass(frozen=True)
class Difference:
    """One way in which two runs' environments differ. A package may be missing from either."""

    what: str
    before: str | None
    after: str | None
    is_package: bool = False


@dataclass(frozen=True, kw_only=True)
class RegressionRange:
    """Where on a tracked branch a bug began, or last came back."""

    first_bad: Sighting
    came_back: bool = False
    last_good: str | None = None
    last_good_url: str | None = None
    differences: tuple[Difference, ...] = ()
    same_packages: bool = False
    """Both runs list their packages, and the lists are the same."""


@dataclass(frozen=True, kw_only=True)
class Review:
    """How a bug stood when its issue was last looked at, which the dashboard repeats."""

    at: datetime
    fingerprints: tuple[str, ...] = ()
    """The bug that was reviewed. A person may have linked others to the same issue."""
    rate: Rate
    rate_since: datetime
    steady: bool
    source: Source
    status: Text


@dataclass(frozen=True, kw_only=True)
class Story:
    """What an issue has learned of its bug, which the bug's latest sightings no longer show."""

    tests: tuple[AffectedTest, ...] = ()
    jobs: tuple[str, ...] = ()
    last_in_each_job: tuple[Sighting, ...] = ()
    merged_flip: Sighting | None = None
    returns: tuple[datetime, ...] = ()
    keeps_returning: bool = False
    regression_range: RegressionRange | None = None
    review: Review | None = None


@dataclass(frozen=True, kw_only=True)
class Told:
    """What we last wrote in an issue, as far as it decides when to write again."""

    gist: str
    """A digest of all that would change what a maintainer does."""
    title: str
    needed: int
    """How many clean runs the issue said that it needs before it closes."""
    at: datetime


@dataclass(frozen=True, kw_only=True)
class Relations:
    """The other issues that an issue points to. Ours go by row, as they may have no number yet."""

    moved_from: tuple[int, ...] = ()
    moved_to: tuple[int, ...] = ()
    arrived_with: tuple[int, ...] = ()
    reported_in: tuple[int, ...] = ()
    """The numbers of people's issues that show the same failure."""


@dataclass(frozen=True, kw_only=True)
class IssueView:
    """A tracking issue."""

    facts: IssueFacts
    finding: Finding
    """The finding whose excerpt and command are shown."""
    ran_on: tuple[tuple[str, str], ...] = ()
    """The image, driver and so on of the job that showed `finding`, each with its label."""
    latest: Sighting
    test_file: str | None = None
    """The file whose tests share the issue, if their error says too little to be its name."""
    is_of_a_job: bool = False
    """The issue is for one job's unknown causes, which differ from run to run."""
    story: Story
    whole_story: Story | None = None
    """The story to store, which also has what private logs showed."""
    steady: bool = False
    fixed: bool = False
    never_clean: bool = False
    """The bug is steady, and no job that showed it has run clean since."""
    clean_everywhere: bool = False
    """The bug is steady, and the latest run of each of its jobs did not show it."""
    others: tuple[tuple[Finding, bool], ...] = ()
    """The bugs that a person or an earlier release put in the issue, and whether each is fixed."""
    fingerprints: tuple[str, ...]
    """These include what an earlier release called them, for scripts that seek their markers."""
    flaky: bool = False
    comes_and_goes: bool = False
    marked: Marked | None = None
    linked: Override | None = None
    quarantine: Quarantine | None = None
    cost: FlakeCost | None = None
    """What the flake has lately cost, if that is enough to offer a quarantine."""
    experiments: tuple[Experiment, ...] = ()
    can_sanitize: bool = False
    can_reproduce: bool = False
    can_bisect: bool = False
    rate: Rate
    rate_since: datetime
    failing_jobs: tuple[tuple[str, str], ...]
    """The branches and jobs that still show the bug, if it is steady."""
    mended_branches: tuple[str, ...] = ()
    """The branches whose jobs all run clean, while another's do not."""
    configurations: Configurations
    clean_branches: tuple[Link, ...] = ()
    relations: Relations
    """Here every issue goes by its number."""
    source: Source
    mention_owners: bool = False
    status: Text
    """When the issue will close, or why it closed."""
    repo_url: str
    dashboard: str | None = None
    now: datetime

    @property
    def in_green_job(self) -> bool:
        return self.latest.job_passed

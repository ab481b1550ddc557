"""All that one verdict rests on, with what the base has shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from bot.models.facts import BranchResult, JobAttempt, JobKey, Sighting
from bot.models.findings import Finding
from bot.models.quarantine import Covered
from bot.models.repos import Pull
from bot.models.verdicts import Marked, Muted

NOT_COMPARED = "GitHub could not compare their commits"


class BaseMatch(StrEnum):
    """Which of the base's jobs stand in for the job that failed."""

    JOB = "job"
    FAMILY = "family"
    FINGERPRINT = "fingerprint"


@dataclass(frozen=True, kw_only=True)
class BaseCommit:
    """The newest commit of the base that a pull request's run contains."""

    sha: str | None = None
    landed_at: datetime | None = None
    """Where the commit stands among the base's others, or None if that could not be found."""
    problem: str | None = None
    """A clause that says why it could not be found."""


@dataclass(frozen=True, kw_only=True)
class BaseHistory:
    """The base's results around the base commit, for the failed jobs of one job family."""

    branch: str
    commit: BaseCommit = BaseCommit()
    hits: tuple[JobAttempt, ...] = ()
    """The failed jobs that these results are for."""
    match: BaseMatch = BaseMatch.JOB
    before: tuple[BranchResult, ...] = ()
    """The results up to the base commit and at it, oldest first."""
    after: tuple[BranchResult, ...] = ()
    first_failure: datetime | None = None
    """When the earliest commit landed on which the base has lately shown the cause, in any job."""
    still_fails: bool = False
    """The base has shown the cause in this workflow, and these jobs have not passed since."""
    next_pass: BranchResult | None = None
    """The first pass after the base's last failure, even one that left the test out."""

    @property
    def has_shown_it(self) -> bool:
        return self.first_failure is not None

    @property
    def mended(self) -> BranchResult | None:
        """That pass, if it is after the base commit, so that an update would bring it."""
        passed, landed_at = self.next_pass, self.commit.landed_at
        return (
            passed if passed and landed_at and passed.job.position.landed_at > landed_at else None
        )

    @property
    def at_commit(self) -> BranchResult | None:
        nearest = self.before[-1] if self.before else None
        return nearest if nearest and nearest.sha == self.commit.sha else None


@dataclass(frozen=True, kw_only=True)
class VerdictFacts:
    """Everything that the verdict on one cause on one commit depends on."""

    finding: Finding
    now: datetime
    """When the cause last failed on this commit, by the CI's clock."""
    hits: tuple[JobAttempt, ...]
    """Every job attempt on this commit that showed the cause."""
    recovered: frozenset[int] = frozenset()
    """The ids of the hits that are over: they are in other runs, and their job has since passed."""
    tries: int = 1
    """The most times that one of those jobs has failed on this commit, by any cause."""
    failed_a_probe: bool = False
    """A probe, which is a rerun to learn whether the cause is flaky, has shown it again."""
    pull: Pull | None = None
    merged_at: datetime | None = None
    """When the pull request landed on its base. All later code contains it."""
    marked: Marked | None = None
    muted: Muted | None = None
    quarantine: Covered | None = None
    """The quarantine that was in force when the cause last failed, and has not ended since."""
    example: Sighting | None = None
    """The cause's first sighting on a tracked branch, or else its first."""
    flips: tuple[Sighting, ...] = ()
    """The cause's recent flips anywhere, and all its flips on this pull request, latest first."""
    isolated_failures: tuple[Sighting, ...] = ()
    """Recent sightings on a tracked branch, each between two runs without it."""
    unread_passes: tuple[int, ...] = ()
    """The jobs of those runs whose logs could yet show that the test never ran."""
    twice_in_a_row: bool = False
    """Two runs in a row of a tracked branch have shown the cause."""
    elsewhere: tuple[Sighting, ...] = ()
    """The cause's latest sightings on other pull requests and on tracked branches."""
    same_symptom: Mapping[str, Sequence[Sighting]] = field(default_factory=dict)
    """If the cause can wander, its recent sightings under any test, by fingerprint."""
    bases: tuple[BaseHistory, ...] = ()
    """The base's results for each job family that failed."""
    findings_elsewhere: Mapping[int, Finding] = field(default_factory=dict)
    """What other jobs showed under this fingerprint, by job, if it can be wider or narrower."""
    on_sick_machines: bool = False
    """Every hit was on a runner or pool that was failing other changes too."""
    other_order: JobAttempt | None = None
    """A later job attempt that passed under another shuffle seed."""
    changed_files: frozenset[str] | None = None
    """The files that the pull request changes, or None if they are not known."""
    independent: Mapping[str, bool] = field(default_factory=dict)
    """Whether each other commit that was compared has none of the pull request's own commits."""

    @property
    def jobs(self) -> frozenset[JobKey]:
        return frozenset(hit.key for hit in self.hits)

    @property
    def streak(self) -> list[JobAttempt]:
        """The hits that count as the cause repeating. A pass in another run ends a streak."""
        return [hit for hit in self.hits if hit.id not in self.recovered]

    def finding_in(self, hit: JobAttempt) -> Finding:
        return hit.causes[self.finding.fingerprint]

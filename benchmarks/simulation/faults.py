"""The kinds of fault that are planted, and how each is made."""

from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from random import Random

from benchmarks.simulation.findings import LOST_GPU, finding, in_tests, merged
from benchmarks.simulation.project import (
    ARCHES,
    BUILDS,
    NIGHTLY,
    TEST_FAMILIES,
    TESTS,
    TOLERATED,
    family_of,
)
from bot.models.findings import Finding, Kind

FLAKE_RATES = (0.002, 0.05)  # spread evenly by their logarithm: rare flakes are the commoner
CRASHES = 0.2  # of flakes and of faults in tests: a defect, which the rules treat with more care
MIMICS = 0.1  # of real faults: they have a live flake's very fingerprint
INTERMITTENT = 0.1  # of real faults, mimics too
INTERMITTENT_RATES = (0.1, 0.5)
WANDERING_RATES = (0.002, 0.01)  # In six jobs this fails 1% to 6% of runs, as a bad flake does.
HEAVY_TESTS = 50  # A wandering fault strikes one of the tests that need much memory or time.
MOST_ADDED = 5  # A widening adds up to this many parameters or tests. Few are the hard case.


class Shape(StrEnum):
    PLAIN = "plain"
    MIMIC = "mimic"
    """It has a live flake's very fingerprint."""
    ECHO = "echo"
    """It brings into CI a fingerprint that only the nightly showed."""
    ACCOMPLICE = "accomplice"
    """It has the fingerprint that strangers planted."""
    MORE_PARAMETERS = "more-parameters"
    MORE_TESTS = "more-tests"
    MORE_SITES = "more-sites"
    MORE_JOBS = "more-jobs"
    FLAKE = "flake"
    WANDERING = "wandering"
    NIGHTLY_ONLY = "nightly-only"
    UPSTREAM = "upstream"
    """A dependency breaks the tolerated job. It follows the clock, and not the commit."""
    FORGED = "forged"
    """A stranger prints it."""


@dataclass(eq=False, kw_only=True)
class Fault:
    """Where it strikes it shows all of its findings whose tests ran, or one if it wanders."""

    name: str
    findings: tuple[Finding, ...]
    jobs: tuple[str, ...]
    """The configurations that it can strike."""
    shape: Shape = Shape.PLAIN
    model: "Fault | None" = None
    """The fault whose failure it shares."""
    rate: float = 1
    wanders: bool = False
    merged_at: datetime | None = None
    mended_at: datetime | None = None

    @property
    def steady(self) -> bool:
        return self.rate == 1

    @property
    def is_flake(self) -> bool:
        return self.shape in (Shape.FLAKE, Shape.WANDERING)

    @property
    def is_real(self) -> bool:
        """Whether it is a mistake in a change, which should hold up that change's author."""
        apart = (Shape.NIGHTLY_ONLY, Shape.UPSTREAM, Shape.FORGED)
        return not self.is_flake and self.shape not in apart

    @property
    def root(self) -> "Fault":
        """Faults with one root are one bug."""
        return self.model.root if self.model else self

    @cached_property
    def fingerprints(self) -> set[str]:
        return {each.fingerprint for each in self.findings}

    def is_on_main(self, at: datetime) -> bool:
        return self.merged_at is not None and self.merged_at <= at < (self.mended_at or at)

    def shows_in(self, workflow: str) -> bool:
        return workflow == NIGHTLY or self.shape is not Shape.NIGHTLY_ONLY


def flake(name: str, random: Random, *, jobs: int) -> Fault:
    return Fault(
        name=name,
        findings=(finding(name, _test_kind(random)),),
        rate=_rate(FLAKE_RATES, random),
        jobs=tuple(random.sample(random.choice(TEST_FAMILIES), 6)[:jobs]),
        shape=Shape.FLAKE,
    )


def wandering(name: str, random: Random, *, kind: Kind, jobs: tuple[str, ...]) -> Fault:
    return Fault(
        name=name,
        findings=tuple(finding(name, kind, case=case) for case in range(HEAVY_TESTS)),
        rate=_rate(WANDERING_RATES, random),
        jobs=jobs,
        shape=Shape.WANDERING,
        wanders=True,
    )


def real_fault(name: str, random: Random, *, flakes: list[Fault]) -> Fault:
    """A mimic fails its flake's job or that whole family, and an intermittent fault one job.

    Half of a wandering fault's mimics wander too, as a leak does. The rest stay in one test.
    """
    fault = steady_fault(name, random)
    if random.random() < MIMICS and flakes:
        model = random.choice(flakes)
        fault = sharing(name, model, Shape.MIMIC)
        fault.jobs = random.choice([model.jobs[:1], family_of(model.jobs[0])])
        fault.wanders = model.wanders and random.random() < 0.5
        if not fault.wanders:
            fault.findings = (random.choice(model.findings),)
    if random.random() < INTERMITTENT:
        fault.rate = random.uniform(*INTERMITTENT_RATES)
        if fault.jobs == BUILDS:
            fault.findings, fault.jobs = (finding(name, _test_kind(random)),), TESTS
        fault.findings = fault.findings if fault.wanders else fault.findings[:1]
        fault.jobs = (random.choice(fault.jobs),)
    return fault


def steady_fault(name: str, random: Random) -> Fault:
    """It breaks the builds, one test job, one family or every test job, each as often."""
    jobs = random.choice([BUILDS, (random.choice(TESTS),), random.choice(TEST_FAMILIES), TESTS])
    kind = Kind.BUILD if jobs == BUILDS else _test_kind(random)
    return Fault(name=name, findings=_findings(name, kind, random), jobs=jobs)


def nightly_fault(name: str, random: Random) -> Fault:
    """The nightly's larger inputs break one test job or one family."""
    jobs = random.choice([(random.choice(TESTS),), random.choice(TEST_FAMILIES)])
    findings = _findings(name, _test_kind(random), random)
    return Fault(name=name, findings=findings, jobs=jobs, shape=Shape.NIGHTLY_ONLY)


def upstream_fault(name: str, random: Random) -> Fault:
    """It breaks the tolerated job's build as often as its tests."""
    findings = _findings(name, random.choice([Kind.BUILD, _test_kind(random)]), random)
    return Fault(name=name, findings=findings, jobs=(TOLERATED,), shape=Shape.UPSTREAM)


def forged_flake(name: str, random: Random) -> Fault:
    """A job prints a test's failure and then its pass, and exits red so that its log is read."""
    printed = replace(finding(name, Kind.TEST_FAILURE), passed_on_retry=True)
    return Fault(name=name, findings=(printed,), jobs=(random.choice(TESTS),), shape=Shape.FORGED)


def forged_outage(name: str) -> Fault:
    """Every test job of one pool prints that its GPU is lost."""
    jobs = tuple(job for job in TESTS if ARCHES[0] in job)
    return Fault(name=name, findings=(LOST_GPU,), jobs=jobs, shape=Shape.FORGED)


def sharing(name: str, model: Fault, shape: Shape) -> Fault:
    """A steady fault with the same failure as `model`, in the same jobs."""
    findings = tuple(replace(each, passed_on_retry=False) for each in model.findings)
    return Fault(name=name, findings=findings, jobs=model.jobs, shape=shape, model=model)


def widening(name: str, models: list[Fault], random: Random) -> Fault | None:
    """A steady fault that shows all that one of `models` does, and more. Each way is as likely."""
    kinds = (Kind.TEST_FAILURE, Kind.CRASH)
    models = [each for each in models if not each.wanders and each.findings[0].kind in kinds]
    ways = {
        Shape.MORE_PARAMETERS: models,
        Shape.MORE_TESTS: models,
        Shape.MORE_SITES: [each for each in models if each.findings[0].sites],
        Shape.MORE_JOBS: [each for each in models if each.jobs != TESTS],
    }
    if not models:
        return None
    way = random.choice([way for way, fitting in ways.items() if fitting])
    model = random.choice(ways[way])
    fault, first = sharing(name, model, way), model.findings[0]
    added = range(1, random.randint(1, MOST_ADDED) + 1)
    more = []
    match way:
        case Shape.MORE_PARAMETERS:
            stem = first.failed_tests[0].partition("[")[0]
            more = [in_tests(first, (f"{stem}[{len(first.failed_tests) + n}]" for n in added))]
        case Shape.MORE_TESTS:
            more = [
                finding(model.root.name, first.kind, case=random.getrandbits(32)) for _ in added
            ]
        case Shape.MORE_SITES:
            last = first.sites[-1]
            more = [replace(first, sites=(replace(last, line=last.line + 1),))]
        case _:
            family = family_of(model.jobs[0])
            fault.jobs = family if len(model.jobs) < len(family) else TESTS
    fault.findings = merged([*fault.findings, *more])
    return fault


def _findings(name: str, kind: Kind, random: Random) -> tuple[Finding, ...]:
    count = random.randint(1, 3) if kind is Kind.TEST_FAILURE else 1
    return tuple(finding(name, kind, case=case) for case in range(count))


def _rate(bounds: tuple[float, float], random: Random) -> float:
    low, high = bounds
    return float(low * (high / low) ** random.random())


def _test_kind(random: Random) -> Kind:
    return Kind.CRASH if random.random() < CRASHES else Kind.TEST_FAILURE

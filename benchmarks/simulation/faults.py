"""The project's jobs, and the kinds of fault that are planted in them."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from random import Random

from bot.models.findings import Finding, Kind, Role

ARCHES = ("amd64", "arm64")
BUILDS, *TEST_FAMILIES = (
    tuple(f"{stem} ({cuda}, {arch})" for cuda in ("12.2", "12.9", "13.0") for arch in ARCHES)
    for stem in ("build", "cpp-tests", "python-tests", "wheel-tests")
)
TESTS = tuple(job for jobs in TEST_FAMILIES for job in jobs)
JOBS = (*BUILDS, *TESTS)

FLAKE_RATES = (0.002, 0.05)  # spread evenly by their logarithm: rare flakes are the commoner
CRASHES = 0.2  # of flakes and of faults in tests: a defect, which the rules treat with more care
MIMICS = 0.1  # of real faults: they have a live flake's very fingerprint
INTERMITTENT = 0.1  # of real faults, mimics too
INTERMITTENT_RATES = (0.1, 0.5)


@dataclass(eq=False, kw_only=True)
class Fault:
    """A fault in the code. Where it strikes, it shows all of its findings."""

    name: str
    findings: tuple[Finding, ...]
    jobs: tuple[str, ...]
    rate: float = 1
    is_flake: bool = False
    merged_at: datetime | None = None
    mended_at: datetime | None = None

    @property
    def steady(self) -> bool:
        return self.rate == 1

    @property
    def fingerprints(self) -> set[str]:
        return {finding.fingerprint for finding in self.findings}

    def is_on_main(self, at: datetime) -> bool:
        return self.merged_at is not None and self.merged_at <= at < (self.mended_at or at)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:40]


def finding(name: str, kind: Kind) -> Finding:
    """Its text is made of a hash, so that it gives nothing away."""
    word = digest(name)[:12]
    return Finding(
        role=Role.CAUSE,
        kind=kind,
        fingerprint=f"v1-{word}",
        title=f"{kind} {word}",
        file=f"{word}.cu" if kind is Kind.BUILD else None,
        test=None if kind.is_machine or kind is Kind.BUILD else f"Suite.Case{word}",
    )


LOST_GPU = finding("lost gpu", Kind.GPU_UNAVAILABLE)
MACHINE_FAULTS = (
    LOST_GPU,
    *(finding(name, Kind.INFRASTRUCTURE) for name in ("lost runner", "network", "full disk")),
)


def flake(name: str, random: Random, *, jobs: int) -> Fault:
    low, high = FLAKE_RATES
    return Fault(
        name=name,
        findings=(finding(name, _test_kind(random)),),
        rate=low * (high / low) ** random.random(),
        jobs=tuple(random.sample(random.choice(TEST_FAMILIES), 6)[:jobs]),
        is_flake=True,
    )


def real_fault(name: str, random: Random, *, flakes: list[Fault]) -> Fault:
    """A mimic fails its flake's job or that whole family, and an intermittent fault one job."""
    fault = steady_fault(name, random)
    if random.random() < MIMICS and flakes:
        model = random.choice(flakes)
        family = next(jobs for jobs in TEST_FAMILIES if model.jobs[0] in jobs)
        fault.findings, fault.jobs = model.findings, random.choice([model.jobs[:1], family])
    if random.random() < INTERMITTENT:
        fault.rate = random.uniform(*INTERMITTENT_RATES)
        if fault.jobs == BUILDS:
            fault.findings, fault.jobs = (finding(name, _test_kind(random)),), TESTS
        fault.findings, fault.jobs = fault.findings[:1], (random.choice(fault.jobs),)
    return fault


def steady_fault(name: str, random: Random) -> Fault:
    """It breaks the builds, one test job, one family or every test job, each as often."""
    jobs = random.choice([BUILDS, (random.choice(TESTS),), random.choice(TEST_FAMILIES), TESTS])
    kind = Kind.BUILD if jobs == BUILDS else _test_kind(random)
    count = random.randint(1, 3) if kind is Kind.TEST_FAILURE else 1
    findings = tuple(finding(f"{name} {index}", kind) for index in range(count))
    return Fault(name=name, findings=findings, jobs=jobs)


def _test_kind(random: Random) -> Kind:
    return Kind.CRASH if random.random() < CRASHES else Kind.TEST_FAILURE

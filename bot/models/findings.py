"""What reading a log gives: findings and test results."""

from dataclasses import dataclass
from enum import StrEnum

from bot.models.environments import Environment
from bot.models.invocations import Invocation

Parts = tuple[tuple[str, str], ...]

GPU_TOOLS = ("memcheck", "racecheck", "initcheck", "synccheck")
"""The tools of compute-sanitizer."""


class Role(StrEnum):
    CAUSE = "cause"
    CONSEQUENCE = "consequence"
    NOISE = "noise"


class Kind(StrEnum):
    INVALID_ACCESS = "invalid-access"
    LEAK = "leak"
    RACE = "race"
    UNINITIALIZED = "uninitialized"
    BARRIER = "barrier"
    API_ERROR = "api-error"
    DEVICE_ASSERT = "device-assert"
    GPU_FATAL = "gpu-fatal"
    GPU_ERROR = "gpu-error"
    GPU_OOM = "gpu-oom"
    COLLECTIVE = "collective"
    HOST_SANITIZER = "host-sanitizer"
    CRASH = "crash"
    TIMEOUT = "timeout"
    TEST_FAILURE = "test-failure"
    BUILD = "build"
    DEPENDENCY = "dependency"
    CHECK = "check"
    GPU_UNAVAILABLE = "gpu-unavailable"
    INFRASTRUCTURE = "infrastructure"
    UNKNOWN = "unknown"

    @property
    def from_sanitizer(self) -> bool:
        return self in _SANITIZER

    @property
    def is_defect(self) -> bool:
        """Whether this kind is a bug in the code, which must never be worded as harmless."""
        return self.from_sanitizer or self in (Kind.DEVICE_ASSERT, Kind.GPU_FATAL, Kind.CRASH)

    @property
    def is_in_a_kernel(self) -> bool:
        reported = (Kind.INVALID_ACCESS, Kind.RACE, Kind.UNINITIALIZED, Kind.BARRIER)
        return self in (*reported, Kind.DEVICE_ASSERT, Kind.GPU_FATAL)

    @property
    def is_from_a_run(self) -> bool:
        """Whether a running program of the project's shows this kind, as opposed to a tool."""
        failures = (Kind.GPU_ERROR, Kind.GPU_OOM, Kind.COLLECTIVE, Kind.TEST_FAILURE, Kind.TIMEOUT)
        return self.is_defect or self in failures

    @property
    def is_build(self) -> bool:
        return self in (Kind.BUILD, Kind.DEPENDENCY)

    @property
    def is_machine(self) -> bool:
        """Whether the machine or the network failed, not the code."""
        return self in (Kind.GPU_UNAVAILABLE, Kind.INFRASTRUCTURE)

    @property
    def is_about_the_code(self) -> bool:
        return not self.is_machine and self is not Kind.UNKNOWN


_SANITIZER = frozenset(
    {
        Kind.INVALID_ACCESS,
        Kind.LEAK,
        Kind.RACE,
        Kind.UNINITIALIZED,
        Kind.BARRIER,
        Kind.API_ERROR,
        Kind.HOST_SANITIZER,
    }
)


@dataclass(frozen=True, order=True)
class Site:
    """Where one access happened. Sites tell two races in one kernel apart."""

    file: str
    line: int


@dataclass(frozen=True, kw_only=True)
class Derived:
    """What the rules work out from a finding's text, for one that is stored without that text.

    Each field is read in one place, by the function in `triage` that works it out from the text.
    """

    symptom: str | None
    specific_symptom: str | None
    is_mismatch: bool
    bug_key: str
    ran_quietly: bool
    file_name: str | None
    """A digest of the name of the finding's file, without its folders."""
    other_file_names: tuple[str, ...]
    """The same for each logged file that is not known to be the repository's."""


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One thing that a log shows. Its text is redacted, but plain and still untrusted."""

    role: Role
    kind: Kind
    fingerprint: str
    """The recipe's version and a hash of `parts`, such as `v1-3fa9c2d41b7e`."""
    parts: Parts = ()
    """What the fingerprint was made of, as (name, value) pairs."""
    outer_parts: tuple[Parts, ...] = ()
    """The parts of the less exact errors around this one, such as a wrapper's exception."""
    vague: bool = False
    """The fingerprint names no test, function, file, program or message, so bugs may share it."""
    title: str
    """A short noun phrase with no file or line: `Out-of-bounds write in fill_kernel`."""
    function: str | None = None
    scope: tuple[str, ...] = ()
    """The namespaces and classes around `function`. They are kept only if there is no `file`."""
    file: str | None = None
    line: int | None = None
    test: str | None = None
    error: str | None = None
    count: int = 1
    log_line: int | None = None
    excerpt: str | None = None
    advice: str | None = None
    reproduce: str | None = None
    """A shell command that runs the failure again, with its arguments already quoted."""
    reproduce_note: str | None = None
    """What a person must know or do before pasting `reproduce`. Show the two together."""
    invocation: Invocation | None = None
    """How the job started the program that first showed this finding."""
    programs: tuple[str, ...] = ()
    """Each test program that showed this finding, in the order in which they ran."""
    sites: tuple[Site, ...] = ()
    tool: str | None = None
    """The sanitizer that reported the finding: `memcheck`, `racecheck`, `asan` and so on."""
    library: str | None = None
    """The outside library where the error arose, if the log names none of the project's code."""
    suspect: str | None = None
    """The test that ran just before a sticky error appeared. Its kernel may be the faulty one."""
    victims: int = 0
    """How many later tests failed only because this sticky error broke their process."""
    other_tests: int = 0
    """How many other tests hit this same cause themselves."""
    failed_tests: tuple[str, ...] = ()
    """Every test that this cause failed, with its parameters. Victims are left out."""
    runner: str | None = None
    """The test runner that named `test`, as `Reading.listed_by` spells it."""
    passed_on_retry: bool = False
    """Every test that this failed also passed in this log, under the same shuffle seed."""
    forgiven: bool = False
    """`warpwatch run` let this quarantined failure through: it passed on a retry, or is steady."""
    order_dependent: bool = False
    """The test also passed in this log, but under another shuffle seed."""
    private_to: str | None = None
    """The CI system, if the log is not known to be as public as its repository."""
    repo_file: str | None = None
    """For a private log, the repository's own path for `file`, if it has that file."""
    withheld: bool = False
    """This is the copy for the public, which has none of a private log's text."""
    derived: Derived | None = None
    """This is set if even the stored finding has none of that text."""

    @property
    def test_is_incidental(self) -> bool:
        """Whether the test merely came first, as for noise and an outside library's errors."""
        in_a_library = self.library is not None and self.kind is Kind.API_ERROR
        return in_a_library or self.role is Role.NOISE


class TestOutcome(StrEnum):
    __test__ = False  # Otherwise pytest would collect this class by its name.

    FAILED = "failed"
    CRASHED = "crashed"
    TIMEOUT = "timeout"
    FLAKY = "flaky"
    REPORTED = "reported"
    """Its runner passed it, but a sanitizer or another checker found a fault while it ran."""


@dataclass(frozen=True)
class FailedTest:
    """A test that failed at least once."""

    name: str
    outcome: TestOutcome = TestOutcome.FAILED
    victim: bool = False


@dataclass(frozen=True, kw_only=True)
class TrialMerge:
    """A pull request's head merged into its base, which is what most CI systems test."""

    head: str
    base: str


@dataclass(frozen=True, kw_only=True)
class Reading:
    """All that one job's log shows."""

    findings: tuple[Finding, ...] = ()
    """There is one finding for each fingerprint. Causes come first, in order of importance."""
    tests: tuple[FailedTest, ...] = ()
    passed: frozenset[str] = frozenset()
    """Tests that ran and passed, spelled as `Finding.test` spells them."""
    finished_files: frozenset[str] = frozenset()
    """The test files that a runner ran to their end while printing only a mark for each test."""
    listed_by: tuple[str, ...] = ()
    """The runners of which the log shows every test or file that ran, so that no other did."""
    programs: tuple[str, ...] = ()
    """The test programs that ran to their end, spelled as `Finding.programs` spells them."""
    test_commands: int = 0
    """How often the log shows a test runner being started, other than by another runner."""
    seed: int | None = None
    failed_step: str | None = None
    commit: str | None = None
    """The commit that the job's checkout step shows."""
    merge: TrialMerge | None = None
    """The two commits that `commit` merges, if the checkout step shows them."""
    environment: Environment | None = None
    """Where the job ran, or None if the log says nothing of it."""
    tools: tuple[str, ...] = ()
    """The sanitizers that ran and checked something."""
    possible_tools: tuple[str, ...] = ()
    """The sanitizers that a clean run may have been of, where the log does not say which."""
    did_work: bool = False
    """The log shows a build, a test or use of a GPU."""
    ends_early: bool = False
    """The log is empty, or stops in the middle of a step, a test or a report."""
    tests_left_unrun: bool = False
    """Some tests may have had no fair run, and the log does not show that they were run again.

    A test program stopped before its end, or a sticky error had victims. In doubt this is set.
    """
    partial: bool = False
    """A finding may be hidden by a print limit, a sanitizer that checked nothing, or our limits."""
    read_in_part: bool = False
    """Some of the input went unread, because of damage or one of our limits."""
    notes: tuple[str, ...] = ()
    """Sentences that tell people what went unchecked or unread."""

    @property
    def causes(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.role is Role.CAUSE)

    @property
    def retry(self) -> bool:
        """Whether the log alone justifies a rerun."""
        only_machine = bool(self.causes) and all(cause.kind.is_machine for cause in self.causes)
        return only_machine and not self.read_in_part

"""The project's workflows, jobs and files."""

import hashlib
from functools import cache

CI, NIGHTLY = "CI", "Nightly"

ARCHES = ("amd64", "arm64")
BUILDS, *TEST_FAMILIES = (
    tuple(f"{stem} ({cuda}, {arch})" for cuda in ("12.2", "12.9", "13.0") for arch in ARCHES)
    for stem in ("build", "cpp-tests", "python-tests", "wheel-tests")
)
"""These are configurations. Each is one job, unless it is sharded."""
TESTS = tuple(each for family in TEST_FAMILIES for each in family)
SHARDED = TEST_FAMILIES[1]
SHARDS = 2  # Each shard pays for its own GPU and set-up, so projects have few.
MOVED_TESTS = 0.2  # Splitting by duration puts this share outside their usual shard on a commit.
LAYOUTS = 16  # A commit takes one of this many splits, so that each is worked out only once.

TOLERATED = "upstream-tests (13.0, amd64)"
"""It tests against unreleased dependencies, with `continue-on-error`."""
GATE = "ready-to-merge"
"""It waits for CI's other jobs, and fails if one that must pass did. No default glob names it."""

MODULES = 200  # With this many, about one change in a hundred edits a given file by chance.
SOURCE_FILES = tuple(f"src/module_{index}.cu" for index in range(MODULES))
TEST_FILES = tuple(f"tests/test_module_{index}.py" for index in range(MODULES))
DOC_FILES = ("README.md", "CONTRIBUTING.md", "docs/install.md", "docs/api.rst")
RUNNER = "pytest"


def jobs_of(configuration: str) -> tuple[str, ...]:
    if configuration not in SHARDED:
        return (configuration,)
    return tuple(f"{configuration[:-1]}, shard {shard + 1})" for shard in range(SHARDS))


CONFIGURATIONS = {job: each for each in (*BUILDS, *TESTS, TOLERATED) for job in jobs_of(each)}
"""The configuration of each job but the gate."""
JOBS = tuple(CONFIGURATIONS)


def build_of(job: str) -> str | None:
    """The build whose output a test job uses. The tolerated job makes its own."""
    configuration = CONFIGURATIONS[job]
    return BUILDS[TESTS.index(configuration) % len(BUILDS)] if configuration in TESTS else None


def family_of(configuration: str) -> tuple[str, ...]:
    return next(family for family in TEST_FAMILIES if configuration in family)


def runs_test(job: str, test: str, layout: int) -> bool:
    jobs = jobs_of(CONFIGURATIONS[job])
    return len(jobs) == 1 or jobs[_shard(test, layout)] == job


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:40]


@cache
def _shard(test: str, layout: int) -> int:
    moved = int(digest(f"{test} {layout}"), 16) % 100 < 100 * MOVED_TESTS
    return (int(digest(test), 16) + moved) % SHARDS

"""The invented project of the demo: its repositories, and its workflows when all is well."""

from collections.abc import Collection

from bot.config import CONFIG_PATH
from bot.demo.github import FakeGitHub, FakeRepo, Result, failed, passed
from bot.demo.github.results import Log
from bot.demo.github.world import MAINTAINER
from bot.demo.samples import captured, linalg_memcheck, source

HISTORY_DAYS = 28
EXPERIMENTS_WORKFLOW = "warpwatch-experiments.yml"
MAINTAINER_IN_SLACK = "U0MAINTAINER"

CPU = ("linux-amd64-cpu16",)
H100 = ("linux-amd64-gpu-h100",)
GH200 = ("linux-arm64-gpu-gh200",)

AMD_OLD, AMD_NEW = "test (12.2, amd64)", "test (13.0, amd64)"
ARM_OLD, ARM_NEW = "test (12.2, arm64)", "test (13.0, arm64)"
GRID_MEMCHECK = "memcheck (grid)"

_CONFIG = f"""\
backfill_days: {HISTORY_DAYS}
experiments: {{workflow: {EXPERIMENTS_WORKFLOW}}}
slack: {{users: {{{MAINTAINER_IN_SLACK}: {MAINTAINER}}}}}
"""
_OWNERS = """\
* @acme/maintainers
/src/copying.cu @acme/kernels
/src/grid.cu @acme/geometry
"""


def add_gpulib(github: FakeGitHub) -> FakeRepo:
    files = {
        CONFIG_PATH: _CONFIG,
        ".github/CODEOWNERS": _OWNERS,
        f".github/workflows/{EXPERIMENTS_WORKFLOW}": "name: warpwatch experiments\n",
        **{f"src/{name}": source(name) for name in ("copying.cu", "grid.cu")},
        **{f"tests/{name}": source(name) for name in ("reduce_tests.cpp", "runtime_tests.cpp")},
    }
    return github.add_repo("acme/gpulib", files=files)


def add_observed(github: FakeGitHub) -> FakeRepo:
    """Add a repository in observe mode, where maintainers only see what Warpwatch would do."""
    files = {CONFIG_PATH: "mode: observe\n", "src/grid.cu": source("grid.cu")}
    return github.add_repo("acme/voxelkit", files=files)


def pool_of(job: str) -> tuple[str, ...]:
    return CPU if job == "build" else GH200 if "arm64" in job else H100


def green(job: str, log: Log = "", *, minutes: float = 24) -> Result:
    return passed(log, labels=pool_of(job), minutes=minutes)


def red(job: str, log: Log, *, minutes: float = 21) -> dict[str, Result]:
    return {job: failed(log, labels=pool_of(job), minutes=minutes)}


def ci() -> dict[str, Result]:
    """Return passing results for the workflow that runs on each pull request and push."""
    tests = {job: green(job) for job in (AMD_OLD, AMD_NEW, ARM_OLD, ARM_NEW)}
    return {"build": green("build", minutes=9), **tests}


def nightly(*, erring: Collection[str], new_cublas: bool) -> dict[str, Result]:
    """Return the nightly workflow's results. Its jobs pass whatever the sanitizer finds."""
    logs = {
        "memcheck (linalg)": linalg_memcheck(erring=erring, new_cublas=new_cublas),
        GRID_MEMCHECK: captured("memcheck_clean_with_polling"),
    }
    return {job: green(job, log, minutes=38) for job, log in logs.items()}

"""Job families and shards, and which configurations fail and pass."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from bot.models.comment import Configurations
from bot.models.text import Code, Text, some_of

# GitHub cuts long job names short, so the closing bracket may be missing.
_BRACKETED = re.compile(r"[(\[]([^()\[\]]*)(?:[)\]]|$)")
_NUMBERED_WORD = re.compile(r"(?<![a-z0-9.])[a-z]*[0-9][a-z0-9.]*")
_SEPARATORS = re.compile(r"[\s_/-]+")
_SHARD = re.compile(
    r"(?<![a-z])(?:shard|split|group|part|chunk|batch|slice)[\s_:=#-]*[0-9]+(?![0-9.])"
    r"|(?<![\w.])[0-9]+(?:/| of |-of-)[0-9]+(?![\w.])"
    # A digit that ends a name or a value counts too. A larger number is more likely a version.
    r"|(?<![\w.=])(?<!gpu )(?<!gpus )[0-9](?=\s*(?:[,)\]/]|$))"
)
MAX_NAMED = 4  # A longer list is no help on a phone.


@lru_cache(maxsize=4096)  # This is called for every job of every run.
def family(job: str) -> str:
    """Return a job's name without its matrix values."""
    stem, values = _split(job.lower())
    if not values:  # Jenkins and Buildkite put the values in the name, as in CUDA-12.2-NVCC.
        stem = _NUMBERED_WORD.sub("", stem)
    return _SEPARATORS.sub(" ", stem).strip() or job.lower()


@lru_cache(maxsize=4096)
def without_shard(job: str) -> str:
    """Return what a job's name shares with its fellow shards, between which a test can move."""
    return _SHARD.sub("#", job.lower())


def configurations(failing: Collection[str], passing: Collection[str]) -> Configurations:
    """Describe the failing jobs by what sets them apart from their passing siblings."""
    families = {family(job) for job in failing}
    others = sorted(set(passing) - set(failing))
    siblings = [job for job in others if family(job) in families]
    if not any(_split(job)[1] for job in failing):
        alike = siblings or [job for job in others if not _split(job)[1]]
        return Configurations(failing=_names(failing), passing=_names(alike))
    if value := _separating_value(failing, siblings):
        only = ("only ", Code(value), f" ({len(failing):,} jobs)")
        return Configurations(failing=only, passing=_names(siblings))
    if not siblings and len(families) == 1 and len(failing) > 1:
        stem = _split(min(failing))[0].strip(" /")
        return Configurations(failing=(f"all {len(failing)} ", Code(stem or "matrix"), " jobs"))
    return Configurations(failing=_names(failing), passing=_names(siblings))


def _split(job: str) -> tuple[str, list[str]]:
    """Split `tests (12.2, arm64)` or `tests / 12.2, arm64` into a stem and its values."""
    groups = _BRACKETED.findall(job)
    stem = _BRACKETED.sub("", job)
    caller, _, last = stem.rpartition(" / ")
    if caller and "," in last:
        stem, groups = caller, [*groups, last]
    return stem, [value.strip() for group in groups for value in group.split(",") if value.strip()]


def _separating_value(failing: Collection[str], passing: Collection[str]) -> str | None:
    """Return the value that several failing jobs all have and no passing job has, if just one."""
    if len(failing) < 2 or not passing:
        return None
    shared = set.intersection(*(set(_split(job)[1]) for job in failing))
    separating = shared.difference(*(_split(job)[1] for job in passing))
    return separating.pop() if len(separating) == 1 else None


def _names(jobs: Iterable[str]) -> Text:
    return some_of([Code(name) for name in sorted(jobs)], most=MAX_NAMED)

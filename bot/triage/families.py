"""Job families, and which of their configurations fail and pass."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from bot.models.comment import Configurations
from bot.models.text import Code, Text, counted, listed

# GitHub cuts long job names short, so the closing bracket may be missing.
_BRACKETED = re.compile(r"[(\[]([^()\[\]]*)(?:[)\]]|$)")
_NUMBERED_WORD = re.compile(r"(?<![a-z0-9.])[a-z]*[0-9][a-z0-9.]*")
_SEPARATORS = re.compile(r"[\s_/-]+")
MAX_NAMED = 4  # A longer list is no help on a phone.


@lru_cache(maxsize=4096)  # This is called for every job of every run.
def family(job: str) -> str:
    """Return a job's name without its matrix values."""
    stem, values = _split(job.lower())
    if not values:  # Jenkins and Buildkite put the values in the name, as in CUDA-12.2-NVCC.
        stem = _NUMBERED_WORD.sub("", stem)
    return _SEPARATORS.sub(" ", stem).strip() or job.lower()


def configurations(failing: Collection[str], passing: Collection[str]) -> Configurations:
    """Describe the failing jobs by what sets them apart from their passing siblings."""
    families = {family(job) for job in failing}
    others = sorted(set(passing) - set(failing))
    siblings = [job for job in others if family(job) in families]
    if not any(_split(job)[1] for job in failing):
        alike = siblings or [job for job in others if not _split(job)[1]]
        return Configurations(failing=_names(failing), passing=_names(alike))
    if distinguishing := _distinguishing_values(sorted(failing), siblings):
        only = ("only ", *listed(map(Code, distinguishing), last=" with "))
        which = _names(failing) if len(failing) == 1 else (counted(len(failing), "job"),)
        return Configurations(failing=(*only, " (", *which, ")"), passing=_names(siblings))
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


def _distinguishing_values(failing: list[str], passing: list[str]) -> list[str]:
    """Return the fewest values that all failing jobs have and no passing job has together."""
    shared = [v for v in _split(failing[0])[1] if all(v in _split(job)[1] for job in failing)]
    unexplained = [set(_split(job)[1]) for job in passing]
    distinguishing: list[str] = []
    while unexplained and shared:
        best = min(shared, key=lambda value: sum(value in job for job in unexplained))
        shared.remove(best)
        distinguishing.append(best)
        unexplained = [job for job in unexplained if best in job]
    return [] if unexplained else distinguishing


def _names(jobs: Iterable[str]) -> Text:
    names = sorted(jobs)
    shown = [Code(name) for name in names[:MAX_NAMED]]
    if len(names) > MAX_NAMED:
        return listed([*shown, f"{len(names) - MAX_NAMED} more"])
    return listed(shown)

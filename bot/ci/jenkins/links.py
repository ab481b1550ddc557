"""Parses the several kinds of link that Jenkins has to a job or a build."""

import re
from dataclasses import dataclass
from urllib.parse import quote, unquote

from bot.ci.addresses import segments_under

PULL_JOB = re.compile(r"PR-([0-9]{1,9})(?:-merge|-(head))?")

_BUILD_NUMBER = re.compile(r"[1-9][0-9]{0,8}")
_BLUE_OCEAN = ["blue", "organizations", "jenkins"]


@dataclass(frozen=True)
class Address:
    """The location of a build, or of its job if `number` is None."""

    names: tuple[str, ...]
    """The folders, the project and the branch's job. The job of branch `a/b` is named `a%2Fb`."""
    number: int | None

    @property
    def job_path(self) -> str:
        return "/".join(f"job/{quote(name, safe='')}" for name in self.names)

    @property
    def path(self) -> str:
        return self.job_path if self.number is None else f"{self.job_path}/{self.number}"

    @property
    def blue_ocean_path(self) -> str:
        *projects, branch = (quote(name, safe="") for name in self.names)
        steps = [f"pipelines/{name}" for name in projects]
        steps.append(f"branches/{branch}" if projects else f"pipelines/{branch}")
        return f"blue/rest/organizations/jenkins/{'/'.join(steps)}/runs/{self.number}"


def parse_link(root: str, url: str | None) -> Address | None:
    """Return the job or build that a link points to, if it is on the Jenkins at `root`."""
    segments = segments_under(root, url)
    if segments is None:
        return None
    if segments[:3] == _BLUE_OCEAN:
        return _parse_blue_ocean(segments[3:])
    return _parse_path(segments)


def parse_locator(locator: str) -> tuple[Address | None, str]:
    """Split a `RunRef.locator` into its build and its commit."""
    path, _, sha = locator.partition("@")
    return _parse_path(path.split("/")), sha


def _parse_path(segments: list[str]) -> Address | None:
    names = []
    while len(segments) > 1 and segments[0] in ("job", "view"):
        kind, name, *segments = segments
        if kind == "job":
            names.append(unquote(name))
    if not names or any("/" in name for name in names):
        return None
    if not segments or segments == ["display", "redirect"]:
        return Address(tuple(names), None)
    return Address(tuple(names), int(segments[0])) if _BUILD_NUMBER.fullmatch(segments[0]) else None


def _parse_blue_ocean(segments: list[str]) -> Address | None:
    match segments:
        case [project, "detail", branch, number, *_] if _BUILD_NUMBER.fullmatch(number):
            names = unquote(project).split("/")
            # A job with no branches repeats its own name in the branch's place.
            if unquote(branch) != names[-1]:
                names.append(unquote(branch).replace("/", "%2F"))
            return Address(tuple(names), int(number)) if all(names) else None
    return None

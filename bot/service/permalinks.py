"""Finds a finding's file in the repository, to give its permalink and its code owners."""

from collections.abc import Iterable
from pathlib import PureWindowsPath
from urllib.parse import quote

from bot.models.comment import Source
from bot.models.errors import RefusedError
from bot.models.findings import Finding
from bot.models.paths import same_file
from bot.models.text import Link
from bot.service.context import Project


async def locate(project: Project, finding: Finding, sha: str | None) -> Source:
    if finding.file is None or sha is None:
        return Source()
    try:
        path = _only_match(finding.file, await project.github.code.paths(sha))
        if path is None:
            return Source()
        owners = await project.github.code.owners(path)
    except RefusedError:
        return Source()
    label, url = path, f"{project.repo.url}/blob/{sha}/{quote(path)}"
    if finding.line:
        label, url = f"{label}:{finding.line}", f"{url}#L{finding.line}"
    return Source(Link(label, url), owners)


def _only_match(file: str, paths: Iterable[str]) -> str | None:
    """Find the one path that can be `file`. Of several, that with most of its end wins."""
    parts = PureWindowsPath(file).parts  # This splits at either kind of slash.
    candidates = [path for path in paths if same_file(file, path)]
    for depth in range(2, len(parts) + 1):
        if len(candidates) <= 1:
            break
        end = "/" + "/".join(parts[-depth:])
        candidates = [path for path in candidates if f"/{path}".endswith(end)]
    return candidates[0] if len(candidates) == 1 else None

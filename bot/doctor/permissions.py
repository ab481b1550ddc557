"""Says which permissions and events the App or an installation lacks."""

from collections.abc import Collection, Mapping, Sequence

from bot.doctor.results import CheckResult, failed, ok, warning
from bot.github import manifest
from bot.github.app import Installation
from bot.models.repos import Repo
from bot.models.text import listed, plain


def lacking(
    permissions: Mapping[str, str],
    events: Collection[str],
    *,
    needed_permissions: Mapping[str, str] = manifest.PERMISSIONS,
    needed_events: Sequence[str] = manifest.EVENTS,
) -> str:
    """Name what is missing, or return an empty string."""
    missing = manifest.missing_permissions(permissions, needed_permissions)
    lacks = [f"the permission `{each}`" for each in missing]
    lacks += [f"the event `{each}`" for each in needed_events if each not in events]
    return ", ".join(lacks)


def for_the_check(installation: Installation, repos: Sequence[Repo]) -> CheckResult:
    """Say whether an installation can post the `Warpwatch` check, which `repos` have enabled."""
    subject = f"The check in {plain(listed(repo.name for repo in repos))}"
    lacks = lacking(
        installation.permissions,
        installation.events,
        needed_permissions=manifest.CHECK_PERMISSIONS,
        needed_events=["merge_group"],
    )
    if not lacks:
        return ok(subject, "It is enabled, and the installation may write it.")
    fix = (
        "Add that under Permissions & events in the App's settings. Then an owner must accept the "
        f"request at {installation.html_url or 'the settings page of the installation'}"
    )
    if manifest.missing_permissions(installation.permissions, {"checks": "write"}):
        return failed(subject, f"It is not posted: the installation lacks {lacks}.", fix)
    found = f"It is posted, but for rulesets and merge queues it lacks {lacks}."
    return warning(subject, found, fix)

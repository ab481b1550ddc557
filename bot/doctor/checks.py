"""Says whether an installation has what the `Warpwatch` check needs."""

from collections.abc import Sequence

from bot.doctor.results import CheckResult, failed, ok, warning
from bot.github import manifest
from bot.github.app import Installation
from bot.models.repos import Repo
from bot.models.text import listed, plain


def check(installation: Installation, repos: Sequence[Repo]) -> CheckResult:
    """Check an installation whose `repos` have the check enabled."""
    subject = f"The check in {plain(listed(repo.name for repo in repos))}"
    missing = manifest.missing_permissions(installation.permissions, manifest.CHECK_PERMISSIONS)
    lacks = [f"the permission `{each}`" for each in missing]
    if "merge_group" not in installation.events:
        lacks.append("the event `merge_group`")
    if not lacks:
        return ok(subject, "It is enabled, and the installation may write it.")
    fix = (
        "Add that under Permissions & events in the App's settings. Then an owner must accept the "
        f"request at {installation.html_url or 'the settings page of the installation'}"
    )
    if "checks: write" in missing:
        return failed(subject, f"It is not posted: the installation lacks {', '.join(lacks)}.", fix)
    found = f"It is posted, but for rulesets and merge queues it lacks {', '.join(lacks)}."
    return warning(subject, found, fix)

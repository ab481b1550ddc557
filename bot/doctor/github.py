"""Checks the App's key, permissions, events, webhook, installations and config files on GitHub."""

from collections.abc import AsyncIterator
from http import HTTPStatus

import aiohttp

from bot.doctor import config
from bot.doctor.permissions import lacking
from bot.doctor.results import CheckResult, failed, ok, warning
from bot.github import manifest
from bot.github.app import GitHubApp, Installation
from bot.github.deliveries import Delivery, Hook, unanswered
from bot.models.errors import NotFoundError, RefusedError, ServiceError
from bot.models.repos import Repo
from bot.models.text import counted
from bot.service import wiring
from bot.settings import Settings

TIMEOUT_SECONDS = 15
MAX_CLOCK_ERROR_SECONDS = 30  # A clock that keeps time by NTP is never off by this much.
TRY_LATER = "Check GITHUB_API_URL and this machine's route to it, then try again."
_WHY_UNDELIVERED: dict[int, str] = {
    HTTPStatus.BAD_REQUEST: "Look for `malformed delivery` in Warpwatch's log.",
    HTTPStatus.UNAUTHORIZED: "Make GITHUB_WEBHOOK_SECRET the same as the App's webhook secret.",
    HTTPStatus.NOT_FOUND: f"Have the webhook URL, or your proxy, lead to {manifest.WEBHOOK_PATH}.",
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: "Let your proxy pass bodies of 25 MB.",
    HTTPStatus.SERVICE_UNAVAILABLE: "Check that Warpwatch runs, and that its database has room.",
}
_UNREACHABLE = "Start `warpwatch serve`, and check that GitHub can reach the webhook URL."


async def check(settings: Settings, session: aiohttp.ClientSession) -> AsyncIterator[CheckResult]:
    github = wiring.github_app(settings, session, timeout=TIMEOUT_SECONDS)
    try:
        app = await github.registration()
    except RefusedError as error:
        fix = (
            "Check that GITHUB_APP_ID and the key belong to one App at GITHUB_API_URL, that the "
            "key has not been deleted there, and that this machine's clock is right."
        )
        yield failed("App", str(error), fix)
        return
    except ServiceError as error:
        yield failed("App", str(error), TRY_LATER)
        return
    yield ok("App", f"GitHub accepts the key of {app.slug}.")
    yield _check_clock(github.clock.ahead)
    fix = "Add that under Permissions & events in the App's settings, and have its owners accept."
    if lacks := lacking(app.permissions, app.events):
        yield failed("Permissions", f"The App lacks {lacks}.", fix)
    else:
        yield ok("Permissions", "The App has every permission and event that it needs.")
    if settings.github_client_id and app.client_id not in (None, settings.github_client_id):
        yield failed("Sign-in", "GITHUB_CLIENT_ID is another App's.", f"Use {app.client_id}.")
    yield await _check_hook(github, settings.warpwatch_url)
    yield await _check_deliveries(github)
    async for result in _check_installations(github, settings, f"{app.html_url}/installations/new"):
        yield result


def _check_clock(github_ahead: float) -> CheckResult:
    if abs(github_ahead) <= MAX_CLOCK_ERROR_SECONDS:
        return ok("Clock", "This machine's clock agrees with GitHub's.")
    how = f"{abs(github_ahead):,.0f} seconds {'slow' if github_ahead > 0 else 'fast'}"
    found = f"This machine's clock is {how}. Calls to GitHub allow for that, but Slack's do not."
    return warning("Clock", found, "Have this machine keep time by NTP.")


async def _check_hook(github: GitHubApp, public_url: str | None) -> CheckResult:
    try:
        hook = await github.deliveries.hook()
    except NotFoundError:
        hook = Hook()
    except ServiceError as error:
        return failed("Webhook", str(error), TRY_LATER)
    wanted = (public_url or "https://YOUR-HOST") + manifest.WEBHOOK_PATH
    fix = f"In the App's settings, make the webhook active with the URL {wanted}"
    if not hook.url:
        return failed("Webhook", "The App has none.", fix)
    if not hook.secret:
        fix = "In the App's settings, set its secret to GITHUB_WEBHOOK_SECRET."
        return failed("Webhook", "It has no secret, so every event is refused.", fix)
    if hook.url != wanted and (public_url or not hook.url.endswith(manifest.WEBHOOK_PATH)):
        # This is only a warning, since a relay may pass events on. The deliveries are checked next.
        return warning("Webhook", f"Events go to {hook.url}", fix)
    if str(hook.insecure_ssl) != "0":
        fix = "Turn on SSL verification in the App's settings."
        return warning("Webhook", "GitHub does not verify your certificate.", fix)
    return ok("Webhook", f"Events go to {hook.url}")


async def _check_deliveries(github: GitHubApp) -> CheckResult:
    try:
        recent = await github.deliveries.recent()
    except NotFoundError:
        recent = []
    except ServiceError as error:
        return failed("Deliveries", str(error), TRY_LATER)
    if not recent:
        fix = "Push to a repository that has the App, and check again."
        return warning("Deliveries", "GitHub lists none.", fix)
    if not recent[0].succeeded:
        answer = f"HTTP {recent[0].status_code}" if recent[0].status_code else "no answer"
        return failed("Deliveries", f"The latest one got {answer}.", _why_undelivered(recent[0]))
    events = counted(len({delivery.guid for delivery in recent}), "event")
    if missed := unanswered([delivery for delivery in recent if delivery.is_wanted]):
        fix = "`warpwatch serve` asks for them again. If more fail: "
        found = f"The latest arrived, but {len(missed)} of the last {events} did not."
        return warning("Deliveries", found, fix + _why_undelivered(missed[-1][-1]))
    return ok("Deliveries", f"GitHub lists {events}, and none that matters was missed.")


def _why_undelivered(delivery: Delivery) -> str:
    status = delivery.status_code or 0
    if HTTPStatus.MULTIPLE_CHOICES <= status < HTTPStatus.BAD_REQUEST:
        return "GitHub follows no redirect, so make the webhook URL the address that it leads to."
    return _WHY_UNDELIVERED.get(status, _UNREACHABLE)


async def _check_installations(
    github: GitHubApp, settings: Settings, install_url: str
) -> AsyncIterator[CheckResult]:
    try:
        installations = await github.installations()
    except ServiceError as error:
        yield failed("Installations", str(error), TRY_LATER)
        return
    if not installations:
        yield warning("Installations", "There are none.", f"Install the App at {install_url}")
    names: set[str] = set()
    for installation in installations:
        result, repos = await _check_installation(github, installation)
        yield result
        names |= {repo.name.lower() for repo in repos}
        for problem in await config.check_files(github, installation, repos):
            yield problem
    for system, listed in (
        ("Jenkins", settings.jenkins_repos),
        ("Buildkite", settings.buildkite_repos),
    ):
        if unreached := [name for name in listed if name.lower() not in names]:
            fix = f"Install it there, or put the present names in {system.upper()}_REPOS."
            yield warning(system, f"The App does not reach {', '.join(unreached)}.", fix)


async def _check_installation(
    github: GitHubApp, installation: Installation
) -> tuple[CheckResult, list[Repo]]:
    subject = f"Installation {installation.login or installation.id}"
    page = installation.html_url or "its settings page"
    if installation.suspended_at:
        return warning(subject, "It is suspended.", f"An owner can resume it at {page}"), []
    try:
        repos = await github.repositories(installation.id)
    except ServiceError as error:
        return failed(subject, str(error), TRY_LATER), []
    if lacks := lacking(installation.permissions, installation.events):
        fix = f"Once the App asks for that, an owner must accept the request at {page}"
        return failed(subject, f"It lacks {lacks}.", fix), repos
    return ok(subject, f"It reaches {counted(len(repos), 'repository', 'repositories')}."), repos

"""Says whether the operator allows writes, and which config file each repository uses."""

from collections.abc import Sequence

from bot.config import CONFIG_PATH
from bot.config_file import ConfigError, parse_config
from bot.doctor import experiments, permissions
from bot.doctor.results import CheckResult, failed, ok, warning
from bot.github.app import GitHubApp, Installation
from bot.github.config import SharedRepo
from bot.models.config import Mode, is_shared_repo, shared_repo_name
from bot.models.errors import ServiceError
from bot.models.repos import Repo
from bot.models.text import listed, plain

MAX_CONFIGS = 200  # Each config file costs one call of its installation's hourly limit.
_TRY_AGAIN = "Mend what is listed above, or try again later."


def check_mode(mode: Mode) -> CheckResult:
    if mode is Mode.OBSERVE:
        found = "WARPWATCH_MODE=observe is set, so nothing is written in any repository."
        return warning("Mode", found, "When you want it to act, unset that and restart.")
    return ok("Mode", "Each repository's config says whether Warpwatch writes there.")


async def check_files(
    github: GitHubApp, installation: Installation, repos: Sequence[Repo]
) -> list[CheckResult]:
    """Check the files of one installation's repositories, which have one owner."""
    results: list[CheckResult] = []
    without: list[Repo] = []
    for repo in repos[:MAX_CONFIGS]:
        subject = f"Config of {repo.name}"
        try:
            own = None if is_shared_repo(repo) else await github.repo(repo).code.file(CONFIG_PATH)
        except ServiceError as error:
            return [*results, warning(subject, f"Not read, nor any after it: {error}", _TRY_AGAIN)]
        if own is None:
            without.append(repo)
        else:
            results.append(_check(subject, own, f"Its own {CONFIG_PATH}", repo.default_branch))
            results += await _check_features(github, installation, [repo], own)
    if without:
        results += await _check_shared(github, installation, without)
    if len(repos) > MAX_CONFIGS:
        found = f"Only the first {MAX_CONFIGS} repositories' files were read."
        results.append(warning("Config", found, "Run `warpwatch check-config` in the others."))
    return results


async def _check_shared(
    github: GitHubApp, installation: Installation, users: Sequence[Repo]
) -> list[CheckResult]:
    name, subject = shared_repo_name(users[0]), f"Config of {plain(listed(r.name for r in users))}"
    try:
        source = await SharedRepo(github, users[0]).config()
    except ServiceError as error:
        return [warning(subject, f"The file of {name} was not read: {error}", _TRY_AGAIN)]
    if source is None:
        return [ok(subject, f"The defaults: the App finds no {CONFIG_PATH} there, or in {name}.")]
    result = _check(subject, source, f"{CONFIG_PATH} of {name}", f"the default branch of {name}")
    served = [repo for repo in users if not is_shared_repo(repo)]
    return [result, *await _check_features(github, installation, served, source)]


async def _check_features(
    github: GitHubApp, installation: Installation, repos: Sequence[Repo], source: bytes
) -> list[CheckResult]:
    try:
        config = parse_config(source)
    except ConfigError:  # That has been reported.
        return []
    results = [each for repo in repos for each in await experiments.check(github, repo, config)]
    if config.check.enabled and repos:
        results.append(permissions.for_the_check(installation, repos))
    return results


def _check(subject: str, source: bytes, file: str, branch: str) -> CheckResult:
    try:
        return ok(subject, f"{file}, with mode {parse_config(source).mode}.")
    except ConfigError as error:
        fix = f"Mend {CONFIG_PATH} on {branch}; `warpwatch check-config` helps."
        return failed(subject, f"{file} is not valid: {error}", fix)

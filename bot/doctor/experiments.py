"""Says whether the workflows that a config file names for experiments can be started."""

import re

from bot.config import CONFIG_PATH, Config
from bot.doctor.results import CheckResult, failed, ok, warning
from bot.github.app import GitHubApp
from bot.models.errors import ServiceError
from bot.models.experiments import ExperimentKind
from bot.models.repos import Repo
from bot.triage.experiments.budget import MIN_MINUTES
from bot.triage.experiments.runs import is_sanitize_only, isolated_branch, workflow_for

_COPY = "Copy deploy/warpwatch-experiments.yml there, and edit only what its first lines name."


async def check(github: GitHubApp, repo: Repo, config: Config) -> list[CheckResult]:
    subject, results = f"Experiments in {repo.name}", []
    kinds = {workflow_for(kind, config): kind for kind in ExperimentKind}
    for workflow, kind in kinds.items():
        if workflow is None:
            continue
        try:
            results.append(await _check(github, repo, config, workflow, kind, subject))
        except ServiceError as error:
            results.append(warning(subject, f"{workflow} was not read: {error}", "Try again."))
    if results and config.experiments.minutes_per_day < MIN_MINUTES:
        found = f"None can start, since each needs {MIN_MINUTES} minutes."
        results.append(warning(subject, found, f"Raise minutes_per_day in {CONFIG_PATH}."))
    return results


async def _check(
    github: GitHubApp, repo: Repo, config: Config, workflow: str, kind: ExperimentKind, subject: str
) -> CheckResult:
    client, path = github.repo(repo), f".github/workflows/{workflow}"
    if (source := await client.code.file(path)) is None:
        return warning(subject, f"{repo.default_branch} has no {path}.", _COPY)
    text = source.decode(errors="replace")
    needed = ["request"] if is_sanitize_only(workflow, kind, config) else ["request", "experiment"]
    if missing := [name for name in needed if f"inputs.{name}" not in text]:
        return failed(subject, f"{path} does not take the input {missing[0]}.", _COPY)
    has_cache_mode = re.search(r"^cache-mode:", text, re.MULTILINE)
    branch = isolated_branch(workflow, kind, config)
    if github.is_enterprise_server and (has_cache_mode or not await client.branches.exists(branch)):
        fix = f"Delete its cache-mode line, and push it alone to an orphan branch {branch}."
        return failed(subject, f"{path} cannot run safely on GitHub Enterprise Server.", fix)
    if not (github.is_enterprise_server or has_cache_mode):
        found = f"{path} lets a fork's code write to the default branch's cache."
        return failed(subject, found, "Put `cache-mode: none` back in it.")
    return ok(subject, f"{path}, for {config.experiments.minutes_per_day:,} minutes a day.")

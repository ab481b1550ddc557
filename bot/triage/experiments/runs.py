"""Which workflow runs an experiment, and which runs are experiments."""

import re

from bot.config import Config
from bot.models.experiments import ExperimentKind
from bot.models.runs import Run, Trigger

_TITLE = re.compile(rf"warpwatch (?:{'|'.join(ExperimentKind)}) (\S+)")
"""The workflows' `run-name`, which ends with the request's id."""


def workflow_for(kind: ExperimentKind, config: Config) -> str | None:
    """Choose the workflow. A repository that has one for `sanitize` alone has tuned it for that."""
    own = config.sanitize.workflow if kind is ExperimentKind.SANITIZE else None
    return own or config.experiments.workflow


def can_sanitize(config: Config) -> bool:
    return workflow_for(ExperimentKind.SANITIZE, config) is not None


def is_sanitize_only(workflow: str, kind: ExperimentKind, config: Config) -> bool:
    """Say whether this is a copy of `warpwatch-sanitize.yml`, which takes fewer inputs."""
    return kind is ExperimentKind.SANITIZE and workflow != config.experiments.workflow


def isolated_branch(workflow: str, kind: ExperimentKind, config: Config) -> str:
    """Name the branch that a workflow runs from where it cannot turn the cache off."""
    only = is_sanitize_only(workflow, kind, config)
    return "warpwatch-sanitize" if only else "warpwatch-experiments"


def request_of(run: Run) -> str | None:
    """Return the request in a run's title. A pull request could fake that, so it has none."""
    named = _TITLE.fullmatch(run.title) if run.trigger is Trigger.DISPATCH else None
    return named[1] if named else None


def is_of_workflow(run: Run, *workflows: str | None) -> bool:
    return (run.workflow_file or "").lower() in (each.lower() for each in workflows if each)


def is_experiment(run: Run, config: Config) -> bool:
    """Say whether a run is no CI. Its title tells even if the config has changed since it began."""
    named = is_of_workflow(run, config.sanitize.workflow, config.experiments.workflow)
    return named or request_of(run) is not None

"""Keeps a private pipeline's commands out of the job names that a public repository shows."""

import hashlib

from bot.ci.buildkite.builds import Build, ListedJob
from bot.models.repos import Repo


def without_private_commands(build: Build, repo: Repo) -> Build:
    """Name a step that has no label by a hash of its command, and not by the command itself."""
    if repo.private or build.is_public:
        return build
    return build.model_copy(update={"jobs": [_without_command(job) for job in build.jobs]})


def _without_command(job: ListedJob) -> ListedJob:
    if not job.command:
        return job
    name = f"step {hashlib.sha256(job.command.encode(errors='replace')).hexdigest()[:7]}"
    label = None if job.name == job.command else job.name
    return job.model_copy(update={"command": name, "name": label})

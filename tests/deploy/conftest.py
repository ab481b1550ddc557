import pytest

from tests.support.action import Job, workflow_variables
from tests.support.environment import export, isolate
from tests.support.service import UNPACED


@pytest.fixture
def job(github, repo, environment, tmp_path, monkeypatch):
    """Start a job of the Action's `sync` mode."""
    isolate(monkeypatch, tmp_path)
    export(monkeypatch, workflow_variables(github, repo) | UNPACED | environment)
    monkeypatch.setenv("GITHUB_TOKEN", github.auth.workflow_token)
    return lambda **options: Job(repo, tmp_path, monkeypatch, **options)

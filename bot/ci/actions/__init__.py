"""GitHub Actions, which reports through webhooks of its own."""

from bot.ci.actions.adapter import Actions
from bot.ci.actions.payloads import parse_job, parse_run, parse_workflow_name, run_ref

__all__ = ["Actions", "parse_job", "parse_run", "parse_workflow_name", "run_ref"]

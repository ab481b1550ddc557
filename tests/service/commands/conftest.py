"""A Slack workspace beside the GitHub stand-in."""

from tests.support.chat import chat, environment, slack, workspace

__all__ = ["chat", "environment", "slack", "workspace"]

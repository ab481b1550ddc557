"""A Slack workspace, and a visitor to the dashboard, beside the GitHub stand-in."""

from tests.support.chat import environment, slack, workspace
from tests.web.dashboard.conftest import visitor

__all__ = ["environment", "slack", "visitor", "workspace"]

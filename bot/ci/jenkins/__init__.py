"""Jenkins pipelines, which report to GitHub as commit statuses."""

from bot.ci.jenkins.adapter import Jenkins

__all__ = ["Jenkins"]

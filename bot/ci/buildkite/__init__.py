"""Buildkite pipelines, which report to GitHub as commit statuses."""

from bot.ci.buildkite.adapter import Buildkite

__all__ = ["Buildkite"]

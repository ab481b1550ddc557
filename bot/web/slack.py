"""Requests from Slack."""

from aiohttp import web


def setup(app: web.Application) -> None:
    """Add its routes."""

"""Requests from Slack, if it is turned on."""

from aiohttp import web

from bot.web.keys import SETTINGS


def setup(app: web.Application) -> None:
    """Add Slack's webhook route, its Socket Mode connection, both or neither."""
    settings = app[SETTINGS]
    if settings.slack_signing_secret or settings.slack_app_token:
        from bot.web import slack_app  # Imported here because slack-bolt is slow to load.

        slack_app.setup(app)

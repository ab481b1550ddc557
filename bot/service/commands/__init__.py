"""Commands from comments and Slack."""

from bot.service.context import UseCases

USE_CASES: UseCases = {}

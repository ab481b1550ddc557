"""Learning from past runs."""

from bot.service.context import UseCases

USE_CASES: UseCases = {}

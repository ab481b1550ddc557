"""Periodic upkeep."""

from bot.service.context import UseCases

USE_CASES: UseCases = {}

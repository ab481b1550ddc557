"""What the app's handlers share."""

from aiohttp.web import AppKey

from bot.queue import Queue
from bot.service.context import Context
from bot.settings import Settings

SETTINGS = AppKey("settings", Settings)
CONTEXT = AppKey("context", Context)
QUEUE: AppKey[Queue] = AppKey("queue")

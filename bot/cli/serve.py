"""`warpwatch serve`."""

import structlog

from bot.cli import startup
from bot.settings import Settings
from bot.web.app import serving


def command() -> None:
    """Migrate the database, then take webhooks and work until SIGTERM or Ctrl-C."""
    settings = startup.load_settings(Settings)
    startup.configure_logs()
    startup.run(_serve(settings))


async def _serve(settings: Settings) -> None:
    async with serving(settings) as (url, _):
        structlog.get_logger().info("serving", url=url)
        await startup.until_stopped()
        structlog.get_logger().info("stopping")

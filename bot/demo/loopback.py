"""Serves the stand-ins' applications on the loopback interface."""

from aiohttp import web

# A response that is still being sent at shutdown does not matter.
_SHUTDOWN_SECONDS = 0.1


class Loopback:
    def __init__(self) -> None:
        self._runners: list[web.AppRunner] = []

    async def serve(self, application: web.Application) -> str:
        """Serve the application on a free port, and return its origin."""
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=_SHUTDOWN_SECONDS)
        await runner.setup()
        self._runners.append(runner)
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{runner.addresses[0][1]}"

    async def close(self) -> None:
        for runner in self._runners:
            await runner.cleanup()

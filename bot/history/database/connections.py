"""How the connections that one process may open to PostgreSQL are shared among its pools."""

from dataclasses import dataclass

from bot.settings import DEFAULT_CONNECTIONS

HEARTBEAT = 1  # The heartbeat has its own, or a busy worker could look dead.
INTAKE = 1  # Webhooks are stored one batch at a time.


@dataclass(frozen=True)
class Pools:
    """No pool overflows, so a handler must never hold one connection while it waits for another."""

    total: int = DEFAULT_CONNECTIONS

    @property
    def queue(self) -> int:
        """DBOS's share, for its pollers and listener too. It keeps one to hold a lock."""
        return (self.total - HEARTBEAT - INTAKE + 1) // 2

    @property
    def history(self) -> int:
        """The share of the handlers, the dashboard and the probes."""
        return self.total - HEARTBEAT - INTAKE - self.queue

"""An experiment's time, which a signal ends at once."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bot.lab.errors import StoppedError
from bot.models.lab import Stop


class Budget:
    def __init__(self, seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self.seconds = seconds
        self.signal: int | None = None
        """The signal that ended the budget, if one did."""
        self._clock = clock
        self._began = clock()

    @property
    def spent(self) -> float:
        return self._clock() - self._began

    @property
    def left(self) -> float:
        return 0.0 if self.signal else max(self.seconds - self.spent, 0.0)

    @property
    def stop(self) -> Stop | None:
        """Why nothing more may run, or None while there is time."""
        if self.signal:
            return Stop.SIGNAL
        return None if self.left else Stop.TIME

    def check(self) -> None:
        if stop := self.stop:
            raise StoppedError(stop)

    @contextmanager
    def ended_by_signals(self) -> Iterator[None]:
        """Have Ctrl-C, SIGTERM and a hang-up end the budget. They then interrupt no clean-up."""

        def end(number: int, _frame: object) -> None:
            self.signal = number

        numbers = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # `nohup` ignores it.
            numbers.append(signal.SIGHUP)
        before = {number: signal.signal(number, end) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

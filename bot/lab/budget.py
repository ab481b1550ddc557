"""An experiment's time, which a signal ends at once."""

import signal
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

from bot.lab.errors import StoppedError
from bot.lab.launching import handling_signals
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

    def ended_by_signals(self) -> AbstractContextManager[None]:
        """Make Ctrl-C, SIGTERM and a hang-up only end the budget, so that clean-up still runs."""

        def end(number: int) -> None:
            self.signal = number

        numbers = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # `nohup` ignores it.
            numbers.append(signal.SIGHUP)
        return handling_signals(numbers, end)

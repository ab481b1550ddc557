"""How an experiment can end early."""

from bot.models.lab import Stop


class LabError(Exception):
    """The experiment cannot be done. The message says why, and the command exits with 2."""


class StoppedError(Exception):
    """Time ran out or a signal came. An experiment catches this, and reports what it knows."""

    def __init__(self, stop: Stop) -> None:
        super().__init__(stop.value)
        self.stop = stop

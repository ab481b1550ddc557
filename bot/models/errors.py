"""How a call to another service can fail. Messages never hold a credential or a signed URL."""


class ServiceError(Exception):
    """GitHub, Slack or a CI system did not do what we asked."""


class RefusedError(ServiceError):
    """A definite no: nothing was changed, and asking again will not help."""

    def __init__(self, message: str, *, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class NotFoundError(RefusedError):
    """It is not there, or no longer (404, 410)."""


class ThrottledError(ServiceError):
    """A rate limit, theirs or our own pace: nothing was changed. Come back after `seconds`."""

    def __init__(self, message: str, *, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


class UnavailableError(ServiceError):
    """No answer, or a 5xx. A write may or may not have been applied."""

"""How a call to another service can fail. Messages never hold a credential or a signed URL."""


class ServiceError(Exception):
    """GitHub, Slack or a CI system did not do what we asked."""


class RefusedError(ServiceError):
    """The service refused: nothing was changed, and asking again will not help."""

    def __init__(self, message: str, *, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class NotFoundError(RefusedError):
    """The thing asked for does not exist, or no longer does (404 or 410)."""


class TokenRefusedError(RefusedError):
    """GitHub does not accept our token, or the token lacks a permission that the call needs."""


class ThrottledError(ServiceError):
    """A rate limit, theirs or ours, stopped the call. Nothing changed; retry after `seconds`."""

    def __init__(self, message: str, *, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


class UnavailableError(ServiceError):
    """The service did not answer, or sent a 5xx. A write may or may not have been applied."""


class TooSlowError(UnavailableError):
    """We stopped waiting for a download or an answer. Asking again at once would cost as much."""

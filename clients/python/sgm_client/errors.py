"""One class for each way that a call can fail."""

from collections.abc import Mapping


class SGMError(Exception):
    def __init__(
        self,
        message: str,
        status: int | None = None,
        fields: Mapping[str, list[str]] | None = None,
        request_id: str | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.status = status  # None if no answer came
        self.fields = dict(fields or {})  # the problems of each field at fault
        self.request_id = request_id  # as in the server's log
        self.retry_after = retry_after  # in seconds


class Invalid(SGMError, ValueError):
    pass


class TooLarge(Invalid):
    pass


class Unauthenticated(SGMError):
    pass


class Forbidden(SGMError):
    pass


class NotFound(SGMError):
    """Missing, or not readable with this token."""


class Conflict(SGMError):
    pass


class Proposed(SGMError):
    """The store's write waits for a person's review, so nothing has changed yet."""


class RateLimited(SGMError):
    pass


class ServerError(SGMError):
    """A fault in the server, or an answer from something that is not SGM."""


class Unavailable(SGMError):
    """The server or its database did not answer."""

    may_have_acted = True  # false if the request never left


BY_STATUS: dict[int, type[SGMError]] = {
    400: Invalid,
    401: Unauthenticated,
    403: Forbidden,
    404: NotFound,
    409: Conflict,
    413: TooLarge,
    429: RateLimited,
    502: Unavailable,
    503: Unavailable,
    504: Unavailable,
}

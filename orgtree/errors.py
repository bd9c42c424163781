"""The ways a request is refused. Every door shows these, and no other exception, to its caller."""

import math
from typing import Any, Self


class Refusal(Exception):
    status = 400
    code = "invalid"
    message = ""  # of a kind that always says the same

    def __init__(self, message: str = "", fields: dict[str, list[str]] | None = None) -> None:
        self.message = message or self.message
        super().__init__(self.message)
        self.fields = fields or {}
        self.headers: dict[str, str] = {}
        # For the audit trail, which records a refusal that has a reason.
        self.reason, self.action = "", ""
        self.subject: dict[str, Any] = {}

    def recorded_as(self, reason: str) -> Self:
        self.reason = reason
        return self

    @classmethod
    def field(cls, name: str, problem: str) -> Self:
        return cls.of_fields({name: [problem]})

    @classmethod
    def of_fields(cls, fields: dict[str, list[str]]) -> Self:
        return cls(" ".join(f"{name}: {problems[0]}" for name, problems in fields.items()), fields)

    def body(self) -> dict[str, Any]:
        return {
            "error": {"code": self.code, "message": self.message} | ({"fields": self.fields} if self.fields else {})
        }


class Invalid(Refusal):
    pass


class Unauthenticated(Refusal):
    status, code = 401, "unauthenticated"

    def __init__(self) -> None:
        super().__init__("a valid token is needed")
        self.headers["WWW-Authenticate"] = "Bearer"


class Denial(Refusal):
    """Says the same to every caller. The reason goes to the audit trail alone."""

    def __init__(self, reason: str, **subject: Any) -> None:
        """`subject` takes the keywords of `audit.record`, to say what was asked for."""
        super().__init__()
        self.reason = reason
        self.subject = subject


class Forbidden(Denial):
    status, code, message = 403, "forbidden", "not permitted"


class NotFound(Denial):
    status, code, message = 404, "not_found", "not found"


class WrongMethod(Refusal):
    status = 405


class Conflict(Refusal):
    status, code = 409, "conflict"


class TooLarge(Refusal):
    status, code = 413, "too_large"


class RateLimited(Refusal):
    status, code = 429, "rate_limited"

    def __init__(self, message: str, retry_after: int) -> None:
        count, unit = (retry_after, "second") if retry_after <= 60 else (math.ceil(retry_after / 60), "minute")
        super().__init__(f"{message}; try again in {count} {unit}{'' if count == 1 else 's'}")
        self.headers["Retry-After"] = str(retry_after)


class Busy(RateLimited):
    def __init__(self) -> None:
        super().__init__("too many of your requests are waiting", retry_after=1)


class Abandoned(Refusal):
    """Nobody reads this answer. Its status is the one that nginx logs."""

    status, code, message = 499, "abandoned", "the client has gone"


class Unavailable(Refusal):
    status, code = 503, "unavailable"

    def __init__(self) -> None:
        super().__init__("the service is unavailable; try again")
        self.headers["Retry-After"] = "1"


class InternalError(Refusal):
    status, code, message = 500, "internal", "internal error"

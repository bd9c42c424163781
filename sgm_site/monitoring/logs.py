"""Log lines carry the request's id and never an exception's message, which may quote a memory, query or token."""

import logging
import traceback
from contextvars import ContextVar
from typing import Any

request_id: ContextVar[str] = ContextVar("request_id", default="-")


class ScrubbedFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s [%(request_id)s] %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        scrubbed = logging.makeLogRecord(record.__dict__ | {"request_id": request_id.get(), "exc_text": None})
        # Django's message quotes the URL, and the others' repeat the exception.
        if record.name.startswith(("django.request", "django.security")) or (
            record.exc_info and record.name.startswith(("celery", "uvicorn", "asyncio"))
        ):
            scrubbed.msg, scrubbed.args = "Failed", ()
        return super().format(scrubbed)

    def formatException(self, info: Any) -> str:
        lines: list[str] = []
        error = info[1]
        while error is not None and len(lines) < 10:
            code = getattr(error, "sqlstate", None)
            name = f"{type(error).__module__}.{type(error).__qualname__}" + (f" (SQLSTATE {code})" if code else "")
            lines.insert(0, "".join(traceback.format_tb(error.__traceback__)) + name)
            error = error.__cause__
        return "\n".join(lines)

"""The Python client of SGM. `sgm_client.langgraph` has the LangGraph store."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sgm_client.clients import SGM, AsyncSGM
    from sgm_client.errors import (
        Conflict,
        Forbidden,
        Invalid,
        NotFound,
        Proposed,
        RateLimited,
        ServerError,
        SGMError,
        TooLarge,
        Unauthenticated,
        Unavailable,
    )
    from sgm_client.models import Author, Context, Memory, Recalled, Similar
    from sgm_client.options import Draft
else:

    def __getattr__(name: str) -> object:
        """Names are loaded when they are asked for, so that a hook does not wait for httpx2."""
        if name in __all__:
            for module in ("errors", "options", "models", "clients"):
                if found := getattr(import_module(f"sgm_client.{module}"), name, None):
                    return found
        raise AttributeError(f"module 'sgm_client' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*globals(), *__all__]


__all__ = [
    "SGM",
    "AsyncSGM",
    "Author",
    "Conflict",
    "Context",
    "Draft",
    "Forbidden",
    "Invalid",
    "Memory",
    "NotFound",
    "Proposed",
    "RateLimited",
    "Recalled",
    "SGMError",
    "ServerError",
    "Similar",
    "TooLarge",
    "Unauthenticated",
    "Unavailable",
]

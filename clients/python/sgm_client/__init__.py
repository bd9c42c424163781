"""The Python client of SGM. `sgm_client.langgraph` has the LangGraph store."""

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
from sgm_client.models import Author, Memory, Recalled, Similar
from sgm_client.options import Draft

__all__ = [
    "SGM",
    "AsyncSGM",
    "Author",
    "Conflict",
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

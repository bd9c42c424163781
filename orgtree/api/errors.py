"""Every failure, expected or not, leaves as one of `orgtree.errors`."""

import logging
from typing import Any

from django.http import JsonResponse
from rest_framework.exceptions import MethodNotAllowed

from orgtree.errors import InternalError, Refusal, Unavailable, WrongMethod
from orgtree.storage.outages import is_outage

logger = logging.getLogger(__name__)


def as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, MethodNotAllowed):
        return WrongMethod("This route does not take that method.")
    if is_outage(error):
        cause = error.__cause__ or error
        logger.warning("PostgreSQL is unavailable (%s)", type(cause).__name__)
        return Unavailable()
    logger.error("Unexpected error", exc_info=error)
    return InternalError()


def error_response(refusal: Refusal) -> JsonResponse:
    return JsonResponse(refusal.body(), status=refusal.status, headers=refusal.headers)


def handle_exception(error: Exception, context: dict[str, Any]) -> JsonResponse:
    return error_response(as_refusal(error))

"""The API speaks JSON, whatever a client's Content-Type and Accept headers say."""

import json
from collections.abc import Iterable
from typing import Any

from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.parsers import BaseParser
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request

from orgtree.api.json_values import TOO_MANY, find_excess
from orgtree.errors import Invalid


def parse_body(body: bytes, *, batch: bool) -> Any:
    if excess := find_excess(body, batch=batch):
        raise Invalid.field(excess.field, TOO_MANY) if excess.field else Invalid(f"The body: {TOO_MANY}")
    try:
        return json.loads(body)
    except json.JSONDecodeError as error:
        raise Invalid(f"The body is not JSON: {error}.") from None
    except (ValueError, RecursionError):
        raise Invalid("The body is not UTF-8, nests too deeply or holds too long a number.") from None


class AlwaysJSON(BaseContentNegotiation):
    def select_parser(self, request: Request, parsers: Iterable[BaseParser]) -> BaseParser:
        return next(iter(parsers))

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type

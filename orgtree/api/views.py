"""What every REST view is built on."""

import re
from typing import Any, cast
from uuid import UUID

from django.urls import URLPattern, path
from rest_framework.response import Response
from rest_framework.serializers import Serializer
from rest_framework.views import APIView

from orgtree.addresses import parse_address
from orgtree.api.fields import Input
from orgtree.api.json import parse_body
from orgtree.callers import Caller
from orgtree.errors import Invalid

NO_ID = UUID(int=0)
NO_ADDRESS = "org:"


class View(APIView):
    http_method_names = ["get", "head", "post", "patch", "delete"]
    takes_batch = False  # each item of its list may then hold as many values as another body

    @property
    def caller(self) -> Caller:
        return cast(Caller, self.request.auth)

    def body(self, shape: type[Input]) -> dict[str, Any]:
        if self.request.META.get("QUERY_STRING"):
            self.parameters(Input)  # a filter sent in the URL would otherwise be ignored, and widen a search
        return shape.read(self.sent())

    def sent(self) -> Any:
        """The body, which can be read once. `request.data` would keep it, and a request is in a reference cycle."""
        stream = self.request.stream
        return parse_body(stream.read(), batch=self.takes_batch) if stream else {}

    def parameters(self, shape: type[Input]) -> dict[str, Any]:
        if self.request.META.get("QUERY_STRING", "").count("&") >= 100:
            raise Invalid("The URL has too many parameters.")
        given = self.request.query_params
        return shape.read({name: values[0] if len(values) == 1 else values for name, values in given.lists()})


def created_or_existing(data: Any, created: bool) -> Response:
    return Response(data, status=201 if created else 200)


def page_response(shape: type[Serializer], page: tuple[list[Any], bool], cursor: str) -> Response:
    """`cursor` names the attribute that the rows are sorted by."""
    rows, more = page
    return Response({"results": shape(rows, many=True).data, "next": getattr(rows[-1], cursor) if more else None})


def id_in_url(text: str) -> UUID:
    """A malformed id names nothing, and is answered like any other id that names nothing."""
    return UUID(text) if re.fullmatch(r"[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}", text) else NO_ID


def address_in_url(text: str) -> str:
    return parse_address(text.removesuffix("/")) or NO_ADDRESS


def routes(views: dict[str, type[APIView]]) -> list[URLPattern]:
    """Each path with and without a final slash; a redirect would lose a POST's body."""
    patterns = []
    for route, view in views.items():
        patterns += [path(route, view.as_view()), path(f"{route}/", view.as_view(schema=None))]
    return patterns

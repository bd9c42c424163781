"""For the doors that stand in front of Django."""

from starlette.responses import Response
from starlette.types import Message, Receive

from orgtree.api.errors import error_response
from orgtree.errors import Refusal


def asgi_error(refusal: Refusal) -> Response:
    return Response(error_response(refusal).content, refusal.status, refusal.headers, "application/json")


def replay(body: bytes, receive: Receive) -> Receive:
    """Hands on a body that has been read already, as one message."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def receive_again() -> Message:
        return unread.pop() if unread else await receive()

    return receive_again

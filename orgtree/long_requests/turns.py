"""Requests that can hold a thread for minutes: downloads and checks of the trail. Few may run at once."""

import threading
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager

from django.http import StreamingHttpResponse

from orgtree.acting import audit
from orgtree.callers import Caller
from orgtree.errors import RateLimited
from orgtree.long_requests.recheck import access_recheck

PER_PROCESS = 4  # half of its request threads
PER_TENANT = 2
RETRY_SECONDS = 10

_running: Counter[int] = Counter()
_lock = threading.RLock()  # the garbage collector may end a dropped download on a thread that holds this


@contextmanager
def long_request(caller: Caller, action: str) -> Iterator[None]:
    # The role first, so that an agent neither takes a turn nor learns that others have them.
    with audit.acting(caller, action):
        if not (action == "export" and caller.is_member):
            caller.require_overseer()
    with _lock:
        if _running[caller.tenant_id] >= PER_TENANT or _running.total() >= PER_PROCESS:
            raise RateLimited("too many downloads and checks of the trail are running", RETRY_SECONDS)
        _running[caller.tenant_id] += 1
    try:
        yield
    finally:
        with _lock:
            _running[caller.tenant_id] -= 1


def attachment(
    caller: Caller, action: str, start: Callable[[], Generator[bytes, None, None]], name: str, content_type: str
) -> StreamingHttpResponse:
    """Raises a refusal before there is a response. Later, the download breaks off if its caller loses access."""

    def stream() -> Iterator[bytes]:
        with long_request(caller, action), closing(start()) as chunks:
            recheck_access = access_recheck(caller, action)
            yield b""
            for chunk in chunks:
                yield chunk
                recheck_access()

    body = stream()
    next(body)  # from here on, closing or dropping the response ends its turn
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "Cache-Control": "no-store"}
    return StreamingHttpResponse(body, content_type=content_type, headers=headers)

"""Downloads and checks of the trail, which can hold a thread for minutes. Few may run at once."""

import threading
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager

from django.contrib.auth.models import User
from django.http import StreamingHttpResponse

from orgtree.acting import audit
from orgtree.callers import Caller
from orgtree.errors import Forbidden, RateLimited

PER_PROCESS = 4  # under half of the threads that it shares with writes
PER_TENANT = 2
RETRY_SECONDS = 10

_running: Counter[int] = Counter()
_lock = threading.RLock()  # the garbage collector may end a dropped download on a thread that holds this


@contextmanager
def bulk_read(caller: Caller, action: str) -> Iterator[None]:
    # The role first, so that an agent is not counted, and does not learn that others are.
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
        with bulk_read(caller, action), closing(start()) as chunks:
            account = _account(caller)
            yield b""
            for chunk in chunks:
                yield chunk
                _recheck(caller, action, account)

    body = stream()
    next(body)  # from here on, closing or dropping the response ends the read
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "Cache-Control": "no-store"}
    return StreamingHttpResponse(body, content_type=content_type, headers=headers)


def _recheck(caller: Caller, action: str, account: object) -> None:
    with audit.acting(caller, action):
        if _account(caller) != account:
            raise Forbidden("the account was changed or removed during the request")
        now = caller.rebuild() if caller.rebuild else caller  # an operator in a deleted tenant has only an account
        same_user = not now.is_member or now.user == caller.user
        if not (now.sees_tenant or (now.role == caller.role and now.subtree >= caller.subtree and same_user)):
            raise Forbidden("the role was narrowed during the request")


def _account(caller: Caller) -> object:
    """What a person's sign-in rests on."""
    if caller.actor.kind != "person":
        return None
    return User.objects.filter(pk=caller.actor.id, is_active=True).values_list("password", "is_superuser").first()

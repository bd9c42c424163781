"""The tie between what the toolkit issues and the agent token of one consent, from the code to the end."""

import hashlib
from datetime import timedelta
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone
from oauth2_provider.models import AccessToken, Application, RefreshToken
from oauth2_provider.settings import oauth2_settings

from orgtree.acting import audit
from orgtree.callers import system_caller
from orgtree.errors import Forbidden, Refusal
from orgtree.models import Token
from orgtree.sign_in.identities import overdue
from orgtree.storage.tokens import token_by_id
from orgtree.tokens.actions import end_token
from sgm_site.oauth import clients
from sgm_site.oauth.models import Connection

BATCH = 100  # of lapsed connections
MAX_REFRESH_TOKENS = 5000  # of one connection; more than it may get in the life of an access token


class Paused(Refusal):
    status, code = 503, "temporarily_unavailable"

    def __init__(self) -> None:
        super().__init__("The organization is suspended, or the workspace is archived. Try again later.")
        self.headers["Retry-After"] = "60"


def checksum(secret: str) -> str:
    """What the toolkit stores in place of a token."""
    return hashlib.sha256(secret.encode()).hexdigest()


def begin(token: Token, client: Application, code: str, scopes: list[str]) -> None:
    Connection.objects.create(
        tenant_id=token.tenant_id, token=token, client=client, code_digest=checksum(code), scope=" ".join(scopes)
    )


def lock_by_code(code: str) -> Connection | None:
    """Like the next, a look-up that comes before any tenant is known."""
    return _lock(Connection.objects.filter(code_digest=checksum(code)))


def lock_by_token(secret: str) -> Connection | None:
    """By an access token or a refresh token."""
    found = {"token_checksum": checksum(secret)}
    family = (
        RefreshToken.objects.filter(**found).values_list("token_family", flat=True).first()
        or AccessToken.objects.filter(**found).values_list("refresh_token__token_family", flat=True).first()
    )
    return _lock(Connection.objects.filter(pk=family)) if family else None


def _lock(connections: QuerySet[Connection]) -> Connection | None:
    """Makes two uses of one code or token take turns. The lock is the person's row, as when they are removed."""
    connection = connections.select_related("token").first()
    if connection:
        list(User.objects.filter(pk=connection.token.person_id or 0).select_for_update(no_key=True).values("pk"))
    return connection


def may_get_tokens(connection: Connection) -> bool:
    """A client forgets a connection that is refused, so one that is only paused raises instead."""
    unexpired = Token.objects.filter(tenant=connection.tenant_id, id=connection.pk).exclude(expires_at__lte=Now())
    people = User.objects.filter(is_active=True).exclude(pk__in=overdue().values("person"))
    token = token_by_id(connection.tenant_id, connection.token_id)
    if token is None or not unexpired.filter(revoked_at=None, person_id__in=people.values("pk")).exists():
        return False
    if token.stopped_because:
        raise Paused
    return True


def forget_surplus(connection: Connection) -> None:
    """Used ones go first, so that a busy process does not push out the token of a quiet one."""
    tokens = RefreshToken.objects.filter(token_family=connection.pk)
    by_worth = tokens.order_by(F("revoked").desc(nulls_first=True), "-pk")
    tokens.filter(pk__in=by_worth.values("pk")[MAX_REFRESH_TOKENS:]).delete()


def can_refresh(connection: Connection) -> bool:
    return _unspent(connection.token_id).exists()


def end(connection: Connection, denied_because: str = "") -> None:
    """Revokes the agent token too, so that no list shows a client that can never call again."""
    caller = system_caller(connection.tenant_id)
    with audit.acting(caller, "token.revoke"):
        if not Connection.objects.filter(tenant=caller.tenant_id, pk=connection.pk).delete()[0]:
            return
        if denied_because:
            audit.record_denial(caller, "authenticate", Forbidden(denied_because, token=connection.token_id))
        end_token(caller, Token.objects.get(tenant=caller.tenant_id, id=connection.token_id))
    Application.objects.filter(pk=connection.client_id).update(updated=timezone.now())  # it is unused from now on


def tenants_with_lapsed() -> list[int]:
    return list(_lapsed().values_list("tenant", flat=True).distinct())


def end_lapsed(tenant_id: int) -> bool:
    """Ends a batch, and says whether more may wait."""
    batch = _lapsed().filter(tenant=tenant_id)[:BATCH]
    for connection in batch:
        end(connection)
    return len(batch) == BATCH


def _lapsed() -> QuerySet[Connection]:
    """Of every tenant: those that are revoked or expired, whose code was never used, or whose person is overdue."""
    code_life = timedelta(seconds=oauth2_settings.AUTHORIZATION_CODE_EXPIRE_SECONDS)
    # Twice its life, so as not to overtake a request that brought the code at its last moment.
    abandoned = Q(~Exists(_unspent(OuterRef("pk"))), created_at__lt=timezone.now() - 2 * code_life)
    unvouched = Q(token__person_id__in=overdue().values("person"))
    return Connection.objects.filter(abandoned | unvouched | Q(token__revoked_at__isnull=False))


def forget_ended() -> None:
    """The tokens of ended connections, and then the clients that nobody uses."""
    ended = RefreshToken.objects.filter(~Exists(Connection.objects.filter(pk=OuterRef("token_family"))))
    AccessToken.objects.filter(refresh_token__in=ended).delete()
    ended.delete()
    clients.forget_unused()


def _unspent(family: UUID | OuterRef) -> QuerySet[RefreshToken]:
    return RefreshToken.objects.filter(token_family=family, revoked=None)

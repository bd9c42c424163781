"""A caller is built for one request. One that lasts, such as a download, asks again whether it would be let in."""

from collections.abc import Callable
from uuid import UUID

from django.contrib.auth.models import User

from orgtree.core import audit
from orgtree.core.callers import Caller
from orgtree.core.errors import Forbidden
from orgtree.people.models import Membership
from orgtree.tokens.authentication import caller_of_token
from orgtree.tokens.models import Token


def access_recheck(overseer: Caller, action: str) -> Callable[[], None]:
    """For a token or person: a function that denies once their access ends, or their secret is replaced."""
    credential = _credential(overseer)
    return lambda: _check(overseer, action, credential)


def _check(overseer: Caller, action: str, credential: str | None) -> None:
    with audit.acting(overseer, action):
        if _credential(overseer) != credential:
            raise Forbidden("the credential was replaced or removed during the request")
        if overseer.actor.kind == "token":
            caller_of_token(overseer, UUID(overseer.actor.id))
        elif not User.objects.filter(pk=overseer.actor.id, is_superuser=True).exists():
            roles = Membership.objects.filter(tenant=overseer.tenant_id, person=int(overseer.actor.id))
            if not roles.filter(tenant__suspended=False).exists():
                raise Forbidden("the role ended, or the tenant was suspended, during the request")


def _credential(overseer: Caller) -> str | None:
    if overseer.actor.kind == "token":
        tokens = Token.objects.filter(tenant=overseer.tenant_id, id=overseer.actor.id)
        return tokens.values_list("digest", flat=True).first()
    return User.objects.filter(pk=overseer.actor.id, is_active=True).values_list("password", flat=True).first()

"""A caller is built for one request. One that lasts, such as a download, asks again whether it would be let in."""

from collections.abc import Callable
from uuid import UUID

from django.contrib.auth.models import User

from orgtree.acting import audit
from orgtree.callers import Caller, system_caller
from orgtree.errors import Forbidden
from orgtree.models import Membership, Tenant, Token
from orgtree.people.roles import caller_of
from orgtree.tokens.authentication import caller_of_token


def access_recheck(overseer: Caller, action: str) -> Callable[[], None]:
    """For a token or person: a function that denies once their access ends, or their secret is replaced."""
    credential = _credential(overseer)
    return lambda: _check(overseer, action, credential)


def _check(overseer: Caller, action: str, credential: str | None) -> None:
    with audit.acting(overseer, action):
        if _credential(overseer) != credential:
            raise Forbidden("the credential was replaced or removed during the request")
        now = _as_now(overseer)
        same_user = not now.is_member or now.user == overseer.user
        if not (now.sees_tenant or (now.role == overseer.role and now.subtree >= overseer.subtree and same_user)):
            raise Forbidden("the role was narrowed during the request")


def _as_now(overseer: Caller) -> Caller:
    if overseer.actor.kind == "token":
        return caller_of_token(system_caller(overseer.tenant_id), UUID(overseer.actor.id))
    person, tenant = User.objects.get(pk=overseer.actor.id), Tenant.objects.get(pk=overseer.tenant_id)
    member = Membership.objects.filter(tenant=tenant, person=person).first()
    if not person.is_superuser and (member is None or tenant.suspended):
        raise Forbidden("the role ended, or the tenant was suspended, during the request")
    return caller_of(tenant, person, member)


def _credential(overseer: Caller) -> str | None:
    if overseer.actor.kind == "token":
        tokens = Token.objects.filter(tenant=overseer.tenant_id, id=overseer.actor.id)
        return tokens.values_list("digest", flat=True).first()
    return User.objects.filter(pk=overseer.actor.id, is_active=True).values_list("password", flat=True).first()

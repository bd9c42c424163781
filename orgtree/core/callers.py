"""Who is asking, in which tenant. A caller is built from the live tree for one request and never kept."""

import getpass
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from orgtree.core.addresses import ORG
from orgtree.core.errors import Forbidden
from orgtree.core.models import Node, Role, Tenant
from orgtree.core.tenant_settings import TenantSettings


class Actor(NamedTuple):
    kind: str  # token, person, command or system
    id: str
    name: str


SYSTEM = Actor("system", "system", "system")


@dataclass(frozen=True)
class Caller:
    tenant_id: int
    organization: str
    actor: Actor
    role: str
    home_id: int
    lineage: tuple[str, ...]  # addresses, from the organization down to the caller's home
    grants: Mapping[str, str] = field(default_factory=dict)  # namespace address to access
    user: str = ""  # pins
    project: str = ""
    default_project: str = ""
    require_user: bool = False
    inherit: bool = True
    cross_scope: bool = False
    read_only: bool = False
    settings: TenantSettings = field(default_factory=TenantSettings)

    @property
    def home(self) -> str:
        return self.lineage[-1]

    @property
    def root(self) -> str:
        return self.lineage[0]

    @property
    def is_agent(self) -> bool:
        return self.role == Role.AGENT

    def require_control(self) -> None:
        if self.role != Role.CONTROL:
            raise Forbidden(f"needs the control role, not {self.role}")

    def require_every_user(self) -> None:
        """For a change that would hide or erase memories whoever's they are."""
        if self.user:
            raise Forbidden("the request is pinned to one user, and this reaches every user's memories")

    def require_oversight(self) -> None:
        if self.role not in (Role.CONTROL, Role.AUDITOR):
            raise Forbidden(f"needs the control or auditor role, not {self.role}")


def administrator(tenant: Tenant, actor: Actor, role: str = Role.CONTROL) -> Caller:
    """A person, command or task that acts for the whole organization. A deleted tenant has no root, only a trail."""
    root_id = Node.objects.filter(tenant=tenant, kind=ORG).values_list("id", flat=True).first() or 0
    lineage = (f"{ORG}:{tenant.slug}",)
    return Caller(tenant.pk, tenant.slug, actor, role, root_id, lineage, cross_scope=True, settings=tenant.settings)


def system_caller(tenant_id: int) -> Caller:
    return administrator(Tenant.objects.get(pk=tenant_id), SYSTEM)


def command_actor() -> Actor:
    try:
        account = getpass.getuser()
    except (KeyError, OSError):  # containers often run under an id with no name
        account = str(os.getuid())
    return Actor("command", str(os.getuid()), account)

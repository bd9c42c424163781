"""Who is asking, in which tenant. A caller is built from the live tree for one request and never kept."""

import getpass
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from orgtree.addresses import ORG
from orgtree.errors import Forbidden
from orgtree.models import Node, Role, Tenant
from orgtree.models.tenant_settings import TenantSettings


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
    default_project: str = ""  # from SGM-Project or SGM-Repository
    in_repository: bool = False  # it is the latter, which also holds outside the caller's own workspace
    require_user: bool = False
    inherit: bool = True
    cross_scope: bool = False
    read_only: bool = False
    person: str = ""  # the name of whoever connected this client
    shares: bool = False  # they let it write their team's own notes, which have no user
    has_user_header: bool = False
    subtree: frozenset[str] = frozenset()  # a lead's team and all below it
    is_import: bool = False  # the worker, importing for a person
    settings: TenantSettings = field(default_factory=TenantSettings)
    # The tenant's, read no later than all of the above; and how to read those again, or be denied. See `rights`.
    rights_version: int = field(default=-1, compare=False)
    rebuild: Callable[[], "Caller"] | None = field(default=None, compare=False, repr=False)

    @property
    def home(self) -> str:
        return self.lineage[-1]

    @property
    def root(self) -> str:
        return self.lineage[0]

    @property
    def is_agent(self) -> bool:
        return self.role == Role.AGENT

    @property
    def is_lead(self) -> bool:
        return self.role == Role.LEAD

    @property
    def is_member(self) -> bool:
        return self.role == Role.MEMBER

    @property
    def sees_tenant(self) -> bool:
        return self.role in (Role.CONTROL, Role.AUDITOR)

    @property
    def manages(self) -> bool:
        return self.role in (Role.CONTROL, Role.LEAD)

    def oversees(self, address: str) -> bool:
        return self.sees_tenant or address in self.subtree

    def require_manager(self) -> None:
        """Whoever asks this must keep a lead within its subtree."""
        if not self.manages:
            raise Forbidden(f"needs the control or lead role, not {self.role}")

    def require_overseer(self) -> None:
        """Likewise."""
        if not (self.sees_tenant or self.is_lead):
            raise Forbidden(f"needs the control, auditor or lead role, not {self.role}")

    def require_control(self) -> None:
        if self.role != Role.CONTROL:
            raise Forbidden(f"needs the control role, not {self.role}")

    def require_every_user(self) -> None:
        """For a change that would hide or erase memories whoever's they are."""
        if self.user:
            raise Forbidden("the request is pinned to one user, and this reaches every user's memories")

    def require_oversight(self) -> None:
        if not self.sees_tenant:
            raise Forbidden(f"needs the control or auditor role, not {self.role}")


def administrator(tenant: Tenant, actor: Actor, role: str = Role.CONTROL) -> Caller:
    """A person, command or task that acts for the whole organization. A deleted tenant has no root, only a trail."""
    root_id = Node.objects.filter(tenant=tenant, kind=ORG).values_list("id", flat=True).first() or 0
    lineage = (f"{ORG}:{tenant.slug}",)
    return Caller(
        tenant.pk,
        tenant.slug,
        actor,
        role,
        root_id,
        lineage,
        cross_scope=True,
        settings=tenant.settings,
        rights_version=tenant.rights_version,
    )


def system_caller(tenant_id: int) -> Caller:
    return administrator(Tenant.objects.get(pk=tenant_id), SYSTEM)


def command_actor() -> Actor:
    try:
        account = getpass.getuser()
    except (KeyError, OSError):  # containers often run under an id with no name
        account = str(os.getuid())
    return Actor("command", str(os.getuid()), account)

"""Foreign keys marked `db_constraint=False` are composite in the migrations, so that they stay within a tenant."""

from orgtree.models.access import Access, Grant, Role, Token
from orgtree.models.events import Activity, Event
from orgtree.models.people import Invitation, Membership, PersonRole
from orgtree.models.seals import Seal
from orgtree.models.tenants import Tenant, TenantRow, TenantSettings
from orgtree.models.tree import Node

__all__ = [
    "Access",
    "Activity",
    "Event",
    "Grant",
    "Invitation",
    "Membership",
    "Node",
    "PersonRole",
    "Role",
    "Seal",
    "Tenant",
    "TenantRow",
    "TenantSettings",
    "Token",
]

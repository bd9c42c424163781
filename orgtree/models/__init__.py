"""Foreign keys marked `db_constraint=False` are composite in the migrations, so that they stay within a tenant."""

from orgtree.models.access import Access, Grant, Role, Token
from orgtree.models.events import Event
from orgtree.models.seals import Seal
from orgtree.models.tenants import Tenant, TenantRow, TenantSettings
from orgtree.models.tree import Node

__all__ = ["Access", "Event", "Grant", "Node", "Role", "Seal", "Tenant", "TenantRow", "TenantSettings", "Token"]

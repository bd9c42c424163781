"""Every subject's models, for Django and for other apps.

Foreign keys marked `db_constraint=False` are composite in the migrations, so that they stay within a tenant.
"""

from orgtree.core.models import Ending, Node, RetiredKey, Role, Tenant, TenantRow
from orgtree.people.models import Invitation, Membership, PersonRole
from orgtree.sign_in.models import GroupMapping, Identity, RecoverySecret
from orgtree.tokens.models import Token
from orgtree.trail.models import Activity, Event, Seal
from orgtree.tree.models import Access, Grant

__all__ = [
    "Access",
    "Activity",
    "Ending",
    "Event",
    "Grant",
    "GroupMapping",
    "Identity",
    "Invitation",
    "Membership",
    "Node",
    "PersonRole",
    "RecoverySecret",
    "RetiredKey",
    "Role",
    "Seal",
    "Tenant",
    "TenantRow",
    "Token",
]

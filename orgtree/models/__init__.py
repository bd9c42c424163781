"""Foreign keys marked `db_constraint=False` are composite in the migrations, so that they stay within a tenant."""

from orgtree.models.installation import Ending, RetiredKey
from orgtree.models.people import GroupMapping, Identity, Invitation, Membership, PersonRole, RecoverySecret
from orgtree.models.tenants import TOKEN_ROLES, Role, ShardedRow, Tenant, TenantRow
from orgtree.models.trail import ROUTINE, Activity, Event, Seal
from orgtree.models.tree import Access, Grant, Node, Token

"""Foreign keys marked `db_constraint=False` are composite in the migrations, so that they stay within a tenant."""

from orgtree.models.installation import Ending, RetiredKey
from orgtree.models.people import Invitation, Membership, PersonRole
from orgtree.models.sign_in import MAX_SUBJECT, GroupMapping, Identity, RecoverySecret
from orgtree.models.tenants import TOKEN_ROLES, Role, Tenant, TenantRow
from orgtree.models.tokens import Token
from orgtree.models.trail import Activity, Event, Seal
from orgtree.models.tree import Access, Grant, Node

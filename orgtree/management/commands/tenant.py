from typing import Any

from django.core.management import CommandError, CommandParser

from orgtree.acting.guards import changing
from orgtree.api.fields import Input, Text
from orgtree.callers import Caller, command_actor
from orgtree.errors import Conflict
from orgtree.management.base import ActionCommand, printable
from orgtree.models import Role, Tenant
from orgtree.sign_in.groups import allow_groups, mappable_groups
from orgtree.tenants.actions import create_tenant, delete_tenant, set_suspended
from orgtree.tokens.actions import TENANTS_OWN, create_token, rotate_token

VERBS = {
    "create": "create a tenant and print its first control token",
    "token": "print a new secret for the control token named 'control'",
    "suspend": "refuse the tenant's tokens and people",
    "resume": "end a suspension",
    "groups": "show or change the identity provider's groups that it may map",
    "delete": "erase all but the audit trail, and print the receipt's event id",
}


class Naming(Input):
    name = Text(required=False)


class Allowing(Input):
    group = Text()


class Command(ActionCommand):
    help = "Create, suspend, resume or delete a tenant, issue it a control token, or say which groups it may map."

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        parsers = {name: verbs.add_parser(name, help=summary) for name, summary in VERBS.items()}
        for verb in parsers.values():
            verb.add_argument("slug", help="the tenant")
        create, groups, delete = parsers["create"], parsers["groups"], parsers["delete"]
        create.add_argument("--name", help="the organization's display name")
        create.add_argument("--if-missing", action="store_true", help="print nothing and succeed if it exists")
        for option, what in (("--allow", "let the tenant map this group"), ("--withdraw", "forbid and unmap it")):
            groups.add_argument(option, action="append", default=[], metavar="GROUP", help=f"{what}; repeatable")
        delete.add_argument("--confirm", required=True, metavar="SLUG", help="the slug again")

    def handle(self, *args: Any, verb: str, slug: str, **options: Any) -> None:
        if verb == "create":
            try:
                create_tenant(command_actor(), slug, **Naming.read({"name": options["name"]}))
            except Conflict:
                if options["if_missing"]:
                    return
                raise
        caller = self.caller_in(slug)
        tenant = Tenant.objects.get(pk=caller.tenant_id)
        if verb == "delete":
            self.stdout.write(str(delete_tenant(caller.actor, tenant, options["confirm"])))
        elif verb in ("suspend", "resume"):
            set_suspended(caller.actor, tenant, verb == "suspend")
        elif verb == "groups":
            self.groups(caller, options["allow"], options["withdraw"])
        else:
            token, secret = create_token(caller, TENANTS_OWN, Role.CONTROL)
            self.stdout.write(secret or rotate_token(caller, token.id)[1])

    def groups(self, caller: Caller, allow: list[str], withdraw: list[str]) -> None:
        for name in allow:
            Allowing.read({"group": name})
        with changing(caller, "group.allow"):
            allowed = {*mappable_groups(caller), *allow}
            if unknown := set(withdraw) - allowed:
                raise CommandError(f"The tenant is not allowed the group {min(unknown)!r}, so nothing was changed.")
            allow_groups(caller, allowed.difference(withdraw))
        for name in mappable_groups(caller):
            self.stdout.write(printable(name))

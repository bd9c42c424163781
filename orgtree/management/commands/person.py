import getpass
import os
import sys
from typing import Any

from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import User
from django.core.management import CommandError, CommandParser

from orgtree.addresses import MAX_NAME, WORKSPACE
from orgtree.api.fields import UNSTORABLE, UNSTORABLE_RULE
from orgtree.management.base import ActionCommand
from orgtree.models import PersonRole
from orgtree.people.actions import give_role, is_self_named, tenants_of
from orgtree.people.roles import with_article


class Command(ActionCommand):
    help = "Give a person a role in a tenant. A new person's password is asked for, or read from SGM_PASSWORD."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_subparsers(dest="verb", required=True).add_parser("add", help="give a person a role")
        add.add_argument("name", help="the name that they sign in with")
        add.add_argument("--tenant", required=True, metavar="SLUG", help="the tenant to give the role in")
        add.add_argument("--role", required=True, choices=PersonRole.values, help="what they may do there")
        add.add_argument("--home", metavar="ADDRESS", help="the team that a lead runs")
        add.add_argument(
            "--workspace", action="append", default=[], metavar="SLUG", help="one that a member may connect; repeatable"
        )
        add.add_argument("--user", default="", help="the user that agents know the person as")
        add.add_argument("--leave-memories", action="store_true", help="their old user's memories do not follow them")
        add.add_argument("--existing", action="store_true", help="accept an account that chose its own name")

    def handle(self, *args: Any, name: str, tenant: str, role: str, **options: Any) -> None:
        caller = self.caller_in(tenant)
        nodes = [f"{WORKSPACE}:{slug.removeprefix(f'{WORKSPACE}:')}" for slug in options["workspace"]]
        nodes += filter(None, [options["home"]])
        if any(map(UNSTORABLE.search, [name, options["user"], *nodes])):
            raise CommandError(UNSTORABLE_RULE)
        if len(options["user"]) > MAX_NAME:
            raise CommandError(f"--user takes at most {MAX_NAME} characters.")
        existing = User.objects.filter(username=User.normalize_username(name)).first()
        if existing and is_self_named(existing) and not options["existing"] and tenant not in _tenants(existing):
            raise CommandError(
                f"The name {existing.username} was chosen by whoever holds the account. It has roles in: "
                f"{', '.join(_tenants(existing))}. If it is the person you mean, add --existing."
            )
        person = existing or _new_person(name)
        give_role(caller, person, role, nodes, options["user"].strip(), follow=not options["leave_memories"])
        self.stdout.write(f"{person.username} is {with_article(role)} of {tenant}.")
        if existing:
            tenants = ", ".join(_tenants(person))
            self.stdout.write(f"The account existed, and signs in as before. It has roles in: {tenants}.")


def _tenants(person: User) -> list[str]:
    return [known.slug for known in tenants_of(person) if known.role]


def _new_person(name: str) -> User:
    # SGM_PASSWORD: The password for `sgm person add`, which otherwise asks for one.
    if password := os.environ.get("SGM_PASSWORD"):
        again = password
    elif sys.stdin.isatty():
        password, again = getpass.getpass(), getpass.getpass("Password again: ")
    else:
        raise CommandError("A new person needs a password. Set SGM_PASSWORD, or run this in a terminal.")
    form: UserCreationForm[User] = UserCreationForm({"username": name, "password1": password, "password2": again})
    if not form.is_valid():
        raise CommandError(" ".join(str(problem) for problems in form.errors.values() for problem in problems))
    return form.save(commit=False)

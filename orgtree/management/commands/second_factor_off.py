from typing import Any

from django.contrib.auth.models import User
from django.core.management import CommandError, CommandParser

from orgtree.api.fields import UNSTORABLE
from orgtree.callers import command_actor
from orgtree.management.base import ActionCommand
from orgtree.sign_in.second_factor import turn_off


class Command(ActionCommand):
    help = "Turn off the second factor of someone who has lost both their app and their recovery codes."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", help="the name that they sign in with")

    def handle(self, *args: Any, name: str, **options: Any) -> None:
        person = None if UNSTORABLE.search(name) else User.objects.filter(username=name).first()
        if person is None:
            raise CommandError(f"There is no account {name!r}.")
        turn_off(person, command_actor())
        self.stdout.write(f"{person.username} now signs in with their password alone.")

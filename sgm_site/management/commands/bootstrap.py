import secrets
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import CommandParser

from orgtree.management.base import ActionCommand
from sgm_site.installation.demo import set_up_demo


class Command(ActionCommand):
    help = "Create the first operator if there is none, and print its password."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--demo", action="store_true", help="also add two example tenants")
        parser.add_argument("--url", default="http://127.0.0.1:8000", help="the server's address, for the examples")

    def handle(self, *args: Any, demo: bool, url: str, **options: Any) -> None:
        if not User.objects.filter(is_superuser=True).exists():
            password = secrets.token_urlsafe(18)
            User.objects.create_superuser("operator", password=password)
            self.stdout.write(f"\nOperator: operator\nPassword: {password}")
            self.stdout.write("It is shown only this once; `sgm changepassword operator` sets another.")
        if demo:
            self.stdout.write(set_up_demo(settings.HOME, url))

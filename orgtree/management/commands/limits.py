from argparse import SUPPRESS, ArgumentTypeError
from typing import Any

from django.core.management import CommandParser

from orgtree.management.base import ActionCommand
from orgtree.tenants.settings import CAPS, change_caps


def cap(text: str) -> int | None:
    if text != "none" and not text.isdecimal():
        raise ArgumentTypeError("give a whole number, or none")
    return None if text == "none" else int(text)


class Command(ActionCommand):
    help = "Show a tenant's caps, or set them to a number or to none."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug", help="the tenant")
        for name, what in (("memories", "stored memories, old versions too"), ("pending", "memories not yet embedded")):
            parser.add_argument(f"--{name}", dest=f"max_{name}", type=cap, default=SUPPRESS, metavar="N", help=what)

    def handle(self, *args: Any, slug: str, **options: Any) -> None:
        settings = change_caps(self.caller_in(slug), **{name: options[name] for name in CAPS if name in options})
        for name, value in (("memories", settings.max_memories), ("pending", settings.max_pending)):
            self.stdout.write(f"{name}: {'none' if value is None else value}")

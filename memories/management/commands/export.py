import os
import sys
from contextlib import closing
from typing import Any

from django.core.management import CommandError, CommandParser

from memories.serializers.requests import Whose
from memories.transfer.exporting import export
from orgtree.management.base import ActionCommand


class Command(ActionCommand):
    help = "Write a tenant, or one user's memories, to standard output as JSON Lines."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--tenant", required=True, metavar="SLUG", help="the tenant to export")
        parser.add_argument("--user", metavar="NAME", help="only this user's memories")

    def handle(self, *args: Any, tenant: str, user: str | None, **options: Any) -> None:
        whose = Whose.read({} if user is None else {"user": user})
        with closing(export(self.caller_in(tenant), **whose)) as chunks:
            try:
                sys.stdout.buffer.writelines(chunks)  # bytes, so the file is UTF-8 in any locale
                sys.stdout.buffer.flush()
            except OSError as error:
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries again at exit
                raise CommandError(f"The export is cut off: {error.strerror}.") from None

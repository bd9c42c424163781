from typing import Any

from django.core.management import CommandError, CommandParser

from orgtree.management.base import ActionCommand
from sgm_site.installation.distributing import distribute

MOST_SHARDS = 1024


class Command(ActionCommand):
    help = (
        "Spread a migrated database over the workers of a Citus cluster, by tenant. It connects with "
        "SGM_OWNER_DATABASE_URL. Stop SGM first. A second run changes nothing."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--shards", type=int, help="the parts that Citus can move (default: citus.shard_count, 32)")

    def handle(self, *args: Any, shards: int | None, **options: Any) -> None:
        if shards is not None and not 1 <= shards <= MOST_SHARDS:
            raise CommandError(f"--shards must be from 1 to {MOST_SHARDS}.")
        tables = distribute(shards)
        self.stdout.write(f"Distributed {len(tables)} tables." if tables else "The database is distributed already.")

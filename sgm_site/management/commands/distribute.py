from typing import Any

from django.core.management import CommandError, CommandParser
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from memories.models import EmbeddingModel
from orgtree.management.base import ActionCommand
from orgtree.storage.distributing import distribute, obstacle_to_distributing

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
        if obstacle := obstacle_to_distributing():
            raise CommandError(obstacle)
        migrations = MigrationExecutor(connection)
        if migrations.migration_plan(migrations.loader.graph.leaf_nodes()):
            raise CommandError("The database is not migrated. Run `sgm migrate` first.")
        tables = distribute(EmbeddingModel._meta.db_table, shards)
        self.stdout.write(f"Distributed {len(tables)} tables." if tables else "The database is distributed already.")

import psycopg
from psycopg.abc import PQGen


class PoolablePipeline(psycopg.Pipeline):
    """Ends with a Sync alone, where psycopg adds a Flush.

    PostgreSQL does not answer a Flush. So if one reaches PgBouncer after the answer to a COMMIT, it takes a server
    connection from the pool and keeps it until this client's next transaction.
    """

    def _exit_gen(self) -> PQGen[None]:
        return self._sync_gen()

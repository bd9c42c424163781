from functools import cache
from typing import Any

from django.conf import settings
from django.db.backends.postgresql import base
from psycopg import IsolationLevel
from psycopg.conninfo import make_conninfo

from sgm_site.database import waiting
from sgm_site.database.liveness import Liveness

_PYTHON_SIDE = ("context", "cursor_factory", "prepare_threshold")


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> waiting.Connection:
        self.isolation_level = IsolationLevel.READ_COMMITTED
        server = make_conninfo(**{name: value for name, value in conn_params.items() if name not in _PYTHON_SIDE})
        return waiting.connect(_liveness(settings.SGM_LIVENESS_DATABASE_URL or server), conn_params)

    def ensure_connection(self) -> None:
        if self.connection is not None and self.connection.closed and not self.in_atomic_block:
            self.close()  # it has closed itself, on a silent or read-only server
        super().ensure_connection()

    def connect(self) -> None:
        try:
            super().connect()
        except BaseException:
            self.close()  # or the next request would use a connection whose role and key were never checked
            raise


@cache
def _liveness(conninfo: str) -> Liveness:
    return Liveness({"conninfo": conninfo})

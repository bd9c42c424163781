"""What a process checks before it uses the database."""

import logging
from typing import Any

import django
from django.conf import settings
from django.db import OperationalError, connection
from django.db.backends.base.base import BaseDatabaseWrapper

from orgtree.core.keys import keyed_digest
from orgtree.core.tenancy import Misconfigured
from sgm_site.installation.home import SetupError

logger = logging.getLogger(__name__)


def set_up_server() -> None:
    django.setup()
    try:
        connection.ensure_connection()
    except Misconfigured as error:
        raise SetupError(str(error)) from error
    except OperationalError:
        # Every new connection is checked, so starting before the database is safe.
        logger.warning("PostgreSQL is not available yet")
    connection.close()


def refuse_other_key(connection: BaseDatabaseWrapper, **kwargs: Any) -> None:
    """A server with another key would know no token, and would seal events that then fail to verify."""
    sql = connection.connection.execute
    if settings.SGM_AS_OWNER or sql("SELECT to_regclass('sgm_site_keycheck')").fetchone() == (None,):
        return
    ours = {"digest": keyed_digest("key check", b"")}
    sql("INSERT INTO sgm_site_keycheck VALUES (1, %(digest)s) ON CONFLICT DO NOTHING", ours)
    if sql("SELECT FROM sgm_site_keycheck WHERE digest <> %(digest)s", ours).rowcount:
        connection.close()
        raise Misconfigured("this database is in use with another secret key. Give every process one SGM_SECRET_KEY")

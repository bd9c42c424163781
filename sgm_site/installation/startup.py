"""What a process checks before it uses the database and Redis."""

import logging

import django
from django.conf import settings
from django.db import OperationalError, connection

from orgtree.acting.tenancy import Misconfigured
from orgtree.redis_address import CLUSTER, is_cluster
from sgm_site.installation.home import SetupError

logger = logging.getLogger(__name__)


def set_up_server() -> None:
    django.setup()
    if is_cluster(settings.REDIS_URL):
        raise SetupError(CLUSTER)
    try:
        connection.ensure_connection()
    except Misconfigured as error:
        raise SetupError(str(error)) from error
    except OperationalError:
        # Every new connection is checked, so starting before the database is safe.
        logger.warning("PostgreSQL is not available yet")
    connection.close()

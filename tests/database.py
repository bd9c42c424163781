"""The tests' database: the embedded one, or a throwaway one on the server at SGM_TEST_DATABASE_URL, plain or Citus."""

import os
from contextlib import contextmanager
from functools import cache
from urllib.parse import urlsplit

import psycopg

from benchmarks.databases import throwaway_database
from sgm_site.embedded.postgres import SERVER_ROLE, SUPERUSER
from sgm_site.installation.home import Home

SHARDS = 4  # each is emptied after every test
# For the superuser's connection to Citus.
AS_ON_ONE_SERVER = """
    SET citus.propagate_set_commands = local; SET citus.enable_unsafe_triggers = on;
    SET citus.multi_shard_modify_mode = sequential
"""

_elsewhere = None


@contextmanager
def database_at(admin_url):
    global _elsewhere
    with throwaway_database(admin_url, SHARDS) as _elsewhere:
        os.environ.update(_elsewhere.environment)
        del os.environ["SGM_SECRET_KEY"]  # the home's keys count, as with the embedded one
        yield


def is_embedded():
    return _elsewhere is None


def is_citus():
    return bool(_elsewhere and _elsewhere.workers)


def without_database(environment):
    """For a command that is to use a home's own PostgreSQL."""
    return {name: value for name, value in environment.items() if is_embedded() or name not in _elsewhere.environment}


def url_of(role):
    return Home.from_environment().database_url(role) if is_embedded() else _elsewhere.urls[role]


def server_role():
    return urlsplit(url_of(SERVER_ROLE)).username


def shift(column, interval):
    """SQL for an UPDATE that adds to a time. Citus takes only an immutable sum, which one in UTC is."""
    return f"{column} = timezone('UTC', timezone('UTC', {column}) + ({interval})::interval)"


@cache
def servers():
    """A superuser's connection to each, which stays open."""
    places = [{}, *(_elsewhere.workers if is_citus() else ())]
    return [psycopg.connect(url_of(SUPERUSER), autocommit=True, **where) for where in places]


def count_locks(which="NOT granted"):
    """Of this database's sessions, on all of its servers."""
    sql = f"""SELECT FROM pg_locks JOIN pg_stat_activity USING (pid)
              WHERE datname = current_database() AND backend_type = 'client backend' AND {which}"""
    return sum(server.execute(sql).rowcount for server in servers())

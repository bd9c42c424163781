import os
import sys
from collections.abc import Iterator
from contextlib import suppress

import django
import psutil
from django.conf import settings

from orgtree.redis_address import CLUSTER, is_cluster
from orgtree.workers import has_worker
from sgm_site.commands.up import is_ready
from sgm_site.embedded.postgres import has_cluster
from sgm_site.embedded.redis import redis_answers
from sgm_site.embedded.supervisor import recorded_process
from sgm_site.installation.home import Home, SetupError

Check = tuple[str, bool, str]


def status() -> None:
    home = Home.from_environment()
    external = bool(os.environ.get("DATABASE_URL"))
    if not external and not has_cluster(home):
        raise SetupError(f"nothing has run in {home.path} yet. Start it with `sgm up`.")
    processes = home.read_state("processes")
    if "web" in processes:
        _use_endpoint_of(processes["web"])
    django.setup()
    checks = [*_stores(), *(_supervised(home, processes) if processes or not external else _elsewhere())]
    print(f"{'home':<10} {home.path}")
    for name, healthy, detail in checks:
        print(f"{name:<10} {'ok' if healthy else 'DOWN':<5} {detail}".rstrip())
    sys.exit(0 if all(healthy for _, healthy, _ in checks) else 1)


def _use_endpoint_of(record: dict[str, int]) -> None:
    """The running server's settings count, and this shell may have others."""
    with suppress(psutil.Error):
        if process := recorded_process(record):
            theirs = process.environ()
            os.environ.update({name: theirs.get(name, "") for name in ("SGM_EMBEDDING_URL", "SGM_EMBEDDING_KEY")})


def _stores() -> Iterator[Check]:
    from django.db import DatabaseError

    from memories.embedding.serving import active_model
    from memories.storage.backlog import backlog_summary
    from memories.storage.chores import count_by_kind
    from orgtree.storage.shards import is_distributed, servers_down
    from sgm_site.monitoring.database import why_not_writable

    obstacle = CLUSTER if is_cluster(settings.REDIS_URL) else ""
    yield "redis", not obstacle and redis_answers(settings.REDIS_URL), obstacle
    try:
        model, backlog, chores = active_model().name, backlog_summary(), count_by_kind()
    except DatabaseError as error:
        yield "postgres", False, str(error).partition("\n")[0]
        return
    obstacle = why_not_writable()
    yield "postgres", not obstacle, obstacle
    if is_distributed():
        down = servers_down()
        yield "citus", not down, f"no answer from {', '.join(down)}" if down else ""
    yield "model", *_model(model)
    yield "backlog", True, f"{backlog.waiting} waiting, {backlog.failing} failing, oldest {backlog.age_seconds:.0f} s"
    yield "upkeep", True, f"{chores['link']} to link, {chores['terms']} with keyword terms to rebuild"


def _model(name: str) -> tuple[bool, str]:
    from memories.embedding import served
    from memories.embedding.encoders import ModelUnavailable, is_prepared
    from memories.embedding.names import ModelName

    named = ModelName.parse(name)
    is_local = named.served is None
    if settings.SGM_EMBEDDING_URL or not is_local:  # it may stand in for a local model
        try:
            served.reach(named)
        except ModelUnavailable as error:
            return False, str(error)
    return not is_local or is_prepared(name, settings.SGM_MODEL_CACHE), named.label


def _elsewhere() -> Iterator[Check]:
    """Processes that were started by their own commands may be on any machine."""
    found = has_worker()
    yield "worker", found, "" if found else "none is running with this Redis"


def _supervised(home: Home, processes: dict[str, dict[str, int]]) -> Iterator[Check]:
    for name in ("worker", "beat", "web"):
        process = recorded_process(processes[name]) if name in processes else None
        if process is None:
            yield name, False, "not running"
        elif name == "web":
            yield name, is_ready(home.port("web")), f"pid {process.pid}, http://127.0.0.1:{home.port('web')}"
        else:
            yield name, True, f"pid {process.pid}"

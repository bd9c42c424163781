"""Times the console's pages in one tenant with 1,000,000 memories, as many events, and 5,000 nodes.

Rows are made by SQL, with no postings or vectors, so search by meaning is left to `benchmarks.scale`.
"""

import argparse
import os
import statistics
import time
from typing import Any

import django
import numpy as np
import psycopg

from benchmarks.server import throwaway_server
from sgm_site.embedded.postgres import SUPERUSER

TEAMS, TEAM_SIZE = 100, 49  # with the teams themselves, 5,000 nodes
RUNS = 5

# Row n of `rows` is from 13 days ago to an hour ago. Its id is the version 7 UUID of that moment.
MOMENTS = """
    generate_series(1, %(rows)s) n
    CROSS JOIN LATERAL (SELECT date_trunc('second', %(start)s + n * interval '311 hours' / %(rows)s) AS at) t
    CROSS JOIN LATERAL (SELECT (lpad(to_hex(extract(epoch FROM at)::bigint * 1000), 12, '0') || '70008'
                                || lpad(to_hex(n), 15, '0'))::uuid AS id) u
    JOIN agents a ON a.number = n %% (%(teams)s * %(size)s)
"""
NEW_NODES = """INSERT INTO orgtree_node
    (tenant_id, kind, slug, name, parent_id, archived, created_at, tree_id, level, lft, rght)"""
FILL = [
    f"""{NEW_NODES}
       SELECT tenant_id, 'team', 't' || n, 'Team ' || n, id, false, %(start)s, tree_id, 1,
           2 + n * 2 * (%(size)s + 1), 1 + (n + 1) * 2 * (%(size)s + 1)
       FROM orgtree_node, generate_series(0, %(teams)s - 1) n""",
    f"""{NEW_NODES}
       SELECT tenant_id, 'workspace', slug || '-w' || n, 'Agent ' || n, id, false, %(start)s, tree_id, 2,
           lft + 2 * n - 1, lft + 2 * n
       FROM orgtree_node, generate_series(1, %(size)s::int) n WHERE kind = 'team'""",
    "UPDATE orgtree_node SET rght = 2 * (SELECT count(*) FROM orgtree_node) WHERE kind = 'org'",
    """INSERT INTO orgtree_token (tenant_id, id, name, role, home_id, digest, "user", project, require_user, inherit,
           cross_scope, created_at)
       SELECT tenant_id, gen_random_uuid(), slug, 'agent', id, slug, '', '', false, true, false, now()
       FROM orgtree_node WHERE kind = 'workspace'""",
    """INSERT INTO memory_plugin.namespace (tenant_id, address, node_id)
       SELECT tenant_id, kind || ':' || slug, id FROM orgtree_node WHERE kind = 'workspace'""",
    """INSERT INTO memory_plugin.shelf (tenant_id, namespace_id, "user", project)
       SELECT tenant_id, id, '', '' FROM memory_plugin.namespace ON CONFLICT DO NOTHING""",
    """CREATE TEMPORARY TABLE agents AS
       SELECT row_number() OVER () - 1 AS number, t.tenant_id, t.id AS token, t.name, n.node_id, n.address,
           s.id AS shelf
       FROM orgtree_token t JOIN memory_plugin.namespace n ON n.node_id = t.home_id
           JOIN memory_plugin.shelf s ON s.namespace_id = n.id""",
    f"""INSERT INTO memory_plugin.memory (tenant_id, uuid, shelf_id, session, task, content, tags, metadata, length,
            fingerprint, author_kind, author_id, author_name, author_node_id, author_home, created_at, occurred_at,
            first_version, current)
        SELECT tenant_id, id, shelf, '', '', 'Note ' || n || repeat(' of a routine kind', 8), ARRAY['tag' || n %% 50],
            '{{}}', 20, id, 'token', token, name, node_id, address, at, at, id, true
        FROM {MOMENTS} ORDER BY n""",
    """UPDATE memory_plugin.shelf s SET memory_count = count
       FROM (SELECT shelf_id, count(*) FROM memory_plugin.memory GROUP BY 1) c WHERE s.id = shelf_id""",
    # Every 25th memory changes or restates the one before it on its shelf.
    """INSERT INTO memory_plugin.link
           (tenant_id, older_id, newer_id, relation, confidence, is_open, older_shelf_id, newer_shelf_id)
       SELECT tenant_id, before, id, CASE WHEN n %% 2 = 0 THEN 'changes' ELSE 'restates' END, 1, true,
           shelf_id, shelf_id
       FROM (SELECT *, lag(id) OVER shelf AS before, row_number() OVER shelf AS n FROM memory_plugin.memory
             WINDOW shelf AS (PARTITION BY shelf_id ORDER BY id)) m WHERE n %% 25 = 0""",
    # Each event names one memory of its own, and every third the organization's fact too.
    f"""INSERT INTO orgtree_event (tenant_id, id, at, actor_kind, actor_id, actor_name, action, outcome, reason,
            namespaces, user_digests, memory_ids, detail, lasting, seal)
        SELECT tenant_id, id, at, 'token', token, name, CASE WHEN n %% 5 = 0 THEN 'commit' ELSE 'recall' END,
            CASE WHEN n %% 9973 = 0 THEN 'denied' ELSE 'allowed' END,
            CASE WHEN n %% 9973 = 0 THEN 'no access' ELSE '' END, ARRAY[address], '{{}}',
            CASE WHEN n %% 3 = 0 THEN ARRAY[id, %(fact)s::uuid] ELSE ARRAY[id] END,
            jsonb_build_object('home', address, 'mode', 'hybrid')
                || CASE WHEN n %% 7 = 0 THEN '{{"missed": true}}' ELSE '{{}}' END::jsonb, false, 1
        FROM {MOMENTS} ORDER BY n""",
    "UPDATE orgtree_tenant SET keep_missed_queries = true",
    # As many missed queries as a tenant keeps, on 200 subjects. Each subject has a random vector.
    f"""INSERT INTO memory_plugin.miss
            (tenant_id, id, node_id, namespace, asked_in, "user", project, session, task, token_id, query, at, vector,
             alike)
        SELECT tenant_id, id, node_id, address, address, '', '', '', '', token, 'Query ' || n, at,
            (%(vectors)s)[n / 7 %% 200 + 1], 0.8
        FROM {MOMENTS} WHERE n %% 7 = 0 ORDER BY n DESC LIMIT 10000""",
]


def fill(admin: psycopg.Connection[Any], rows: int, fact: str) -> None:
    [(start,)] = admin.execute("SELECT now() - interval '13 days'")
    admin.execute("SET session_replication_role = replica; SET work_mem = '256MB'")  # no foreign-key checks
    subjects = np.random.default_rng(0).standard_normal((200, 384)) / np.sqrt(384)
    values = {"teams": TEAMS, "size": TEAM_SIZE, "rows": rows, "start": start, "fact": fact}
    values["vectors"] = [vector.tobytes() for vector in subjects.astype(np.float16)]
    for statement in FILL:
        psycopg.ClientCursor(admin).execute(statement, values)
    admin.execute("VACUUM ANALYZE")


def time_pages(pages: dict[str, str]) -> None:
    """Through Django's whole stack in this process, which lets the queries be counted."""
    from django.contrib.auth.models import User
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    client = Client(headers={"Host": "localhost"})
    client.force_login(User.objects.get(username="operator"), "django.contrib.auth.backends.ModelBackend")
    print(f"Medians of {RUNS}.\n\n| Page | ms | In SQL, ms | Python's CPU, ms | Statements |\n|---|---|---|---|---|")
    for name, path in pages.items():
        runs = []
        for _ in range(RUNS):
            with CaptureQueriesContext(connection) as statements:
                started, cpu = time.perf_counter(), time.process_time()
                response = client.get(f"/admin/t/big/{path}")
                in_sql = sum(float(statement["time"]) for statement in statements)
                runs.append((time.perf_counter() - started, in_sql, time.process_time() - cpu))
            if response.status_code != 200:
                raise RuntimeError(f"{path} answered {response.status_code}")
        medians = " | ".join(f"{statistics.median(seconds) * 1000:.0f}" for seconds in zip(*runs, strict=True))
        print(f"| {name} | {medians} | {len(statements)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="of memories, and of events")
    rows = parser.parse_args().rows
    with throwaway_server() as server:
        os.environ.update(server.environment, DJANGO_SETTINGS_MODULE="sgm_site.settings")
        django.setup()
        from memories.actions.health.report import count_recalls
        from orgtree.trail.activity import roll_up

        fact = server.tenant("big").post("/commit", content="A fact that every agent inherits")["id"]
        with psycopg.connect(server.home.database_url(SUPERUSER), autocommit=True) as admin:
            fill(admin, rows, fact)
            [(tenant_id, memory, token)] = admin.execute(
                "SELECT tenant_id, uuid, author_id FROM memory_plugin.memory ORDER BY uuid LIMIT 1"
            )
            admin.execute("TRUNCATE orgtree_activity, memory_plugin.recall_count")  # beat may be past the events
            while roll_up(tenant_id) | count_recalls(tenant_id):
                pass
            admin.execute("VACUUM ANALYZE memory_plugin.last_use, memory_plugin.recall_count")
        time_pages(
            {
                "People (the frame alone)": "people/",
                "Overview": "",
                "Health": "health/",
                "Health of one team": "health/?namespace=team:t1",
                "Health of one workspace": "health/?namespace=workspace:t1-w1",
                "Org tree": "tree/",
                "Move preview, 49 workspaces": "tree/team:t1/move/?parent=team:t2",
                "Tokens": "tokens/",
                "New token": "tokens/new/",
                "Recall as, no query": f"recall/?token={token}",
                "Memories": "memories/",
                "Memories of one namespace": "memories/?namespace=workspace:t1-w1",
                "Memories of one kind": "memories/?kind=workspace",
                "Memories with a tag": "memories/?tag=tag7",
                "Memories, a filter that matches none": "memories/?author=nobody",
                "A memory in one event": f"memories/{memory}/",
                "A memory in a third of all events": f"memories/{fact}/",
                "Audit": "audit/",
                "Audit, denials": "audit/?outcome=denied",
                "Audit, a rare action": "audit/?action=tenant.create",
                "Audit, one memory": f"audit/?memory={memory}",
                "Audit, one actor": f"audit/?actor={token}",
                "Audit, a filter that matches none": "audit/?namespace=no:such",
            }
        )


if __name__ == "__main__":
    main()

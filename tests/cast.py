"""Tenants and API clients for tests."""

import copy
import itertools
import json
import secrets
import threading
from concurrent.futures import ThreadPoolExecutor

from django.db import connection
from django.test import Client
from django.test.client import ClientHandler
from django.utils.timezone import now

from memories.actions.embed import embed_batches
from memories.actions.upkeep import do_chores
from memories.storage.chores import tenants_with_chores
from orgtree.acting.tenancy import tenant_transaction
from orgtree.addresses import kind_of, slug_of
from orgtree.callers import Actor, administrator
from orgtree.ids import new_id
from orgtree.models import Event, Node, Token
from orgtree.tenants.actions import create_tenant
from orgtree.tokens.actions import create_token
from orgtree.tokens.authentication import authenticate, token_digest
from orgtree.tree.nodes import create_node

TESTER = Actor("command", "0", "tests")
FORBIDDEN = b'{"error": {"code": "forbidden", "message": "not permitted"}}'
NOT_FOUND = b'{"error": {"code": "not_found", "message": "not found"}}'
_HANDLER = ClientHandler(enforce_csrf_checks=False)  # shared, since each new one builds all the middleware


class Api:
    """One token's view of the REST API. `request` gives the response; the verbs assert success and give its JSON."""

    def __init__(self, secret, token_id=None, headers=None):
        self.secret, self.token_id, self.headers = secret, token_id, headers or {}

    def context(self, **levels):
        """The same token with SGM-User or SGM-Project: `context(user="alice")`."""
        headers = {f"SGM-{level.title()}": name for level, name in levels.items()}
        return Api(self.secret, self.token_id, self.headers | headers)

    @property
    def caller(self):
        return authenticate(f"Bearer {self.secret}")

    def request(self, method, path, body=None):
        data = body if isinstance(body, bytes) else "" if body is None else json.dumps(body)
        headers = {"Authorization": f"Bearer {self.secret}", "Host": "localhost"} | self.headers
        client = Client()
        client.handler = _HANDLER
        return client.generic(method, f"/api/v1{path}", data, "application/json", headers=headers)

    def ok(self, method, path, body=None):
        response = self.request(method, path, body)
        assert response.status_code < 300, response.content
        return response.json() if response.content else None

    def commit(self, content, **fields):
        return self.ok("POST", "/commit", {"content": content, **fields})

    def commit_all(self, contents, **fields):
        memories = []
        for start in range(0, len(contents), 500):
            batch = [{"content": content, **fields} for content in contents[start : start + 500]]
            memories += self.ok("POST", "/commit/batch", {"memories": batch})["memories"]
        return memories

    def retract(self, memory, **fields):
        return self.ok("POST", f"/memories/{memory['id']}/retract", fields)

    def move(self, memory, **fields):
        return self.ok("POST", f"/memories/{memory['id']}/move", fields)

    def read(self, memory):
        return self.ok("GET", f"/memories/{memory['id']}")

    def recall(self, query=None, **fields):
        return self.ok("POST", "/recall", {"query": query, **fields})

    def contents(self, query=None, **fields):
        return [memory["content"] for memory in self.recall(query, **fields)["results"]]


class Organization:
    """The first of each slug and tree is made by the actions. Later ones copy its rows, in a fifth of the time."""

    _originals = {}

    def __init__(self, slug, tree=None):
        self.tenant = create_tenant(TESTER, slug)
        self.admin = administrator(self.tenant, TESTER)
        self._numbers = itertools.count()
        shape = (slug, *(tree or {}).items())
        if shape in self._originals:
            self._copy(*copy.deepcopy(self._originals[shape]))
            return
        for address, parent in (tree or {}).items():
            create_node(self.admin, kind_of(address), slug_of(address), parent)
        self.control = self.token("control", self.admin.root)
        self.auditor = self.token("auditor", self.admin.root)
        with tenant_transaction(self.tenant.pk):
            tables = (table.objects.filter(tenant=self.tenant).order_by("id") for table in (Node, Token, Event))
            self._originals[shape] = [list(rows.values()) for rows in tables]

    def _copy(self, nodes, tokens, events):
        """With new ids, times and secrets, so that nothing that a process remembers of another test applies."""
        tenant_id, (root, *nodes) = self.tenant.pk, nodes
        with tenant_transaction(tenant_id), connection.cursor() as cursor:
            sql = "UPDATE orgtree_node SET rght = %s WHERE tenant_id = %s RETURNING id"
            ids = {root["id"]: cursor.execute(sql, [root["rght"], tenant_id]).fetchone()[0]}
            sql = "SELECT nextval(pg_get_serial_sequence('orgtree_node', 'id'))"
            ids |= {node["id"]: cursor.execute(sql).fetchone()[0] for node in nodes}
            for node in nodes:
                node.update(id=ids[node["id"]], parent_id=ids[node["parent_id"]], tree_id=tenant_id, created_at=now())
            for token in tokens:
                api = Api(f"sgm_{secrets.token_hex(24)}", str(new_id()))
                setattr(self, token["role"], api)
                ids[str(token["id"])] = api.token_id
                token.update(id=api.token_id, digest=token_digest(api.secret), created_at=now())
                token.update(home_id=ids[token["home_id"]])
                next(self._numbers)
            for event in (events := events[1:]):  # the first is the tenant's own
                event.update(at=(at := now()), id=new_id(at))
                event["detail"]["after"]["id"] = ids[event["detail"]["after"]["id"]]
            for table, rows in ((Node, nodes), (Token, tokens), (Event, events)):
                table.objects.bulk_create(table(**row | {"tenant_id": tenant_id}) for row in rows)

    def token(self, role, home, **settings):
        name = f"{slug_of(home)} {role} {next(self._numbers)}"
        token, secret = create_token(self.admin, name, role, home, **settings)
        return Api(secret, str(token.id))

    def agent(self, workspace, **settings):
        return self.token("agent", f"workspace:{workspace}", **settings)

    def events(self, **filters):
        with tenant_transaction(self.tenant.pk):
            return list(Event.objects.filter(tenant=self.tenant, **filters).order_by("id"))


def embed_all():
    """Does the worker's job, with the real model."""
    embedded = sum(embed_batches())
    for tenant_id in tenants_with_chores():
        while do_chores(tenant_id):
            pass
    return embedded


def answer(response):
    """All that a caller can see of a response."""
    return response.status_code, response.content, dict(response.headers)


def faulty_fields(response):
    """The fields that a 400 names."""
    assert (response.status_code, response.json()["error"]["code"]) == (400, "invalid"), response.content
    return list(response.json()["error"].get("fields", ()))


def at_once(*calls):
    """Runs each call on a thread and database connection of its own, all released together."""
    start = threading.Barrier(len(calls))

    def run(call):
        try:
            connection.ensure_connection()
            start.wait()
            return call()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))

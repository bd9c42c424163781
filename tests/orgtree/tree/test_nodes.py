import random
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from memories.storage import shelves
from orgtree.errors import Conflict
from orgtree.models import Node
from orgtree.tenants.actions import create_tenant
from tests.cast import TESTER, at_once, faulty_fields
from tests.database import count_locks


def assert_sound_trees():
    """django-mptt's numbers say what the parent links say, and no two tenants share a tree."""
    nodes = {node.pk: node for node in Node.objects.all()}

    def ancestors(node):
        return {node.parent_id} | ancestors(nodes[node.parent_id]) if node.parent_id else set()

    for node in nodes.values():
        tree = [other for other in nodes.values() if other.tree_id == node.tree_id]
        assert {other.tenant_id for other in tree} == {node.tenant_id}
        assert {other.pk for other in tree if other.lft < node.lft < other.rght} == ancestors(node)
        assert node.level == len(ancestors(node))
        assert sorted(edge for other in tree for edge in (other.lft, other.rght)) == list(range(1, 2 * len(tree) + 1))


def test_a_create_is_safe_to_run_again(acme):
    body = {"kind": "team", "slug": "seo", "parent": "team:growth"}

    first, again = (acme.control.request("POST", "/nodes", body) for _ in range(2))

    assert (first.status_code, again.status_code, again.json()) == (201, 200, first.json())
    assert first.json()["address"] == "team:seo"
    assert acme.control.request("POST", "/nodes", body | {"parent": "org:acme"}).status_code == 409


def test_bad_nodes_and_moves_are_named(acme, stored):
    before = stored()

    for field, value in (
        *(("slug", slug) for slug in ("", "Growth", "a b", "a:b", "a\n", "a" * 191)),
        *(("parent", parent) for parent in ("workspace:seo", "growth", None, "")),
        ("kind", "org"),
        ("name", "a\0"),
    ):
        body = {"kind": "team", "slug": "new", field: value}
        assert faulty_fields(acme.control.request("POST", "/nodes", body)) == [field]
    for address, field, value in (
        *(("team:growth", "parent", parent) for parent in ("team:growth", "team:content", "workspace:solo", None)),
        ("team:growth", "slug", "new"),
        ("org:acme", "parent", "team:growth"),
        ("org:acme", "archived", True),
    ):
        assert faulty_fields(acme.control.request("PATCH", f"/nodes/{address}", {field: value})) == [field]
    assert stored() == before


def test_the_tree_is_at_most_32_deep_by_insert_or_move(acme):
    parent = "org:acme"
    for level in range(1, 33):
        parent = acme.control.ok("POST", "/nodes", {"kind": "team", "slug": f"l{level}", "parent": parent})["address"]

    too_deep = {"kind": "workspace", "slug": "deep", "parent": "team:l32"}
    assert faulty_fields(acme.control.request("POST", "/nodes", too_deep)) == ["parent"]
    assert faulty_fields(acme.control.request("PATCH", "/nodes/team:sales", {"parent": "team:l31"})) == ["parent"]
    assert acme.control.ok("PATCH", "/nodes/team:sales", {"parent": "team:l30"})["parent"] == "team:l30"


def test_lists_are_paged(acme, monkeypatch):
    monkeypatch.setattr("orgtree.acting.guards.PAGE_SIZE", 1)
    for node in ("org:acme", "team:sales"):
        acme.control.ok("POST", "/grants", {"namespace": "incident:1", "node": node, "access": "read"})

    for path, total in (("/nodes", 9), ("/tokens", 2), ("/grants", 2)):
        pages = [acme.control.ok("GET", path)]
        while cursor := pages[-1]["next"]:
            pages.append(acme.control.ok("GET", f"{path}?cursor={cursor}"))
        assert (
            len(pages)
            == len({page["results"][0].get("id") or page["results"][0]["address"] for page in pages})
            == total
        )


def test_peers_stay_inside_the_tenant(acme, globex):
    peers = acme.agent("seo").ok("GET", "/peers")

    assert peers["parent"]["address"] == "team:growth"
    assert {node["address"] for node in peers["siblings"]} == {"workspace:lead", "team:content"}
    assert acme.control.ok("GET", "/peers") == {"parent": None, "siblings": []}


def test_deleting_needs_no_children_and_a_confirmation_and_a_reused_slug_inherits_nothing(acme):
    old = acme.agent("closer")
    old.commit("local")
    shared = old.commit("shared", scope="TEAM")
    acme.control.ok("POST", "/grants", {"namespace": "incident:1", "node": "workspace:closer", "access": "read"})

    for refused in (
        "org:acme?confirm=acme",
        "team:sales?confirm=sales",
        "workspace:closer",
        "workspace:closer?confirm=x",
    ):
        assert acme.control.request("DELETE", f"/nodes/{refused}").status_code == 409
    acme.control.ok("DELETE", "/nodes/workspace:closer?confirm=closer")
    acme.control.ok("POST", "/nodes", {"kind": "workspace", "slug": "closer", "parent": "team:sales"})

    new = acme.agent("closer")
    assert old.request("GET", "/whoami").status_code == 401
    assert new.contents() == ["shared"]
    assert new.request("DELETE", f"/memories/{shared['id']}").status_code == 403
    assert acme.control.ok("GET", "/grants")["results"] == []
    assert_sound_trees()


def test_simultaneous_inserts_moves_and_deletions_keep_the_trees_sound(acme, globex):
    def churn(control, seed):
        rng, teams, statuses = random.Random(seed), ["team:growth", "team:a", "team:b", "team:c"], set()
        for number in range(6):
            node = {"kind": "workspace", "slug": f"w{seed}-{number}", "parent": rng.choice(teams)}
            control.ok("POST", "/nodes", node)
            statuses.add(
                control.request("PATCH", f"/nodes/{rng.choice(teams)}", {"parent": node["parent"]}).status_code
            )
            if number % 2:
                control.ok("DELETE", f"/nodes/workspace:{node['slug']}")
        return statuses

    for organization in (acme, globex):
        for slug in "abc":
            organization.control.ok("POST", "/nodes", {"kind": "team", "slug": slug})

    statuses = at_once(*(partial(churn, (acme, globex)[seed % 2].control, seed) for seed in range(8)))

    assert set().union(*statuses) == {200, 400}
    assert Node.objects.filter(slug__regex=r"^w\d").count() == 8 * 3
    assert_sound_trees()


def test_simultaneous_tenants_get_a_tree_each():
    def create(slug):
        try:
            return create_tenant(TESTER, slug).slug
        except Conflict:
            return "taken"

    slugs = at_once(*(partial(create, slug) for slug in "abcdefaa"))

    assert sorted(slugs) == [*"abcdef", "taken", "taken"]
    assert_sound_trees()


def test_a_deletion_that_races_commits_leaves_no_memory_behind(acme, superuser_sql):
    for _ in range(5):
        acme.control.ok("POST", "/nodes", {"kind": "workspace", "slug": "brief"})
        agent = acme.agent("brief")
        commits = (
            partial(agent.request, "POST", "/commit", {"content": "x", "scope": {"user": user}}) for user in "aabc"
        )

        deletion, *committed = at_once(
            partial(acme.control.request, "DELETE", "/nodes/workspace:brief?confirm=brief"), *commits
        )

        assert deletion.status_code == 204
        assert {response.status_code for response in committed} <= {200, 201, 401, 403}
        assert superuser_sql.execute("SELECT FROM memory_plugin.namespace").rowcount == 0


def test_a_deletion_waits_for_a_batch_that_is_between_two_shelves(acme, superuser_sql, monkeypatch):
    solo, fetch, deletions = acme.agent("solo"), shelves.fetch, []
    solo.commit("on an existing shelf")

    def delete_meanwhile(sql, **parameters):
        if parameters.get("user") == "newcomer" and not deletions:
            deletions.append(pool.submit(acme.control.request, "DELETE", "/nodes/workspace:solo?confirm=solo"))
            while not count_locks():
                time.sleep(0.01)
        return fetch(sql, **parameters)

    monkeypatch.setattr(shelves, "fetch", delete_meanwhile)
    with ThreadPoolExecutor(1) as pool:
        batch = [{"content": "x"}, {"content": "x", "scope": {"user": "newcomer"}}]
        committed = solo.request("POST", "/commit/batch", {"memories": batch})

    assert (committed.status_code, deletions[0].result().status_code) == (201, 204)
    assert acme.control.contents(cross_scope=True) == []

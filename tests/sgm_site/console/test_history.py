"""A memory's versions in the console, and that looking erases nothing."""

import re

from memories.mcp.calls import call_tool
from sgm_site.console.pages import memories
from tests.cast import embed_all
from tests.sgm_site.console.visitors import Visitor, text_of, words_of
from tests.sweeps import erase_expired


def test_every_version_is_reached_a_page_at_a_time(acme, admin, monkeypatch):
    monkeypatch.setattr(memories, "LISTED_VERSIONS", 2)
    stored = acme.agent("seo").commit_all([f"Draft {number}" for number in range(1, 6)], key="plan")

    def follow(response, label):
        return admin.page(re.search(rf'href="([^"#]*)#versions">{label}<', text_of(response))[1])

    newest = admin.page(f"memories/{stored[-1]['id']}/")
    middle = follow(newest, "Older")
    oldest = follow(middle, "Older")

    for response, shown in ((newest, "45"), (middle, "23"), (oldest, "1"), (follow(oldest, "Newer"), "23")):
        assert set(re.findall(r"Draft (\d)", words_of(response))) == set(shown)
        assert f"Versions {shown[0]} to {shown[-1]} of 5." in words_of(response)
    erasing = words_of(admin.page(f"memories/{stored[0]['id']}/erase/"))
    assert "with its 5 versions" in erasing and "Draft 5" in erasing
    assert [len(event.memory_ids) for event in acme.events(action="history")] == [2, 2, 1, 2, 1]


def test_no_read_at_any_door_erases_what_has_expired(acme, admin, superuser_sql):
    seo, lead = acme.agent("seo"), acme.agent("lead")
    team = {"namespace": "team:growth", "scope": {"user": "dana"}}
    later = {"expires_at": "2999-01-01"}
    old = lead.commit("Stand-up is at nine", key="stand-up", metadata={"room": 1}, **team)
    replacement = seo.commit("Stand-up is at ten", supersedes=old["id"], **later, **team)
    alone = seo.commit("The door code is 12", key="door", **later, **team)
    closed = acme.control.commit("Paged twice", namespace="incident:7")
    acme.control.ok("PATCH", "/namespaces/incident:7", {"metadata": {"owner": "ops"}, **later})
    acme.control.ok("PATCH", "/namespaces/team:growth", {"review": True})
    seo.commit("The door code is 13", key="door", **later, **team)
    embed_all()
    for table in ("memory", "namespace", "proposal"):
        superuser_sql.execute(f"UPDATE memory_plugin.{table} SET expires_at = now() WHERE expires_at IS NOT NULL")
    member = Visitor.of(acme, "dana", "member", ["workspace:seo"], user="dana")

    def kept():
        return superuser_sql.execute(
            """SELECT (SELECT count(*) FROM memory_plugin.memory), (SELECT count(*) FROM memory_plugin.proposal),
                      (SELECT count(*) FROM memory_plugin.namespace WHERE metadata <> '{}')"""
        ).fetchone()

    for memory, status in ((old, 200), (replacement, 404), (alone, 404), (closed, 404)):
        for path in ("", "/history", "/readers"):
            assert acme.control.request("GET", f"/memories/{memory['id']}{path}").status_code == status
        for path in ("", "erase/", "correct/"):
            assert admin.get(f"memories/{memory['id']}/{path}").status_code == status
    for fields in ({}, {"query": "door code"}, {"key": "door"}, {"key": "stand-up"}):
        assert set(seo.contents(**fields, **team)) <= {old["content"]}
    seo.ok("POST", "/values", {"field": "room", **team})
    for arguments in ({}, {"query": "door"}, {"id": old["id"]}):
        assert not call_tool(seo.caller, {}, "recall_memory", arguments).is_error
    for path in ("namespaces", "users", "projects", "proposals", "insights", "export"):
        response = acme.control.request("GET", f"/{path}")
        assert (response.status_code, b"door code" in response.getvalue()) == (200, False)
    for path in ("", "memories/", "health/", "proposals/"):
        admin.page(path)
    admin.submit("memories/", query="door code")
    member.page("my/memories/")

    assert (kept(), acme.events(action="expire")) == ((4, 1, 1), [])
    erase_expired()
    assert kept() == (1, 0, 0)

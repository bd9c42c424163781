from tests.cast import at_once, faulty_fields


def test_a_blank_selector_erases_nothing(acme, stored):
    seo = acme.agent("seo")
    seo.commit("x")
    seo.commit("x", scope="TEAM")
    before = stored()

    for api in (seo, acme.control):
        for body in (
            {},
            *({selector: blank} for selector in ("scope", "namespace", "token") for blank in (None, "", {})),
            *({"namespace": "team:growth", "scope": blank} for blank in (None, "", {}, {"user": None}, {"user": ""})),
            {"namespace": "team:growth", "dry_run": None},
            {"namespace": "team:growth", "token": seo.token_id},
        ):
            assert api.request("POST", "/erase", body).status_code == 400, body
    assert stored() == before


def test_an_agent_erases_only_what_its_workspace_wrote(acme):
    seo, lead = acme.agent("seo"), acme.agent("lead")
    seo.commit("seo's", scope="TEAM")
    lead.commit("lead's", scope="TEAM")

    assert acme.agent("seo").ok("POST", "/erase", {"scope": "TEAM"}) == {"erased": 1}
    assert seo.contents() == ["lead's"]


def test_erasing_the_whole_tenant_needs_its_slug(acme):
    acme.agent("seo").commit("x")

    for place in ({"scope": "GLOBAL"}, {"namespace": "org:acme"}, {"scope": {"organization": "acme"}}):
        body = place | {"cross_scope": True, "confirm": "globex"}
        assert faulty_fields(acme.control.request("POST", "/erase", body)) == ["confirm"]
    assert acme.control.ok("POST", "/erase", body | {"confirm": "acme"}) == {"erased": 1}


def test_a_delete_that_asks_for_a_dry_run_deletes_nothing(acme, stored):
    seo = acme.agent("seo")
    grant = acme.control.ok("POST", "/grants", {"namespace": "incident:1", "node": "org:acme", "access": "read"})
    paths = [f"/memories/{seo.commit('x')['id']}", f"/tokens/{seo.token_id}", f"/grants/{grant['id']}"]
    before = stored()

    for path in (*paths, "/nodes/workspace:solo"):
        assert faulty_fields(acme.control.request("DELETE", f"{path}?dry_run=true")) == ["dry_run"]
        assert faulty_fields(acme.control.request("DELETE", path, {"dry_run": True})) == ["dry_run"]
    assert stored() == before


def test_erasing_while_others_commit_loses_count_of_nothing(acme, superuser_sql):
    seo = acme.agent("seo")

    def commit(name):
        return lambda: len([seo.commit(f"{name} {number}") for number in range(15)])

    def erase():
        return -sum(seo.ok("POST", "/erase", {"scope": "LOCAL"})["erased"] for _ in range(10))

    left = sum(at_once(commit("a"), commit("b"), erase, erase))

    assert len(seo.contents(limit=100)) == left
    assert superuser_sql.execute("SELECT coalesce(sum(memory_count), 0) FROM memory_plugin.shelf").fetchone() == (left,)

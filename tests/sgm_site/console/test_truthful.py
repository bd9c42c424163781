"""Pages say what is so: of names that match nothing, of access that stays, and of what they leave out."""

import json
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from orgtree.acting.audit import user_digest
from orgtree.tenants.actions import create_tenant
from orgtree.tokens.actions import create_token
from orgtree.tree.grants import create_grant, every_grant
from orgtree.tree.nodes import change_node
from tests.cast import TESTER, Api, embed_all
from tests.sgm_site.console.tabs import Tab
from tests.sgm_site.console.visitors import Visitor, shown_once, text_of, words_of

USER_FORMS = [
    ("export/", {"whose": "user"}),
    ("erase/user/", {}),
    ("erase/", {"whose": "user", "namespace": "workspace:seo", "depth": "any"}),
]


@pytest.mark.parametrize(("path", "values"), USER_FORMS)
def test_a_name_that_nobody_has_is_refused_and_near_ones_are_offered(acme, globex, admin, path, values):
    acme.agent("seo").commit("Tea", scope={"user": "dana"})
    globex.agent("seo").commit("Tea", scope={"user": "danah"})
    for typed in ("dana ", "Dana", "danna"):
        response = Tab.of(admin, path).send(user=typed, **values)
        assert response.status_code == 400
        assert re.search(
            f"Nobody with memories here has the name “{typed}”.* Did you mean “dana”\\?", words_of(response)
        )
    assert "Did you mean" not in words_of(Tab.of(admin, path).then(400, user="zoe", **values).response)
    assert acme.events(action="erase") == []


def test_a_lead_is_offered_no_name_from_outside_its_subtree(acme):
    acme.agent("closer").commit("Tea", scope={"user": "dana"})
    lead = Visitor.of(acme, "lena", "lead", ["team:growth"])
    words = words_of(Tab.of(lead, "erase/user/").send(user="danna"))
    assert ("Nobody with memories in your subtree" in words, "“dana”" in words) == (True, False)


def test_a_stored_name_with_spaces_is_listed_exported_and_erased(acme, admin):
    seo = acme.agent("seo")
    seo.commit("Spaced", scope={"user": "dana "}), seo.commit("Plain", scope={"user": "dana"})
    assert [hit.record.content for hit in Tab.of(admin, "memories/").send(user="dana ").context["hits"]] == ["Spaced"]
    exported = text_of(Tab.of(admin, "export/").send(whose="user", user="dana "))
    assert ("Spaced" in exported, "Plain" in exported) == (True, False)
    Tab.of(admin, "erase/user/").then(user="dana ").send(confirm="acme")
    assert acme.control.contents(cross_scope=True) == ["Plain"]


def test_nothing_to_erase_or_export_is_not_a_success(acme, admin):
    member = Visitor.of(acme, "mo", "member", ["workspace:seo"])
    assert "nothing to erase" in words_of(Tab.of(admin, "erase/everything/").then(400).response)
    assert "nothing to export" in words_of(Tab.of(member, "my/memories/export/").then(400).response)


def test_erasing_a_user_over_the_api_tells_control_what_stays(acme):
    dana, seo = {"user": "dana"}, acme.agent("seo")
    acme.control.commit("At the top", scope=dana)
    seo.commit_all(["One", "Two"], namespace="team:growth", scope=dana)
    seo.commit("Another's", namespace="team:growth", scope={"user": "eve"})
    seo.commit("Local", scope=dana)

    assert seo.ok("POST", "/erase", {"scope": dana}) == {"erased": 1}
    assert acme.control.ok("POST", "/erase", {"scope": dana, "dry_run": True}) == {"erased": 1, "remaining": 2}
    assert acme.control.ok("POST", "/erase", {"scope": dana}) == {"erased": 1, "remaining": 2}
    assert acme.token("lead", "team:sales").ok("POST", "/erase", {"scope": dana}) == {"erased": 0}
    assert acme.control.ok("POST", "/erase", {"scope": dana, "cross_scope": True}) == {"erased": 2}


def test_an_inherited_grant_is_named_on_the_node_and_when_its_own_is_withdrawn(acme, admin):
    create_grant(acme.admin, "incident:7", "team:growth", "read")
    own, _ = create_grant(acme.admin, "incident:7", "workspace:writer", "write")
    tab = Tab.of(admin, f"grants/{own.id}/withdraw/")
    assert "team:growth may read incident:7, and workspace:writer inherits that" in words_of(tab.response)
    assert "team:growth may still read it" in words_of(tab.send())
    inherited = words_of(admin.page("tree/workspace:writer/")).partition("inherits from above")[2]
    assert "team:growth read incident:7" in inherited
    assert "incident:7" not in words_of(admin.page("tree/workspace:closer/"))


@pytest.mark.parametrize("form", ["grant", "write", "move", "expiry", "review"])
def test_a_new_custom_namespace_is_asked_about(acme, admin, stored, form):
    note = acme.control.commit("A note", namespace="incident:payroll")
    path, values = {
        "grant": ("grants/new/", {"node": "team:sales", "access": "read"}),
        "write": ("memories/new/", {"content": "A fact"}),
        "move": (f"memories/{note['id']}/move/", {}),
        "expiry": ("namespaces/expiry/", {"expires_at": "2999-01-01"}),
        "review": ("namespaces/review/", {"review": "on"}),
    }[form]
    before = stored()
    tab = Tab.of(admin, path).then(namespace="incident:payrol", **values)
    assert "is a new namespace: nothing uses it yet. Did you mean “incident:payroll”?" in words_of(tab.response)
    assert stored() == before
    assert tab.send().status_code == 200
    assert "incident:payrol'" in str(acme.control.ok("GET", "/namespaces"))


def test_after_the_question_a_mended_namespace_is_taken_and_another_slip_is_asked_about(acme, admin):
    acme.control.commit("A note", namespace="incident:payroll")
    tab = Tab.of(admin, "grants/new/").then(namespace="incident:payrol", node="team:sales", access="read")
    tab.then(409, namespace="incident:payrolll").then(409, namespace="incident:payroll").send()
    assert [grant.namespace for grant in every_grant(acme.admin)] == ["incident:payroll"]


def test_setting_and_lifting_an_expiry_are_counted_and_confirmed(acme, admin):
    first = acme.control.commit("One", namespace="incident:7")
    acme.control.commit("Two", supersedes=first["id"])

    def expiry():
        listed = acme.control.ok("GET", "/namespaces")["results"]
        return next(namespace["expires_at"] for namespace in listed if namespace["address"] == "incident:7")

    def form():
        return Tab.of(admin, "namespaces/expiry/", namespace="incident:7")

    assert "no expiry to lift" in words_of(form().then(400).response)
    tab = form().then(expires_at="2999-01-01")
    assert ("now 2 memories" in words_of(tab.response), expiry()) == (True, None)
    tab.then(409, expires_at="2998-01-01").send()
    tab = form().then(expires_at="")
    assert ("This lifts the expiry" in words_of(tab.response), expiry()[:4]) == (True, "2998")
    tab.send()
    assert expiry() is None


def test_a_pasted_secret_finds_its_token_and_is_kept_nowhere(acme, globex, admin, caplog, superuser_sql):
    agent, foreign = acme.agent("seo"), globex.agent("seo")
    found = Tab.of(admin, "tokens/").send(search=f"Bearer {agent.secret}")
    missed = Tab.of(admin, "tokens/").send(search=foreign.secret)
    part = Tab.of(admin, "tokens/").send(search=agent.secret[:20])

    assert found.wsgi_request.get_full_path() == admin.url(f"tokens/{agent.token_id}/")
    assert (missed.status_code, "No token that you can see" in words_of(missed)) == (404, True)
    assert agent.secret[:20] not in part.wsgi_request.get_full_path()
    events = superuser_sql.execute("SELECT e::text FROM orgtree_event e").fetchall()
    kept = f"{text_of(found)} {text_of(missed)} {caplog.text} {events} {dict(admin.client.session)}"
    assert (agent.secret in kept, foreign.secret in kept) == (False, False)


def test_a_token_under_an_archived_node_is_stopped_and_says_why(acme, admin):
    writer, closer = acme.agent("writer"), acme.agent("closer")
    change_node(acme.admin, "team:growth", archived=True)
    assert "stopped because team:growth is archived" in words_of(admin.page(f"tokens/{writer.token_id}/"))
    assert "Status live" in words_of(admin.page(f"tokens/{closer.token_id}/"))
    for path in ("tokens/", "tree/workspace:writer/"):
        assert words_of(admin.page(path)).count("stopped team:growth is archived") == 1


def test_a_past_expiry_is_refused_on_edit_and_on_rotate(acme, admin, superuser_sql, stored):
    path = f"tokens/{acme.agent('seo').token_id}"
    assert "in the future" in words_of(Tab.of(admin, f"{path}/change/").then(400, expires_at="2020-01-01").response)
    superuser_sql.execute("UPDATE orgtree_token SET expires_at = now() WHERE role = 'agent'")
    before = stored()
    assert "has expired" in words_of(Tab.of(admin, f"{path}/rotate/").then(400).response)
    assert stored() == before


@pytest.mark.parametrize(("role", "path"), [("admin", "memories/"), ("member", "my/memories/")])
def test_a_search_pages_on_and_calls_nonsense_no_match(acme, role, path):
    notes = [f"Invoice {number} was paid" for number in range(60)]
    acme.agent("seo").commit_all(notes, scope={"user": "mo"})
    embed_all()
    visitor = Visitor.of(acme, "mo", role, ["workspace:seo"] if role == "member" else [], "mo")
    pages = [Tab.of(visitor, path).send(query="paid invoice")]
    while following := pages[-1].context.get("next_url"):
        pages.append(visitor.client.get(visitor.url(path) + following))
    assert [len(page.context["hits"]) for page in pages] == [25, 25, 10]
    assert sorted(hit.record.content for page in pages for hit in page.context["hits"]) == sorted(notes)
    assert "Strong match" in words_of(pages[0])

    words = words_of(Tab.of(visitor, path).send(query="how to prune an apple tree"))
    assert ("Nothing relevant" in words, words.count("No match")) == (True, 25)


def test_recall_as_says_what_a_listing_and_its_limit_leave_out(acme, admin):
    acme.control.commit("We deploy on Tuesdays")
    seo = acme.agent("seo")
    seo.commit_all(["One", "Two"])
    words = words_of(admin.page("recall/", token=seo.token_id))
    assert ("only the pinned ones" in words, "Tuesdays" in words, "may be more" in words) == (True, False, False)
    assert "may be more" in words_of(admin.page("recall/", token=seo.token_id, limit=1))


def test_only_a_token_that_may_write_is_shown_a_commit(admin, settings):
    settings.SGM_PUBLIC_URL = "https://memory.example"
    agent = admin.submit("tokens/new/", name="bot", role="agent", home="workspace:seo")
    assert "https://memory.example/api/v1/commit" in shown_once(agent, "curl-commit")
    assert "https://memory.example/api/v1/recall" in shown_once(agent, "curl")
    assert "/api/v1/commit" not in text_of(admin.submit("tokens/new/", name="eye", role="auditor"))


@pytest.mark.parametrize("path", ["audit/", "audit.csv", "memories/"])
def test_since_after_until_is_an_error(admin, path):
    response = admin.get(path, since="2026-02-02", until="2026-02-01")
    assert (response.status_code, "This is before Since" in words_of(response)) == (400, True)
    admin.page(path, since="2026-02-01", until="2026-02-01").close()


def test_an_actor_is_found_in_any_letter_case(acme, admin):
    token, secret = create_token(acme.admin, "Élan Bot", "agent", "workspace:seo")
    Api(secret).commit("A note")
    for actor in ("Élan Bot", "élan bot", "ÉLAN BOT", str(token.id).upper(), f"token:{token.id}".upper()):
        assert [event.action for event in admin.page("audit/", actor=actor).context["events"]] == ["commit"], actor
    assert admin.page("audit/", actor="élan").context["events"] == []


def test_tenants_with_one_display_name_are_told_apart(operator):
    for slug in ("north", "south"):
        create_tenant(TESTER, slug, "Initech")
    page = operator.page("/admin/tenants/")
    for slug in ("north", "south"):
        assert f"Initech {slug}" in words_of(page)
        assert f"{slug} · Initech" in text_of(page)


def test_who_can_read_does_not_say_that_a_strict_token_inherits(acme, admin):
    strict = acme.agent("writer", inherit=False)
    facts = {namespace: acme.control.commit("A fact", namespace=namespace) for namespace in ("org:acme", "team:growth")}
    top, team = (words_of(admin.page(f"memories/{fact['id']}/")) for fact in facts.values())
    name = strict.caller.actor.name
    assert f"Any agent may read it by its id {name}" in top
    assert f"when it asks for it: it does not inherit {name}" in team
    assert (strict.contents("fact"), strict.contents(namespace="team:growth")) == ([], ["A fact"])
    assert strict.read(facts["org:acme"])["content"] == "A fact"


def test_a_nodes_delete_counts_revoked_tokens_and_old_versions(acme, admin):
    old, live = acme.agent("solo"), acme.agent("solo")
    live.commit("Two", supersedes=old.commit("One")["id"])
    admin.submit(f"tokens/{old.token_id}/revoke/")
    words = words_of(admin.page("tree/workspace:solo/delete/"))
    assert "1 memory in its namespace, with 1 replaced or retracted version" in words
    assert "2 tokens, 1 of them revoked" in words


def test_a_users_receipt_is_readable_and_the_trail_keeps_no_name(acme, admin):
    acme.agent("seo").commit("Tea", scope={"user": "dana"})
    receipt, digest = (
        Tab.of(admin, "erase/user/").then(user="dana").send(confirm="acme"),
        user_digest(acme.tenant.pk, "dana"),
    )
    assert "Erased 1 of the user “dana”" in words_of(receipt)
    later = words_of(admin.page(receipt.request["PATH_INFO"]))
    assert f"erased 1 version of the user #{digest[:8]}" in later
    assert (digest in later, "dana" in later, "dana" in json.dumps(dict(admin.client.session))) == (False,) * 3


def test_downloads_have_names_that_differ_and_hold_no_users_name(acme, admin, monkeypatch):
    for user in ("dana", "eve"):
        acme.agent("seo").commit("Tea", scope={"user": user})

    def name(response):
        response.getvalue()
        return response["Content-Disposition"]

    names = [name(admin.post("export/", whose="user", user=user)) for user in ("dana", "eve")]
    names += [name(admin.post("export/", whose="everybody")), name(admin.get("audit.csv"))]
    later = timezone.now() + timedelta(minutes=1)
    monkeypatch.setattr(timezone, "now", lambda: later)
    names.append(name(admin.get("audit.csv")))
    assert len(set(names)) == 5
    assert all(re.fullmatch(r'attachment; filename="acme-[\w.-]+"', it) and "dana" not in it for it in names)

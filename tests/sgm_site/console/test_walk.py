"""Every console URL, found from the URL table, with every field of its form, against another tenant's marker."""

import itertools
import json
import re
from uuid import uuid4

import pytest
from django.urls import reverse

from memories.actions.health.report import HealthQuery, read_health
from memories.transfer.readers.entries import Options
from memories.uploads.actions import upload_file
from orgtree.acting import audit
from orgtree.models import Invitation, Membership
from orgtree.people import actions as people
from orgtree.sign_in.groups import list_mappings, map_group
from orgtree.tokens.actions import create_token
from orgtree.tree.grants import create_grant
from orgtree.tree.nodes import change_node, create_node
from sgm_site.console.urls import urlpatterns
from tests.cast import Api, embed_all
from tests.sgm_site.console.tabs import Tab
from tests.sgm_site.console.visitors import Visitor, browser, text_of
from tests.sweeps import run_uploads

MARKER = "quillmark"
SCRIPT = "</script></pre></option>\"'><img src=x onerror=alert(1)>"
UNCHANGING = ("orgtree_event", "django_session", "axes_%", "sgm_site_keycheck")  # a new connection fills the last


def plant(organization, word):
    """Puts the word in all that a tenant can name, and returns a value for each URL parameter."""
    caller, slug = organization.admin, re.sub("[^a-z]", "", word)
    team, home = f"team:{caller.organization}-ops", f"workspace:{caller.organization}-desk"
    change_node(caller, caller.root, name=word)
    create_node(caller, "team", team[5:], name=word)
    create_node(caller, "team", slug, team, word)
    create_node(caller, "workspace", home[10:], team, word)
    token, secret = create_token(caller, word, "agent", home, project=word)
    grant, _ = create_grant(caller, f"incident:{word}", home, "write")
    agent, traits = Api(secret), {"tags": [word], "metadata": {word: word}}
    first = agent.commit(f"The locker word was {word}", scope={"user": word, "session": word}, **traits)
    memory = agent.commit(f"The locker word is {word}", supersedes=first["id"], **traits)
    agent.commit(f"The locker word is {word}", namespace=f"incident:{word}")
    agent.recall("locker word", scope={"user": word})
    agent.request("POST", "/recall", {"namespace": f"secret:{word}"})
    organization.control.ok("PATCH", "/settings", {"keep_missed_queries": True})
    agent.recall(f"The locker word is {word}", tags=["absent"])
    agent.commit_all([f"The {word} locker opens at {hour}:00." for hour in (8, 9)])
    with audit.acting(reader := organization.control.caller, "context"):
        audit.record(reader, "context", memory_ids=[memory["id"]], team=team, project=word)
    member = Visitor.of(organization, f"{word}-person", "admin")
    people.invite(people.enter(member.person, caller.organization)[1], word, "auditor")
    organization.control.ok("PATCH", f"/namespaces/{home}", {"review": True})
    proposal = agent.commit(f"The locker word will be {word}", supersedes=memory["id"], **traits)
    map_group(caller, word, "member", [home])
    rows = json.dumps({"content": word, word: word}).encode()
    upload_id = upload_file(people.enter(member.person, caller.organization)[1], word, rows, Options(team))
    run_uploads()
    embed_all()
    return {
        "tenant": caller.organization,
        "tenant_id": caller.tenant_id,
        "address": home,
        "parent": team,
        "token_id": token.id,
        "grant_id": grant.id,
        "memory_id": memory["id"],
        "proposal_id": proposal["id"],
        "event_id": organization.events(action="token.create")[-1].id,
        "membership_id": Membership.objects.get(person=member.person).id,
        "invitation_id": Invitation.objects.get(tenant=caller.tenant_id).id,
        "mapping_id": list_mappings(caller)[0].id,
        "question_id": read_health(organization.control.caller, HealthQuery()).questions[0].id,
        "upload_id": upload_id,
        "secret": "no-such-invitation",
    }


def routes(*tenants):
    """Each URL, with every mix of the tenants' values. A new parameter fails here until `plant` gives it one."""
    for pattern in urlpatterns:
        if pattern.name not in (None, "logout"):
            names = list(pattern.pattern.converters)
            for values in itertools.product(*(dict.fromkeys(tenant[name] for tenant in tenants) for name in names)):
                yield reverse(f"admin:{pattern.name}", args=values), pattern.callback.view_class


def filled(form_class, ids):
    """Input that would succeed, were the ids the visitor's own and the visitor an admin."""
    known = {
        **dict.fromkeys(["token", "author", "actor"], ids["token_id"]),
        **dict.fromkeys(["home", "node", "search", "workspaces"], ids["address"]),
        **dict.fromkeys(["namespace", "parent", "team"], ids["parent"]),
        "memory": ids["memory_id"],
        "confirm": ids["address"].partition(":")[2],
        "query": "locker word",
        "access": "read",
        "whose": "user",
        "depth": "task",
        "outcome": "denied",
        "action": "recall",
        "cursor": "ffffffff-ffff-ffff-ffff-ffffffffffff",
        "since": "2020-01-01",
        **dict.fromkeys(["until", "expires_at"], "2999-01-01"),
    }
    fields = getattr(form_class, "base_fields", {})
    choices = {name: list(field.choices)[-1][0] for name, field in fields.items() if getattr(field, "choices", None)}
    return {name: known.get(name) or choices.get(name) or "1" for name in fields}


def walk(visitor, *tenants):
    """Every read, and then every write, as (URL, response). What is the same for each tenant is sent once."""
    pages = [
        (url, dict.fromkeys(tuple(filled(getattr(page, "form_class", None), ids).items()) for ids in tenants))
        for url, page in routes(*tenants)
    ]
    for url, forms in pages:
        yield url, (response := visitor.client.get(url, follow=True))
        if response.status_code == 200:
            for field in dict.fromkeys(itertools.chain(*forms)):
                yield url, visitor.client.get(url, dict([field]), follow=True)
            for values in map(dict, forms):
                if "token" in values:
                    yield url, visitor.client.get(url, {"token": values["token"], "query": values["query"]})
    for url, forms in pages:
        for form in forms:
            yield url, (response := visitor.post(url, **dict(form)))
            if not response.streaming and 'name="previewed"' in text_of(response):
                yield url, Tab(visitor.client, response).send()


def snapshot(superuser_sql, tenant_id=None):
    tables = superuser_sql.execute(
        """SELECT format('%%I.%%I', table_schema, table_name), bool_or(column_name = 'tenant_id')
           FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name)
           WHERE table_schema IN ('public', 'memory_plugin') AND table_type = 'BASE TABLE'
             AND (%(one)s OR table_name NOT LIKE ALL(%(skip)s))
           GROUP BY 1""",
        {"skip": list(UNCHANGING), "one": tenant_id is not None},
    ).fetchall()
    where = f"WHERE tenant_id = {tenant_id}" if tenant_id else ""
    return {
        table: superuser_sql.execute(f"SELECT t::text FROM {table} t {where} ORDER BY 1").fetchall()
        for table, has_tenant in tables
        if has_tenant or not tenant_id
    }


@pytest.mark.parametrize("role", ["admin", "auditor"])
def test_another_tenant_never_shows_and_never_changes(acme, globex, superuser_sql, role):
    own, foreign = plant(acme, "homely"), plant(globex, MARKER)
    visitor = Visitor.of(acme, "walker", role)
    everything, theirs = snapshot(superuser_sql), snapshot(superuser_sql, globex.tenant.pk)
    own_word_seen = set()
    for url, response in walk(visitor, own, foreign):
        text = text_of(response).lower()
        assert response.status_code < 500, url
        assert MARKER not in text, url
        if "/t/globex/" in url:
            assert response.status_code == 404, url
        if "locker word is homely" in text:
            own_word_seen.add(url)
    assert len(own_word_seen) >= 3  # the walk does reach content: the list, the memory and "Recall as"
    assert snapshot(superuser_sql, globex.tenant.pk) == theirs
    assert (snapshot(superuser_sql) == everything) == (role == "auditor")


@pytest.mark.parametrize("role", ["lead", "member"])
def test_nothing_beyond_a_narrow_role_shows_or_changes(acme, superuser_sql, role):
    foreign = plant(acme, MARKER)
    change_node(acme.admin, acme.admin.root, name="Acme")  # everyone sees the tenant's name
    note = acme.agent("seo").commit("The locker word is homely", scope={"user": "walker"})
    own = foreign | {"address": "workspace:seo", "parent": "team:growth", "memory_id": note["id"]}
    visitor = Visitor.of(acme, "walker", role, ["team:growth" if role == "lead" else "workspace:seo"], "walker")

    def marked():
        tables = snapshot(superuser_sql)  # the tenant's row also counts changes of rights, which a lead may make
        tables["public.orgtree_tenant"] = superuser_sql.execute("SELECT mappable_groups::text FROM orgtree_tenant")
        return [row for rows in tables.values() for row in rows if MARKER in row[0]]

    theirs, own_word_seen = marked(), False
    for url, response in walk(visitor, own, foreign):
        text = text_of(response).lower()
        assert response.status_code < 500, url
        assert MARKER not in text, url
        own_word_seen |= "locker word is homely" in text
    assert own_word_seen
    assert marked() == theirs


def test_another_tenants_id_is_answered_like_an_unknown_one(acme, globex, admin):
    foreign = plant(globex, MARKER) | {"tenant": "acme"}
    unknown = foreign | {name: uuid4() for name in foreign if name.endswith("_id") and name != "tenant_id"}
    unknown["address"] = "workspace:nobody"
    for (theirs, _), (nobodys, _) in zip(routes(foreign), routes(unknown), strict=True):
        if theirs != nobodys:
            for send in (admin.client.get, admin.client.post):
                assert send(theirs).status_code == send(nobodys).status_code != 302, theirs


def test_stored_markup_shows_as_text(acme):
    shown = 0
    for url, response in walk(Visitor.of(acme, "walker", "admin"), plant(acme, SCRIPT)):
        assert response.status_code < 500, url
        if response["Content-Type"].startswith("text/html"):
            assert "<img src=x" not in text_of(response), url
            shown += "&lt;img src=x" in text_of(response)
    assert shown


@pytest.mark.parametrize("bad", ["\0", "x" * 70_000, "9999-12-31"], ids=["nul", "long", "far"])
def test_bad_input_in_any_field_is_no_error(acme, admin, bad):
    own = plant(acme, "homely")
    for url, page in routes(own):
        values = filled(getattr(page, "form_class", None), own)
        for name in values:
            assert admin.post(url, previewed=True, **values | {name: bad}).status_code < 500, (url, name)


def test_strangers_get_only_the_sign_in_page(acme):
    for url, _ in routes(plant(acme, MARKER)):
        for send in (browser().get, browser().post):
            response = send(url, follow=True)
            assert MARKER not in text_of(response)
            assert "/join/" in url or "/recover/" in url or response.request["PATH_INFO"] == "/admin/login/", url


@pytest.mark.parametrize("path", ["auth/user/", "autocomplete/", "search/?s=a", "orgtree/node/1/history/", "r/1/1/"])
def test_the_stock_admin_is_not_there(operator, path):
    response = operator.client.get(f"/admin/{path}")
    assert (response.status_code, response["Content-Type"]) == (404, "text/html; charset=utf-8")

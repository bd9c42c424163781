"""Every form refuses a stale view, and says who gains or loses. A new form fails here until it has a row."""

import html
import re
from collections.abc import Callable
from typing import NamedTuple

import pytest
from django.urls import get_resolver, resolve

from orgtree.people import actions as people
from orgtree.sign_in import groups
from orgtree.tenants.actions import set_suspended
from orgtree.tenants.settings import change_caps
from sgm_site.console.page import FilterPage
from tests.cast import TESTER
from tests.sgm_site.console.scene import Scene
from tests.sgm_site.console.sign_in.steps import App, link_for, make_codes
from tests.sgm_site.console.tabs import Tab
from tests.sgm_site.console.test_once import views
from tests.sgm_site.console.test_walk import snapshot
from tests.sgm_site.console.visitors import PASSWORD, text_of, words_of

STALE = "this has changed since you saw it"


class Form(NamedTuple):
    """In its texts, `{name}` is that thing of the `Scene`."""

    path: str
    meanwhile: Callable  # what a colleague does while it is open
    effects: str | None  # words under "Who gains or loses"; None if it alters nobody's access
    typed: dict = {}
    steps: int = 1  # 2 if it is confirmed on a second page
    needs: str = ""  # more things of the scene
    on: str = ""  # the page with its button, if that is another
    by: str = "admin"
    says: str = STALE  # or its action's own words, if that is what refuses


class ReliesOnNothing(NamedTuple):
    why: str


def move_in(s):
    s.patch("/nodes/workspace:closer", parent="team:growth")


def rotate(s):
    s.post("/tokens/{bot.token_id}/rotate")


def correct(s):
    s.bot.commit("Prefers coffee", supersedes=s.note)


def write_more(s):
    s.bot.commit("Prefers trains", scope={"user": "dana"})


def widen_grant(s):
    s.patch("/grants/{grant}", access="write")


def promote(s):
    people.change_role(s.colleague, s.membership, "admin")


def remap(s):
    groups.map_group(s.colleague, "staff", "admin", [])


def retract(memory):
    return lambda s: s.post(f"/memories/{memory}/retract")


def suspend(s):
    set_suspended(TESTER, s.acme.tenant, True)


def withdraw_invitation(s):
    people.withdraw_invitation(s.colleague, s.invitation)


BOT, PEER = "bot (workspace:seo)", "peer (workspace:lead)"
ERASE = {"confirm": "acme"}
PAIR, TWINS = "?memory={pair[0]}&memory={pair[1]}", "?memory={twins[0]}&memory={twins[1]}"
NEW = ReliesOnNothing("It makes something new from what is typed, and its action refuses a name that is taken or gone")
READS = ReliesOnNothing("It changes nothing")
PROOF = ReliesOnNothing("It shows nothing stored, and checks a password, code or link as that is when it is sent")

# fmt: off
FORMS = {
    # Tenants
    "tenant_new": NEW,
    "tenant_suspend": Form("suspend/", suspend, f"{BOT}, lena (lead) loses all access", needs="bot lead",
                           by="operator"),
    "tenant_resume": Form("resume/", suspend, "gains access again", by="operator"),
    "tenant_delete": Form("delete/", write_more, "lena loses their account", ERASE, needs="lead bot", by="operator"),
    "settings_change": Form("settings/change/", lambda s: s.patch("/settings", memory_retention_days=90), None),
    "caps_change": Form("settings/caps/", lambda s: change_caps(s.colleague, max_memories=5), None, by="operator"),
    "audit_dismiss": Form("audit/dismiss/", lambda s: s.post("/audit/verify", head="9:" + "0" * 64), None),
    # The tree
    "node_new": NEW,
    "node_rename": Form("tree/workspace:seo/rename/", lambda s: s.patch("/nodes/workspace:seo", name="SEO"), None),
    "node_move": Form("tree/workspace:seo/move/", lambda s: s.grant, "lena (lead of team:sales) gains control of",
                      {"parent": "team:sales"}, 2, "lead"),
    "node_archive": Form("tree/team:growth/archive/", move_in, f"{BOT} loses all access", needs="bot"),
    "node_restore": Form("tree/{archived}/restore/", move_in, f"{BOT} gains access again", needs="bot"),
    "node_delete": Form("tree/workspace:seo/delete/", lambda s: s.agent("another", "seo"), f"{BOT} loses all access",
                        {"confirm": "seo"}, needs="bot"),
    # Tokens and grants
    "token_new": NEW,
    "token_change": Form("tokens/{bot.token_id}/change/", lambda s: s.patch("/tokens/{bot.token_id}", user="dana"),
                         f"{BOT} gains recall across workspaces", {"cross_scope": "on"}, 2),
    "token_rotate": Form("tokens/{bot.token_id}/rotate/", rotate, f"present secret loses access as {BOT}"),
    "token_revoke": Form("tokens/{bot.token_id}/revoke/", rotate, "loses all access as agent at workspace:seo"),
    "grant_new": Form("grants/new/", move_in,
                      "workspace:lead, workspace:seo, workspace:writer gains read on team:sales",
                      {"node": "team:growth", "namespace": "team:sales"}, 2),
    "grant_change": Form("grants/{grant}/change/", move_in, "workspace:closer gains write on incident:7",
                         {"access": "write"}, 2),
    "grant_withdraw": Form("grants/{grant}/withdraw/", widen_grant, "workspace:closer loses read on incident:7"),
    # Namespaces
    "namespace_expiry": Form("namespaces/expiry/?namespace=workspace:seo",
                             lambda s: s.patch("/namespaces/workspace:seo", expires_at="2990-01-01"),
                             f"{BOT} loses workspace:seo", {"expires_at": "2999-01-01"}, 2, "bot"),
    "namespace_review": Form("namespaces/review/?namespace=team:growth",
                             lambda s: s.patch("/namespaces/team:growth", review=True),
                             "workspace:lead, workspace:seo loses writing to team:growth", {"review": "on"}, 2),
    # Memories
    "memory_new": NEW,
    "memory_correct": Form("memories/{note}/correct/", correct, None, {"content": "Prefers water"}, says="replaced"),
    "memory_pin": Form("memories/{note}/pin/", correct, None, on="memories/{note}/"),
    "memory_unpin": Form("memories/{pinned}/unpin/", retract("{pinned}"), None, on="memories/{pinned}/"),
    "memory_move": Form("memories/{note}/move/", lambda s: s.agent("another", "writer"), f"{PEER} gains",
                        {"namespace": "team:growth"}, 2, "peer"),
    "memory_retract": Form("memories/{note}/retract/", correct, f"{BOT} loses"),
    "memory_reinstate": Form("memories/{retracted}/bring-back/", lambda s: s.agent("another", "seo"), f"{BOT} gains"),
    "memory_erase": Form("memories/{note}/erase/", correct, f"{BOT} loses"),
    # These count what goes, and ask for the slug. Whoever could read it loses it.
    "erase_place": Form("erase/", write_more, None,
                        {"namespace": "workspace:seo", "whose": "everybody", "depth": "any"},
                        2, "note"),
    "erase_user": Form("erase/user/", write_more, None, {"user": "dana"}, 2, "note"),
    "erase_everything": Form("erase/everything/", write_more, None, {}, 2, "note"),
    "token_erase": Form("tokens/{bot.token_id}/erase/", write_more, None, {}, 2, "note"),
    "own_erase": Form("my/memories/erase/", write_more, None, {}, 2, "note", by="member"),
    "own_erase_one": Form("my/memories/{note}/erase/", correct, None, by="member"),
    # Health and review
    "health_keep_one": Form("health/keep-one/", lambda s: s.agent("another", "writer"), f"{PEER} loses",
                            {"keeper": "{pair[1]}"}, 2, on="health/"),
    "health_keep_all": Form("health/keep-all/", retract("{pair[0]}"), None, needs="pair", on="health/",
                            says="has changed since you saw it"),
    "health_merge": Form("health/merge/", retract("{twins_in_team[0]}"), None, {"keeper": "{twins_in_team[1]}"},
                         on="health/", says="has changed since you saw it"),
    "health_correct": Form(f"health/correct/{PAIR}", retract("{pair[0]}"), None, {"content": "Kept for a week."},
                           says="has changed since you saw it"),
    "health_promote": Form(f"health/promote/{TWINS}", lambda s: s.agent("another", "writer"), "gains"),
    "health_retract": Form("health/retract/", lambda s: s.agent("another", "seo"), f"{BOT} loses",
                           {"memory": "{note}"}, 2, on="health/"),
    "health_answer": Form("health/misses/{question}/answer/", lambda s: s.patch("/settings", keep_missed_queries=False),
                          f"{BOT} gains", {"content": "In the drive."}, says="no longer waits"),
    "health_undo": Form("health/history/{settlement}/undo/", lambda s: s.agent("another", "writer"), f"{PEER} gains",
                        {}, 2, on="health/"),
    "proposal_approve": Form("proposals/{proposal}/approve/", lambda s: s.peer, f"{BOT} loses", {}, 2, on="proposals/"),
    "proposal_reject": Form("proposals/{proposal}/reject/", lambda s: s.post("/proposals/{proposal}/approve"), None,
                            on="proposals/", says="approved"),
    # Files and the trail
    "import": ReliesOnNothing("It only keeps a file for a dry run"),
    "upload": Form("{upload.url}", lambda s: s.upload.check(namespace="team:sales"), None, {"import": "yes"}),
    "upload_discard": Form("{upload.url}discard/", lambda s: s.upload.press("import"), None),
    "export": READS,
    "own_export": READS,
    "audit_verify": READS,
    # People
    "person_invite": Form("people/invite/", lambda s: s.member, "Bea gains the memories under “dana”",
                          {"name": "Bea", "role": "member", "user": "dana"}, 2, "note", says="by that name already"),
    "person_uninvite": Form("people/invitations/{invitation}/withdraw/", withdraw_invitation, "Bea loses"),
    "person_change": Form("people/{membership}/change/", promote, "mia gains the auditor role", {"role": "auditor"}, 2),
    "person_remove": Form("people/{membership}/remove/", promote, "mia loses the member role"),
    "client_disconnect": Form("my/clients/{connection}/disconnect/",
                              lambda s: s.api("DELETE", f"/tokens/{s.connection}"),
                              "loses its connection", by="member"),
    "group_allow": Form("people/groups/allowed/", lambda s: groups.allow_groups(s.colleague, ["staff", "it"]),
                        "from staff loses the auditor role", {"groups": "sales"}, 2, "mapping", by="operator"),
    "group_map": Form("people/groups/new/", remap, "from staff loses the auditor role", {"group": "staff"}, 2,
                      "mapping"),
    "group_change": Form("people/groups/{mapping}/change/", remap, "from staff gains the member role",
                         {"role": "member"}, 2),
    "group_unmap": Form("people/groups/{mapping}/unmap/", remap, "from staff loses the auditor role"),
    # Accounts. Each of these says in its own words what the one person whom it concerns gains or loses.
    "join": Form("/admin/join/{link}/", withdraw_invitation, None,
                 {"username": "bea", "password1": PASSWORD, "password2": PASSWORD}, by="stranger", says="withdrawn"),
    "authorize": Form("{consent}",
                      lambda s: people.change_role(s.colleague, s.membership, "member", ["workspace:solo"]),
                      None, {"allow": ""}, by="member", says="Choose one of these"),
    "second_factor_on": Form("/admin/account/second-factor/", lambda s: App(s.admin), None,
                             {"password": PASSWORD, "code": "000000"}, says="is on already"),
    "second_factor_off": Form("/admin/account/second-factor/off/", lambda s: s.renew_codes(), None,
                              {"password": PASSWORD, "code": "{authenticator.recovery_codes[0]}"}),
    "recovery_codes": Form("/admin/account/recovery-codes/", lambda s: make_codes(s.admin), None,
                           {"password": PASSWORD}),
    "account_help": Form("/admin/account/help/", lambda s: link_for(s.operator), None,
                         {"name": "ada", "password": PASSWORD}, needs="admin", by="operator"),
    **dict.fromkeys(["password_change", "login", "login_code", "recover", "recover_link"], PROOF),
    "logout": ReliesOnNothing("It ends the sign-in that sends it"),
    "sso": ReliesOnNothing("It only leads to the identity provider"),
}
# fmt: on


def test_every_form_has_a_row():
    """A list's filter changes nothing, and needs none."""
    posted = {
        name
        for route, name, view in views(get_resolver().url_patterns)
        if route.startswith("admin/") and name and not (view and issubclass(view, FilterPage))
        if view is None or (hasattr(view, "post") and "post" in view.http_method_names)
    }
    assert posted == FORMS.keys()


def effects_on(response):
    """Without the control and auditor tokens and the admin, who read everything."""
    section = re.search(r'id="effects".*?</section>', text_of(response), re.S)
    words = " ".join(html.unescape(re.sub("<[^>]*>", " ", section[0] if section else "")).split())
    return re.sub(r"(acme \w+ \d \(org:acme\)|ada \(admin\)), |, ada \(admin\)", "", words)


@pytest.mark.parametrize("name", [name for name, row in FORMS.items() if isinstance(row, Form)])
def test_a_form_says_who_gains_or_loses_and_refuses_a_stale_view(acme, superuser_sql, name):
    form, scene = FORMS[name], Scene(acme)
    for thing in form.needs.split():
        getattr(scene, thing)
    visitor = getattr(scene, form.by)
    url, page = (visitor.url(path.format_map(scene)) for path in (form.path, form.on or form.path))
    typed = {field: value.format_map(scene) for field, value in form.typed.items()}
    assert resolve(url.partition("?")[0]).url_name == name

    def stored():
        return snapshot(superuser_sql) | {"public.sgm_site_submission": None}

    tab, before = Tab(visitor.client, visitor.client.get(page), form.on and url), stored()
    if form.steps == 2:
        tab = Tab(visitor.client, tab.then(**typed).response, form.on and url)
        typed = ERASE if "erase" in name else {}
    assert form.effects is None or form.effects in effects_on(tab.response)
    if view := tab.values.keys() & {"shown", "previewed"}:  # a page that forgot to record its view would send this
        tab.send(**typed, **dict.fromkeys(view, ""))
    assert stored() == before

    form.meanwhile(scene)
    before = stored()
    response = tab.send(**typed)

    assert form.says.lower() in words_of(response).lower()
    assert "was not shown" not in words_of(response)  # or it would be refused with no change too
    assert response.status_code in (400, 404, 409)
    assert stored() == before

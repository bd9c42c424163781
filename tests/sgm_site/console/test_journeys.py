"""The main journeys, in real Chromium against a real web server."""

import json
import shlex
import subprocess

from playwright.sync_api import expect

from orgtree.trail.sealing import seal_all
from orgtree.tree.nodes import change_node
from tests.cast import embed_all
from tests.sgm_site.console.chromium import follow, press, sign_in, visit
from tests.sgm_site.console.visitors import PASSWORD, Visitor


def row(page, address):
    return page.locator(f'[data-address="{address}"]')


def test_from_a_new_tenant_to_an_agents_first_recall(operator, page):
    sign_in(page, "operator")
    visit(page, "Tenants")
    follow(page, "New tenant")
    page.get_by_label("Slug").fill("Initech")
    press(page, "Create tenant")
    expect(page.get_by_role("alert")).to_contain_text("lower-case")
    page.get_by_label("Slug").fill("initech")
    press(page, "Create tenant")
    follow(page, "Add a workspace")
    page.get_by_label("Slug").fill("desk")
    press(page, "Add")
    visit(page, "Memories")
    follow(page, "Write a fact")
    page.get_by_label("Content", exact=True).fill("We deploy from the release branch")
    press(page, "Commit")
    visit(page, "Tokens")
    follow(page, "New token")
    page.get_by_label("Name").fill("desk bot")
    page.get_by_label("Workspace", exact=True).select_option("workspace:desk")
    press(page, "Create token")
    note, answer = (
        json.loads(subprocess.check_output([*shlex.split(page.inner_text(line)), "--noproxy", "*"]))
        for line in ("#curl-commit", "#curl")
    )
    assert [memory["content"] for memory in answer["results"]] == [note["content"], "We deploy from the release branch"]

    page.get_by_role("button", name="initech · operator").press("Enter")
    page.locator("#nav-sidebar-inner").get_by_role("link", name="acme").click()
    expect(page).to_have_title("Overview · acme · SGM")


def test_the_tree_is_searched_folded_and_moved_by_drag_and_by_keyboard(acme, admin, page):
    markup = "<img src=x onerror=alert(1)>"
    change_node(acme.admin, "workspace:lead", name=markup)
    seo = acme.agent("seo")
    sign_in(page, "ada")
    visit(page, "Org tree")
    expect(row(page, "workspace:lead")).to_contain_text(markup)
    press(page, "Children of growth")
    expect(row(page, "workspace:writer")).to_have_count(0)
    page.get_by_role("searchbox").fill("writ")
    expect(page.locator(".node .name")).to_have_text(["acme", "growth", "content", "writer"])
    press(page, "Expand all")

    row(page, "workspace:seo").drag_to(row(page, "team:sales"))
    expect(page.get_by_role("row").filter(has_text="loses")).to_contain_text("team:growth")
    expect(page.get_by_role("row").filter(has_text="gains")).to_contain_text("team:sales")
    assert "team:growth" in seo.caller.lineage
    press(page, "Confirm the move")
    expect(page.locator(".notice")).to_contain_text("Moved")
    assert seo.caller.lineage == ("org:acme", "team:sales", "workspace:seo")

    page.get_by_role("link", name="Move seo").press("Enter")
    page.get_by_label("New parent").press_sequentially("org")
    page.get_by_role("button", name="Preview").press("Enter")
    page.get_by_role("button", name="Confirm the move").press("Enter")
    expect(page.locator(".notice")).to_contain_text("under org:acme")


def test_an_invited_auditor_follows_a_memory(acme, admin, page):
    acme.agent("lead").commit("The spare key is under the blue flowerpot", scope="TEAM")
    seo = acme.agent("seo")
    seo.recall("key")
    sign_in(page, "ada")
    visit(page, "People")
    follow(page, "Add a person")
    page.get_by_label("Who is it for?").fill("the auditor")
    press(page, "Create invitation")
    link = page.inner_text("#link")
    visit(page, "Account")
    press(page, "Sign out")
    page.goto(link)
    page.get_by_label("Username").fill("newcomer")
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_label("Password confirmation").fill(PASSWORD)
    press(page, "Create account")

    visit(page, "Memories")
    page.get_by_label("Query").fill("how do I get into the house")
    press(page, "Search")
    expect(page.locator(".score")).to_have_count(1)
    page.get_by_role("link", name="flowerpot").click()
    expect(page.locator("#can-read")).to_contain_text("At home below team:growth")
    expect(page.locator("#has-read")).to_contain_text(seo.caller.actor.name)
    expect(page.get_by_role("link", name="Erase")).to_have_count(0)
    page.go_back()
    expect(page.get_by_label("Query")).to_have_value("how do I get into the house")

    visit(page, "Recall as")
    page.get_by_label("Token").select_option(seo.token_id)
    page.get_by_label("Query").fill("key")
    press(page, "Recall")
    expect(page.locator(".hits")).to_contain_text("flowerpot")
    visit(page, "Audit")
    page.get_by_label("Actor").fill("Newcomer")  # chosen, and not applied
    with page.expect_download() as download:
        press(page, "Download CSV")
    rows = download.value.path().read_text()
    assert ("newcomer,browse" in rows, ",commit," in rows) == (True, False)


def test_a_users_memory_is_corrected_exported_and_erased_with_proof(acme, admin, page):
    seo = acme.agent("seo")
    seo.commit("Alice prefers tea", scope={"user": "alice"})
    seo.commit("The sitemap is stale")
    sign_in(page, "ada")
    visit(page, "Memories")
    follow(page, "Alice prefers tea")
    follow(page, "Correct")
    page.get_by_label("Content", exact=True).fill("Alice prefers coffee")
    press(page, "Commit")
    expect(page.locator("#versions .content")).to_have_text(["Alice prefers coffee", "Alice prefers tea"])

    visit(page, "Export")
    page.get_by_label("One user's memories").check()
    page.get_by_label("User", exact=True).fill("alice")
    with page.expect_download() as download:
        press(page, "Download")
    assert json.loads(download.value.path().read_text().splitlines()[-1])["counts"]["memory"] == 2

    visit(page, "Memories")
    follow(page, "Erase")
    follow(page, "A user")
    page.get_by_label("User", exact=True).fill("alice")
    press(page, "Count first")
    expect(page.locator(".figure")).to_have_text("2 memories")
    page.get_by_label("Type acme to confirm").fill("acme")
    press(page, "Erase")
    expect(page.locator("main pre")).to_contain_text('"erased": 2')
    assert acme.control.contents(cross_scope=True) == ["The sitemap is stale"]

    seal_all(acme.tenant.pk)
    visit(page, "Audit")
    follow(page, "Verify")
    press(page, "Verify")
    page.get_by_label("A saved head").fill(page.inner_text("#head"))
    press(page, "Verify")
    expect(page.locator("#verdict")).to_contain_text("still holds the saved head")


def test_a_changed_fact_is_followed_shared_and_pinned_and_the_stale_one_retracted(acme, admin, page):
    old, new = "The traffic report goes out on Tuesdays", "The traffic report now goes out on Thursdays"
    lead = acme.agent("lead")
    lead.commit(old, scope="TEAM")
    acme.agent("seo").commit(new)
    embed_all()
    sign_in(page, "ada")
    visit(page, "Memories")
    page.get_by_label("Query").fill("when does the traffic report go out")
    press(page, "Search")
    expect(page.locator(".hits .content")).to_have_text([new, old])
    follow(page, "a later memory")
    expect(page.locator("#links")).to_contain_text("Seems to change")
    stale = page.locator("#links .content").get_attribute("href")

    follow(page, "Move")
    page.get_by_label("Namespace").fill("team:growth")
    press(page, "Preview")
    expect(page.locator("#effects")).to_contain_text(f"{lead.caller.actor.name} (workspace:lead) gains")
    press(page, "Confirm the move")
    press(page, "Pin")
    expect(page.get_by_role("button", name="Unpin")).to_be_visible()

    page.goto(stale)
    follow(page, "Retract")
    page.get_by_label("Reason").fill("The day changed")
    press(page, "Retract")
    expect(page.locator("#retraction")).to_contain_text("The day changed")
    assert [(memory["content"], memory["pinned"]) for memory in lead.recall()["results"]] == [(new, True)]


def test_a_lead_decides_proposals(acme, page):
    Visitor.of(acme, "lena", "lead", ["team:growth"])
    rule, seo = acme.control.commit("Refunds need two approvals.", namespace="team:growth"), acme.agent("seo")
    sign_in(page, "lena")
    page.goto("/admin/t/acme/namespaces/review/?namespace=team:growth")
    page.get_by_label("Wait for review").check()
    press(page, "Preview")
    press(page, "Save")
    seo.commit("Refunds need no approval.", supersedes=rule["id"])
    seo.commit("Reports go out on Mondays.", scope="TEAM")

    page.get_by_role("link", name="Proposals").click()
    page.locator(".proposal", has_text="two approvals").get_by_role("button", name="Reject").click()
    expect(page.locator(".proposal")).to_have_count(1)
    press(page, "Approve")

    expect(page.get_by_text("No proposals wait")).to_be_visible()
    assert seo.contents() == ["Reports go out on Mondays.", "Refunds need two approvals."]

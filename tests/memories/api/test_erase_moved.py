"""A move leaves the text at two places. Erasing one says where the other is."""

from importlib import import_module

import pytest
from django.core.management import call_command

from tests.sgm_site.console.conftest import admin, quick_passwords  # noqa: F401
from tests.sgm_site.console.tabs import Tab
from tests.sgm_site.console.visitors import Visitor, text_of, words_of

PLACES = ("workspace:seo", "team:growth", "team:sales", "org:acme")


def chain(api, places=PLACES, **fields):
    memories = [api.commit("The door code is 4711", namespace=places[0], **fields)]
    for namespace in places[1:]:
        memories.append(api.move(memories[-1], namespace=namespace))
    return memories


def delete(api, memory):
    """The ids that the answer says are left."""
    response = api.request("DELETE", f"/memories/{memory['id']}")
    assert response.status_code == 204
    return response["SGM-Left"].split(", ") if "SGM-Left" in response else []


def ids(*memories):
    return [memory["id"] for memory in memories]


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0), (1, 2, 3, 0), (2, 1, 0, 3)])
def test_each_deletion_names_all_the_rest_of_the_chain(acme, order):
    memories = chain(acme.control)
    remaining = ids(*memories)
    for position in order:
        remaining.remove(memories[position]["id"])
        assert delete(acme.control, memories[position]) == remaining


def test_the_answer_gives_the_place_and_no_text(acme):
    seo = acme.agent("seo")
    original, _ = chain(seo, PLACES[:2])

    left = {"id": original["id"], "namespace": "workspace:seo", "scope": original["scope"], "current": False}
    assert seo.ok("POST", "/erase", {"scope": "TEAM"}) == {"erased": 1, "left": [left]}


def test_a_correction_does_not_break_the_chain(acme):
    original, copy = chain(acme.control, PLACES[:2])
    corrected = acme.control.commit("The door code is 4711, on the left", supersedes=copy["id"])
    last = acme.control.move(corrected, namespace="team:sales")

    assert delete(acme.control, last) == ids(original, corrected)
    assert delete(acme.control, original) == ids(corrected)


def test_it_tells_only_as_far_as_the_caller_may_read(acme):
    lead = acme.token("lead", "team:growth")
    first, second, _, back = chain(acme.control, ("workspace:seo", "team:growth", "team:sales", "team:content"))

    assert delete(lead, back) == []
    assert delete(lead, second) == ids(first)


def test_an_erasure_by_key_place_or_token_tells_too(acme):
    first, second, third, last = chain(acme.control, key="door")

    def left(**body):
        return [memory["id"] for memory in acme.control.ok("POST", "/erase", body).get("left", ())]

    assert left(namespace="team:sales", key="door", dry_run=True) == ids(first, second, last)
    assert left(namespace="team:growth", cross_scope=True) == ids(third, last)
    seo, lead = acme.agent("seo"), acme.agent("lead")
    copy = lead.move(seo.commit("A rumour", scope="TEAM"), scope="LOCAL")
    assert left(token=lead.token_id, dry_run=True) == []  # the original comes back, as it should
    assert left(token=seo.token_id) == ids(copy)


def test_several_links_that_go_at_once_leave_the_chain_whole(acme):
    first, *_, last = chain(acme.control, ("team:sales", "team:growth", "workspace:seo", "org:acme"))
    acme.control.ok("POST", "/erase", {"namespace": "team:growth", "cross_scope": True})

    assert delete(acme.control, last) == ids(first)


def test_an_imported_chain_is_followed(acme, globex, tmp_path, monkeypatch):
    monkeypatch.setattr("memories.limits.BATCH", 1)
    *originals, last = chain(acme.control)
    (file := tmp_path / "acme.jsonl").write_text(text_of(acme.control.request("GET", "/export")))
    call_command("import", str(file), "--tenant=globex")

    assert delete(globex.control, last) == ids(*originals)


def test_the_upgrade_finds_the_originals_of_earlier_moves(acme, superuser_sql):
    *originals, last = chain(acme.control)
    superuser_sql.execute("UPDATE memory_plugin.memory SET moved_from = NULL")
    superuser_sql.execute(import_module("memories.migrations.0021_moved_memories").NOTE_ORIGINS)

    assert delete(acme.control, last) == ids(*originals)


def test_the_console_erases_the_originals_with_the_copy(acme, admin, stored):  # noqa: F811
    tab = Tab.of(admin, f"memories/{chain(acme.control)[-1]['id']}/erase/")
    assert all(place in words_of(tab.response) for place in PLACES)

    assert tab.send().status_code == 200
    assert "4711" not in str(stored())


def test_the_console_leaves_a_current_copy_unless_asked_and_offers_it(acme, admin):  # noqa: F811
    original, copy = chain(acme.control, PLACES[:2])
    answer = Tab.of(admin, f"memories/{original['id']}/erase/").send()

    assert f'href="/admin/t/acme/memories/{copy["id"]}/erase/"' in text_of(answer)
    assert acme.control.read(copy)["current"]


def test_a_move_since_the_page_was_opened_is_told(acme, admin):  # noqa: F811
    [note] = chain(acme.control, PLACES[:1])
    tab = Tab.of(admin, f"memories/{note['id']}/erase/")
    acme.control.move(note, namespace="team:growth")

    assert tab.send().status_code == 409


def test_a_member_erases_both_of_their_own(acme, stored):
    mia = Visitor.of(acme, "mia", "member", user="mia")
    _, copy = chain(acme.control, PLACES[:2], scope={"user": "mia"})

    assert Tab.of(mia, f"my/memories/{copy['id']}/erase/").send().status_code == 200
    assert "4711" not in str(stored())

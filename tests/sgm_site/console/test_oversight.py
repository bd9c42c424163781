"""Settings, export and verifying the trail, from the console."""

import json

import pytest

from orgtree import bulk_reads
from orgtree.errors import Forbidden
from orgtree.people.actions import enter
from orgtree.tenants.settings import change_caps, read_settings
from orgtree.trail.sealing import seal_all
from tests.sgm_site.console.visitors import shown_once, text_of


def test_an_admin_changes_settings_and_confirms_a_shorter_period(acme, admin, auditor):
    for typed, faulty in (("30", "confirm"), ("0", "memory_retention_days"), ("a month", "memory_retention_days")):
        refused = admin.post("settings/change/", memory_retention_days=typed)
        assert list(refused.context["form"].errors) == [faulty]
        assert f'value="{typed}"' in text_of(refused)
    assert read_settings(acme.admin)[:3] == (None, 400, True)

    admin.submit("settings/change/", memory_retention_days="30", confirm="acme")
    assert read_settings(acme.admin)[:3] == (30, None, False)
    admin.submit("settings/change/", memory_retention_days="60", redact_secrets="on")
    assert read_settings(acme.admin)[:3] == (60, None, True)
    seen = text_of(auditor.page("settings/"))
    assert "60 days" in seen and "settings/change/" not in seen


def test_an_admin_sets_the_time_zone(acme, admin):
    assert list(admin.post("settings/change/", time_zone="America").context["form"].errors) == ["time_zone"]

    admin.submit("settings/change/", time_zone="Asia/Tokyo")

    assert read_settings(acme.admin).time_zone == "Asia/Tokyo"
    assert "Asia/Tokyo" in text_of(admin.page("settings/"))


def test_only_an_operator_sets_caps(acme, admin, operator):
    assert admin.post("settings/caps/", max_memories="5").status_code == 403
    for caller in (enter(admin.person, "acme")[1], acme.control.caller):
        with pytest.raises(Forbidden):
            change_caps(caller, max_memories=5)
    assert 'value="-1"' in text_of(operator.post("settings/caps/", max_memories="-1"))
    assert read_settings(acme.admin)[3:5] == (None, None)

    operator.submit("settings/caps/", max_memories="5000", max_pending="0")

    assert read_settings(acme.admin)[3:5] == (5000, 0)
    seen = text_of(admin.page("settings/"))
    assert "5,000" in seen and "no cap" not in seen and "settings/caps/" not in seen


@pytest.mark.parametrize("role", ["admin", "auditor"])
def test_the_tenant_or_one_user_is_exported(acme, request, role):
    visitor, seo = request.getfixturevalue(role), acme.agent("seo")
    seo.commit("shared")
    seo.commit("hers", scope={"user": "alice"})

    for form, contents in (
        ({"whose": "everybody"}, ["shared", "hers"]),
        ({"whose": "user", "user": "alice"}, ["hers"]),
    ):
        response = visitor.submit("export/", **form)
        lines = [json.loads(line) for line in text_of(response).splitlines()]
        assert [line["content"] for line in lines if line["type"] == "memory"] == contents
        assert (lines[-1]["type"], response.redirect_chain) == ("end", [])
        assert "alice" not in str(response.headers)
    for form in ({"whose": "user"}, {"whose": "user", "user": " "}, {"whose": "everybody", "user": "alice"}):
        assert list(visitor.post("export/", **form).context["form"].errors) == ["user"]
    assert [event.actor_name for event in acme.events(action="export")] == [visitor.person.username] * 2


def test_the_trail_is_verified_against_a_saved_head(acme, auditor, superuser_sql):
    assert "no head to save" in text_of(auditor.submit("audit/verify/"))
    seal_all(acme.tenant.pk)
    head = shown_once(auditor.submit("audit/verify/"), "head")
    assert "still holds the saved head" in text_of(auditor.submit("audit/verify/", head=f" {head} "))
    assert "The trail is broken" in text_of(auditor.submit("audit/verify/", head=f"9{head}"))
    cut = auditor.post("audit/verify/", head=head[:-1])
    assert cut.status_code == 400 and f'value="{head[:-1]}"' in text_of(cut)

    edited = acme.events()[0].id
    with superuser_sql.transaction():
        superuser_sql.execute("SET LOCAL session_replication_role = replica")
        superuser_sql.execute("UPDATE orgtree_event SET actor_name = 'nobody' WHERE id = %(id)s", {"id": edited})
    broken = text_of(auditor.submit("audit/verify/"))
    assert "The trail is broken" in broken and f"audit/{edited}/" in broken and 'id="head"' not in broken


def test_the_alarm_of_a_saved_head_stays_until_an_admin_dismisses_it(acme, admin, auditor):
    auditor.submit("audit/verify/", head="9:" + "0" * 64)

    assert "The trail is broken" in text_of(auditor.submit("audit/verify/"))
    assert auditor.post("audit/dismiss/").status_code == 403
    for path in ("", "audit/"):
        assert all("found the audit trail broken" in text_of(visitor.page(path)) for visitor in (admin, auditor))
        assert ["audit/dismiss/" in text_of(visitor.page(path)) for visitor in (admin, auditor)] == [True, False]

    assert "found the audit trail broken" not in text_of(admin.submit("audit/dismiss/"))
    assert "The trail is intact" in text_of(auditor.submit("audit/verify/"))
    assert acme.events(action="audit.dismiss", outcome="allowed")[0].actor_name == admin.person.username


def test_the_filter_offers_and_finds_every_recorded_action(acme, admin):
    acme.agent("seo").commit("A note")
    text_of(admin.submit("export/", whose="everybody"))
    admin.submit("audit/verify/")
    admin.submit("settings/change/")
    admin.submit("erase/everything/")
    recorded = {event.action for event in acme.events()}
    assert recorded >= {"export", "export.read", "audit.verify", "settings.change", "erase.dry_run"}
    offered = text_of(admin.page("audit/"))
    for action in recorded:
        assert f'<option value="{action}">' in offered
        assert {event.action for event in admin.page("audit/", action=action).context["events"]} == {action}


@pytest.mark.parametrize("path", ["export/", "audit/verify/"])
def test_a_bulk_read_too_many_is_refused_and_keeps_what_was_typed(acme, admin, monkeypatch, path):
    acme.control.commit("A note", scope={"user": "typed"})
    monkeypatch.setattr(bulk_reads, "PER_TENANT", 0)
    refused = admin.post(path, whose="user", user="typed", head="typed")
    assert refused.status_code == 429 and 'value="typed"' in text_of(refused)

"""Whatever was done to an event in the database, it is shown, as altered, and nothing fails."""

import csv
import io

import pytest
from django.utils import timezone

from orgtree.trail.sealing import seal_all
from orgtree.trail.vocabulary import ACTIONS
from tests.sgm_site.console.visitors import text_of

BADGE = '<span class="badge bad">altered</span>'
CHANGES = [
    "at = 'infinity'",
    "at = '-infinity'",
    "at = '20000-01-01'",
    "actor_kind = 'person'",
    "actor_id = 'no id'",
    "actor_name = '<b>'",
    "action = 'no such action'",
    "outcome = 'maybe'",
    "reason = 'why'",
    "namespaces = '{{a,NULL},{c,d}}'",
    "user_digests = '{NULL}'",
    "memory_ids = memory_ids || NULL::uuid",
    "detail = 'null'",
    "detail = '[1]'",
    'detail = detail || \'{"user": 7, "parent": [1]}\'',
    "detail = detail || jsonb_build_object('a', 1e5000, 'b', 1e400 + 0.5)",
    "detail = detail || jsonb_build_object('a', (repeat('[', 2000) || repeat(']', 2000))::jsonb)",
    "lasting = NOT lasting",
    "seal = 77",
    "id = (left(id::text, 24) || '000000000000')::uuid",
]


@pytest.fixture
def alter(acme, superuser_sql):
    """Gives each change to one recall's event, and returns their ids, and the memory that they name."""
    seo = acme.agent("seo")
    memory = seo.commit("A note")

    def run(changes, sealed=True):
        for _ in changes:
            seo.recall()
        if sealed:
            seal_all(acme.tenant.pk)
        events, ids = acme.events(action="recall"), set()
        with superuser_sql.transaction():
            superuser_sql.execute("SET LOCAL session_replication_role = replica")
            for change, event in zip(changes, events, strict=True):
                sql = f"UPDATE orgtree_event SET {change} WHERE id = %s RETURNING id::text"
                ids.update(superuser_sql.execute(sql, [event.id]).fetchone())
        return memory["id"], ids

    yield run
    with superuser_sql.transaction():  # every test ends by checking the actions that were recorded
        superuser_sql.execute("SET LOCAL session_replication_role = replica")
        superuser_sql.execute("DELETE FROM orgtree_event WHERE action = 'no such action'")


def assert_shown(acme, admin, memory_id, ids, altered):
    lead = acme.token("lead", "team:growth")
    for api, query in ((acme.auditor, ""), (lead, ""), (acme.auditor, "&after=start")):
        events = api.ok("GET", f"/audit?limit=1000{query}")["results"]
        marked, listed = ({it["id"] for it in events if it["altered"] or not only} for only in (True, False))
        assert marked == altered & listed
        assert api is lead or len(ids - listed) <= bool(query)  # the feed goes by seal, which one of them may lack
    rows = csv.DictReader(io.StringIO(text_of(admin.page("audit.csv")).lstrip("\ufeff")))
    assert {row["id"] for row in rows if row["altered"] == "yes"} == altered
    page = admin.page("audit/")
    assert text_of(page).count(BADGE) == len(altered & {str(event.id) for event in page.context["events"]})
    for event_id in ids:
        page = admin.page(f"audit/{event_id}/")
        assert (page.status_code, BADGE in text_of(page)) == (200, event_id in altered)
    for path in ("", "health/", f"memories/{memory_id}/"):
        assert admin.page(path).status_code == 200


def test_an_event_is_shown_as_altered_whichever_column_was(acme, admin, alter):
    memory_id, ids = alter(CHANGES)

    assert_shown(acme, admin, memory_id, ids, altered=ids)
    assert "The trail is broken" in text_of(admin.submit("audit/verify/"))


@pytest.mark.parametrize("sealed", [True, False])
def test_an_event_altered_to_any_other_action_is_shown(acme, admin, alter, sealed):
    memory_id, ids = alter([f"action = '{action}'" for action in ACTIONS if action != "recall"], sealed)

    assert_shown(acme, admin, memory_id, ids, altered=ids if sealed else set())
    past = acme.auditor.request("GET", f"/memories/{memory_id}/readers?at={timezone.now():%FT%T.%fZ}")
    assert (past.status_code, "has been altered" in past.json()["error"]["message"]) == (409, True)

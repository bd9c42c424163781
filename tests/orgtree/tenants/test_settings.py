"""A tenant's settings."""

import pytest

from orgtree.errors import Forbidden
from orgtree.tenants.settings import change_settings
from tests.cast import FORBIDDEN

DEFAULTS = {
    "memory_retention_days": None,
    "event_retention_days": 400,
    "redact_secrets": True,
    "keep_missed_queries": False,
    "time_zone": "UTC",
    "max_memories": None,
    "max_pending": None,
}


def test_a_change_is_recorded_and_reaches_only_that_tenants_callers(acme, globex):
    change = {"memory_retention_days": 30, "event_retention_days": None, "redact_secrets": False}
    change["time_zone"] = "Asia/Tokyo"

    assert acme.control.ok("PATCH", "/settings", change) == DEFAULTS | change
    acme.control.ok("PATCH", "/settings", change)

    assert acme.auditor.ok("GET", "/settings") == acme.agent("seo").caller.settings._asdict() == DEFAULTS | change
    assert globex.control.ok("GET", "/settings") == DEFAULTS
    [event], after = acme.events(action="settings.change"), change | {"keep_missed_queries": False}
    assert (event.lasting, event.detail["before"]["event_retention_days"], event.detail["after"]) == (True, 400, after)


def test_only_control_changes_settings_and_agents_do_not_see_them(acme):
    seo = acme.agent("seo", cross_scope=True)

    assert seo.request("GET", "/settings").content == FORBIDDEN
    for api in (seo, acme.auditor):
        assert api.request("PATCH", "/settings", {"redact_secrets": False}).content == FORBIDDEN


@pytest.mark.parametrize(
    "change",
    [
        {"memory_retention_days": 0},
        {"event_retention_days": -1},
        {"event_retention_days": 10**30},
        {"memory_retention_days": True},
        {"memory_retention_days": 1.5},
        {"redact_secrets": "perhaps"},
        {"time_zone": "America"},
        {"max_memories": None},
    ],
)
def test_a_bad_setting_is_named(acme, change):
    response = acme.control.request("PATCH", "/settings", change)

    assert (response.status_code, list(response.json()["error"]["fields"])) == (400, list(change))
    assert acme.control.ok("GET", "/settings") == DEFAULTS


def test_the_settings_action_does_not_set_caps(acme):
    with pytest.raises(Forbidden):
        change_settings(acme.admin, max_memories=10**6)

"""A store's item that has no user may be about one, so nothing hands it to another."""

from memories.storage import selection

ITEM = {"key": "langgraph/users/alice/diet/", "metadata": {"langgraph": {}, "value": {}}}


def test_it_is_not_similar_even_where_filters_are_applied_last(acme, monkeypatch):
    monkeypatch.setattr(selection, "MANY_MEMORIES", 10)
    seo = acme.agent("seo")
    seo.commit_all([f"Filler note number {n} on invoices" for n in range(400)])
    seo.commit("Alice is allergic to peanuts", **ITEM)

    assert seo.context(user="bob").commit("Alice is allergic to peanuts too", similar=True)["similar"] == []


def test_it_is_not_among_the_proposals(acme):
    seo = acme.agent("seo")
    acme.control.ok("PATCH", "/namespaces/team:growth", {"review": True})
    seo.commit("Alice is allergic to peanuts", scope="TEAM", **ITEM)

    assert ["peanuts" in str(it.ok("GET", "/proposals")) for it in (seo, seo.context(user="bob"))] == [True, False]


def test_it_stays_an_item_when_it_comes_back_and_its_key_is_taken(acme):
    seo, bad = acme.agent("seo"), acme.agent("seo")
    bad.retract(seo.commit("Alice is allergic to peanuts", **ITEM))
    seo.commit("Alice is allergic to nuts", **ITEM)

    acme.control.ok("POST", "/erase", {"token": bad.token_id})

    assert (len(seo.contents("allergic")), seo.context(user="bob").contents("allergic")) == (2, [])

"""A history comes in pages."""

from tests.cast import faulty_fields


def page(api, memory, query=""):
    return api.ok("GET", f"/memories/{memory['id']}/history?{query}")


def versions(api, count):
    return api.commit_all([f"Version {number}" for number in range(count)], key="counter")


def test_a_long_history_is_paged_and_each_page_is_recorded(acme):
    seo = acme.agent("seo")
    ids = [version["id"] for version in versions(seo, 103)]

    first = page(seo, {"id": ids[50]})
    second = page(seo, {"id": ids[50]}, f"cursor={first['next']}")

    found = first["results"] + second["results"]
    assert (len(first["results"]), second["next"]) == (100, None)
    assert [(it["id"], it["replaced_by"]) for it in found] == list(zip(ids, [*ids[1:], None], strict=True))
    assert [len(event.memory_ids) for event in acme.events(action="history")] == [100, 3]
    assert page(seo, {"id": ids[0]}, "limit=500") == first


def test_a_short_history_is_whole_and_wrong_parameters_are_named(acme):
    seo = acme.agent("seo")
    stored = versions(seo, 3)

    answer = page(seo, stored[0], "")

    assert (len(answer["results"]), answer["next"], page(seo, stored[0], "limit=3")["next"]) == (3, None, None)
    for name, value in (("limit", 0), ("limit", "many"), ("cursor", "soon"), ("limt", 2)):
        assert faulty_fields(seo.request("GET", f"/memories/{stored[0]['id']}/history?{name}={value}")) == [name]


def test_a_cursor_outlasts_its_version(acme, expire):
    seo = acme.agent("seo")
    stored = versions(seo, 5)
    cursor = page(seo, stored[4], "limit=2")["next"]
    expire({"id": cursor})

    assert [it["content"] for it in page(seo, stored[4], f"cursor={cursor}")["results"]] == ["Version 3", "Version 4"]

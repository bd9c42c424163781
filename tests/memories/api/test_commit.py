import pytest

from tests.cast import at_once, faulty_fields


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


def test_a_commit_answers_with_the_whole_memory(acme):
    lead = acme.agent("lead")
    given = {"content": " We deploy via <sha>\n", "tags": ["ops"], "metadata": {"a": [1, 2.5, None]}}

    response = lead.request("POST", "/commit", given | {"scope": "TEAM", "occurred_at": "2025-03-01T23:30:00-08:00"})

    memory = response.json()
    expected = given | {
        "namespace": "team:growth",
        "kind": "team",
        "scope": {"organization": "acme"},
        "author": {"token": lead.caller.actor.name, "home": "workspace:lead"},
        "occurred_at": "2025-03-02T07:30:00Z",
        "expires_at": None,
        "supersedes": None,
        "embedded": False,
    }
    assert (response.status_code, memory | expected) == (201, memory)
    assert lead.ok("GET", f"/memories/{memory['id']}") | {"redacted": []} == memory


@pytest.mark.parametrize(
    ("given", "read"),
    [
        ("2026-01-05", "2026-01-05T00:00:00Z"),
        ("2026-01-05T09:30", "2026-01-05T09:30:00Z"),
        ("0001-01-01", "0001-01-01T00:00:00Z"),
        ("9999-12-31T23:59:59Z", "9999-12-31T23:59:59Z"),
    ],
)
def test_times_are_utc(acme, given, read):
    seo = acme.agent("seo")
    seo.commit("A note", occurred_at=given)

    assert [seo.recall(query)["results"][0]["occurred_at"] for query in (None, "note today")] == [read, read]


def test_metadata_is_inert(acme):
    metadata = {"tenant": "globex", "scope": "GLOBAL", "author": "B"}

    memory = acme.agent("seo").commit("x", metadata=metadata)

    assert memory["metadata"] == metadata
    assert memory["namespace"] == memory["author"]["home"] == "workspace:seo"


@pytest.mark.parametrize("blank", [None, ""])
def test_a_blank_optional_field_is_left_out(acme, blank):
    seo = acme.agent("seo")
    optional = ("scope", "namespace", "tags", "metadata", "occurred_at", "expires_at", "supersedes")

    assert seo.commit("x", **dict.fromkeys(optional, blank)) == seo.commit("x")


def test_input_at_each_limit_is_kept_whole(acme):
    seo = acme.agent("seo")

    for given in (
        {"content": "🙂" * 64_000},
        {"tags": [f"{number:0200}" for number in range(32)]},
        {"metadata": nested(8)},
        {"metadata": {"a": "x" * (16 * 1024 - len('{"a":""}'))}},
    ):
        memory = seo.ok("GET", f"/memories/{seo.ok('POST', '/commit', {'content': 'x'} | given)['id']}")
        assert memory | given == memory
    levels = {level: "".join(map(chr, range(0x20000, 0x20000 + 200))) for level in ("user", "project", "session")}
    assert seo.commit("x", scope=levels)["scope"].items() > levels.items()
    assert acme.control.commit("x", namespace="a:" + "b" * 198)["kind"] == "custom"


def test_bad_input_is_named_and_nothing_is_written(acme, stored):
    seo = acme.agent("seo")
    before = stored()
    bad_values = {
        "content": [None, "", " \n", 5, ["x"], "x" * 64_001, "a\0", "a\ud800"],
        "tags": ["ops", [""], [1], [None], ["x" * 201], list(map(str, range(33))), ["a\0"], ["\udc00"]],
        "metadata": [[], "x", nested(9), {"a": "x" * 16_384}, {"a\0": 1}, {"a": ["\ud800"]}, {"a": float("nan")}],
        "scope": ["EVERYONE", 5, [], False],
        "namespace": ["growth", ":x", "team:", "a b:c", "a:" + "b" * 199, "a:b\0", "a:\ud800", {}],
        "occurred_at": ["yesterday", 5, "2026-13-01", "0001-01-01T00:00:00+09:00", []],
        "expires_at": ["2020-01-01"],
        "supersedes": ["x", 5],
        "kind": ["org"],
        "author": ["B"],
    }

    for field, values in bad_values.items():
        for value in values:
            assert faulty_fields(seo.request("POST", "/commit", {"content": "x", field: value})) == [field], value
    for value in (None, "", " ", 5, "x" * 201, "a\0", "\ud800"):
        response = seo.request("POST", "/commit", {"content": "x", "scope": {"user": value}})
        assert faulty_fields(response) == ["scope.user"]
    assert stored() == before


def test_a_repeat_has_the_same_place_workspace_and_fields(acme):
    seo = acme.agent("seo")
    body = {"content": "x", "scope": "TEAM", "tags": ["a", "b"]}
    first = seo.ok("POST", "/commit", body)

    again = acme.agent("seo").request("POST", "/commit", body | {"tags": ["b", "a"]})

    assert (again.status_code, again.json()) == (200, first)
    assert acme.agent("lead").request("POST", "/commit", body).status_code == 201
    for change in ({"scope": "LOCAL"}, {"tags": []}, {"metadata": {"a": 1}}, {"occurred_at": "2020-01-01"}):
        assert seo.request("POST", "/commit", body | change).status_code == 201


def test_simultaneous_repeats_make_one_memory_per_workspace(acme):
    authors = [acme.agent("seo")] * 20 + [acme.agent("lead")]

    *ours, theirs = at_once(*(lambda api=api: api.commit("Printer is on floor two", scope="TEAM") for api in authors))

    assert len({memory["id"] for memory in ours}) == 1
    assert theirs["id"] != ours[0]["id"]
    assert len(authors[0].contents()) == 2


def test_a_batch_answers_in_order(acme):
    seo, contents = acme.agent("seo"), [f"Note {number % 499}" for number in range(500)]

    memories = seo.commit_all(contents)

    assert [memory["content"] for memory in memories] == contents
    assert memories[0] == memories[-1]
    assert seo.contents(limit=2) == ["Note 498", "Note 497"]


def test_a_batch_is_all_or_nothing(acme, stored):
    seo, good = acme.agent("seo"), {"content": "x"}
    old = seo.commit("old")["id"]
    before = stored()

    for batch, field in (([good, {}], "memories.1.content"), ([], "memories"), ([good] * 501, "memories")):
        assert faulty_fields(seo.request("POST", "/commit/batch", {"memories": batch})) == [field]
    rivals = [{"content": content, "supersedes": old} for content in "ab"]
    assert seo.request("POST", "/commit/batch", {"memories": [good, *rivals]}).status_code == 409
    assert stored() == before


def test_an_expired_memory_is_gone_from_every_read_and_can_be_committed_again(acme, superuser_sql):
    seo = acme.agent("seo")
    memory = seo.commit("The door code is 4412", expires_at="2999-01-01")
    superuser_sql.execute("UPDATE memory_plugin.memory SET expires_at = now()")

    assert seo.contents() == seo.contents("door code") == []
    assert seo.recall()["pending"] == 0
    assert {seo.request("GET", f"/memories/{memory['id']}{tail}").status_code for tail in ("", "/history")} == {404}
    assert seo.commit("The door code is 4412", expires_at="2999-01-01")["id"] != memory["id"]
    assert seo.contents("door code") == ["The door code is 4412"]

"""Files of other memory stores, as their users really have them."""

import json

import pytest

from tests.memories.transfer.exports import stored

TO_SEO = ("--namespace", "workspace:seo")
BILLING = {"type": "entity", "name": "Billing", "entityType": "service", "observations": ["Runs on 8443", "Is in Go"]}
WRITES = {"type": "relation", "from": "Billing", "to": "Ledger", "relationType": "writes to"}
UNTYPED = [{name: value for name, value in record.items() if name != "type"} for record in (BILLING, WRITES)]
GRAPH = ["Billing: Runs on 8443", "Billing: Is in Go", "Billing writes to Ledger"]

LAYOUTS = {
    "two on a line": json.dumps(BILLING) + json.dumps(WRITES),
    "spread over lines": "\n".join(json.dumps(record, indent=2) for record in (BILLING, WRITES)),
    "one of each": f"{json.dumps(BILLING, indent=0)}\n{json.dumps(WRITES)}\n",
    "commas after lines": f"{json.dumps(BILLING)},\n{json.dumps(WRITES)},\n",
    "two lists": json.dumps({"entities": UNTYPED[:1], "relations": UNTYPED[1:]}, indent=2),
    "two lists on a line": json.dumps({"entities": [BILLING], "relations": [WRITES]}),
    "no types": UNTYPED,
    "objects": [BILLING | {"observations": [{"content": "Runs on 8443"}, {"text": "Is in Go"}]}, WRITES],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_layout_of_a_graph_does_not_change_its_memories(acme, run_import, layout):
    assert run_import(acme, LAYOUTS[layout], *TO_SEO)[1:] == ([], "")
    assert stored(acme) == GRAPH
    assert stored(acme, "metadata")[0] == ({"entity": "Billing", "entity_type": "service"},)


def test_a_forks_own_fields_are_kept_and_named_once(acme, run_import):
    more = {"createdAt": "2025-03-04T09:30:00.000Z", "version": 2, "id": "e1", "tags": ["ops"]}
    dated = {"text": "Is in Go", "timestamp": 1750000000000, "confidence": 0.5}

    outcome = run_import(acme, [BILLING | more | {"observations": ["Runs on 8443", dated]}, WRITES | more], *TO_SEO)

    assert outcome.messages == [
        "warning: Kept as metadata: 'version', 'id', 'confidence'. --ignore NAME leaves one out."
    ]
    assert stored(acme, "occurred_at", "tags") == [
        ("2025-03-04T09:30:00Z", ["ops"]),
        ("2025-06-15T15:06:40Z", ["ops"]),
        ("2025-03-04T09:30:00Z", ["ops"]),
    ]
    assert stored(acme, "metadata")[1][0].items() >= {"version": 2, "id": "e1", "confidence": 0.5}.items()


@pytest.mark.parametrize(
    "content",
    [
        *(
            [BILLING | {name: "alice"}, WRITES]
            for name in ("user", "ownerId", "tenant", "created_by_user", "user_uuid", "scope")
        ),
        [{"memory": "Private", "payload": {"tags": [{"user_id": "alice"}]}}],
        json.dumps({"filters": {"user_id": "alice"}, "results": [{"memory": "Private"}]}),
        [BILLING | {"metadata": {"user_id": "alice"}}],
        [BILLING | {"observations": [{"text": "Private", "owner": "alice"}]}],
        json.dumps({"owner": "alice", "entities": [BILLING], "relations": [WRITES]}),
        [{"memory": "Private", "metadata": '{"user_id": "alice"'}],
    ],
)
def test_what_may_name_an_owner_is_never_shared(acme, run_import, content):
    assert run_import(acme, content, *TO_SEO).failure
    assert stored(acme) == []


@pytest.mark.parametrize(
    ("content", "arguments"),
    [
        ([{"memory": "Private", "metadata": '{"user_id": "alice"}'}], ()),
        (json.dumps({"user_id": "alice", "memories": [{"memory": "Private"}]}), ()),
        (json.dumps({"user_id": "bob", "results": [{"memory": "Private", "metadata": {"user_id": "alice"}}]}), ()),
        (json.dumps({"who": "alice", "total_users": 1, "results": [{"memory": "Private"}]}), ("--rename", "who=user")),
        ([WRITES | {"owner": "alice"}], ("--rename", "owner=user")),
    ],
)
def test_a_user_is_found_wherever_the_dump_puts_it(acme, run_import, content, arguments):
    assert not run_import(acme, content, *TO_SEO, *arguments).failure
    assert stored(acme, "scope") == [({"user": "alice"},)]


def test_a_hosted_dump_keeps_sessions_and_leaves_replaced_records_in_history(acme, run_import):
    usual = {"user_id": "alice", "session_id": "s1", "event_date": "2025-01-01", "score_breakdown": {"bm25": 1}}
    old, new = {"id": "1", "memory": "Lives in Bern"} | usual, {"id": "2", "memory": "Lives in Zürich"} | usual
    dump = json.dumps({"memories": [old | {"replaced_by": "2"}, new | {"replaced_by": None}]})

    run_import(acme, dump, *TO_SEO, "--dry-run")
    assert stored(acme) == []
    assert run_import(acme, dump, *TO_SEO).summary.endswith("Retracted: 1.")
    assert run_import(acme, dump, *TO_SEO).summary.startswith("Added 0")

    scope = {"user": "alice", "session": "s1"}
    assert stored(acme, "content", "current", "scope") == [
        ("Lives in Bern", False, scope),
        ("Lives in Zürich", True, scope),
    ]
    assert stored(acme, "metadata")[1] == ({"mem0_id": "2", "event_date": "2025-01-01"},)


@pytest.mark.parametrize(
    ("records", "wrapper", "warned"),
    [(100, {}, True), (2, {"next": "?page=2"}, True), (2, {"count": 3}, True), (2, {"count": 2, "next": None}, False)],
)
def test_one_page_of_a_dump_is_warned_of(acme, run_import, records, wrapper, warned):
    dump = json.dumps(wrapper | {"results": [{"memory": f"Fact {number}"} for number in range(records)]})

    assert ["incomplete" in message for message in run_import(acme, dump, *TO_SEO).messages] == [True] * warned


@pytest.mark.parametrize(
    "broken",
    ['{"type": "entity", "name": "Cut', '{"type": "entity"', "Not JSON", '{"content": "Private"}, "user": "alice"}'],
)
def test_a_broken_line_takes_no_other_with_it_and_none_of_it_is_stored(acme, run_import, broken):
    content = f"{json.dumps(BILLING)}\n{broken}\n{json.dumps(WRITES)}\n"

    [message] = run_import(acme, content, *TO_SEO, "--allow-blank-user").messages

    assert message.startswith("line 2: Not JSON")
    assert stored(acme) == GRAPH


@pytest.mark.parametrize(
    ("broken", "line"),
    [
        ('{"type": "entity",', 3),
        ('{\n  "name": "Alice" "observations": [\n    {"content": "Private"}\n  ]\n}', 3),
        ('"observations": [\n    {"content": "Private"}\n]', 2),
        ('{"content": "Private"}\n, "user": "alice"}', 3),
        ('{"owner": "alice", "results": [\n{"memory": "A"}\n{"memory": "Private"}\n{"memory": "C"}\n]}', 3),
    ],
)
def test_a_broken_record_of_several_lines_refuses_the_file(acme, run_import, broken, line):
    content = f"{json.dumps(BILLING)}\n{broken}\n{json.dumps(WRITES)}\n"

    assert run_import(acme, content, *TO_SEO, "--allow-blank-user").failure.startswith(f"line {line}: Not JSON")
    assert stored(acme) == []

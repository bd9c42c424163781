"""SGMStore, beside LangGraph's own InMemoryStore."""

import asyncio
import random
from collections import Counter

import pytest
from langgraph.graph import START, StateGraph
from langgraph.store.base import GetOp, ListNamespacesOp, MatchCondition, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore
from langmem import create_manage_memory_tool, create_search_memory_tool

from sgm_client import Forbidden, Invalid
from sgm_client.langgraph import SGMStore
from tests.cast import embed_all
from tests.database import shift

NAMESPACES = [
    *(("a",), ("ab",), ("a/b",), ("a", "b"), ("a%2Fb",), ("a0",), ("a", "b", "c"), ("b", "b"), ("ü🙂", " ")),
    *(tuple("abcdefghijklmnopqrstuvwxyz" * 2), ("a", "x" * 300)),
]
KEYS = ["k", "b", "b/c", "", "k" * 300]
FILTERS = [
    *(None, None, {"colour": "red"}, {"colour": None}, {"colour": {"$ne": "red"}}, {"rank": {"$gt": 2, "$lte": 10}}),
    *(
        {"rank": 2.0},
        {"owner": {"team": "x"}},
        {"labels": ["a", "b"]},
        {"a.b": 1},
        {"colour": {"$eq": "red"}, "rank": 1},
    ),
]


@pytest.fixture
def store(acme, connect):
    return SGMStore(client=connect(acme.agent("seo")))


class History:
    def __init__(self, seed):
        self.rng = random.Random(seed)

    def value(self):
        rng = self.rng
        optional = {
            "colour": rng.choice(["red", "green", None]),
            "owner": {"team": rng.choice("xy"), "lead": True},
            "labels": rng.choice([["a", "b"], ["b"], []]),
            "a.b": 1,
            "text": rng.choice(["", "NUL \0", "long " * 4000, "short"]),
            "deep": [[[[[[[[[1]]]]]]]]] if rng.random() < 0.2 else {},
        }
        return {"rank": rng.choice([1, 2, 2.5, 10, 11])} | {n: v for n, v in optional.items() if rng.random() < 0.4}

    def part(self, wildcards=0.0):
        namespace = self.rng.choice(NAMESPACES)
        return tuple("*" if self.rng.random() < wildcards else label for label in namespace[: self.rng.randint(0, 3)])

    def op(self):
        rng = self.rng
        item = rng.choice(NAMESPACES), rng.choice(KEYS)
        conditions = [MatchCondition(end, self.part(0.3)) for end in ("prefix", "suffix") if rng.random() < 0.5]
        return rng.choice(
            [
                *[PutOp(*item, self.value(), index=rng.choice([None, False, ["colour"]]))] * 4,
                PutOp(*item, None),
                *[GetOp(*item)] * 2,
                *[SearchOp(self.part(), rng.choice(FILTERS), 500, query=rng.choice([None, None, "red"]))] * 2,
                ListNamespacesOp(
                    tuple(conditions), rng.choice([None, 1, 2]), rng.choice([2, 100]), rng.choice([0, 0, 1])
                ),
            ]
        )


def comparable(op, result):
    """LangGraph leaves the order of a search with no query to each store."""
    if isinstance(op, SearchOp):
        return sorted(((item.namespace, item.key, item.value) for item in result), key=lambda item: item[:2])
    return (result.namespace, result.key, result.value) if isinstance(op, GetOp) and result else result


@pytest.mark.parametrize("seed", range(2))
def test_a_seeded_history_gives_langgraphs_own_answers(store, seed):
    history, items, compared = History(seed), {}, Counter()
    for step in range(80):
        ops = [history.op() for _ in range(history.rng.choice([1, 1, 4]))]
        # InMemoryStore goes on listing a namespace that has been emptied, or only read. So it is filled afresh.
        expected = []
        for op in ops:
            reference = InMemoryStore()
            reference.batch(items.values())
            expected += reference.batch([op])
        if any(getattr(op, "query", None) for op in ops):
            embed_all()

        results = asyncio.run(store.abatch(ops)) if step % 2 else store.batch(ops)

        assert list(map(comparable, ops, results)) == list(map(comparable, ops, expected)), ops
        compared.update(type(op) for op, result in zip(ops, results, strict=True) if result)
        items |= {op[:2]: op for op in ops if isinstance(op, PutOp)}
        items = {name: put for name, put in items.items() if put.value is not None}
    assert all(compared[kind] > 3 for kind in (GetOp, SearchOp, ListNamespacesOp)), compared


@pytest.mark.parametrize("query", [None, "what is the limit?"])
def test_pages_neither_repeat_nor_miss_an_item(store, query):
    store.batch(
        PutOp(("notes",), str(number), {"text": f"The limit is {number} rows"}, index=None if number % 10 else False)
        for number in range(130)
    )
    embed_all()

    pages = [
        item.key
        for offset in range(0, 140, 20)
        for item in store.search(("notes",), query=query, limit=20, offset=offset)
    ]

    assert sorted(pages, key=int) == list(map(str, range(130)))
    assert sorted(item.key for item in store.search((), query=query, limit=1000)) == sorted(pages)


def test_a_search_is_by_the_meaning_of_the_indexed_fields(store):
    store.put(("m",), "pet", {"text": "Our cat sleeps on the sofa", "note": "invoice"}, index=["text"])
    store.put(("m",), "bill", {"text": "The bill is due on Friday"})
    store.put(("m",), "raw", {"text": "invoice"}, index=False)

    found = store.search(("m",), query="when must the invoice be paid?")

    assert [item.key for item in found] == ["bill", "pet", "raw"]
    assert found[0].score > found[1].score and found[2].score is None


def test_an_item_expires_unless_a_read_renews_it(acme, connect, superuser_sql):
    store = SGMStore(client=connect(acme.agent("seo")), ttl={"default_ttl": 10})

    def wait(minutes):
        superuser_sql.execute(f"UPDATE memory_plugin.memory SET {shift('expires_at', '%s')}", [f"-{minutes} min"])

    for key in ("got", "searched", "peeked", "unread"):
        store.put(("m", key), key, {})
    store.put(("m",), "lasting", {}, ttl=None)
    wait(6)
    store.get(("m", "got"), "got")
    store.search(("m", "searched"))
    store.get(("m", "peeked"), "peeked", refresh_ttl=False)
    wait(6)

    assert sorted(item.key for item in store.search(())) == ["got", "lasting", "searched"]
    assert store.list_namespaces() == [("m",), ("m", "got"), ("m", "searched")]


def test_no_tuple_reaches_beyond_the_token_or_the_stores_place(acme, globex, connect):
    seo = connect(acme.agent("seo", cross_scope=True))
    clients = [seo, seo.for_user("alice"), seo.for_user("bob"), seo.for_project("api"), connect(acme.agent("lead"))]
    stores = [SGMStore(client=client) for client in (*clients, connect(globex.agent("seo")))]
    stores.append(SGMStore(client=seo, scope="TEAM"))
    seo.commit("Not an item", metadata={"langgraph": {"namespace": "workspace:lead/"}})
    for number, each in enumerate(stores):
        each.put(("workspace:lead", "alice"), "k", {"of": number})

    for number, each in enumerate(stores):
        assert [item.value for item in each.search(())] == [{"of": number}]
        each.delete(("workspace:lead", "alice"), "k")
    with pytest.raises(Forbidden):
        SGMStore(client=seo, namespace="team:sales").search(())


def test_a_delete_does_not_bring_a_teammates_value_back(acme, connect):
    ours, theirs = (SGMStore(client=connect(acme.agent(name)), scope="TEAM") for name in ("seo", "lead"))
    theirs.put(("m",), "k", {"by": "lead"})
    ours.put(("m",), "k", {"by": "seo"})

    ours.delete(("m",), "k")

    assert theirs.get(("m",), "k") is None


@pytest.mark.parametrize("value", [{"temperature_readings": [20] * 3000}, {"huge": 1e300}], ids=["many", "huge"])
def test_a_value_comes_back_as_it_was_put(store, value):
    store.put(("m",), "k", value)

    assert store.get(("m",), "k").value == value


def test_a_value_past_the_limit_is_refused_and_the_old_one_stays(store):
    store.put(("m",), "k", {"text": "Old"})

    with pytest.raises(Invalid, match="64000"):
        store.put(("m",), "k", {"text": "a" * 70_000})
    assert store.get(("m",), "k").value == {"text": "Old"}


def test_langmems_tools_in_a_compiled_graph(store):
    namespace = ("memories", "{user}")
    manage, search = create_manage_memory_tool(namespace), create_search_memory_tool(namespace)

    def node(state):
        return {"answer": (search if "query" in state else manage).invoke(state)}

    graph = StateGraph(dict).add_node(node).add_edge(START, "node").compile(store=store)

    def ask(user, **arguments):
        return graph.invoke(arguments, {"configurable": {"user": user}})["answer"]

    key = ask("alice", content="Prefers trains").split()[-1]
    ask("alice", content="Prefers boats", action="update", id=key)
    found = ask("alice", query="how does she travel?")
    assert ("boats" in found, "trains" in found, ask("bob", query="travel")) == (True, False, "[]")
    ask("alice", action="delete", id=key)
    assert store.search(()) == []


def test_numbers_that_are_long_when_written_out_come_back_whole(store):
    value = {"small": [1e-300] * 100, "rank": 1}
    store.put(("a",), "k", value)

    assert [item.value for item in store.search(("a",), filter={"rank": 1})] == [value]


def test_a_field_that_is_named_like_an_operator_is_a_field(store):
    value = {"in": 1, "OR": ["a"], "range": {"gte": 2}, "a__gt": 3, "$x": 4}
    store.put(("a",), "k", value)
    store.put(("a",), "other", {"in": 2})

    for name, inner in value.items():
        assert [item.key for item in store.search(("a",), filter={name: inner})] == ["k"]

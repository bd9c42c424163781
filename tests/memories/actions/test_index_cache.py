"""A process's copy of a large shelf's index gives what PostgreSQL would, and keeps nothing that has gone."""

import random
import threading
from contextlib import suppress
from uuid import UUID

import pytest

from memories.actions.embed import embed_batches
from memories.actions.erase import erase_memory
from memories.actions.recall import Question, recall
from memories.actions.recalling import index_cache
from memories.search.keywords import ID_SHIFT
from memories.search.terms import word_term
from memories.storage.shelves import CHANGES_KEPT
from orgtree.acting.tenancy import tenant_transaction
from tests.cast import embed_all

WORDS = ["train", "boat", "invoice", "printer", "Monday", "Berlin", "late", "cheap"]


def held(cache):
    """The memories of which the cache has a signature, and those of which it has a posting."""
    copies = cache._copies.values()
    signed = {int(key) for copy in copies for block in copy.blocks for key in block.ids}
    posted = {int(key) for copy in copies for packed in copy.postings.values() for key in packed >> ID_SHIFT}
    return signed, posted


@pytest.fixture
def searchable(superuser_sql):
    return lambda: {key for (key,) in superuser_sql.execute("SELECT memory_id FROM memory_plugin.chunk")}


@pytest.fixture
def seo(acme, copying):
    return acme.agent("seo")


@pytest.mark.parametrize("seed", [1, 2])
def test_over_a_random_history_it_answers_as_postgresql_does(acme, seo, copying, settings, expire, searchable, seed):
    chance, notes = random.Random(seed), []

    def text():
        return f"{' '.join(chance.sample(WORDS, 3))} {chance.randrange(10**6)}"

    def change(step, note):
        path = f"/memories/{note['id']}"
        if step == "supersede":
            answer = chance.choice([seo, acme.control]).request(
                "POST", "/commit", {"content": text(), "supersedes": note["id"]}
            )
            notes.extend([answer.json()] if answer.status_code == 201 else [])
        elif step == "retract":
            seo.request("POST", f"{path}/retract", {})
        elif step == "erase":
            seo.request("DELETE", path)
        elif step == "restore":
            acme.control.ok("POST", "/erase", {"token": acme.control.token_id})
        elif step == "expire":
            expire(note)

    for _ in range(40):
        scope = chance.choice(["LOCAL", "TEAM", {"session": "s"}, {"user": "dana"}])
        notes.append(seo.commit(text(), scope=scope, tags=[chance.choice("ab")]))
        change(chance.choice(["supersede", "supersede", "retract", "erase", "restore", "expire"]), chance.choice(notes))
        if chance.random() < 0.5:
            sum(embed_batches())
        fields = chance.choice([{}, {}, {"tags": ["a"]}, {"scope": {"session": "s"}}, {"scope": {"user": "dana"}}])
        query = " ".join(chance.sample(WORDS, 2))
        from_copies, room = seo.recall(query, **fields), settings.SGM_SEARCH_CACHE_MB
        settings.SGM_SEARCH_CACHE_MB = 0
        assert from_copies == seo.recall(query, **fields)
        settings.SGM_SEARCH_CACHE_MB = room

    embed_all()
    seo.recall("train", scope={"user": "dana"})
    copying.check()
    signed, posted = held(copying)
    assert signed == searchable()
    assert set() < posted <= signed


@pytest.mark.parametrize("count", [1, CHANGES_KEPT + 1])
def test_an_erasure_is_dropped_though_nobody_recalls(acme, seo, copying, searchable, count):
    seo.commit("The train is cheap")
    other = acme.agent("seo")
    other.commit_all([f"Train {number} is late" for number in range(count)])
    embed_all()
    seo.recall("train")
    assert held(copying) == (searchable(), searchable())

    acme.control.ok("POST", "/erase", {"token": other.token_id})
    copying.check()

    assert len(searchable()) == 1
    assert set.union(*held(copying)) <= searchable()
    assert seo.contents("train") == ["The train is cheap"]


def test_a_thread_does_that_and_ends_with_the_last_copy(seo, copying, monkeypatch):
    monkeypatch.setattr(index_cache, "CHECK_SECONDS", 0.05)
    monkeypatch.setattr(copying, "_is_checked", False)
    seo.commit("The train is cheap")
    embed_all()
    seo.recall("train")
    [checker] = [thread for thread in threading.enumerate() if thread.name == "index-cache"]

    seo.ok("POST", "/erase", {"scope": "LOCAL"})
    checker.join(60)

    assert (checker.is_alive(), held(copying)) == (False, (set(), set()))


def test_a_copy_gives_nothing_to_a_caller_who_may_no_longer_read_the_shelf(acme, globex, seo):
    seo.commit("The train is cheap", scope="TEAM")
    embed_all()
    assert seo.contents("train") == ["The train is cheap"]

    acme.control.ok("PATCH", "/nodes/workspace:seo", {"parent": "team:sales"})

    assert seo.contents("train") == globex.agent("seo").contents("train") == []


def test_a_vector_that_is_made_after_a_later_one_is_added(seo, copying, superuser_sql, searchable):
    seo.commit("The cat sleeps on the windowsill")
    superuser_sql.execute("UPDATE memories_pendingembedding SET due_at = now() + interval '1 hour'")
    seo.commit("The train is cheap")
    embed_all()
    seo.recall("train")
    superuser_sql.execute("UPDATE memories_pendingembedding SET due_at = now()")
    embed_all()

    assert seo.contents("where does the kitten nap?")[0] == "The cat sleeps on the windowsill"
    assert held(copying)[0] == searchable()


def test_postings_that_the_worker_adds_later_are_found(seo, copying, superuser_sql, searchable):
    seo.commit_all(["The train is cheap", "The train is late"])
    superuser_sql.execute(  # as if the first were too long for its commit to store them all
        """DELETE FROM memory_plugin.posting
           WHERE term = %(term)s AND memory_id = (SELECT min(id) FROM memory_plugin.memory)""",
        {"term": word_term("train")},
    )
    superuser_sql.execute("UPDATE memories_chore SET kind = 'terms'")
    sum(embed_batches())
    seo.recall("train")

    embed_all()
    seo.recall("train")

    assert held(copying) == (searchable(), searchable())


def test_a_change_that_was_rolled_back_is_not_taken_for_the_next_one(seo, copying, searchable):
    first, second, _ = seo.commit_all(["The train is cheap", "The train is late", "The train is full"])
    embed_all()
    with suppress(ZeroDivisionError), tenant_transaction((caller := seo.caller).tenant_id):
        erase_memory(caller, UUID(first["id"]))
        recall(caller, Question(query="train"))
        raise ZeroDivisionError
    seo.ok("DELETE", f"/memories/{second['id']}")

    assert sorted(seo.contents("train")) == ["The train is cheap", "The train is full"]
    assert held(copying) == (searchable(), searchable())


def test_the_copy_used_longest_ago_makes_room(acme, seo, copying, settings, superuser_sql):
    writer = acme.agent("writer")
    for agent in (seo, writer):
        agent.commit_all([f"Train {number} is late" for number in range(10)])
    embed_all()
    settings.SGM_SEARCH_CACHE_MB = 15 * index_cache.BYTES_A_CHUNK / 1e6

    assert [len(agent.contents("train")) for agent in (seo, writer)] == [10, 10]
    newest = superuser_sql.execute("SELECT id FROM memory_plugin.memory ORDER BY id DESC LIMIT 10")
    assert held(copying)[0] == {key for (key,) in newest}

"""An erasure and a write that overlap leave what they would have left one after the other, in either order."""

import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from functools import partial
from uuid import UUID

import pytest
from django.db import connection
from django.utils import timezone

from memories.actions import erase, review
from memories.actions.amend import move, reinstate, renew, retract
from memories.actions.commit import commit
from memories.actions.drafts import Draft
from memories.actions.health import settle, undo
from memories.actions.health.report import HealthQuery, read_health
from memories.actions.namespaces import change_namespace
from memories.actions.recall import Question, recall
from memories.actions.restore import restore
from memories.places import NamedPlace
from memories.storage.records import Retraction
from orgtree.errors import Refusal
from orgtree.ids import new_id
from orgtree.tree.nodes import create_node, delete_node
from tests.cast import embed_all
from tests.database import count_locks
from tests.races import PATIENCE

OLD = "Stored before the race"
ROWS = """
    SELECT 'shelf', n.address, s."user", m.content, m.current::text
    FROM memory_plugin.shelf s JOIN memory_plugin.namespace n ON n.tenant_id = s.tenant_id AND n.id = s.namespace_id
        LEFT JOIN memory_plugin.memory m ON m.tenant_id = s.tenant_id AND m.shelf_id = s.id WHERE s.project = %(name)s
    UNION ALL SELECT 'proposal', action, "user", fields->>'content', ''
    FROM memory_plugin.proposal WHERE project = %(name)s
    UNION ALL SELECT 'miss', namespace, "user", query, '' FROM memory_plugin.miss WHERE project = %(name)s
"""


class Scene:
    """A new token's note for a new user in a new project, so that every other place of theirs needs a new shelf."""

    numbers = itertools.count()

    def __init__(self, acme, own_workspace):
        self.acme, self.name = acme, f"scene-{next(self.numbers)}"
        self.workspace = self.name if own_workspace else "seo"
        if own_workspace:
            create_node(acme.admin, "workspace", self.workspace, "team:growth")
        self.home, self.agent, self.control = (
            f"workspace:{self.workspace}",
            acme.agent(self.workspace).caller,
            acme.admin,
        )
        self.note = self.commit(self.home)

    def at(self, namespace, user=True):
        return NamedPlace.of(namespace, user=self.name * user, project=self.name)

    def commit(self, namespace, user=True, by=None, text=OLD):
        draft = Draft(text, self.at(namespace, user), expires_at=timezone.now() + timedelta(days=1))
        return commit(by or self.agent, [draft])[0].record

    def pair(self):
        return [self.note.uuid, self.commit("team:growth", text=f"{OLD} too").uuid]


def approving(propose):
    def prepare(it):
        change_namespace(it.control, "team:growth", review=True)
        proposal = propose(it)
        change_namespace(it.control, "team:growth", review=False)
        return partial(review.approve, it.control, proposal.uuid)

    return prepare


def proposing(it):
    change_namespace(it.control, it.home, review=True)
    return partial(move, it.agent, it.note.uuid, it.at("team:growth"))


def promoting(it):
    copies = [it.commit(it.home, user=False), it.commit("workspace:lead", user=False, by=it.control)]
    return partial(settle.promote, it.control, [copy.uuid for copy in copies])


def undoing(it):
    ids = [it.note.uuid, it.commit("team:sales", user=False, by=it.control, text="Another's").uuid]
    settle.keep_one(it.control, ids, it.note.uuid)
    return partial(undo.undo, it.control, it.acme.events(action=settle.SETTLE)[-1].id)


def bringing_back(it):
    retract(it.agent, it.note.uuid)
    return partial(reinstate, it.control, it.note.uuid)


def importing(it):
    first, second = new_id(), new_id()
    moved = Retraction(timezone.now(), it.note.author, moved_to=second)
    original = it.note._replace(uuid=first, first_version=first, content="New", current=False, retraction=moved)
    place = it.note.place._replace(namespace="team:growth")
    return partial(
        restore, it.control, [original, it.note._replace(uuid=second, first_version=second, content="New", place=place)]
    )


def missing(it):
    it.acme.control.ok("PATCH", "/settings", {"keep_missed_queries": True})
    return partial(recall, it.agent.rebuild(), Question(naming=it.at("team:growth"), query="New"))


def answering(it):
    missing(it)()
    control = it.acme.control.caller
    [question] = [
        question for question in read_health(control, HealthQuery()).questions if question.place.user == it.name
    ]
    return partial(settle.answer, control, question, "team:growth", OLD)


WRITES = {
    "worker": lambda it: embed_all,  # first, while it has little to do
    "commit": lambda it: partial(it.commit, "team:growth", text="New"),
    "batch": lambda it: partial(commit, it.agent, [Draft("New", it.at(at)) for at in (it.home, "team:growth")]),
    "correct": lambda it: partial(commit, it.agent, [Draft("New", supersedes=it.note.uuid)]),
    "retract": lambda it: partial(retract, it.agent, it.note.uuid),
    "renew": lambda it: partial(renew, it.agent, it.note.uuid, timezone.now() + timedelta(days=2)),
    "move": lambda it: partial(move, it.agent, it.note.uuid, it.at("team:growth")),
    "move another's": lambda it: partial(
        move, it.agent, it.commit(it.home, by=it.control, text=f"{OLD} too").uuid, it.at("team:growth")
    ),
    "approve": approving(lambda it: it.commit("team:growth")),
    "approve a move": approving(lambda it: move(it.agent, it.note.uuid, it.at("team:growth")).record),
    "promote": promoting,
    "merge": lambda it: partial(settle.merge, it.control, ids := it.pair(), ids[1]),
    "correct a conflict": lambda it: partial(settle.correct, it.control, it.pair(), "New"),
    "undo": undoing,
    "bring back": bringing_back,
    "import": importing,
    "missed query": missing,
    "answer": answering,
    "propose": proposing,  # last, since it leaves the workspace under review
}
ERASURES = {
    "user": lambda it: erase.erase_place(it.control, NamedPlace.of(user=it.name), cross_scope=True),
    "token": lambda it: erase.erase_by_token(it.control, UUID(it.agent.actor.id)),
    "place": lambda it: erase.erase_place(it.control, it.at("team:growth", user=False), cross_scope=True),
    "id": lambda it: erase.erase_memory(it.control, it.note.uuid),
    "node": lambda it: delete_node(it.control, it.home, it.workspace),
}


def run(call, before_statement=lambda number: None, outcomes=Refusal):
    """Says how many statements it sent. A refusal is an outcome like any other, and a deadlock is not."""
    numbers = itertools.count()

    def watch(execute, *statement):
        before_statement(next(numbers))
        return execute(*statement)

    with connection.execute_wrapper(watch), suppress(outcomes):
        call()
    return next(numbers)


def overlap(pool, first, second, statement):
    """The first stops before that statement, until the second has ended or waits for a lock."""
    stopped, go_on = threading.Event(), threading.Event()

    def stop(number):
        if number == statement:
            stopped.set()
            assert go_on.wait(PATIENCE)

    futures = [pool.submit(run, first, stop)]
    while not (stopped.wait(0.001) or futures[0].done()):
        pass
    futures.append(pool.submit(run, second))
    while not (futures[1].done() or count_locks()):
        time.sleep(0.001)
    go_on.set()
    for future in futures:
        future.result()


@pytest.fixture
def pool():
    with ThreadPoolExecutor(2) as threads:
        yield threads
        both = threading.Barrier(2)
        list(threads.map(lambda _: (both.wait(), connection.close()), range(2)))


@pytest.mark.parametrize("erasure", ERASURES)
def test_an_erasure_comes_wholly_before_or_after_every_write(acme, superuser_sql, pool, erasure):
    seeded, wrong = random.Random(erasure), {}

    def play(write, how):
        if write == "propose":
            change_namespace(acme.admin, "workspace:seo", review=False)
        scene = Scene(acme, own_workspace=erasure == "node")
        statements = how(WRITES[write](scene), partial(ERASURES[erasure], scene))
        rows = superuser_sql.execute(ROWS, {"name": scene.name}).fetchall()
        return sorted(str(row).replace(scene.name, "it") for row in rows), statements

    def stopping_write(statement):
        return lambda writes, erases: overlap(pool, writes, erases, statement)

    def stopping_erasure(statement):
        return lambda writes, erases: overlap(pool, erases, writes, statement)

    otherwise = [lambda writes, erases: (run(erases), run(writes))]
    if erasure == "node":  # a write may also be refused, if its node goes while it runs
        otherwise.append(lambda writes, erases: run(erases))
    for write in WRITES:
        written_first, (writing, erasing) = play(write, lambda writes, erases: (run(writes, outcomes=()), run(erases)))
        anywhere = [*map(stopping_write, range(writing)), *map(stopping_erasure, range(erasing))]
        for race in (stopping_write(writing - 2), seeded.choice(anywhere)):  # the first, once its work is done
            left, _ = play(write, race)
            if left != written_first and all(left != play(write, how)[0] for how in otherwise):
                wrong[write] = left
            assert erasure != "user" or not [row for row in left if OLD in row and "'it'" in row], write

    assert wrong == {}

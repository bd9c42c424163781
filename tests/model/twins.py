"""Two tenants that differ only in memories which one observer may not read."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from tests.cast import Organization, embed_all
from tests.model.notes import BAIT, FACTS, QUESTIONS

TREE = {
    "team:growth": "org:{}",
    "workspace:seo": "team:growth",
    "workspace:lead": "team:growth",
    "team:content": "team:growth",
    "team:sales": "org:{}",
}
CROWD = 6  # lookalikes of one fact on one hidden shelf: more than any top five holds
_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_CLOCKED = re.compile(r'("(?:created_at|at|next)\\?": ?\\?")[^"\\]+')  # in JSON, and in the JSON of a tool's text


class Leak(AssertionError):
    pass


def at(namespace, **levels):
    return {"namespace": namespace, "scope": levels}


OWN, TEAM, GLOBAL = at("workspace:seo"), at("team:growth"), {"scope": "GLOBAL"}
SIBLING = at("workspace:lead")


@dataclass(frozen=True)
class Observer:
    """A token of workspace:seo. `before` gives it access that `after`, half-way through the history, may take away."""

    settings: dict = field(default_factory=dict)
    visible: tuple = (OWN, TEAM, GLOBAL, at("workspace:seo", session="s1"))
    hidden: tuple = (SIBLING, at("team:content"), at("team:sales"), at("incident:7"))
    before: object = None
    after: object = None


class Twin:
    """One tenant. It knows the memories that both have by their numbers, which are the same in the other."""

    def __init__(self, slug, observer):
        self.slug, self.ids = slug, []
        organization = Organization(slug, {node: parent.format(slug) for node, parent in TREE.items()})
        self.control, self.colleague = organization.control, organization.agent("lead")
        self.observer = organization.agent("seo", **observer.settings)

    def keep(self, memory):
        if memory["id"] not in self.ids:
            self.ids.append(memory["id"])
        return memory

    def in_common_terms(self, answer):
        """Without what differs by chance: ids, the tenant's slug and the clock. A hidden memory's id stays."""
        numbers = {memory_id: f"#{number}" for number, memory_id in enumerate(self.ids)}
        text = _ID.sub(lambda match: numbers.get(match[0], match[0]), json.dumps(answer))
        return json.loads(_CLOCKED.sub(r"\1some", text).replace(self.slug, "tenant"))


class Twins:
    def __init__(self, observer, rng, mcp):
        self.observer, self.rng, self.mcp = observer, rng, mcp
        self.bare, self.crowded = self.twins = Twin("twin-a", observer), Twin("twin-b", observer)
        self.seen = Counter()

    def play(self):
        """Raises Leak at the first difference. Returns counts of what the observer was shown."""
        self.change_access(self.observer.before)
        for places in (self.observer.hidden[:2], self.observer.hidden[2:]):
            self.hide(places)
            self.write(12)
            embed_all()
        self.hide(self.observer.hidden)
        embed_all()
        self.change_access(self.observer.after)
        self.withdraw()
        self.copy()
        self.ask(QUESTIONS)
        self.hide([self.rng.choice(self.observer.hidden)])  # these stay pending, and so do the next
        self.write(6)
        self.hint()
        self.ask(self.rng.sample(QUESTIONS, 3))
        return self.seen

    def change_access(self, change):
        for twin in self.twins if change else ():
            change(twin.control)

    def some_fields(self):
        occurred_at = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(hours=self.rng.randrange(24 * 180))
        tags = ["ops"] if self.rng.random() < 0.5 else []
        return {"occurred_at": occurred_at.isoformat(), "tags": tags, "pinned": self.rng.random() < 0.15}

    # The history

    def hide(self, places):
        """Each fact crowds one of the places, and has a lookalike in every one."""
        notes = [(self.rng.choice(places), content) for content in BAIT]
        for fact in FACTS:
            notes += [(place, fact.lookalike(self.rng)) for place in [*places, *[self.rng.choice(places)] * CROWD]]
        batch = [{"content": content, **place, **self.some_fields()} for place, content in notes]
        self.crowded.control.ok("POST", "/commit/batch", {"memories": batch})

    def write(self, count):
        for _ in range(count):
            place, content = self.rng.choice(self.observer.visible), self.rng.choice(FACTS).note(self.rng)
            fields = place | self.some_fields()
            for twin in self.twins:
                # A colleague's TEAM note is also compared with its LOCAL ones, which are hidden.
                twin.keep((twin.colleague if place == TEAM else twin.control).commit(content, **fields))

    def copy(self):
        """The same note in two places that the observer sees, and in one tenant in every hidden place too."""
        content, fields = FACTS[0].note(self.rng), self.some_fields()
        for place in self.observer.hidden:
            self.crowded.control.commit(content, **place, **fields)
        for twin in self.twins:
            for session in ("c1", "c2"):
                place = self.observer.visible[0]
                twin.keep(
                    twin.control.commit(content, **place | {"scope": place["scope"] | {"session": session}}, **fields)
                )
        embed_all()
        self.recall({"query": content, "limit": 20})

    def withdraw(self):
        """A memory is retracted in one tenant, and in the other moved to where the observer cannot follow."""
        fields = self.observer.visible[0] | self.some_fields()
        bare, crowded = (twin.keep(twin.control.commit("The office is in Leeds", **fields)) for twin in self.twins)
        self.bare.control.retract(bare)
        self.crowded.control.move(crowded, namespace="workspace:lead")
        self.same(lambda twin: twin.observer.read({"id": twin.ids[-1]}))
        self.same(lambda twin: twin.observer.ok("GET", f"/memories/{twin.ids[-1]}/history"))
        self.tool("recall_memory", lambda twin: {"id": twin.ids[-1]})

    # What the observer is told

    def same(self, ask):
        bare, crowded = (twin.in_common_terms(ask(twin)) for twin in self.twins)
        if bare != crowded:
            raise Leak(f"without the hidden memories: {bare}\nwith them: {crowded}")
        return bare

    def tool(self, name, arguments):
        answer = self.same(lambda twin: self.mcp(twin.observer, name, **arguments(twin)))
        assert not answer.get("isError"), answer
        return answer["structuredContent"]

    def ask(self, questions):
        for question in questions:
            narrowing = self.rng.choice([{}, {}, {}, {"tags": ["ops"]}, {"until": "2024-05-01T00:00:00Z"}])
            self.recall({"query": question, "limit": self.rng.choice([1, 3, 5, 20]), **narrowing})
        self.recall({"query": self.rng.choice(FACTS).question, "scope": "TEAM"})
        self.recall({"limit": 7})
        for nothing in ({"session": "s1", "tags": ["none"]}, {"project": "other"}, {"key": "none"}):
            self.same(lambda twin, nothing=nothing: self.mcp(twin.observer, "recall_memory", **nothing))
        briefing = self.tool("recall_memory", lambda twin: {})["briefing"]
        self.seen["briefed"] += sum(held["memories"] for held in briefing["namespaces"])

    def recall(self, body):
        body |= {"explain": True}
        answer = self.same(lambda twin: twin.observer.recall(**body))
        self.seen.update([answer["match"]])
        self.seen["pending"] += answer["pending"]
        self.seen["outdated"] += sum(bool(result["possibly_outdated_by"]) for result in answer["results"])
        results = self.tool("recall_memory", lambda twin: body)["results"]
        self.seen["copies"] += sum(result.get("copies", 0) for result in results)

    def hint(self):
        for fact in self.rng.sample(FACTS, 2):
            self.commit(fact.note(self.rng))
        self.commit(BAIT[0])

    def commit(self, content):
        fields = self.some_fields() | {"similar": True}
        answer = self.same(lambda twin: twin.keep(twin.observer.commit(content, **fields)))
        self.seen["hinted"] += len(answer["similar"])

        def by_tool(twin):
            """It cannot be dated, so it is erased before a recall could show its time."""
            answer = self.mcp(twin.observer, "commit_memory", content=content)
            twin.observer.ok("DELETE", f"/memories/{twin.keep(answer['structuredContent'])['id']}")
            return answer

        self.same(by_tool)

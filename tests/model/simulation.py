"""Plays a seeded, random history against the API and the model together, and compares every answer."""

import io
import random
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from tempfile import NamedTemporaryFile

from django.core.management import call_command

from memories.actions.expire import erase_due
from tests.cast import FORBIDDEN, NOT_FOUND, Api, Organization, embed_all
from tests.model import rules
from tests.model.governing import Governing
from tests.model.rules import Refused, Request, Space, Tenant, Token

# Few names, some the start of others, and shared between tenants and kinds, so that they collide.
SLUGS = ("a", "ab", "a_", "b", "c", "d")
CUSTOM = ("incident:1", "incident:12", "teams:a")
NAMES = {"user": ("al", "alice"), "project": ("ops", "ops2"), "session": ("s", "ops"), "task": ("t", "s")}
QUERY = "note"  # in every memory, so that a search returns all that it may
KEYS, COLOURS = ("k", "k2"), ("red", "green")
DATES = ("2020-01-01T00:00:00Z", "2021-01-01T00:00:00Z")
MOST_MEMORIES = 90  # in a tenant, so that one recall holds them all


class Disagreement(AssertionError):
    pass


class Simulation(Governing):
    """One tenant. `everyones` collects the memories of all tenants, for requests with a foreign id."""

    def __init__(self, slug, rng, sql, mcp, everyones, tally):
        self.rng, self.sql, self.mcp, self.everyones, self.tally = rng, sql, mcp, everyones, tally
        root = Space(f"org:{slug}")
        self.tenant = Tenant(root, {root.address: root} | {address: Space(address) for address in CUSTOM})
        self.create_organization()
        for step, times in (
            (self.add_node, 12),
            (self.add_token, 8),
            (self.add_lead, 2),
            (self.grant, 3),
            (self.commit, 60),
            (self.set_review, 3),
        ):
            for _ in range(times):
                step()

    def create_organization(self):
        root = self.tenant.root
        organization = Organization(root.slug)
        self.control, self.tenant_id = organization.control, organization.tenant.pk
        self.apis = {Token("control", root): organization.control, Token("auditor", root): organization.auditor}
        self.grant_ids, self.remembered = {}, []

    def emigrate(self):
        """Exports the tenant and imports it under another slug. The history goes on in the copy, with new tokens."""
        tenant, root = self.tenant, self.tenant.root
        agents = [token for token in self.apis if token.home.parent and not (token.revoked or token.home.stopped)]
        with NamedTemporaryFile() as file:
            file.write(self.control.request("GET", "/export").getvalue())
            file.flush()
            del tenant.spaces[root.address]
            root.address += "-copy"
            tenant.spaces[root.address] = root
            self.create_organization()
            call_command("import", file.name, "--tenant", root.slug, stdout=io.StringIO())
        tenant.memories = [memory for memory in tenant.memories if not memory.expired]
        for token in agents:
            self.issue(replace(token))
        for grant in self.control.ok("GET", "/grants")["results"]:
            self.grant_ids[tenant.spaces[grant["node"]], tenant.spaces[grant["namespace"]]] = grant["id"]
        self.check_storage()
        self.agree(set(self.grant_ids), set(tenant.grants))
        self.check_memories(tenant.memories)
        self.tally["imported"] += len(tenant.memories)

    def step(self):
        weights = {
            self.recall: 90,
            self.commit: 30,
            self.put: 16,
            self.lock: 5,
            self.get: 8,
            self.readers: 5,
            self.values: 6,
            self.read: 16,
            self.supersede: 14,
            self.retract: 10,
            self.move_memory: 14,
            self.page: 6,
            self.brief: 6,
            self.erase_one: 5,
            self.erase_place: 4,
            self.erase_token: 3,
            self.expire: 3,
            self.grant: 4,
            self.withdraw: 1,
            self.add_token: 4,
            self.revoke: 1,
            self.add_node: 3,
            self.move: 4,
            self.archive: 2,
            self.replace_node: 1,
            self.add_lead: 1,
            self.lead_manages: 12,
            self.lead_surveys: 5,
            self.member_visits: 5,
            self.set_review: 4,
            embed_all: 1,
        }
        self.rng.choices(list(weights), list(weights.values()))[0]()

    # Choosing

    def chance(self, probability):
        return self.rng.random() < probability

    def spaces(self, *kinds):
        return [space for space in self.tenant.spaces.values() if space.kind in kinds]

    def some_levels(self, probability, *levels):
        return {level: self.rng.choice(NAMES[level]) for level in levels if self.chance(probability)}

    def someone(self):
        working = [token for token in self.apis if not token.revoked and not token.home.stopped]
        token = self.rng.choice(working if self.chance(0.95) else list(self.apis))
        headers = self.some_levels(0.12, "user", "project")
        if self.chance(0.2):
            headers["repository"] = self.rng.choice(NAMES["project"])
        if token.require_user and self.chance(0.8):
            headers["user"] = token.user or self.rng.choice(NAMES["user"])
        return token, headers

    def some_place(self, token):
        granted = [space for node, space in self.tenant.grants if node in token.home.lineage]
        near = self.rng.choice([*token.home.lineage, *granted * 2, *self.below(token.home)]).address
        far = self.rng.choice([*self.tenant.spaces, "team:gone", "workspace:gone", "org:t0", "org:t1"])
        address = near if token.home.parent and self.chance(0.7) else far
        levels = self.some_levels(0.3, *NAMES)
        organization = {"organization": self.tenant.root.slug if self.chance(0.9) else "elsewhere"}
        return self.rng.choice(
            [
                {},
                {},
                {"scope": self.rng.choice(["LOCAL", "TEAM", "TEAM", "TEAM", "GLOBAL"])},
                {"scope": levels},
                {"scope": levels | organization},
                {"scope": levels | {"workspace": self.rng.choice(SLUGS)}},
                {"namespace": address},
                {"namespace": address, "scope": levels},
                {"namespace": address, "scope": levels},
            ]
        )

    def some_destination(self, place):
        """A request that is wrong in two ways may be refused for either, so none names a project as well."""
        return place | {"all_projects": self.chance(0.15) and not rules.names(place, "project")}

    def some_memory(self, token):
        near = [memory for memory in self.tenant.memories if memory.place.space in token.home.lineage]
        versions = [memory for memory in near if len(memory.versions) > 1]
        retracted = [memory for memory in self.tenant.memories if memory.retraction]
        own = [
            memory
            for memory in self.tenant.memories
            if memory.place.space in (token.home.parent, *self.below(token.home))
        ]
        return self.rng.choice(self.rng.choice([near, own, own, versions, retracted, self.everyones]) or self.everyones)

    def has_room(self):
        return len(self.tenant.memories) < MOST_MEMORIES + 10

    # Comparing

    def both(self, token, headers, rule, method, path, body=None):
        """The model's result and the product's answer, or None twice if they agree on a refusal."""
        send = partial(self.apis[token].context(**headers).request, method, path, body)
        response, reviewed = send(), self.current_under_review()
        self.asked = f"{method} {path} {body} by {token} with {headers}"
        if waited := response.status_code == 202:
            if not self.decide(token, response.json()):
                return None, None
            response = send()  # once approved, the agent's retry is a repeat that gives the outcome
            self.agree(response.status_code, 200, response.content)
            response.status_code = 200 if path.endswith("/retract") else 201
        try:
            self.request = Request(self.tenant, token, **headers)
            expected = rule(self.request)
        except Refused as refused:
            self.agree(response.status_code in refused.statuses, True, response.content)
            self.agree({403: FORBIDDEN, 404: NOT_FOUND}.get(response.status_code, response.content), response.content)
            self.tally[response.status_code] += 1
            return None, None
        self.agree(response.status_code < 300, True, response.content)
        if token.role == "agent":
            self.agree(waited, self.current_under_review() != reviewed, "a change under review waits, and no other")
        return expected, response

    def agree(self, actual, expected, detail=""):
        if actual != expected:
            raise Disagreement(f"{self.asked}\nproduct: {actual}\nmodel:   {expected}\n{detail}")

    def agree_on_memory(self, answer, memory):
        place = memory.place
        scope = dict(zip(("project", "session", "task"), place.path, strict=False)) | {
            "user": place.user,
            "organization": self.tenant.root.slug,
            "workspace": place.space.kind == "workspace" and place.space.slug,
        }
        self.agree(
            (answer["content"], answer["namespace"], answer["kind"], answer["author"]["home"], answer["current"]),
            (memory.content, place.space.address, place.space.kind, memory.token.home.address, not memory.retired),
        )
        self.agree(answer["scope"], {level: name for level, name in scope.items() if name})
        self.agree((answer["pinned"], answer["key"], answer["metadata"]), (memory.pinned, memory.key, memory.metadata))
        self.agree((answer["locked"], answer["author"].get("person")), (memory.locked, memory.token.sharer))
        successor = rules.replaced_by(self.tenant, memory)
        self.agree(answer["replaced_by"], successor and successor.id)
        told, retraction, copy = answer["retraction"], memory.retraction, self.request.moved_to(memory)
        self.agree(
            told and (told["by"]["home"], told["reason"], told["moved_to"]),
            retraction and (retraction.token.home.address, retraction.reason, copy and copy.id),
        )
        self.tally["replaced_by"] += bool(successor)
        self.tally["moved_to"] += bool(copy)

    def agree_on_similar(self, hints, note):
        """Which are nearest is the ranking's affair. They are readable and current, and a twin is never missed."""
        others = [memory for memory in self.tenant.memories if rules.is_current(memory) and memory is not note]
        allowed = {
            (memory.id, memory.content, memory.place.space.address)
            for memory in others
            if self.request.may_read(memory) and memory.place.user in (None, note.place.user, self.request.user)
        }
        shown = {(hint["id"], hint["content"], hint["namespace"]) for hint in hints}
        self.agree((shown - allowed, len(hints)), (set(), min(len(shown), 3)))
        if any((memory.place, memory.content) == (note.place, note.content) for memory in others):
            self.agree(bool(hints), True)
        self.tally["hinted"] += len(hints)

    def check_memories(self, memories):
        """As `control` reads them by id."""
        self.request = Request(self.tenant, next(iter(self.apis)))
        for memory in filter(self.request.may_read, memories):
            self.agree_on_memory(self.control.ok("GET", f"/memories/{memory.id}"), memory)

    def check_storage(self):
        """Shelves count their current memories, and none is left empty."""
        self.asked = "the stored rows"
        rows = self.sql.execute(
            """SELECT s.memory_count, s.term_count, count(*) FILTER (WHERE m.current),
                   coalesce(sum(m.length) FILTER (WHERE m.current), 0), count(m.id)
               FROM memory_plugin.shelf s LEFT JOIN memory_plugin.memory m
                   ON m.tenant_id = s.tenant_id AND m.shelf_id = s.id
               WHERE s.tenant_id = %(tenant)s GROUP BY s.id, s.tenant_id""",
            {"tenant": self.tenant_id},
        ).fetchall()
        self.agree([row[:2] for row in rows], [row[2:4] for row in rows])
        self.agree(all(row[4] for row in rows), True)
        self.agree(sum(row[4] for row in rows), len(self.tenant.memories))

    # Memories

    def get(self):
        if named := [memory for memory in self.tenant.memories if memory.key]:
            memory = self.rng.choice(named)
            self.recall(self.place_of(memory) | {"key": memory.key})

    def place_of(self, memory):
        place = memory.place
        levels = dict(zip(("project", "session", "task"), place.path, strict=False)) | {"user": place.user}
        return {"namespace": place.space.address, "scope": {level: name for level, name in levels.items() if name}}

    def lock(self):
        """By `control`, where agents are at work."""
        if self.tenant.memories and self.has_room():
            body = self.place_of(self.rng.choice(self.tenant.memories)) | {"key": self.rng.choice(KEYS), "locked": True}
            body["content"] = f"{QUERY} rule {len(self.everyones)}"
            expected, response = self.both(
                next(iter(self.apis)), {}, lambda it: it.commit(body), "POST", "/commit", body
            )
            if response:
                self.stored(expected[0], response)

    def readers(self):
        """Notes who can read a memory now, and asks about a moment that was noted earlier."""
        if live := [memory for memory in self.tenant.memories if not memory.expired]:
            memory = self.rng.choice(live)
            working = [token for token in self.apis if not token.revoked and not token.home.stopped]
            ids = {self.apis[token].token_id for token in working if Request(self.tenant, token).may_read(memory)}
            self.remembered.append((memory, datetime.now(UTC).replace(tzinfo=None).isoformat(), ids))
            for then, moment, expected in ((memory, "", ids), self.rng.choice(self.remembered)):
                if then in live:
                    self.asked = f"/memories/{then.id}/readers{moment and f'?at={moment}'}"
                    self.agree({reader["id"] for reader in self.control.ok("GET", self.asked)["results"]}, expected)
                    self.tally["past readers"] += bool(moment)

    def recall(self, named=None, actor=None):
        token, headers = actor or self.someone()
        body = (named or self.some_place(token)) | {"limit": 100}
        body["inherit"] = self.rng.choice([None, None, None, True, True, False])
        body["cross_scope"] = self.chance(0.5 if token.cross_scope or token.role != "agent" else 0.04)
        body["query"] = self.rng.choice([None, QUERY])
        if self.chance(0.3):
            narrower = [
                {"key": self.rng.choice(KEYS)},
                {"where": {"colour": self.rng.choice(COLOURS)}},
                {"exact": True},
            ]
            body |= self.rng.choice(narrower)
        expected, response = self.both(token, headers, lambda request: request.recall(body), "POST", "/recall", body)
        if response:
            results = {memory["id"]: memory for memory in response.json()["results"]}
            self.agree(sorted(results), sorted(memory.id for memory in expected), (results, expected))
            waiting = [memory for memory in results.values() if not memory["embedded"]]
            # A listing need not count the pinned `org:` memories that it inherits.
            spare = 0 if body["query"] else sum(memory["pinned"] and memory["kind"] == "org" for memory in waiting)
            self.agree(len(waiting) - spare <= response.json()["pending"] <= len(waiting), True, response.content)
            for memory in expected:
                self.agree_on_memory(results[memory.id], memory)
                self.agree(results[memory.id]["possibly_outdated_by"] in (None, *results), True)
            self.tally["in a repository"] += len(expected) * ("repository" in headers)
            self.tally["got"] += len(expected) * ("key" in body)
            self.tally["filtered"] += len(expected) * ("where" in body)
            if not body["query"] and "key" not in body:
                self.agree(list(results), [memory.id for memory in expected])
                self.tally["pinned"] += sum(memory.pinned for memory in expected)
            self.tally["searched" if body["query"] else "listed"] += len(expected)

    def values(self):
        token, headers = self.someone()
        body = self.some_place(token) | {"field": "colour", "cross_scope": self.chance(0.3)}
        rule = partial(Request.recall, body=body | {"query": QUERY})
        expected, response = self.both(token, headers, rule, "POST", "/values", body)
        if response:
            counts = {tally["value"]: tally["memories"] for tally in response.json()["results"]}
            self.agree(counts, Counter(memory.metadata["colour"] for memory in expected if memory.metadata))
            self.tally["counted"] += len(counts)

    def page(self):
        token, headers = self.someone()
        body = {"cross_scope": token.role != "agent", "limit": self.rng.randint(1, 5)}
        expected, response = self.both(token, headers, lambda request: request.recall(body), "POST", "/recall", body)
        if response:
            pages, size = [response.json()], body["limit"]
            while pages[-1]["next"] and len(pages) < 6:
                pages.append(self.apis[token].context(**headers).recall(**body, cursor=pages[-1]["next"]))
            for number, page in enumerate(pages):
                rest = [memory.id for memory in expected[number * size :]]
                self.agree([memory["id"] for memory in page["results"]], rest[:size])
                self.agree(bool(page["next"]), len(rest) > size)
            self.tally["paged"] += len(pages) - 1

    def brief(self):
        token, headers = self.someone()
        expected, response = self.both(token, headers, Request.briefing, "POST", "/recall", {})
        if response:
            answer = self.mcp(self.apis[token].context(**headers), "recall_memory")["structuredContent"]
            briefing, home = answer["briefing"], token.home
            self.agree({held["namespace"]: held["memories"] for held in briefing["namespaces"]}, expected)
            self.agree(briefing["workspace"], home.address if token.role == "agent" else None)
            self.agree(
                briefing["team"], home.parent.address if token.role == "agent" and home.parent.kind == "team" else None
            )
            listed = self.request.recall({})[:10]
            self.agree([memory["id"] for memory in answer["results"]], [memory.id for memory in listed])
            self.tally["briefed"] += sum(expected.values())

    def read(self, actor=None):
        token, headers = actor or self.someone()
        memory = self.some_memory(token)
        _, response = self.both(token, headers, lambda request: request.read(memory), "GET", f"/memories/{memory.id}")
        if response:
            self.agree_on_memory(response.json(), memory)
            self.tally["read"] += 1

    def put(self):
        self.commit(key=self.rng.choice(KEYS), content=f"{QUERY} named {len(self.everyones)}")

    def commit(self, named=None, actor=None, **fields):
        token, headers = actor or self.someone()
        body = self.some_destination(named or self.some_place(token))
        body |= {"content": f"{QUERY} {self.rng.randrange(12)}"} | fields
        if self.chance(0.4):
            body["metadata"] = {"colour": self.rng.choice(COLOURS)}
        body |= {"pinned": self.chance(0.25), "similar": self.chance(0.2)}
        if self.chance(0.2):
            body["occurred_at"] = self.rng.choice(DATES)
        if len(self.tenant.memories) < MOST_MEMORIES or (actor and self.has_room()):
            expected, response = self.both(token, headers, lambda it: it.commit(body), "POST", "/commit", body)
            if response:
                memory, new = expected
                self.agree(response.status_code, 201 if new else 200)
                self.stored(memory, response)
                if body["similar"]:
                    self.agree_on_similar(response.json()["similar"], memory)

    def supersede(self, old=None, actor=None):
        token, headers = actor or self.someone()
        old, content = old or self.some_memory(token), f"{QUERY} version {len(self.everyones)}"
        pinned = self.chance(0.25)
        body = {"content": content, "supersedes": old.id, "pinned": pinned}
        if self.has_room():
            new, response = self.both(
                token, headers, lambda it: it.supersede(old, content, pinned), "POST", "/commit", body
            )
            if response:
                self.stored(new, response)
                self.tally["superseded"] += 1

    def retract(self, memory=None, actor=None):
        token, headers = actor or self.someone()
        memory = memory or self.some_memory(token)
        path = f"/memories/{memory.id}/retract"
        for reason in self.rng.sample([None, "wrong", "stale"], self.rng.choice([1, 1, 2])):
            rule = partial(Request.retract, memory=memory, reason=reason)
            _, response = self.both(token, headers, rule, "POST", path, {"reason": reason})
            if response:
                self.agree_on_memory(response.json(), memory)
                self.tally["retracted"] += 1

    def move_memory(self, old=None, named=None, actor=None):
        token, headers = actor or self.someone()
        old = old or self.some_memory(token)
        body = self.some_destination(named or self.some_place(token) or {"scope": "TEAM"})
        path = f"/memories/{old.id}/move"
        for _ in range(self.rng.choice([1, 1, 2]) if self.has_room() else 0):
            expected, response = self.both(token, headers, lambda it: it.move(old, body), "POST", path, body)
            if response:
                copy, new = expected
                self.agree(response.status_code, 201 if new else 200)
                self.stored(copy, response)
                self.check_memories([old])
                self.tally["moved"] += new

    def stored(self, memory, response):
        self.agree_on_memory(response.json(), memory)
        in_team = memory.place.space.kind == "team"
        self.agree("private" in response.json(), in_team and bool(memory.place.user))
        self.tally["shared"] += in_team and bool(memory.token.sharer) and not memory.place.user
        if not memory.id:
            memory.id = response.json()["id"]
            self.everyones.append(memory)

    def erase_one(self, memory=None, actor=None):
        token, headers = actor or self.someone()
        memory = memory or self.some_memory(token)
        path = f"/memories/{memory.id}"
        if response := self.both(token, headers, lambda request: request.erase_one(memory), "DELETE", path)[1]:
            self.agree(set(response.get("SGM-Left", "").replace(",", "").split()), self.request.left)
        self.check_storage()

    def erase_place(self):
        token, headers = self.someone()
        body = {name: value for name, value in self.some_place(token).items() if value}
        body = body or {"scope": {"user": self.rng.choice(NAMES["user"])}}
        body |= {
            "cross_scope": self.chance(0.4 if token.role in ("control", "lead") else 0.05),
            "confirm": self.tenant.root.slug,
        }
        if self.chance(0.4):
            body["key"] = self.rng.choice(KEYS)
        self.erase(token, headers, lambda request: request.erase_place(body), body)

    def erase_token(self):
        token, headers = self.someone() if self.chance(0.3) else (next(iter(self.apis)), {})
        writers = [token for token in self.apis if token.home in self.tenant.spaces.values()]
        retracted = [memory for memory in self.tenant.memories if memory.retraction]
        retractors = [memory.retraction.token for memory in retracted if memory.retraction.token is not memory.token]
        writer = self.rng.choice(writers + [token for token in retractors if token in writers] * 5)
        self.erase(token, headers, lambda request: request.erase_token(writer), {"token": self.apis[writer].token_id})
        self.tally["undone"] += sum(not memory.retired for memory in retracted if memory in self.tenant.memories)

    def erase(self, token, headers, rule, body):
        retired = [memory for memory in self.tenant.memories if memory.retired]
        erased, response = self.both(token, headers, rule, "POST", "/erase", body)
        if response:
            remaining = self.request.remaining_after(body)
            answer = response.json()
            self.agree({left["id"] for left in answer.pop("left", ())}, self.request.left)
            self.agree(answer, {"erased": erased} | ({"remaining": remaining} if remaining else {}))
            self.tally["erased"] += erased
            self.check_memories(retired)
        self.check_storage()

    def expire(self):
        memory = self.some_memory(self.someone()[0])
        if memory in self.tenant.memories:
            self.sql.execute(
                "UPDATE memory_plugin.memory SET expires_at = now() WHERE uuid = %(id)s", {"id": memory.id}
            )
            rules.expire(self.tenant, memory)
            control, body = next(iter(self.apis)), {"cross_scope": True, "limit": 100}
            expected, response = self.both(control, {}, lambda request: request.recall(body), "POST", "/recall", body)
            self.agree({found["id"] for found in response.json()["results"]}, {memory.id for memory in expected})
            if memory.is_replacement:  # it has given way, and the model has dropped it; the sweep does so in storage
                erase_due(self.tenant_id)
                rules.remove(self.tenant, [memory for memory in self.tenant.memories if memory.expired])
                self.check_storage()

    # The control plane

    def add_node(self, address=None):
        kind = self.rng.choice(["team", "workspace"]) if self.spaces("team") else "team"
        address = address or f"{kind}:{self.rng.choice(SLUGS)}"
        if address not in self.tenant.spaces:
            node = self.tenant.spaces[address] = Space(address, self.rng.choice(self.spaces("org", "team")))
            self.control.ok("POST", "/nodes", {"kind": node.kind, "slug": node.slug, "parent": node.parent.address})
            if node.kind == "workspace":
                self.add_token(node)

    def add_token(self, home=None):
        if not self.spaces("workspace"):
            self.add_node("workspace:a")
        home = home or self.rng.choice(self.spaces("workspace"))
        settings = self.some_levels(0.2, "user", "project")
        settings |= {"inherit": self.chance(0.85), "cross_scope": self.chance(0.25), "require_user": self.chance(0.1)}
        self.issue(Token("agent", home, read_only=self.chance(0.08), **settings))

    def issue(self, token):
        body = {
            name: getattr(token, name)
            for name in ("user", "project", "inherit", "cross_scope", "require_user", "read_only")
        }
        body = {name: value for name, value in body.items() if value is not None}
        body = {"role": "lead"} if token.role == "lead" else body
        issued = self.control.ok("POST", "/tokens", {"name": f"t{len(self.apis)}", "home": token.home.address} | body)
        self.apis[token] = Api(issued["token"], issued["id"])

    def revoke(self):
        token = self.rng.choice(list(self.apis))
        if token.home.parent and not token.revoked:
            self.control.ok("DELETE", f"/tokens/{self.apis[token].token_id}")
            token.revoked = True

    def grant(self):
        node = self.rng.choice(self.spaces("org", "team", "workspace"))
        space, access = self.rng.choice(self.spaces("org", "team", "custom")), self.rng.choice(["read", "write"])
        if (node, space) in self.tenant.grants:
            self.control.ok("PATCH", f"/grants/{self.grant_ids[node, space]}", {"access": access})
        else:
            body = {"node": node.address, "namespace": space.address, "access": access}
            self.grant_ids[node, space] = self.control.ok("POST", "/grants", body)["id"]
        self.tenant.grants[node, space] = access

    def withdraw(self):
        if self.tenant.grants:
            key = self.rng.choice(list(self.tenant.grants))
            self.control.ok("DELETE", f"/grants/{self.grant_ids[key]}")
            del self.tenant.grants[key]

    def move(self):
        node, parent = self.rng.choice(self.spaces("team", "workspace")), self.rng.choice(self.spaces("org", "team"))
        response = self.control.request("PATCH", f"/nodes/{node.address}", {"parent": parent.address})
        self.asked = f"move {node} under {parent}"
        self.agree(response.status_code, 400 if node in parent.lineage else 200)
        if node not in parent.lineage:
            node.parent = parent

    def archive(self):
        nodes = self.spaces("team", "workspace")
        node = self.rng.choice([node for node in nodes if node.archived] or nodes)
        node.archived = not node.archived
        self.control.ok("PATCH", f"/nodes/{node.address}", {"archived": node.archived})

    def replace_node(self):
        """Deletes a node and gives its slug to a new one, which must inherit nothing."""
        node = self.rng.choice(self.spaces("team", "workspace"))
        response = self.control.request("DELETE", f"/nodes/{node.address}", {"confirm": node.slug})
        has_children = any(space.parent is node for space in self.tenant.spaces.values())
        self.asked = f"delete {node}"
        self.agree(response.status_code, 409 if has_children else 204)
        if not has_children:
            del self.tenant.spaces[node.address]
            rules.remove(self.tenant, [memory for memory in self.tenant.memories if memory.place.space is node])
            self.tenant.grants = {key: access for key, access in self.tenant.grants.items() if node not in key}
            for token in self.apis:
                token.revoked |= token.home is node
            self.add_node(node.address)


def play(seed, steps, sql, mcp):
    """Raises Disagreement at the first difference. Returns counts of what was compared."""
    rng, everyones, tally = random.Random(seed), [], Counter()
    tenants = [Simulation(slug, rng, sql, mcp, everyones, tally) for slug in ("t0", "t1")]
    for number in range(steps):
        if number == steps // 2:
            max(tenants, key=lambda it: len(it.tenant.memories)).emigrate()
        rng.choice(tenants).step()
    for tenant in tenants:
        tenant.check_storage()
    return tally

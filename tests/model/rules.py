"""The rules of docs/scopes.md and docs/lifetime.md, over plain objects. It imports nothing from the product.

Each rule is a question about one memory, where the product builds a filter for all of them.
"""

import itertools
from dataclasses import dataclass, field, replace

CLOCK = itertools.count(1)


class Refused(Exception):
    """`statuses` are the right answers: more than one when a request has several faults."""

    def __init__(self, *statuses):
        self.statuses = set(statuses)


@dataclass(eq=False)
class Space:
    """A node of the tree, or a custom namespace. Compared by identity, so a reused slug is another space."""

    address: str
    parent: "Space | None" = None
    archived: bool = False
    review: bool = False

    @property
    def kind(self):
        prefix = self.address.split(":")[0]
        return prefix if prefix in ("org", "team", "workspace") else "custom"

    @property
    def slug(self):
        return self.address.split(":", 1)[1]

    @property
    def lineage(self):
        return [self, *(self.parent.lineage if self.parent else [])]

    @property
    def stopped(self):
        return any(node.archived for node in self.lineage)


@dataclass(eq=False)
class Token:
    role: str
    home: Space
    user: str | None = None
    project: str | None = None
    inherit: bool = True
    cross_scope: bool = False
    require_user: bool = False
    read_only: bool = False
    revoked: bool = False
    connected: bool = False  # by a person
    sharer: str | None = None  # the person who connected it, if they chose to share with their team


@dataclass(frozen=True)
class Place:
    space: Space
    user: str | None
    path: tuple


@dataclass(frozen=True)
class Retraction:
    token: Token
    reason: str | None = None
    copy: "Memory | None" = None


@dataclass(eq=False)
class Memory:
    place: Place
    content: str
    token: Token
    id: str | None = None
    expired: bool = False
    versions: list = field(default_factory=list)  # one list, oldest first, shared by all the versions
    retired: bool = False  # superseded or retracted
    retraction: Retraction | None = None
    pinned: bool = False
    key: str | None = None
    locked: bool = False
    metadata: dict = field(default_factory=dict)
    given_time: tuple | None = None  # an `occurred_at` that was supplied, in the form of `occurred`
    created: int = field(default_factory=CLOCK.__next__)

    @property
    def occurred(self):
        """It sorts the dates that commits give, all of them past, before the moments of commits."""
        return self.given_time or (self.created, "")

    @property
    def is_replacement(self):
        return self is not self.versions[0]


@dataclass
class Tenant:
    root: Space
    spaces: dict
    grants: dict = field(default_factory=dict)  # (node, space) -> "read" or "write"
    memories: list = field(default_factory=list)


def starts_with(path, start):
    return path[: len(start)] == start


def is_within(path, named, body):
    exact = body.get("exact") or (body.get("key") and not body.get("cross_scope"))
    return path == named if exact else starts_with(path, named)


def names(body, level):
    return isinstance(body.get("scope"), dict) and level in body["scope"]


def trimmed(levels):
    levels = list(levels)
    while levels and levels[-1] is None:
        levels.pop()
    return tuple(levels)


class Request:
    """One token with its context headers, against the tenant as it is now."""

    def __init__(self, tenant, token, user=None, project=None, repository=None):
        self.tenant, self.token, self.home = tenant, token, token.home
        self.agent, self.lead = token.role == "agent", token.role == "lead"
        if token.revoked or token.home.stopped:
            raise Refused(401)
        if project and repository and project != repository:
            raise Refused(400)
        for header, pin in ((user, token.user), (project or repository, token.project)):
            if header and pin and header != pin:
                raise Refused(403)
        self.user, self.project, self.default_project = token.user or user, token.project, project
        self.crosses, self.repository = token.cross_scope or not self.agent, repository
        self.own_team = self.home.parent if token.connected and not user and self.home.parent.kind == "team" else None
        self.shared_team = self.own_team if token.sharer else None

    # Namespaces

    def granted(self, space, *accesses):
        return self.agent and any(self.tenant.grants.get((node, space)) in accesses for node in self.home.lineage)

    def oversees(self, space):
        return self.home in space.lineage if self.lead else not self.agent

    def may_address(self, space):
        if not self.agent:
            return space.kind != "workspace" and self.oversees(space)
        return (space in self.home.lineage and space.kind != "org") or self.granted(space, "read", "write")

    def may_write(self, space):
        if self.token.role == "auditor" or self.token.read_only or (self.agent and space.stopped):
            return False
        own = space is self.home or (space is self.home.parent and space.kind == "team")
        return own or self.granted(space, "write") if self.agent else self.oversees(space)

    def may_read(self, memory):
        place = memory.place
        reaches = self.may_address(place.space) or place.space.kind == "org"
        reaches |= self.crosses and place.space.kind != "custom"
        reaches &= not self.lead or self.oversees(place.space)
        project = place.path[0] if place.path else None
        return (
            memory in self.tenant.memories
            and not memory.expired
            and reaches
            and (not self.user or place.user in (None, self.user))
            and (not self.project or project in (None, self.project))
        )

    def may_change(self, place):
        return (
            self.may_write(place.space)
            and (not self.user or place.user == self.user or (place.space is self.shared_team and not place.user))
            and (not self.project or place.path[:1] == (self.project,))
        )

    # Places

    def place(self, body, unnamed=None):
        """The place of a request. `unnamed` stands in for the token's home when it names no namespace."""
        scope = body.get("scope") or {}
        levels = scope if isinstance(scope, dict) else {}
        faults = set()
        address = body.get("namespace")
        by_scope = None
        if scope in ("LOCAL", "TEAM") and not self.agent:
            raise Refused(400)
        if scope == "LOCAL":
            by_scope = self.home.address
        elif scope == "TEAM":
            if not self.home.parent or self.home.parent.kind != "team":
                raise Refused(400)
            by_scope = self.home.parent.address
        elif scope == "GLOBAL" or (set(levels) == {"organization"} and not address):
            by_scope = self.tenant.root.address
        elif "workspace" in levels:
            by_scope = f"workspace:{levels['workspace']}"
        if address and by_scope and address != by_scope:
            faults.add(400)
        if levels.get("organization", self.tenant.root.slug) != self.tenant.root.slug:
            faults.add(403)
        for level, pin in (("user", self.user), ("project", self.project)):
            if pin and levels.get(level, pin) != pin:
                faults.add(403)
        user = levels.get("user", self.user)
        if self.token.require_user and not user:
            faults.add(400)
        if body.get("all_projects") and "project" in levels:
            faults.add(400)
        address = address or by_scope
        space = self.tenant.spaces.get(address, Space(address)) if address else unnamed or self.home
        if space.kind != "custom" and space.address not in self.tenant.spaces:
            faults.add(403)
        if faults:
            raise Refused(*faults)
        own_workspace = self.agent and space is self.home
        by_header = self.repository or (self.default_project if own_workspace else None)
        project = levels.get("project") or self.project or (None if body.get("all_projects") else by_header)
        return Place(space, user, trimmed([project, levels.get("session"), levels.get("task")]))

    def shares(self, body, place):
        return place.space is self.shared_team and not names(body, "user")

    def as_recalled(self, at, body):
        """In a repository, a note with no project counts as one of its own. A person's team's notes count as theirs."""
        if self.repository and not names(body, "project") and not (at.path and at.path[0]):
            at = replace(at, path=(self.repository, *at.path[1:]))
        is_teams = at.space is self.own_team and not at.user and not names(body, "user")
        return replace(at, user=self.user) if is_teams else at

    def contained(self, body):
        """Rules 1 and 3, as a test of a memory's place."""
        place = self.place(body, self.tenant.root if body.get("cross_scope") and not self.lead else None)
        scope = body.get("scope")
        if not body.get("cross_scope"):
            whole = isinstance(scope, dict) and set(scope) == {"organization"} and not body.get("namespace")
            if whole:
                raise Refused(403)
            return lambda at: at.space is place.space and at.user == place.user and is_within(at.path, place.path, body)
        if not self.crosses or (self.lead and not self.oversees(place.space)):
            raise Refused(403)
        top = place.space

        def below(space):
            return top in space.lineage or (space.kind == "custom" and top.kind == "org" and not self.agent)

        return lambda at: below(at.space) and place.user in (None, at.user) and is_within(at.path, place.path, body)

    # Operations

    def recall(self, body):
        place = self.place(body)
        contains = self.contained(body)
        if body.get("cross_scope"):
            is_global = body.get("scope") == "GLOBAL" or body.get("namespace") == self.tenant.root.address
            if (is_global or place.space.kind == "custom") and not self.may_address(place.space):
                raise Refused(403)
        elif not self.may_address(place.space):
            raise Refused(403)
        inherit = body.get("inherit")
        if inherit and not self.token.inherit:
            raise Refused(403)
        if inherit is None:
            inherit = self.token.inherit and not (body.get("scope") or body.get("namespace"))

        def inherits(memory):
            at = self.as_recalled(memory.place, body)
            above = at.space in place.space.lineage and (
                self.may_address(at.space) or at.space.kind == "org" or body.get("cross_scope")
            )
            return (
                (above or self.granted(at.space, "read", "write"))
                and (
                    body.get("query")
                    or body.get("key")
                    or memory.pinned
                    or at.space.kind != "org"
                    or at.space is place.space
                )
                and at.user in (None, place.user)
                and (is_within(at.path, place.path, body) or starts_with(place.path, at.path))
            )

        found = [
            memory
            for memory in self.tenant.memories
            if is_current(memory)
            and self.may_read(memory)
            and (contains(self.as_recalled(memory.place, body)) or (inherit and inherits(memory)))
            and body.get("key") in (None, memory.key)
            and body.get("where", {}).items() <= memory.metadata.items()
        ]
        return sorted(found, key=lambda memory: (memory.pinned, memory.occurred, memory.created), reverse=True)

    def briefing(self):
        """For each namespace, how many memories a query that names no place would search there."""
        searched = [memory.place.space for memory in self.recall({"query": "any"})]
        granted = [space for space in self.tenant.spaces.values() if self.granted(space, "read", "write")]
        return {
            space.address: searched.count(space)
            for space in ([self.home] if self.lead else [*self.home.lineage, *granted])
        }

    def moved_to(self, memory):
        copy = memory.retraction and memory.retraction.copy
        return copy if copy and self.may_read(copy) else None

    def read(self, memory, named_user=None):
        if self.token.require_user and not (self.user or named_user):
            raise Refused(400)
        if not self.may_read(memory):
            raise Refused(404)
        return memory

    def commit(self, body):
        """The memory, and whether it is new."""
        if self.token.role == "auditor" or self.token.read_only:
            raise Refused(403)
        place = self.place(body)
        if self.shares(body, place):
            place = replace(place, user=None)
        self._require_change(place)
        self._require_unlocked(body.get("locked"))
        old = holder(self.tenant, place, body.get("key"))
        self._require_unlocked(old and old.locked)
        given = {
            "locked": body.get("locked", bool(old and old.locked)),
            "pinned": body.get("pinned", False),
            "given_time": body.get("occurred_at") and (0, body["occurred_at"]),
            "key": body.get("key"),
            "metadata": body.get("metadata", {}),
        }
        for memory in self.tenant.memories:
            same = (memory.place, memory.content, memory.token.home) == (place, body["content"], self.home)
            same &= all(getattr(memory, name) == value for name, value in given.items())
            if same and is_current(memory) and (memory.key or not memory.is_replacement):
                return memory, False
        if old:
            old.retired = True
        return self._add(place, body["content"], old.versions if old else [], **given), True

    def supersede(self, old, content, pinned):
        self._require_change(self.read(old).place)
        self._require_unlocked(old.locked)
        if not is_current(old):
            raise Refused(409)
        old.retired = True
        return self._add(old.place, content, old.versions, pinned=pinned, key=old.key, locked=old.locked)

    def retract(self, memory, reason):
        self._require_change(self.read(memory).place)
        self._require_unlocked(memory.locked)
        if is_current(memory):
            memory.retired, memory.retraction = True, Retraction(self.token, reason)
        elif not self._retracted(memory) or self.moved_to(memory):
            raise Refused(409)
        return memory

    def move(self, old, body):
        """The copy, and whether it is new."""
        scope = body.get("scope")
        if not (scope or body.get("namespace")):
            raise Refused(400)
        self._require_change(self.read(old, scope.get("user") if isinstance(scope, dict) else None).place)
        named_user = scope.get("user") if isinstance(scope, dict) else None
        faults = {400} if old.place.user and named_user not in (None, old.place.user) else set()
        try:
            place = self.place(body)
        except Refused as refused:
            raise Refused(*refused.statuses, *faults) from None
        if self.repository and not (names(body, "project") or body.get("all_projects")):
            place = replace(place, path=trimmed([*(old.place.path[:1] or [None]), *place.path[1:]]))
        if self.shares(body, place):
            place = replace(place, user=None)
        elif old.place.user:
            place = replace(place, user=old.place.user)
        if place == old.place:
            faults.add(400)
        if not self.may_change(place) or place.space.stopped:
            faults.add(403)
        if faults:
            raise Refused(*faults)
        self._require_unlocked(old.locked)
        if is_current(old):
            if holder(self.tenant, place, old.key):
                raise Refused(409)
            kept = {"pinned": old.pinned, "given_time": old.occurred, "key": old.key, "metadata": old.metadata}
            copy = self._add(place, old.content, [], locked=old.locked, **kept)
            old.retired, old.retraction = True, Retraction(self.token, copy=copy)
            return copy, True
        if self._retracted(old) and (copy := self.moved_to(old)) and copy.place == place:
            return copy, False
        raise Refused(409)

    def _require_unlocked(self, locked):
        if locked and self.agent:
            raise Refused(403)

    def _retracted(self, memory):
        return memory.retraction and memory.retraction.token is self.token

    def _require_change(self, place):
        if not self.may_change(place) or place.space.stopped:
            raise Refused(403)

    def _add(self, place, content, versions, **given):
        self.tenant.spaces.setdefault(place.space.address, place.space)
        memory = Memory(place, content, self.token, versions=versions, **given)
        versions.append(memory)
        self.tenant.memories.append(memory)
        return memory

    def may_erase(self, memory):
        is_theirs = self.user in (None, memory.place.user)  # what a person has shared is no longer theirs
        return is_theirs and self.may_change(memory.place) and (not self.agent or memory.token.home is self.home)

    def erase_one(self, memory):
        self.read(memory)
        if not self.may_erase(memory) or (self.agent and memory.place.space.review):
            raise Refused(403)
        versions = [version for version in memory.versions if version in self.tenant.memories]
        self._erase([version for version in versions if self.may_erase(version)])

    def _erase(self, doomed, by_token=None):
        """Also works out what the answer says is `left`: along moves, as far as the caller may read."""
        stored, reached, left = self.tenant.memories, list(doomed), []
        moves = [(it, it.retraction.copy) for it in stored if it.retraction and it.retraction.copy]
        for memory in reached:
            copies = [copy for original, copy in moves if original.versions is memory.versions]
            originals = [original for original, copy in moves if copy.versions is memory.versions and copy in stored]
            for other in copies + originals:
                newest = next((it for it in other.versions[::-1] if it in stored and not it.expired), None)
                if newest and newest not in reached and self.may_read(newest):
                    reached.append(newest)
                    left.append(newest)
        comes_back = [it for it in left if it.retraction and it.retraction.token is by_token]
        self.left = {it.id for it in left if not (it in comes_back and self.user in (None, it.place.user))}
        return remove(self.tenant, doomed, bool(by_token))

    def erase_place(self, body):
        if self.token.role == "auditor" or self.token.read_only or (body.get("cross_scope") and self.agent):
            raise Refused(403)
        place = self.place(body)
        contains = self.contained(body)
        if not body.get("cross_scope") and not (self.may_change(place) and self.may_address(place.space)):
            raise Refused(403)
        doomed = [memory for memory in self.tenant.memories if contains(memory.place)]
        if "key" in body:
            doomed = [
                memory
                for memory in doomed
                if [version for version in memory.versions if version in doomed][-1].key == body["key"]
            ]
        doomed = [memory for memory in doomed if not self.agent or self.may_erase(memory)]
        if doomed and self.agent and place.space.review:
            raise Refused(403)
        return self._erase(doomed)

    def remaining_after(self, body):
        """What an erasure says that it left of a user's memories."""
        if self.agent or "token" in body or "key" in body:
            return 0
        place = self.place(body)
        return sum(
            at.user == place.user and starts_with(at.path, place.path) and self.oversees(at.space)
            for at in (memory.place for memory in self.tenant.memories if memory.place.user)
        )

    def erase_token(self, token):
        if self.token.role not in ("control", "lead"):
            raise Refused(403)
        within = [memory for memory in self.tenant.memories if self.user in (None, memory.place.user)]
        within = [memory for memory in within if self.oversees(memory.place.space)]
        traces = [memory for memory in within if token in (memory.token, memory.retraction and memory.retraction.token)]
        if not traces and not self.oversees(token.home):
            raise Refused(404)
        erased = self._erase([memory for memory in within if memory.token is token], token)
        for memory in within:
            if memory.token is not token and memory.retraction and memory.retraction.token is token:
                restore(self.tenant, memory)
        return erased


def is_current(memory):
    return not memory.retired and not memory.expired


def holder(tenant, place, key):
    return key and next((it for it in tenant.memories if is_current(it) and (it.place, it.key) == (place, key)), None)


def restore(tenant, memory):
    if holder(tenant, memory.place, memory.key):
        memory.key = None
    memory.retired, memory.retraction = False, None


def replaced_by(tenant, memory):
    later = memory.versions[memory.versions.index(memory) + 1 :]
    return next((version for version in later if version in tenant.memories and not version.expired), None)


def expire(tenant, memory):
    memory.expired = True
    if memory.is_replacement:
        remove(tenant, [memory])


def remove(tenant, doomed, by_token=False):
    for memory in doomed:
        tenant.memories.remove(memory)
    for original in tenant.memories:  # a chain of moves closes over the memories that go whole
        while (copy := original.retraction and original.retraction.copy) in doomed:
            onward = [it.retraction.copy for it in copy.versions if it in doomed and it.retraction]
            if not any(onward) or any(version in tenant.memories for version in copy.versions):
                break
            original.retraction = Retraction(original.retraction.token, original.retraction.reason, onward[-1])
    for memory in doomed:
        survivors = [version for version in memory.versions if version in tenant.memories]
        replaced_it = survivors and memory.versions.index(memory) > memory.versions.index(survivors[-1])
        is_hidden = replaced_it and survivors[-1].retired and not survivors[-1].retraction
        if is_hidden and (by_token or survivors[-1].token is not memory.token):
            withdrawn = [gone.retraction for gone in doomed if gone.versions is memory.versions and gone.retraction]
            if withdrawn and not by_token:
                survivors[-1].retraction = Retraction(withdrawn[0].token)
            else:
                restore(tenant, survivors[-1])
    return len(doomed)

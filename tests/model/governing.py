"""The steps of a simulation in which leads, members and reviewers act."""

import json

from django.contrib.auth.models import User

from orgtree.callers import system_caller
from orgtree.models import Membership
from orgtree.people import actions as people
from orgtree.people.connections import connect
from orgtree.tokens.authentication import token_digest
from tests.cast import Api
from tests.model import rules
from tests.model.rules import Space, Token
from tests.sgm_site.console.visitors import Visitor


def exported(response):
    return [json.loads(line) for line in response.getvalue().splitlines()]


class Governing:
    def below(self, top):
        return [space for space in self.tenant.spaces.values() if top in space.lineage]

    def working(self, *roles):
        return [token for token in self.apis if token.role in roles and not (token.revoked or token.home.stopped)]

    def stored_ids(self, wanted):
        return {memory.id for memory in self.tenant.memories if not memory.expired and wanted(memory)}

    # Leads

    def add_lead(self):
        if teams := self.spaces("team"):
            self.issue(Token("lead", self.rng.choice(teams)))

    def lead_manages(self):
        """A lead's change succeeds just when every node that it names is in the subtree."""
        if not (leads := self.working("lead")):
            return
        lead = self.rng.choice(leads)
        inside = self.below(lead.home)

        def pick(*kinds):
            near = [space for space in inside if space.kind in kinds]
            return self.rng.choice(near if near and self.chance(0.7) else self.spaces(*kinds) or [lead.home])

        def attempt(method, path, body, allowed):
            response = self.apis[lead].request(method, path, body)
            self.asked = f"{method} {path} {body} by {lead}"
            self.agree(response.status_code < 300, allowed, response.content)
            self.tally["led" if allowed else "kept in"] += 1
            return response.json() if allowed else None

        node, team = pick("team", "workspace"), pick("org", "team")
        match self.rng.choice(["move", "grant", "token", "node"]):
            case "move" if team is not node.parent:
                allowed = node in inside and team in inside and node not in team.lineage
                if attempt("PATCH", f"/nodes/{node.address}", {"parent": team.address}, allowed):
                    node.parent = team
            case "grant" if (node, space := pick("org", "team", "custom")) not in self.tenant.grants:
                body = {"node": node.address, "namespace": space.address, "access": "write"}
                if grant := attempt("POST", "/grants", body, node in inside and space in inside):
                    self.tenant.grants[node, space], self.grant_ids[node, space] = "write", grant["id"]
            case "token" if node.kind == "workspace":
                body = {"name": f"t{len(self.apis)}", "home": node.address, "cross_scope": self.chance(0.3)}
                if issued := attempt("POST", "/tokens", body, node in inside and not body["cross_scope"]):
                    self.apis[Token("agent", node)] = Api(issued["token"], issued["id"])
            case "node" if (address := f"workspace:l{self.rng.randrange(3)}") not in self.tenant.spaces:
                new = Space(address, team)
                if attempt(
                    "POST", "/nodes", {"kind": new.kind, "slug": new.slug, "parent": team.address}, team in inside
                ):
                    self.tenant.spaces[address] = new

    def lead_surveys(self):
        if not (leads := self.working("lead")):
            return
        lead = self.rng.choice(leads)
        api, inside = self.apis[lead], self.below(lead.home)
        addresses, self.asked = {space.address for space in inside}, f"the lists of {lead}"

        def listed(path, field):
            return {row[field] for row in api.ok("GET", path)["results"]}

        self.agree(listed("/nodes", "address"), addresses)
        self.agree(listed("/namespaces", "address"), addresses)
        tokens = [token for token in self.apis if token.home in inside and not token.revoked]
        self.agree(listed("/tokens", "id"), {self.apis[token].token_id for token in tokens})
        self.agree(
            listed("/grants", "id"), {self.grant_ids[key] for key in self.tenant.grants if set(key) <= set(inside)}
        )
        users = {memory.place.user for memory in self.tenant.memories if memory.place.space in inside}
        self.agree(listed("/users", "user"), users - {None})
        lines = [line for line in exported(api.request("GET", "/export")) if line["type"] == "memory"]
        self.agree({line["id"] for line in lines}, self.stored_ids(lambda memory: memory.place.space in inside))
        told = {
            address
            for event in api.ok("GET", "/audit?outcome=allowed")["results"]
            if event["actor"]["id"] != api.token_id
            for address in event["namespaces"]
        }
        self.agree(told - addresses - {space.address for space in lead.home.lineage}, set())
        self.tally["surveyed"] += len(lines)

    # Members

    def member_visits(self):
        """Joins, connects a client that then acts for a while, looks at what is theirs, and leaves."""
        if not (workspaces := [space for space in self.spaces("workspace") if not space.stopped]):
            return
        admin, home, user = system_caller(self.tenant_id), self.rng.choice(workspaces), self.rng.choice(["al", "alice"])
        person = User(username="a member")
        people.give_role(admin, person, "member", [home.address], user)
        level = self.rng.choice(["read", "write", *["share"] * 3 * (home.parent.kind == "team")])
        read_only, shares = level == "read", level == "share"
        sharer = person.username if shares else None
        token = Token("agent", home, user=user, read_only=read_only, connected=True, sharer=sharer)
        stored = connect(people.enter(person, admin.organization)[1], home.address, "client", read_only, shares)
        api = self.apis[token] = Api(f"sgm_{stored.id.hex}", str(stored.id))
        stored.digest = token_digest(api.secret)  # in place of OAuth, which ends at the same token
        stored.save(update_fields=["digest"])
        self.client_works(token)

        visitor, self.asked = Visitor(person, admin.organization), f"the memories of {user}"
        own = [memory for memory in self.tenant.memories if memory.place.user == user]
        lines = [line for line in exported(visitor.post("my/memories/export/")) if line["type"] == "memory"]
        self.agree({line["id"] for line in lines}, self.stored_ids(own.__contains__))
        shown = [str(hit.record.uuid) for hit in visitor.page("my/memories/").context["hits"]]
        last = self.stored_ids(lambda memory: memory in own and not rules.replaced_by(self.tenant, memory))
        self.agree((set(shown) - last, len(shown)), (set(), min(len(last), 25)))
        memory = self.rng.choice(own if own and self.chance(0.6) else self.everyones)
        is_theirs = memory in own and not memory.expired
        self.agree(visitor.post(f"my/memories/{memory.id}/erase/").status_code, 200 if is_theirs else 404)
        if is_theirs:
            rules.remove(self.tenant, [version for version in memory.versions if version in own])
        self.check_storage()

        people.remove_person(admin, Membership.objects.get(person=person).id)
        token.revoked = True
        self.recall(actor=(token, {}))
        self.tally["owned"] += len(lines)

    def client_works(self, token):
        """Mostly in its team, where the levels of consent differ."""
        team = {"scope": "TEAM"}

        def actor():
            headers = {"user": token.user} if self.chance(0.15) else {}
            return token, headers | ({"repository": "ops"} if self.chance(0.3) else {})

        def held_in(space):
            held = [memory for memory in self.tenant.memories if memory.place.space is space]
            return self.rng.choice(held[-3:]) if held else None

        for named in (None, {"scope": "LOCAL"}, team):
            self.commit(named, actor())
        self.move_memory(held_in(token.home), team, actor())
        for named in (None, team):
            self.recall(named, actor())
        self.read(actor())
        for step in (self.supersede, self.retract, self.erase_one):
            step(held_in(token.home.parent), actor())

    # Review

    def set_review(self):
        reviewed = [space for space in self.tenant.spaces.values() if space.review]
        busy = [memory.place.space for memory in self.tenant.memories] or [self.tenant.root]
        space = self.rng.choice(reviewed if len(reviewed) > 3 else busy)
        space.review = not space.review
        self.control.ok("PATCH", f"/namespaces/{space.address}", {"review": space.review})

    def current_under_review(self):
        return {memory for memory in self.tenant.memories if memory.place.space.review and rules.is_current(memory)}

    def decide(self, author, proposal):
        """Nothing has changed yet, and only the right callers see and decide it. Says whether it was approved."""
        self.agree(author.role, "agent")
        recalled = self.control.recall(cross_scope=True, limit=100)["results"]
        self.agree({memory["id"] for memory in recalled}, self.stored_ids(rules.is_current))
        self.check_storage()
        spaces = [self.tenant.spaces[at["namespace"]] for at in (proposal, proposal["replaces"]) if at]
        verb = "approve" if self.chance(0.7) else "reject"
        others = self.working("agent", "auditor", "lead")
        for token in (self.rng.choice(others), self.rng.choice(self.working("lead") or others), next(iter(self.apis))):
            api, oversees = self.apis[token], all(map(rules.Request(self.tenant, token).oversees, spaces))
            if token.home is not author.home and not token.require_user:
                self.agree([seen["id"] for seen in api.ok("GET", "/proposals")["results"]], [proposal["id"]] * oversees)
            expected = 403 if token.role in ("agent", "auditor") else 200 if oversees else 404
            response = api.request("POST", f"/proposals/{proposal['id']}/{verb}")
            self.agree(response.status_code, expected, response.content)
            if expected == 200:
                break
        self.tally[verb] += 1
        return verb == "approve"

"""The things that the console's forms are about, each made when it is first named, and a colleague who changes them."""

from functools import cached_property

from django.contrib.auth.models import User

from memories.actions.health import settle
from memories.actions.health.report import HealthQuery, read_health
from orgtree.models import Invitation, Membership
from orgtree.people import actions as people
from orgtree.people.connections import connect
from orgtree.sign_in import codes, groups
from orgtree.tokens.actions import create_token
from tests.cast import Api
from tests.memories.actions.health.facts import conflict, copies
from tests.memories.uploads.steps import ROWS, Sent
from tests.sgm_site.console.sign_in.steps import App
from tests.sgm_site.console.visitors import PASSWORD, Visitor, browser
from tests.sgm_site.oauth import flow
from tests.sweeps import run_uploads


class Scene:
    def __init__(self, acme):
        self.acme, self.colleague, self.api = acme, acme.admin, acme.control.ok

    def __getitem__(self, name):
        """For `str.format_map`."""
        return getattr(self, name)

    def agent(self, name, workspace):
        token, secret = create_token(self.colleague, name, "agent", f"workspace:{workspace}")
        return Api(secret, str(token.id))

    def patch(self, path, **changes):
        return self.api("PATCH", path.format_map(self), changes)

    def post(self, path, **body):
        return self.api("POST", path.format_map(self), body)

    def renew_codes(self):
        codes.renew(self.admin.person)

    # People

    @cached_property
    def operator(self):
        return Visitor(User.objects.create_superuser("olga", password=PASSWORD), "acme")

    @cached_property
    def admin(self):
        return Visitor.of(self.acme, "ada", "admin")

    @cached_property
    def member(self):
        return Visitor.of(self.acme, "mia", "member", ["workspace:seo"], "dana")

    @cached_property
    def lead(self):
        return Visitor.of(self.acme, "lena", "lead", ["team:sales"])

    @cached_property
    def stranger(self):
        return type("Stranger", (), {"client": browser(), "url": staticmethod(str)})

    @cached_property
    def membership(self):
        return Membership.objects.get(person=self.member.person).id

    @cached_property
    def connection(self):
        return connect(people.enter(self.member.person, "acme")[1], "workspace:seo", "Notes", read_only=False).id

    @cached_property
    def consent(self):
        return flow.App.registered().url()

    @cached_property
    def link(self):
        return people.invite(people.enter(self.admin.person, "acme")[1], "Bea", "auditor")

    @cached_property
    def invitation(self):
        return self.link and Invitation.objects.get().id

    @cached_property
    def authenticator(self):
        return App(self.admin)

    @cached_property
    def mapping(self):
        groups.allow_groups(self.colleague, ["staff"])
        groups.map_group(self.colleague, "staff", "auditor", [])
        return groups.list_mappings(self.colleague)[0].id

    # Tokens, nodes and grants

    @cached_property
    def bot(self):
        return self.agent("bot", "seo")

    @cached_property
    def peer(self):
        return self.agent("peer", "lead")

    @cached_property
    def grant(self):
        return self.post("/grants", namespace="incident:7", node="team:sales", access="read")["id"]

    @cached_property
    def archived(self):
        return self.patch("/nodes/team:growth", archived=True)["address"]

    # Memories

    @cached_property
    def note(self):
        return self.bot.commit("Prefers tea", scope={"user": "dana"})["id"]

    @cached_property
    def pinned(self):
        return self.acme.control.commit("Mind the gap", pinned=True)["id"]

    @cached_property
    def retracted(self):
        return self.bot.retract({"id": self.note}) and self.note

    @cached_property
    def proposal(self):
        shared = self.bot.commit("Ship on Mondays", scope="TEAM")
        self.patch("/namespaces/team:growth", review=True)
        return self.bot.retract(shared)["id"]

    @cached_property
    def pair(self):
        """A team's note, and a later one of one workspace."""
        return [str(memory) for memory in conflict(self.peer, self.bot, old_scope="TEAM")]

    @cached_property
    def twins(self):
        return [str(memory) for memory in copies(self.bot, self.peer)]

    @cached_property
    def twins_in_team(self):
        return [str(memory) for memory in copies(self.bot, self.peer, scope="TEAM")]

    @cached_property
    def settlement(self):
        settle.keep_one(self.colleague, pair := conflict(self.peer, self.bot, old_scope="TEAM"), pair[1])
        return self.acme.events(action=settle.SETTLE)[-1].id

    @cached_property
    def question(self):
        self.patch("/settings", keep_missed_queries=True)
        self.bot.recall("where is the brand guide")
        return read_health(self.acme.control.caller, HealthQuery()).questions[0].id

    @cached_property
    def upload(self):
        sent = Sent(self.admin, ROWS)
        run_uploads()
        return sent

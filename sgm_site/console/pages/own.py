"""What is a person's own in a tenant: the clients that they connected and, for a member, their memories."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse, HttpResponseBase

from memories.actions.browse import Traits, browse
from memories.actions.counts import users_like
from memories.actions.erase import Receipt, erase_place, erase_proposal
from memories.actions.review import browse_proposed, find_proposed
from memories.places import NamedPlace
from orgtree.errors import Conflict, Forbidden
from orgtree.people import connections
from sgm_site.console.effects import Effect, loss
from sgm_site.console.forms import Searched, query_field
from sgm_site.console.page import FilterPage, FormPage, Page
from sgm_site.console.pages.erasing import EraseMemory, ErasingMany
from sgm_site.console.pages.export import named_download
from sgm_site.console.pages.tokens import Revoking
from sgm_site.console.site import public_url
from sgm_site.installation.client_examples import setup_steps


class MemberPage(Page):
    section = "own"

    def admit(self) -> None:
        if not self.caller.is_member:
            raise Forbidden(f"needs the member role, not {self.caller.role}")


class OwnFilter(Searched):
    query = query_field("Search by meaning and keyword")


class OwnMemories(MemberPage, FilterPage):
    template, title, form_class, action = "console/own.html", "My memories", OwnFilter, "browse"

    def results(self, **wanted: Any) -> dict[str, Any]:
        proposed, more_proposed = ([], None) if wanted else browse_proposed(self.caller, self.caller.user)
        listed = browse(self.caller, Traits(out_of_recall=True), **wanted)._asdict()
        return listed | {"known_as": self.caller.user, "proposed": proposed, "more_proposed": more_proposed}


class ExportOwn(MemberPage, FormPage):
    title, action, button = "Export my memories", "export", "Download"
    acts_once = False
    intro = "A JSON Lines file with the memories under your user, with their old versions and what waits for review."

    def submit(self) -> HttpResponseBase:
        if not users_like(self.caller, self.caller.user):
            raise Conflict("Nothing is stored under your user, so there is nothing to export.")
        return named_download(self.caller, self.caller.user)


class EraseOneOwn(MemberPage, EraseMemory):
    """A memory, or a proposal."""

    returns_to = ""

    def load(self, memory_id: UUID) -> None:
        self.proposal = find_proposed(self.caller, memory_id)
        if self.proposal:
            self.memory, self.versions, self.left = self.proposal.record, 0, []
        else:
            super().load(memory_id)

    def effects(self) -> None:
        """Who can read it is not for a member to list."""

    def submit(self, with_moved: bool = False) -> HttpResponse:
        if self.proposal:
            return self.show_receipt("Erased", erase_proposal(self.caller, self.kwargs["memory_id"]).event)
        return super().submit(with_moved)


class EraseAllOwn(MemberPage, ErasingMany):
    template, title = "console/form.html", "Erase my memories"
    intro = (
        "This erases all that is stored under your user in this tenant. What you shared with a team stays, under your "
        "name, and so do other memories that name you."
    )

    def erase(self, dry_run: bool) -> Receipt:
        return erase_place(
            self.caller, NamedPlace(levels={"user": self.caller.user}), cross_scope=True, dry_run=dry_run
        )


class Clients(Page):
    template, title, section = "console/clients.html", "My clients", "clients"

    def context(self) -> dict[str, Any]:
        return {
            "tokens": connections.own_connections(self.caller),
            "workspaces": connections.workspaces_to_connect(self.caller),
            "mcp_url": public_url(self.request, "/mcp"),
            "setup": setup_steps(public_url(self.request, "/").removesuffix("/")),
        }


class DisconnectClient(Revoking):
    title, section, button = "Disconnect", "clients", "Disconnect"
    intro = "The client stops at once. What it wrote is kept."

    def admit(self) -> None:
        """Anyone may end what they connected."""

    def load(self, token_id: UUID) -> None:
        self.token = connections.own_connection(self.caller, token_id)
        self.title += f" {self.token.name}"

    def effects(self) -> list[Effect]:
        return loss([self.token.name], f"its connection to {self.token.home.address}")

    def submit(self) -> HttpResponse:
        connections.disconnect(self.caller, self.token.id)
        return self.done(f"Disconnected {self.token.name}.")

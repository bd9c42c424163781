"""What is a person's own in a tenant: the clients that they connected and, for a member, their memories."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse, HttpResponseBase

from memories.actions.browse import Traits, browse
from memories.actions.erase import Receipt, erase_memory, erase_place
from memories.actions.tally import users_like
from memories.places import Naming
from orgtree.core.callers import Caller
from orgtree.core.errors import Conflict, Forbidden
from orgtree.people import connections
from sgm_site.console.forms import Searched, query_field
from sgm_site.console.page import FilterPage, FormPage, Page
from sgm_site.console.pages.erasing import Erasing
from sgm_site.console.pages.export import named_download
from sgm_site.console.pages.memories import ErasingMemory
from sgm_site.console.site import public_url


def _require_member(caller: Caller) -> None:
    if not caller.is_member:
        raise Forbidden(f"needs the member role, not {caller.role}")


class OwnFilter(Searched):
    query = query_field("Search by meaning and keyword")


class OwnMemories(FilterPage):
    template, title, section, form_class = "console/own.html", "My memories", "own", OwnFilter

    def admit(self) -> None:
        _require_member(self.caller)

    def results(self, **wanted: Any) -> dict[str, Any]:
        return browse(self.caller, Traits(), **wanted)._asdict() | {"known_as": self.caller.user}


class MemberFormPage(FormPage):
    section = "own"

    def require_role(self) -> None:
        _require_member(self.caller)


class ExportOwn(MemberFormPage):
    title, action, button = "Export my memories", "export", "Download"
    intro = "A JSON Lines file with all that is stored under your user, old versions included."

    def submit(self) -> HttpResponseBase:
        if not users_like(self.caller, self.caller.user):
            raise Conflict("Nothing is stored under your user, so there is nothing to export.")
        return named_download(self.caller, self.caller.user)


class EraseOneOwn(MemberFormPage, ErasingMemory):
    def submit(self) -> HttpResponse:
        return self.done(f"Erased. The receipt is {erase_memory(self.caller, self.memory_id).event}.", self.back())


class EraseAllOwn(MemberFormPage, Erasing):
    template, title = "console/form.html", "Erase my memories"
    intro = "This erases all that is stored under your user in this tenant. Other memories that name you stay."

    def erase(self, dry_run: bool) -> Receipt:
        return erase_place(self.caller, Naming(levels={"user": self.caller.user}), cross_scope=True, dry_run=dry_run)

    def show_receipt(self, message: str, event: UUID) -> HttpResponse:
        return self.done(f"{message}. The receipt is {event}.", self.back())


class Clients(Page):
    template, title, section = "console/clients.html", "My clients", "clients"

    def context(self) -> dict[str, Any]:
        return {
            "tokens": connections.own_connections(self.caller),
            "workspaces": connections.workspaces_to_connect(self.caller),
            "mcp_url": public_url(self.request, "/mcp"),
        }


class Disconnect(FormPage):
    title, section, action, button, dangerous = "Disconnect", "clients", "token.revoke", "Disconnect", True
    intro = "The client stops at once. What it wrote is kept."

    def require_role(self) -> None:
        """Anyone may end what they connected."""

    def load(self, token_id: UUID) -> None:
        self.token = connections.own_connection(self.caller, token_id)
        self.title += f" {self.token.name}"

    def submit(self) -> HttpResponse:
        connections.disconnect(self.caller, self.token.id)
        return self.done(f"Disconnected {self.token.name}.", self.back())

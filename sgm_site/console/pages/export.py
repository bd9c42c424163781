from django.http import HttpResponseBase
from django.utils import timezone

from memories.api.export import download
from orgtree.acting.audit import user_digest
from orgtree.callers import Caller
from sgm_site.console.forms import Form, one_of, selector
from sgm_site.console.names import require_known_user
from sgm_site.console.page import ReadingFormPage
from sgm_site.console.templatetags.trail import FINGERPRINT


def file_name(caller: Caller, what: str, extension: str, user: str = "") -> str:
    """It tells downloads apart, and holds no user's name."""
    whose = f"user-{user_digest(caller.tenant_id, user)[:FINGERPRINT]}" if user else ""
    team = caller.home.replace(":", "-") if caller.is_lead else ""
    parts = [caller.organization, team, what, whose, f"{timezone.now():%Y%m%d-%H%M%S}"]
    return f"{'-'.join(filter(None, parts))}.{extension}"


def named_download(caller: Caller, user: str) -> HttpResponseBase:
    response = download(caller, user)
    response["Content-Disposition"] = f'attachment; filename="{file_name(caller, "memories", "sgm.jsonl", user)}"'
    return response


class ExportForm(Form):
    whose = one_of(
        "Export",
        user="One user's memories, from every namespace that you oversee",
        everybody="All that you oversee: its tree, grants, namespaces and memories",
    )
    user = selector(required=False)

    def clean(self) -> None:
        self.require_only_if("user", self.cleaned_data.get("whose") == "user")


class ExportMemories(ReadingFormPage):
    open_to_leads = True
    title, section, form_class, button = "Export", "export", ExportForm, "Download"
    action, returns_to = "export", "overview"
    intro = (
        "A JSON Lines file with each memory's history, and without tokens. A whole file ends with a line of type "
        "“end”. The audit trail records who took it, and which memories it held."
    )

    def submit(self, whose: str, user: str) -> HttpResponseBase:
        if user:
            require_known_user(self.caller, user)
        return named_download(self.caller, user)

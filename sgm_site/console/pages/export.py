from django.http import HttpResponseBase

from memories.api.export import download
from orgtree.callers import Caller
from sgm_site.console.file_names import file_name
from sgm_site.console.forms import Form, one_of, selector
from sgm_site.console.names import require_known_user
from sgm_site.console.page import ReadingFormPage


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

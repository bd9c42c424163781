from django.http import HttpResponseBase

from memories.api.export import download
from sgm_site.console.forms import Form, one_of, selector
from sgm_site.console.page import ReadingFormPage


class ExportForm(Form):
    whose = one_of(
        "Export",
        user="One user's memories, from every namespace",
        everybody="The tenant: its tree, grants, namespaces and memories",
    )
    user = selector(required=False)

    def clean(self) -> None:
        self.require_only_if("user", self.cleaned_data.get("whose") == "user")


class Export(ReadingFormPage):
    title, section, form_class, button = "Export", "export", ExportForm, "Download"
    intro = (
        "A JSON Lines file with each memory's history, and without tokens. A whole file ends with a line of type "
        "“end”. The audit trail records who took it, and which memories it held."
    )

    def back(self) -> str:
        return self.url("overview")

    def submit(self, whose: str, user: str) -> HttpResponseBase:
        return download(self.caller, user)

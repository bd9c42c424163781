"""Importing a file: upload it, read its dry run, settle what is in doubt, and watch the worker."""

import hashlib
from dataclasses import asdict, replace
from typing import Any
from uuid import UUID

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import redirect

from memories.transfer.from_markdown import SourceName
from memories.transfer.readers.entries import Options, spelling
from memories.transfer.readers.folders import is_markdown
from memories.transfer.readers.plain import FIELDS, METADATA_KEY
from memories.uploads import actions as uploads
from memories.uploads.models import FILE_BYTES, NAME_CHARACTERS, Upload
from memories.uploads.report import Report
from orgtree.api import fields as api
from orgtree.workers import has_worker
from sgm_site.console.forms import Checked, Form, Suggesting, selector
from sgm_site.console.names import addresses
from sgm_site.console.page import FormPage, Page

NO_WORKER = "No worker is running"
NO_WORKER_ADVICE = "It goes on by itself once the operator starts a worker, beat and Redis."
SOURCE = "upload"  # of Markdown, since a browser does not say which folder a file came from
ENCODINGS = {
    "utf-8-sig": "UTF-8",
    "utf-16": "UTF-16 (Excel's “Unicode text”)",
    "cp1252": "Western European (Windows-1252)",
    "mac-roman": "Western European (Mac Roman)",
    "cp1250": "Central European (Windows-1250)",
    "cp1251": "Cyrillic (Windows-1251)",
    "cp1253": "Greek (Windows-1253)",
    "cp1254": "Turkish (Windows-1254)",
    "cp1255": "Hebrew (Windows-1255)",
    "cp1256": "Arabic (Windows-1256)",
    "cp932": "Japanese (Shift JIS)",
    "cp949": "Korean (EUC-KR)",
    "gb18030": "Simplified Chinese (GB 18030)",
    "cp950": "Traditional Chinese (Big5)",
    "utf-16-le": "UTF-16, little-endian, with no byte-order mark",
    "utf-16-be": "UTF-16, big-endian, with no byte-order mark",
    "utf-32": "UTF-32",
}
UNDECIDED = {"": "Leave those rows out"}
QUESTIONS = {
    "date_order": (
        "Dates that could be read in two ways",
        UNDECIDED
        | {
            "dmy": "Day first, as in 31/01/2026",
            "mdy": "Month first, as in 01/31/2026",
            "ymd": "Year first, as in 26/01/31",
        },
    ),
    "null_words": (
        "Cells such as NULL, N/A or -",
        UNDECIDED | {"blank": "Read them as empty", "text": "Read them as text"},
    ),
    "allow_blank_user": (
        "Rows with no user",
        UNDECIDED | {"yes": "Share them with all who can read their namespace"},
    ),
    "sync": (
        "It differs from an earlier import of this name and source",
        {
            "": "Leave those memories. If this is another file, give it another source above",
            "yes": "Update them: replace the edited sections, and retract the removed ones",
        },
    ),
}
YES_OR_NO = ("allow_blank_user", "sync")
LEFT_OUT = "-"


def _namespace(help_text: str) -> Checked:
    return Checked(api.Address(), required=False, widget=Suggesting(addresses), help_text=help_text)


class UploadForm(Form):
    file = forms.FileField(
        max_length=NAME_CHARACTERS,
        widget=forms.FileInput({"data-most-bytes": FILE_BYTES, "data-too-large": uploads.TOO_LARGE}),
        help_text=f"Up to {FILE_BYTES // 10**6} MB. For a larger file or a folder, use ./sgm import on the server.",
    )
    namespace = _namespace("Where rows that name none go. Leave it empty for an SGM export.")


class ChoicesForm(Form):
    """Asks about what is in doubt, and keeps asking about what has been settled, so that it can be changed."""

    namespace = _namespace("Where rows that name none go. An SGM export takes none.")

    def ask(self, chosen: Options, report: Report, of_markdown: bool) -> None:
        self._chosen, self.initial = chosen, {**self.initial, **asdict(chosen)}
        self.initial |= {option: "yes" if self.initial[option] else "" for option in YES_OR_NO}
        if "encoding" in report.doubts or chosen.encoding != Options.encoding:
            self.fields["encoding"] = forms.ChoiceField(choices=ENCODINGS, help_text=report.doubts.get("encoding", ""))
        if of_markdown:
            self._ask_about_markdown()
        for option, (label, answers) in QUESTIONS.items():
            if option in report.doubts or self.initial[option]:
                case = report.doubts.get(option, "")
                self.fields[option] = forms.ChoiceField(
                    label=label, choices=answers, required=False, widget=forms.RadioSelect, help_text=case
                )
        self._names = {_field_for(name): name for name in [*report.names, *chosen.renamed]}
        for field, name in self._names.items():
            self.fields[field] = forms.ChoiceField(label=f"The field “{name}”", choices=_meanings(name), required=False)
            self.initial[field] = (chosen.renamed[name] or LEFT_OUT) if name in chosen.renamed else ""

    def _ask_about_markdown(self) -> None:
        self.fields["namespace"].help_text = "Where the sections go."
        self.fields["source"] = Checked(
            SourceName(), help_text="The repository or folder that it is from. It tells files of one name apart."
        )
        self.fields["user"] = selector(required=False, help_text="Whose memories they are. Empty means nobody's.")
        self.fields["project"] = selector(required=False)

    def options_in(self, values: dict[str, Any]) -> Options:
        meanings = {name: values[field] for field, name in self._names.items() if values[field]}
        chosen = {name: value for name, value in values.items() if name not in self._names}
        chosen |= {option: bool(values.get(option)) for option in YES_OR_NO}
        renamed = {name: "" if meaning == LEFT_OUT else meaning for name, meaning in meanings.items()}
        return replace(self._chosen, renamed=renamed, **chosen)


def _field_for(name: str) -> str:
    """Not by position, which another tab's dry run could change."""
    return f"field_{hashlib.sha256(spelling(name).encode()).hexdigest()[:12]}"


def _meanings(name: str) -> dict[str, str]:
    others = {"": "Choose…", LEFT_OUT: "Leave it out", METADATA_KEY + name: "Keep it in the metadata"}
    return others | {field: f"Read it as {field}" for field in FIELDS}


class Import(FormPage):
    template, title, section, form_class = "console/import.html", "Import", "import", UploadForm
    action, button, open_to_leads = "import.upload", "Upload and check", True

    def prepare(self, form: Form) -> None:
        form.files = self.request.FILES

    def context(self) -> dict[str, Any]:
        return {"uploads": [(upload, _status(upload)) for upload in uploads.list_uploads(self.caller)]}

    def submit(self, file: UploadedFile, namespace: str) -> HttpResponse:
        upload_id = uploads.upload_file(self.caller, str(file.name), file.read(), Options(namespace, source=SOURCE))
        return redirect(self.url("upload", upload_id))


class UploadPage(FormPage):
    template, title, section, form_class = "console/upload.html", "Uploaded file", "import", ChoicesForm
    action, open_to_leads = "import", True

    def load(self, upload_id: UUID) -> None:
        self.upload = uploads.read_upload(self.caller, upload_id)
        self.report = Report(**self.upload.report)

    def prepare(self, form: Any) -> None:
        form.ask(Options(**self.upload.choices), self.report, is_markdown(self.upload.name))
        self.form: ChoicesForm = form

    def shown(self) -> dict[str, Any]:
        """A colleague may have checked it again, with other choices."""
        chosen = [f"{name}: {value}" for name, value in self.upload.choices.items() if value]
        return {
            "The dry run": self.report.failure or self.report.summary,
            "Problems": self.report.problems,
            "Choices": chosen,
        }

    def context(self) -> dict[str, Any]:
        return {"upload": self.upload, "report": self.report, "progress": _progress(self.upload)}

    def post(self, request: HttpRequest) -> HttpResponseBase:
        """A second press, or one in a tab that is behind, shows how things stand."""
        return super().post(request) if self.upload.awaits_decision else redirect(request.path)

    def submit(self, **values: Any) -> HttpResponse:
        dry = "import" not in self.request.POST
        if uploads.start_run(self.caller, self.upload.id, self.form.options_in(values), dry=dry) != dry:
            return self.done(
                "The last dry run had other choices or another role, so it is checked again.", self.request.path
            )
        return redirect(self.request.path)


class Progress(Page):
    """What the page of an upload asks while a worker has it."""

    http_method_names = ["get", "head"]

    def load(self, upload_id: UUID) -> None:
        self.upload = uploads.read_progress(self.caller, upload_id)

    def get(self, request: HttpRequest) -> HttpResponse:
        return JsonResponse(_progress(self.upload))


class Discard(FormPage):
    title, section, action = "Discard the upload", "import", "import.upload"
    button, dangerous, open_to_leads, returns_to = "Discard", True, True, "upload"
    intro = "The file and its report are deleted, and an import of it stops. What has been imported stays."

    def load(self, upload_id: UUID) -> None:
        self.upload = uploads.read_progress(self.caller, upload_id)

    def shown(self) -> dict[str, Any]:
        is_begun = not self.upload.dry
        return {"Its import": ("under way" if self.upload.is_under_way else "over") if is_begun else "not begun"}

    def submit(self) -> HttpResponse:
        uploads.discard_upload(self.caller, self.upload.id)
        return self.done("The upload is discarded.", self.url("import"))


def _progress(upload: Upload) -> dict[str, Any]:
    status = _status(upload)
    if upload.needs_worker:
        detail = NO_WORKER_ADVICE if status == NO_WORKER else "It starts when one is free."
    else:
        detail = f"{upload.steps_done:,} of {upload.steps:,} rows" if upload.steps else "Reading the file"
    percent = 100 * upload.steps_done // max(upload.steps, 1)
    return {"under_way": upload.is_under_way, "status": status, "detail": detail, "percent": percent}


def _status(upload: Upload) -> str:
    if upload.needs_worker:
        return "Waiting for a worker" if has_worker() else NO_WORKER
    if upload.is_under_way:
        return "Checking" if upload.dry else "Importing"
    return "Checked, and not imported yet" if upload.awaits_decision else "Ended"

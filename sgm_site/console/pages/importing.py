"""Importing a file: upload it, read its dry run, settle what is in doubt, and watch the worker."""

from typing import Any
from uuid import UUID

from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import redirect

from memories.uploads import actions as uploads
from memories.uploads.choices import Choices, is_markdown
from memories.uploads.models import Upload
from memories.uploads.presence import has_worker
from memories.uploads.report import Report
from sgm_site.console.forms import Form
from sgm_site.console.page import FormPage, Page
from sgm_site.console.pages.import_forms import ChoicesForm, UploadForm
from sgm_site.console.pages.tree import addresses

NO_WORKER = "No worker is running"
NO_WORKER_ADVICE = "It goes on by itself once the operator starts a worker, beat and Redis."


class Import(FormPage):
    template, title, section, form_class = "console/import.html", "Import", "import", UploadForm
    action, button, open_to_leads = "import.upload", "Upload and check", True

    def prepare(self, form: Form) -> None:
        form.files = self.request.FILES
        form.offer_addresses("namespace", addresses(self.caller))

    def context(self) -> dict[str, Any]:
        return {"uploads": [(upload, _status(upload)) for upload in uploads.list_uploads(self.caller)]}

    def submit(self, file: UploadedFile, namespace: str) -> HttpResponse:
        upload_id = uploads.upload_file(self.caller, str(file.name), file.read(), Choices(namespace))
        return redirect(self.url("upload", upload_id))


class UploadPage(FormPage):
    template, title, section, form_class = "console/upload.html", "Uploaded file", "import", ChoicesForm
    action, open_to_leads = "import", True

    def load(self, upload_id: UUID) -> None:
        self.upload = uploads.read_upload(self.caller, upload_id)
        self.report = Report(**self.upload.report)

    def prepare(self, form: Any) -> None:
        form.ask(Choices(**self.upload.choices), self.report, is_markdown(self.upload.name))
        if self.upload.awaits_decision:
            form.offer_addresses("namespace", addresses(self.caller))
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
        if uploads.start_run(self.caller, self.upload.id, self.form.choices_in(values), dry=dry) != dry:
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
    button, dangerous, open_to_leads = "Discard", True, True
    intro = "The file and its report are deleted, and an import of it stops. What has been imported stays."

    def load(self, upload_id: UUID) -> None:
        self.upload = uploads.read_progress(self.caller, upload_id)

    def shown(self) -> dict[str, Any]:
        is_begun = not self.upload.dry
        return {"Its import": ("under way" if self.upload.is_under_way else "over") if is_begun else "not begun"}

    def back(self) -> str:
        return self.url("upload", self.upload.id)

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

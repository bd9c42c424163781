"""What every page is built on. A page finds its caller, calls actions and shows their results; it holds no rules."""

from contextlib import nullcontext
from typing import Any, cast

from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import resolve, reverse
from django.utils.http import urlencode
from django.views import View

from orgtree.core import audit
from orgtree.core.callers import Caller
from orgtree.core.errors import NotFound, RateLimited, Refusal
from orgtree.core.tenancy import tenant_transaction
from orgtree.models import Role
from orgtree.people import actions as people
from sgm_site.console import private_filters
from sgm_site.console.forms import Form
from sgm_site.console.navigation import navigation
from sgm_site.console.site import site

LINKABLE = ("kind", "parent", "home", "node", "namespace")  # a link may fill these in, but no right or confirmation
MAX_URL = 8000  # what proxies commonly take
REFUSALS = {
    403: ("Not permitted", "Your role does not allow this, or the tenant is suspended."),
    404: ("Not found", "There is nothing here that you can see."),
}


class Page(View):
    """Under `t/<tenant>/`, it has a `tenant` and a `caller`."""

    http_method_names = ["get", "head", "post"]
    template = ""
    title = ""
    section = ""  # the sidebar's entry
    tenant: Any = None
    caller: Caller

    @property
    def person(self) -> User:
        return cast(User, self.request.user)

    def dispatch(self, request: HttpRequest, *args: Any, **arguments: Any) -> HttpResponseBase:
        try:
            if "tenant" in arguments:
                self.tenant, self.caller = people.enter(self.person, arguments.pop("tenant"))
                if request.session.get("tenant") != self.tenant.slug:
                    request.session["tenant"] = self.tenant.slug
            self.admit()
            self.load(**arguments)
            return super().dispatch(request)
        except Refusal as refusal:
            self.title, advice = REFUSALS.get(refusal.status, ("That cannot be done", refusal.message))
            response = self.show("console/refused.html", status=refusal.status, advice=advice)
            for name, value in refusal.headers.items():
                response[name] = value
            return response

    def admit(self) -> None:
        """Refuses early. The actions check again."""

    def load(self, *args: Any, **arguments: Any) -> None:
        """Reads what the URL names."""

    def context(self) -> dict[str, Any]:
        return {}

    def get(self, request: HttpRequest) -> HttpResponseBase:
        return self.show(**self.context())

    def show(self, template: str = "", /, status: int = 200, **context: Any) -> HttpResponse:
        frame = site.each_context(self.request) | {"title": self.title, "tenant": self.tenant}
        if self.person.is_authenticated:
            frame |= navigation(self.person, self.tenant, self.section)
        frame["can_change"] = bool(self.tenant) and self.caller.role == Role.CONTROL
        with tenant_transaction(self.tenant.pk) if self.tenant else nullcontext():
            return render(self.request, template or self.template, frame | context, status=status)

    def url(self, name: str, *arguments: object) -> str:
        """Of a page in this tenant."""
        return reverse(f"admin:{name}", args=[self.tenant.slug, *arguments])

    def done(self, message: str, url: str) -> HttpResponse:
        messages.success(self.request, message)
        return redirect(url)


class FormPage(Page):
    """A change. A refusal is shown on the form, which keeps what was typed."""

    template = "console/form.html"
    form_class: type[Form] = Form
    action = ""  # as the trail names it, for an auditor's attempt
    intro = ""
    button = "Save"
    dangerous = False

    def admit(self) -> None:
        with audit.acting(self.caller, self.action, about=filter(None, [self.kwargs.get("memory_id")])):
            self.caller.require_control()

    def initial(self) -> dict[str, Any]:
        return {}

    def prepare(self, form: Form) -> None:
        """Gives the form's pickers their choices."""

    def back(self) -> str:
        return self.url(self.section)

    def submit(self, *args: Any, **values: Any) -> HttpResponseBase:
        raise NotImplementedError

    def get(self, request: HttpRequest) -> HttpResponse:
        linked = {name: request.GET[name] for name in LINKABLE if name in request.GET}
        form = self.form_class(initial=self.initial() | linked)
        self.prepare(form)
        return self.show_form(form)

    def post(self, request: HttpRequest) -> HttpResponseBase:
        form = self.form_class(request.POST)
        self.prepare(form)
        if form.is_valid():
            try:
                return self.submit(**form.cleaned_data)
            except Refusal as refusal:
                form.refuse(refusal)
                if isinstance(refusal, RateLimited):
                    return self.show_form(form, status=refusal.status)
        return self.show_form(form, status=400)

    def show_form(self, form: Form, status: int = 200) -> HttpResponse:
        words = {"intro": self.intro, "button": self.button, "dangerous": self.dangerous, "back": self.back()}
        return self.show(status=status, form=form, **words | self.context())


class ReadingFormPage(FormPage):
    """A form that changes nothing, so auditors may send it too."""

    def admit(self) -> None:
        self.caller.require_oversight()


class FilterPage(Page):
    """A list with a form above it. The form is posted, and comes back as a URL with private values encrypted."""

    form_class: type[Form]

    def prepare(self, form: Form) -> None:
        """Gives the form's pickers their choices."""

    def results(self, *args: Any, **values: Any) -> dict[str, Any]:
        """The template's context. Its `next` is the following page's cursor."""
        raise NotImplementedError

    def post(self, request: HttpRequest) -> HttpResponse:
        form = self.bound(request.POST.dict())
        if form.is_valid():
            url = f"{request.path}?{self.query_string(form)}".removesuffix("?")
            if len(url) <= MAX_URL:
                return redirect(url)
            form.add_error(None, "These filters are too long together. Shorten one.")
        return self.show(status=400, form=form)

    def get(self, request: HttpRequest) -> HttpResponseBase:
        form = self.bound(private_filters.from_query_string(request))
        if form.is_valid():
            try:
                return self.respond(form)
            except RateLimited:
                raise  # no fault of the form's
            except Refusal as refusal:
                form.refuse(refusal)
        return self.show(status=400, form=form)

    def respond(self, form: Form) -> HttpResponseBase:
        context = self.results(**{name: value for name, value in form.cleaned_data.items() if value not in ("", None)})
        filters = self.query_string(form)
        if context.get("next"):
            context["next_url"] = "?" + "&".join(filter(None, [filters, urlencode({"cursor": context["next"]})]))
        return self.show(form=form, filters=filters, paged=bool(form.data.get("cursor")), **context)

    def bound(self, data: dict[str, str]) -> Form:
        form = self.form_class(data)
        self.prepare(form)
        return form

    def query_string(self, form: Form) -> str:
        given = {name: form.data[name] for name in form.fields if name != "cursor" and form.data.get(name)}
        return private_filters.to_query_string(self.request, given)


class NoSuchPage(Page):
    def get(self, request: HttpRequest) -> HttpResponse:
        if resolve(f"{request.path_info}/").url_name:
            return redirect(request.get_full_path(force_append_slash=True))
        raise NotFound("no such page")

    post = get

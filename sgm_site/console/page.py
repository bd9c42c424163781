"""What every page is built on. A page finds its caller, calls actions and shows their results; it holds no rules."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple, cast

from django.contrib import messages
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import redirect, render
from django.urls import resolve, reverse
from django.utils.http import urlencode
from django.views import View

from memories.actions.expire import uncover_replaced
from orgtree.acting import audit
from orgtree.acting.guards import lock_tenant
from orgtree.acting.tenancy import tenant_transaction
from orgtree.callers import Caller
from orgtree.errors import NotFound, RateLimited, Refusal
from orgtree.people import actions as people
from sgm_site.console import private_filters, stale
from sgm_site.console.effects import LOSES, Effect
from sgm_site.console.forms import Form, in_words
from sgm_site.console.navigation import navigation
from sgm_site.console.one_time_keys import changed_nothing
from sgm_site.console.site import bare_page, site

LINKABLE = ("kind", "parent", "home", "node", "namespace")  # a link may fill these in, but no right or confirmation
PAGING = ("cursor", "offset")
MAX_URL = 8000  # what proxies commonly take
REFUSALS = {
    403: ("Not permitted", "Your role does not allow this, the tenant is suspended, or your team is archived."),
    404: ("Not found", "There is nothing here that you can see."),
}
GONE = "Nothing was done", "This has changed since you saw it: it is gone, or you can no longer see it."


class Page(View):
    """Under `t/<tenant>/`, it has a `tenant` and a `caller`."""

    http_method_names = ["get", "head", "post"]
    template = ""
    title = ""
    section = ""  # the sidebar's entry
    returns_to = ""  # a page with the same URL arguments; by default the section
    action = "read"  # as the trail names a refused attempt
    open_to_leads = False  # its actions keep a lead within its subtree
    not_found = ""  # advice in place of the usual
    acts_once = True  # a repeated POST is told that it was done already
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
            about = filter(None, [arguments.get("memory_id")])
            with audit.acting(self.caller, self.action, about) if self.tenant else nullcontext():
                self.admit()
            with self.handling():
                return self.load(**arguments) or super().dispatch(request)
        except Refusal as refusal:
            self.title, advice = REFUSALS.get(refusal.status, ("That cannot be done", in_words(refusal)))
            if refusal.status == 404 and request.POST.get(stale.FIELD):
                self.title, advice = GONE
            if refusal.status == 404 and self.tenant:
                advice = self.not_found or advice
            if not self.person.is_authenticated:
                return bare_page(self.title, advice, refusal.status, refusal.headers)
            response = self.show("console/refused.html", status=refusal.status, advice=advice)
            for name, value in refusal.headers.items():
                response[name] = value
            return response

    def admit(self) -> None:
        """Refuses early. The actions check again."""

    def handling(self) -> AbstractContextManager[None]:
        return nullcontext()

    def load(self, *args: Any, **arguments: Any) -> HttpResponse | None:
        """Reads what the URL names. If there is nothing to show or act on, it may give the answer itself."""

    def context(self) -> dict[str, Any]:
        return {}

    def get(self, request: HttpRequest) -> HttpResponseBase:
        return self.show(**self.context())

    def show(self, template: str = "", /, status: int = 200, **context: Any) -> HttpResponse:
        frame = site.each_context(self.request) | {"view": self, "title": self.title, "tenant": self.tenant}
        if self.person.is_authenticated:
            frame |= navigation(self.person, self.tenant, self.section)
        frame["can_change"] = bool(self.tenant) and self.caller.manages
        frame["sees_tenant"] = bool(self.tenant) and self.caller.sees_tenant
        with tenant_transaction(self.tenant.pk) if self.tenant else nullcontext():
            return render(self.request, template or self.template, frame | context, status=status)

    def url(self, name: str, *arguments: object) -> str:
        """Of a page in this tenant."""
        return reverse(f"admin:{name}", args=[self.tenant.slug, *arguments])

    def back(self) -> str:
        return reverse(f"admin:{self.returns_to}", kwargs=self.kwargs) if self.returns_to else self.url(self.section)

    def done(self, message: str, url: str = "") -> HttpResponse:
        transaction.on_commit(lambda: messages.success(self.request, message))  # it can still be refused until then
        return redirect(url or self.back())


class OversightPage(Page):
    """It changes nothing, so auditors may use it too."""

    def admit(self) -> None:
        (self.caller.require_overseer if self.open_to_leads else self.caller.require_oversight)()


class PageWithForm(Page):
    form_class: type[Form] = Form

    def get_form(self, data: Any = None, initial: dict[str, Any] | None = None) -> Form:
        form = self.form_class(data, initial=initial)
        if self.tenant:
            form.offer_choices(self.caller)
        self.prepare(form)
        return form

    def prepare(self, form: Any) -> None:
        """Fits the form to what the page has loaded."""


class Preview(NamedTuple):
    """What a change would do. It is confirmed only while its `facts` hold, which should include the form's values."""

    facts: stale.Facts
    warning: str = ""
    button: str = "Confirm"
    template: str = ""  # by default the form again, below the warning
    context: Mapping[str, Any] = {}
    effects: list[Effect] | None = None  # which must hold too


class FormPage(PageWithForm):
    """A change. A refusal is shown on the form, which keeps what was typed. So is a change to what it had `shown`."""

    template = "console/form.html"
    intro = ""
    button = "Save"
    dangerous = False

    def admit(self) -> None:
        (self.caller.require_manager if self.open_to_leads else self.caller.require_control)()

    def handling(self) -> AbstractContextManager[None]:
        has_view = any(map(self.request.POST.get, (stale.FIELD, stale.PREVIEW_FIELD)))
        return self.in_one_transaction() if self.tenant and has_view else nullcontext()

    @contextmanager
    def in_one_transaction(self) -> Iterator[None]:
        """What was shown is read again, compared and changed."""
        uncover_replaced(self.caller.tenant_id)  # a read would otherwise do this, and lock shelves out of order
        with audit.acting(self.caller, self.action):
            self.lock()
            yield

    def lock(self) -> None:
        """Keeps others from changing what was shown."""
        lock_tenant(self.caller)

    def initial(self) -> dict[str, Any]:
        return {}

    def shown(self) -> stale.Facts:
        """What the person decides by. A form whose `initial` holds only suggestions returns nothing."""
        return {name: value for name, value in self.initial().items() if name in self.form_class.base_fields}

    def effects(self) -> list[Effect] | None:
        """Who gains or loses, if that is known before anything is typed. Otherwise a `preview` tells."""
        return None

    def preview(self, *args: Any, **values: Any) -> Preview | None:
        """For values that must be confirmed before they are submitted."""
        return None

    def submit(self, *args: Any, **values: Any) -> HttpResponseBase:
        raise NotImplementedError

    def get(self, request: HttpRequest) -> HttpResponseBase:
        linked = {name: request.GET[name] for name in LINKABLE if name in request.GET}
        return self.show_form(self.get_form(initial=self.initial() | linked))

    def post(self, request: HttpRequest) -> HttpResponseBase:
        return self.attempt(request.POST, lambda form: self.hold_back(form) or self.submit(**form.cleaned_data))

    def attempt(self, data: QueryDict, step: Callable[[Form], HttpResponseBase]) -> HttpResponseBase:
        form = self.get_form(data)
        if form.is_valid():
            try:
                return step(form)
            except Refusal as refusal:
                form.refuse(refusal)
                if isinstance(refusal, RateLimited):
                    return self.show_form(form, status=refusal.status)
        return self.show_form(form, status=400)

    def hold_back(self, form: Form) -> HttpResponse | None:
        """The page that a valid form gets instead of being submitted, if any."""
        facts = self.with_effects(self.shown(), self.effects())
        if changes := self.changes_to(facts):
            # The changed fields get their present values, so that sending the form again undoes nothing.
            initial, typed = self.initial(), {field.name: field.value() for field in form}
            form = self.get_form(initial=typed | {change.name: initial.get(change.name) for change in changes})
            return self.show_form(form, 409, **self.as_shown(facts, changes))
        if (preview := self.preview(**form.cleaned_data)) is None:
            return None
        if not (previewed := self.request.POST.get(stale.PREVIEW_FIELD)):
            return self.show_preview(form, preview, [])
        changes = stale.compare(previewed, self.with_effects(preview.facts, preview.effects))
        return self.show_preview(form, preview, changes) if changes else None

    def changes_to(self, facts: stale.Facts) -> list[stale.Difference]:
        return stale.compare(self.request.POST.get(stale.FIELD, ""), facts)

    def with_effects(self, facts: stale.Facts, effects: list[Effect] | None) -> stale.Facts:
        """Whoever is about to lose something must not put that off for good by issuing tokens."""
        return dict(facts) | {
            f"Who {verb} {what}": stale.Drifting(who) if self.dangerous and verb == LOSES else who
            for who, verb, what in effects or ()
        }

    def as_shown(self, facts: stale.Facts, changes: list[stale.Difference], field: str = stale.FIELD) -> dict[str, Any]:
        """The context of `parts/shown.html`."""
        changed_nothing(self.request)
        labels = {field.name: str(field.label) for field in self.form_class()}
        labelled = [change._replace(name=labels.get(change.name, change.name)) for change in changes]
        return {field: stale.pack(facts, changes), "changes": labelled}

    def show_preview(self, form: Form, preview: Preview, changes: list[stale.Difference]) -> HttpResponse:
        context = {"warning": preview.warning, "button": preview.button, **preview.context}
        context |= {} if preview.effects is None else {"effects": preview.effects}
        context |= self.as_shown(self.with_effects(preview.facts, preview.effects), changes, stale.PREVIEW_FIELD)
        return self.show_form(form, 409 if changes else 200, preview.template, **context)

    def show_form(self, form: Form, status: int = 200, template: str = "", **context: Any) -> HttpResponse:
        words = {"intro": self.intro, "button": self.button, "dangerous": self.dangerous, "back": self.back()}
        words["repeatable"], effects = not self.acts_once, self.effects()
        if stale.FIELD not in context:
            # A form that comes back with a fault or a preview still holds the values of the view that it was opened on.
            context[stale.FIELD] = form.is_bound and self.request.POST.get(stale.FIELD)
            if not context[stale.FIELD] and ((facts := self.shown()) or effects is not None):
                context[stale.FIELD] = stale.pack(self.with_effects(facts, effects))
        return self.show(template, status=status, form=form, **words | {"effects": effects} | self.context() | context)


class ReadingFormPage(OversightPage, FormPage):
    acts_once = False


class FilterPage(OversightPage, PageWithForm):
    """A list with a form above it. The form is posted, and comes back as a URL with private values encrypted."""

    acts_once = False

    def results(self, *args: Any, **values: Any) -> dict[str, Any]:
        """The template's context. Its `next` is the following page's cursor, or its offset."""
        raise NotImplementedError

    def post(self, request: HttpRequest) -> HttpResponse:
        form = self.get_form(request.POST.dict())
        if form.is_valid():
            url = f"{request.path}?{self.query_string(form)}".removesuffix("?")
            if len(url) <= MAX_URL:
                return redirect(url)
            form.add_error(None, "These filters are too long together. Shorten one.")
        return self.show(status=400, form=form)

    def get(self, request: HttpRequest) -> HttpResponseBase:
        form = self.get_form(private_filters.from_query_string(request))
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
        if following := context.get("next"):
            position = urlencode({"offset" if isinstance(following, int) else "cursor": following})
            context["next_url"] = "?" + "&".join(filter(None, [filters, position]))
        return self.show(form=form, filters=filters, paged=any(map(form.data.get, PAGING)), **context)

    def query_string(self, form: Form) -> str:
        given = {name: form.data[name] for name in form.fields if name not in PAGING and form.data.get(name)}
        return private_filters.to_query_string(self.request, given)


class NoSuchPage(Page):
    def get(self, request: HttpRequest) -> HttpResponse:
        if resolve(f"{request.path_info}/").url_name:
            return redirect(request.get_full_path(force_append_slash=True))
        raise NotFound("no such page")

    post = get

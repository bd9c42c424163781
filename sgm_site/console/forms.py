"""Forms whose fields are checked by the API's own, so that both doors take the same input."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, time
from typing import Any

from django import forms
from django.forms.utils import flatatt
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.text import capfirst
from rest_framework import serializers

from memories import limits
from memories.serializers.requests import Tags
from orgtree.api import fields as api
from orgtree.callers import Caller
from orgtree.errors import Denial, Refusal

QUERY_CHARACTERS = 1000  # it must fit in a URL once encrypted

Source = Callable[[Caller], Iterable[Any]]  # gives a widget's options, or their labels by value


def in_words(refusal: Refusal) -> str:
    """For people: a message for programs begins with the names of its fields, or is no sentence."""
    if _is_by_field(refusal):
        return " ".join(problem for problems in refusal.fields.values() for problem in problems)
    return f"{capfirst(refusal.message)}." if refusal.status in (429, 503) else refusal.message


def _is_by_field(refusal: Refusal) -> bool:
    return any(refusal.message.startswith(f"{name}: ") for name in refusal.fields)


class Form(forms.Form):
    def refuse(self, refusal: Refusal) -> None:
        """People may read their tenant's trail, so a denial's real reason is no secret from them."""
        if isinstance(refusal, Denial):
            self.add_error(None, f"Not permitted: {refusal.reason.replace('cross_scope', 'the cross-scope right')}.")
        elif _is_by_field(refusal):
            visible = {field.name for field in self.visible_fields()}
            for name, problems in refusal.fields.items():
                self.add_error(name if name in visible else None, forms.ValidationError(problems))
        else:
            self.add_error(None, self._with_labels(in_words(refusal), refusal.fields))

    def _with_labels(self, message: str, names: Iterable[str]) -> str:
        """Of a message that ends by listing the fields at fault."""
        labels = [f"“{self[name].label}”" if name in self.fields else name.replace("_", " ") for name in names]
        return message.replace(f"{', '.join(names)}.", f"{', '.join(labels)}.")

    def require_only_if(self, name: str, chosen: bool) -> None:
        """For a field that belongs to a choice: neither an empty one nor an ignored one may widen that choice."""
        if name in self.cleaned_data and bool(self.cleaned_data[name]) != chosen:
            self.add_error(name, f"Name the {name}." if chosen else "Your choice above does not use this. Empty it.")

    def offer_choices(self, caller: Caller) -> None:
        """Fits the form to whoever opens it in a tenant."""
        for field in self.fields.values():
            if source := getattr(field.widget, "source", None):
                found = source(caller)
                field.widget.options = found.items() if isinstance(found, Mapping) else [(it, it) for it in found]

    def offer(self, name: str, options: Iterable[tuple[object, str]]) -> None:
        self.fields[name].widget.options = options

    def offer_addresses(self, name: str, addresses: Iterable[str]) -> None:
        self.offer(name, [(address, address) for address in addresses])


class Checked(forms.CharField):
    def __init__(self, check: serializers.Field, **options: Any) -> None:
        super().__init__(**options)
        self.check = check

    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        try:
            return self.check.run_validation(text.replace("\r\n", "\n")) if text else text
        except serializers.ValidationError as error:
            raise forms.ValidationError([str(problem) for problem in error.detail]) from None

    def prepare_value(self, value: Any) -> Any:
        return value.isoformat(" ").removesuffix("+00:00") if isinstance(value, datetime) else value


class TagList(Tags):
    def to_internal_value(self, data: Any) -> list[str]:
        return super().to_internal_value([tag.strip() for tag in data.split(",") if tag.strip()])


class Picker(forms.Widget):
    """A select. Django's renders a template for each option, which is too slow for thousands."""

    options: Iterable[tuple[object, str]] = ()

    def __init__(self, source: Source | None = None, blank: str = "Choose…") -> None:
        super().__init__()
        self.source, self.blank = source, blank

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        options = {"": self.blank} | {str(key): label for key, label in self.options}
        chosen = str(value or "")
        options.setdefault(chosen, chosen)
        rows = ((key, " selected" if key == chosen else "", label) for key, label in options.items())
        listed = format_html_join("", '<option value="{}"{}>{}</option>', rows)
        return format_html('<select name="{}"{}>{}</select>', name, flatatt(attrs or {}), listed)


class Suggesting(forms.TextInput):
    options: Iterable[tuple[object, str]] = ()

    def __init__(self, source: Source | None = None) -> None:
        super().__init__()
        self.source = source

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        field = super().render(name, value, {**(attrs or {}), "list": f"{name}-list", "autocomplete": "off"}, renderer)
        listed = format_html_join("", '<option value="{}">', ((key,) for key, _ in self.options))
        return format_html('{}<datalist id="{}-list">{}</datalist>', field, name, listed)


def hinted(placeholder: str) -> forms.TextInput:
    return forms.TextInput({"placeholder": placeholder, "autocomplete": "off"})


def optional_text(**options: Any) -> Checked:
    return Checked(api.Text(), required=False, **options)


def optional_choice(values: Iterable[str], blank: str = "Any", **options: Any) -> forms.ChoiceField:
    choices = [("", blank), *((value, value) for value in values)]
    return forms.ChoiceField(choices=choices, required=False, **options)


def optional_time(*, kind: type[api.Time] = api.Time, end_of_day: bool = False, **options: Any) -> Checked:
    check = kind(date_means=time.max if end_of_day else time.min)
    return Checked(check, required=False, empty_value=None, widget=hinted("YYYY-MM-DD"), **options)


def expiry_field() -> Checked:
    return optional_time(label="Expires", help_text="A date, or a date and time, in UTC. Empty means never.")


def selector(**options: Any) -> Checked:
    """A name taken exactly as typed, so that spaces alone are an error and not the same as none."""
    return Checked(api.Selector(), strip=False, widget=hinted(""), **options)


def one_of(label: str, **choices: str) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, choices=choices, widget=forms.RadioSelect)


def query_field(placeholder: str) -> Checked:
    return Checked(api.Text(QUERY_CHARACTERS), required=False, widget=hinted(placeholder))


class Paged(Form):
    cursor = Checked(api.Id(), required=False, widget=forms.HiddenInput)


class Searched(Paged):
    """A listing goes on from a cursor, and a ranking from an offset."""

    offset = forms.IntegerField(required=False, min_value=0, max_value=limits.RANKED_OFFSET, widget=forms.HiddenInput)


class Dated(Form):
    """A filter with the fields `since` and `until`."""

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and since > until:
            self.add_error("until", "This is before Since, so nothing could match.")


class Confirmation(Form):
    confirm = Checked(api.Text(), widget=hinted(""))

    def expect(self, slug: str) -> None:
        self.fields["confirm"].label = f"Type {slug} to confirm"
        self._slug = slug

    def clean_confirm(self) -> str:
        if self.cleaned_data["confirm"] != self._slug:
            raise forms.ValidationError(f"That is not {self._slug}.")
        return self._slug

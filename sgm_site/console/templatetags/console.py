import json
import re
from datetime import datetime
from difflib import SequenceMatcher
from typing import Any

from django import template
from django.contrib.humanize.templatetags.humanize import intcomma
from django.forms import BoundField
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.http import urlencode
from django.utils.text import Truncator
from django.utils.timesince import timesince

from memories.actions.recalling.loading import Hit
from orgtree.addresses import kind_of
from orgtree.models import Token
from orgtree.people.roles import with_article

COMPARED = 1000  # characters; the comparison's cost grows with the square of this
_PIECES = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|\w+(?:[.,:]\d+)*|.", re.DOTALL)  # unspaced scripts by the character

register = template.Library()
register.filter(with_article)
register.filter("number", intcomma)


@register.simple_tag(takes_context=True)
def at(context: template.Context, name: str, *arguments: object, **query: str) -> str:
    """The URL of a page in the current tenant."""
    url = reverse(f"admin:{name}", args=[context["tenant"].slug, *arguments])
    return f"{url}?{urlencode(query)}" if query else url


@register.simple_tag
def icon(name: str) -> str:
    return format_html('<span class="material-symbols-outlined" aria-hidden="true">{}</span>', name)


@register.filter
def address(text: object) -> str:
    return format_html('<span class="address {}">{}</span>', kind_of(str(text)), text)


@register.filter
def match_nothing(hits: list[Hit]) -> bool:
    return {hit.match for hit in hits} == {"none"}


@register.filter
def moment(value: datetime) -> str:
    return format_html('<time datetime="{}">{}</time>', value.isoformat(), f"{value:%Y-%m-%d %H:%M:%S}")


@register.filter
def ago(value: datetime | None) -> str:
    if value is None:
        return "never"
    words = "just now" if (timezone.now() - value).total_seconds() < 60 else f"{timesince(value, depth=1)} ago"
    return format_html('<time datetime="{}" title="{}">{}</time>', value.isoformat(), f"{value:%F %T} UTC", words)


@register.filter
def token_status(token: Token) -> str:
    if token.revoked_at:
        return "revoked"
    if token.expires_at and token.expires_at <= timezone.now():
        return "expired"
    return "stopped" if getattr(token, "stopped_because", None) else "live"


@register.filter
def chosen(field: BoundField) -> str:
    """What was typed, or the words of the choice that was made."""
    return dict(getattr(field.field, "choices", ())).get(field.value(), field.value())


@register.filter
def pretty(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


@register.filter
def differing_from(text: str, other: str) -> str:
    """The text, with the words marked that the other lacks."""
    ours, theirs = (_PIECES.findall(Truncator(each).chars(COMPARED)) for each in (text, other))
    matcher = SequenceMatcher(str.isspace, list(map(str.casefold, ours)), list(map(str.casefold, theirs)))
    runs = ((change, "".join(ours[start:stop])) for change, start, stop, *_ in matcher.get_opcodes())
    return format_html_join("", "{}", ((run if change == "equal" else _marked(run),) for change, run in runs))


def _marked(run: str) -> str:
    return format_html("{}<mark>{}</mark>{}", *run.partition(run.strip())) if run.strip() else run

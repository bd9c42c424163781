import re
from difflib import SequenceMatcher

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.text import Truncator

register = template.Library()

CHARACTERS = 1000  # the comparison's cost grows with the square of this
_PIECES = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|\w+(?:[.,:]\d+)*|.", re.DOTALL)  # unspaced scripts by the character


@register.filter
def differing_from(text: str, other: str) -> str:
    """The text, with the words marked that the other lacks."""
    ours, theirs = (_PIECES.findall(Truncator(each).chars(CHARACTERS)) for each in (text, other))
    matcher = SequenceMatcher(str.isspace, list(map(str.casefold, ours)), list(map(str.casefold, theirs)))
    runs = ((change, "".join(ours[start:stop])) for change, start, stop, *_ in matcher.get_opcodes())
    return format_html_join("", "{}", ((run if change == "equal" else _marked(run),) for change, run in runs))


def _marked(run: str) -> str:
    return format_html("{}<mark>{}</mark>{}", *run.partition(run.strip())) if run.strip() else run

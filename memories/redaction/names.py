"""Finds credentials by the name that they are given, as in `DB_PASSWORD=…`, `"api_key": "…"` or a header.

The same names fill code and prose. So the looser the name and its setting, the more the value must look like a secret.
"""

import re
import string
from collections.abc import Iterator
from typing import NamedTuple

from memories.redaction import values
from memories.redaction.formats import Secret

# How a name ends, in snake case. The first that fits gives the kind.
_ENDINGS = {
    "": r"(?:page|next|continuation|cursor|sync|idempotency|request|[cx]srf|atl|key|design)_?token"
    r"|\b(?:(?:has|is|use|show|forgot|reset|change|require)_?password|oldpwd|nopasswd)",
    "aws_secret_key": r"secret_?access_?key",
    "azure_storage_key": r"account_key",
    "password": r"pass(?:word|wd|phrase)|(?:\b|_)pwd|(?:db|sql|pg|redis|smtp|mail|ftp|ssh|ldap|admin|root|user|auth"
    r"|store|key|proxy|default|require|mongo|postgres|wifi)_?(?:pass|pw)",
    "authorization": r"authorization",
    "secret": r"secret|token|(?:\b|_)auth|(?:api|secret|access|private|signing|encryption|master|app|auth|client"
    r"|service|subscription|openai|stripe)_?key(?:_base)?",
}
_WHICH = r"(?:_?\d|_(?:prod(?:uction)?|staging|dev|test|live|old|new))?"
_KINDS = {kind: re.compile(f"(?:{ending}){_WHICH}$") for kind, ending in _ENDINGS.items()}
_NAME_CHARACTERS, _NAME_LENGTH = string.ascii_letters + string.digits + "_.-", 60

_QUOTE = r"""\\{0,3}["'`]"""
_ASSIGNMENT = re.compile(
    rf"""(?:pass(?:word|wd|phrase)?|pwd?|secret|token|key(?:_base)?|auth(?:orization)?){_WHICH}(?P<sign>
        (?:{_QUOTE}\]?|\*\*)?[ \t]{{0,40}}+
        (?::[ ]?str(?:ing)?[ ]?=|:=|=>|=(?!=)|:(?![:=])|\uff1a)(?:\*\*[ ])?[ \t]{{0,40}}
        | ["']?\r?\n[ ]{{1,40}}value:[ ] | >(?=[^<\s]{{1,200}}</) | [ ]  # YAML's variables; XML; an option
    )""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_QUOTED = re.compile(rf"""b?({_QUOTE})((?:(?!\1)(?:\\.|[^\\\n]))*+)\1(?!\w)|[“「]([^”」\n]{{1,200}})[”」]""")
# A connection string's value, a blank to fill in, or else all up to a space, a closing quote or tag, the next
# parameter, or a script that is written without spaces.
_BARE = re.compile(
    r"""(?<==)(?:\{[^{}\n]{1,200}\}(?=;)|[^\s;="']++(?:[ ][^\s;="']++){1,5}+(?=;[A-Z][\w ]{0,30}=))
    |<[\w -]{1,60}>
    |(?:(?![;&,?][A-Za-z][\w .-]{0,30}=|\\[nr"]|</|["'`](?![A-Za-z\d]))[^\s\u0530-\u2021\u2027-\U0010ffff])*+""",
    re.VERBOSE,
)
_NO_VALUE = re.compile(r"(?<= )[A-Z_]{3,60}=[^=\s]|(?<==)`\w{1,60} ")  # the next variable; a command's output
_SCHEME = re.compile(r"(?:bearer|basic|token|bot|api-?key) +", re.IGNORECASE)
_LINE_START, _LINE_END = re.compile(r"(?:\A|\n)[ \t]*(?:- )?\Z"), re.compile(r"[ \t]*(?:#|\r?\n|\Z)")
# Each with a word that it needs.
_IN_COMMANDS = {
    "curl ": re.compile(r"""curl [^\n|;]{0,200}?(?<= )(?:-u|--user) ?["']?[\w.@-]{0,100}:([^\s"'`]++)"""),
    "mysql": re.compile(r"""mysql\w{0,5} [^\n|;]{0,200}?(?<= )-p["']?(?![\d:]++\s)([^\s"'`]{4,}+)"""),
    "IDENTIFIED ": re.compile(r"IDENTIFIED (?:WITH \w{1,40} )?BY '([^'\n]++)'"),
}
_BEARER = re.compile(r"Bearer ([\w.~+/-]{16,}(?<!\.)=*)", re.ASCII)


class _Name(NamedTuple):
    text: str
    start: int
    sign: str  # what stands between it and its value
    value_start: int


def named_secrets(text: str) -> Iterator[Secret]:
    names = [name for match in _ASSIGNMENT.finditer(text) if (name := _name_of(text, match))]
    # A bare value ends before the next name, so no part of the text is read twice.
    for name, limit in zip(names, [*(name.start for name in names[1:]), len(text)], strict=False):
        if secret := _value_of(text, name, limit):
            yield secret
    for word, pattern in _IN_COMMANDS.items():
        for match in pattern.finditer(text) if word in text else ():
            if values.is_literal(match[1]):
                yield Secret(*match.span(1), "password")
    for match in _BEARER.finditer(text):
        if values.is_random(match[1]):
            yield Secret(*match.span(1), "authorization")


def secret_in_field(name: str, value: str, at: int = 0) -> Secret | None:
    """For a value that is known whole: one of metadata, or one between quotes, which begins `at` there."""
    kind = _kind_of(name[-_NAME_LENGTH:])
    start = scheme.end() if kind == "authorization" and (scheme := _SCHEME.match(value)) else 0
    if not kind or not values.is_literal(value[start:]):
        return None
    if start:
        is_secret = values.is_strong(value[start:]) or values.is_generated(value[start:], shortest=6)
    elif _is_chosen(name, kind):
        is_secret = not values.is_label(value, name)
    else:
        is_everyday_word = name.lower() in ("token", "secret", "auth", "authorization")
        is_secret = values.is_generated(value, shortest=12 if is_everyday_word else 6)
    return Secret(at + start, at + len(value), kind) if is_secret else None


def _kind_of(name: str) -> str:
    words = re.sub(r"(?<=[a-z\d])(?=[A-Z])|[-. ]", "_", name).lower()
    return next((kind for kind, ending in _KINDS.items() if ending.search(words)), "")


def _is_chosen(name: str, kind: str) -> bool:
    """By a person, so that it may be a plain word."""
    return kind == "password" or name.endswith(("_SECRET", "SECRET_KEY"))


def _name_of(text: str, assignment: re.Match[str]) -> _Name | None:
    end, sign = assignment.start("sign"), assignment["sign"]
    before = text[max(end - _NAME_LENGTH, 0) : end]
    name = before[len(before.rstrip(_NAME_CHARACTERS)) :]
    start = end - len(name)
    is_sql = name == "PASSWORD" and text.startswith("'", assignment.end())
    if sign == " " and not (name.startswith("--") or is_sql or text.endswith("ENV ", 0, start)):
        return None
    # Part of a variable that is read, of a file's name, or of a URL's user.
    if text.endswith(("$", "${", "/"), 0, start) and sign.startswith(":"):
        return None
    return _Name(name, start, sign, assignment.end()) if _kind_of(name) else None


def _value_of(text: str, name: _Name, limit: int) -> Secret | None:
    start = name.value_start
    if _NO_VALUE.match(text, start):
        return None
    if quoted := _QUOTED.match(text, start):
        return secret_in_field(name.text, quoted[quoted.lastindex or 0], quoted.start(quoted.lastindex or 0))
    start += text.startswith(("'", '"'), start) and name.sign == "="  # one that is never closed
    scheme = _SCHEME.match(text, start) if _kind_of(name.text) == "authorization" else None
    bare = _BARE.match(text, scheme.end() if scheme else start, limit)
    if not bare or not values.is_literal(bare[0].rstrip("),")) or values.is_expression(bare[0]):
        return None
    before = text[max(name.start - 200, 0) : name.start]
    closing = "".join(
        end for begin, end in (("(", ")"), ("[", "]"), ("{", "}")) if before.rfind(begin) > before.rfind(end)
    )
    value = text[start : bare.end()].rstrip(f".,;:?{closing}" + "&" * (bare.end() == limit < len(text)))
    secret = secret_in_field(name.text, value, start)
    return secret if secret and (scheme or _is_meant_as_written(text, name, value, before)) else None


def _is_meant_as_written(text: str, name: _Name, value: str, before: str) -> bool:
    """A value with no quotes may also be a variable, a type, or the next word of a sentence."""
    end, starts_line = name.value_start + len(value), bool(_LINE_START.search(before))
    is_variable = values.is_variable(value.rstrip(")]}"))
    if name.sign == "=":
        if before.endswith(("?", "&", ";")):
            return True
        in_call = before.rfind("(") > before.rfind(")") or (starts_line and before.endswith(" "))
        if not in_call or text[end : end + 1] not in ("", ",", ")", "\n"):
            return name.text.isupper() or not (is_variable and re.search("[_.]", value))
        return not is_variable and (name.text.isupper() or values.is_strong(value))
    if name.sign == ">" or name.sign.endswith("value: ") or before.endswith("ENV "):
        return True
    if is_variable or values.is_strong(value):
        return not is_variable
    # A line of YAML, or a variable that is set as one would be.
    is_listed = starts_line and "\n" in before + text[end : end + 2]
    is_setting = name.sign.strip() == ":" and (name.text.isupper() or is_listed)
    return is_setting and bool(_LINE_END.match(text, end)) and not values.is_remark(value)

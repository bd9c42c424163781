"""Replaces well-known credentials in a text. It goes by format alone, so hashes, UUIDs and URLs stay whole.

Every pattern takes linear time: a run that can fail after it is read is bounded, or cannot hold another start.
"""

import re
from typing import NamedTuple

from memories import limits


class Redacted(NamedTuple):
    text: str
    kinds: list[str]


class _Format(NamedTuple):
    kind: str
    signs: tuple[str, ...]  # the pattern runs only on a text that holds one of these, which most texts do not
    pattern: re.Pattern[str]  # the group `kept` is what leads up to the secret


def _format(kind: str, signs: str, secret: str, after: str = "") -> _Format:
    return _Format(kind, tuple(signs.split()), re.compile(f"(?P<kept>{after})(?:{secret})", re.ASCII | re.DOTALL))


def _token(kind: str, prefixes: str, rest: str) -> _Format:
    """A token that starts a word, or follows an escape such as \\n or %3D."""
    # It looks behind after the prefix, since `re` searches far faster for a pattern that starts with plain text.
    start = r"{0}(?:(?<![A-Za-z0-9]{0})|(?<=\\[nrt]{0})|(?<=%[0-9A-Fa-f]{{2}}{0}))"
    starts = "|".join(start.format(re.escape(prefix)) for prefix in prefixes.split())
    return _format(kind, prefixes, f"(?:{starts})(?:{rest})")


_KEY_LABEL = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_BASE64 = r"(?:[A-Za-z0-9+/=]|\\/)"
# What stands between a key's lines: in code, JSON, a quotation, a diff or a numbered listing too.
_GAP = r"""(?:[\s"'`>#,*]|\\+[nr]|[+-]\s|(?<=\n)-(?!-)|\d{1,6}[\t:|])*+"""
_KEY_HEADER = r"(?:Proc-Type|DEK-Info|Version|Comment): [^\r\n\\]{0,100}"
_KEY_BODY = f"(?:{_GAP}{_KEY_HEADER}){{0,5}}+(?:{_GAP}{_BASE64}{{16,}}+)++"
_KEY_END = f"(?:(?!-----).)*+-{{5,6}}END {_KEY_LABEL}"
_NOT_A_WORD = r"(?![A-Z]?[a-z]{2,15}\b)"
_KEY_CUT_OFF = rf"""(?:{_GAP}{_NOT_A_WORD}{_BASE64}{{1,15}}+(?=[\r\n"'\u2026]|\.\.\.|\Z))?"""
# A sentence that only names the BEGIN and END lines holds no key.
_KEY = rf"-----BEGIN {_KEY_LABEL}(?:{_KEY_BODY}(?:{_KEY_END}|{_KEY_CUT_OFF})|(?:[\r\n]|\\[nr]){_KEY_END})"

_NOT_A_PLACEHOLDER = r"(?!(?:\[redacted:\w{1,30}\]|\*{1,30}|\$[A-Z_]{1,60}|\$?\{\{?[\w.]{1,60}\}\}?|%s)@)"
_AT_HOST = r"(?=@(?!sha256:))"

_FORMATS = [
    _format("private_key", "-----BEGIN", _KEY),
    _token("private_key", "AGE-SECRET-KEY-1", "[A-Z0-9]{58,}"),
    _token("sgm_token", "sgm_", "[0-9a-f]{48,}"),
    _token("aws_access_key", "AKIA ASIA", "[A-Z0-9]{16}(?![A-Za-z0-9])"),
    _format(
        "aws_secret_key",
        "ccess_key ccessKey CCESS_KEY",
        "[A-Za-z0-9+/]{40}(?![A-Za-z0-9+/])",
        after=r"""(?i:secret_?access_?key)[\s"'\\:=]{1,12}""",
    ),
    _format("azure_storage_key", "AccountKey=", "[A-Za-z0-9+/]{86}==", after="AccountKey="),
    _token("google_api_key", "AIza", r"[\w-]{35,}"),
    _token("google_oauth_secret", "GOCSPX- ya29.", r"[\w-]{28,}"),
    _token("github_token", "ghp_ gho_ ghu_ ghs_ ghr_", "[A-Za-z0-9]{36,}"),
    _token("github_token", "github_pat_", r"[A-Za-z0-9]{22}\w{30,}"),
    _token("gitlab_token", "glpat- glrt- gldt-", r"[\w-]{20,}(?:\.\w{2}\.\w{9})?"),
    _token("slack_token", "xoxb- xoxp- xoxa- xoxr- xoxs- xoxe- xapp-", r"\d[A-Za-z0-9-]{15,}"),
    _format(
        "slack_webhook", "hooks.slack.com", "[A-Za-z0-9]{20,}", after=r"hooks\.slack\.com/services/(?:\w{8,14}/){2}"
    ),
    _token("stripe_key", "sk_live_ sk_test_ rk_live_ rk_test_ whsec_", "[A-Za-z0-9]{20,}"),
    _token("anthropic_key", "sk-ant-", r"[a-z]{3,5}\d\d-[\w-]{20,}"),
    _token("openai_key", "sk-", r"(?:proj|svcacct|admin)-[\w-]{32,}|[A-Za-z0-9]{32,}"),
    _token("huggingface_token", "hf_", "[A-Za-z0-9]{34,}"),
    _token("npm_token", "npm_", "[A-Za-z0-9]{36,}"),
    _token("pypi_token", "pypi-AgE", r"[\w-]{50,}"),
    _token("sendgrid_key", "SG.", r"[\w-]{22}\.[\w-]{43,}"),
    _token("digitalocean_token", "dop_v1_ doo_v1_", "[0-9a-f]{64,}"),
    _token("vault_token", "hvs.", r"[\w-]{24,}"),
    _token("jwt", "eyJ", r"(?<![_-]eyJ)[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{16,}"),
    # Digits and then a delimiter are a port. A password may hold an @, or else a character that ends a host.
    _format(
        "url_password",
        "://",
        rf"""{_NOT_A_PLACEHOLDER}(?!\d+[,;)\]'|])[^\s/?#"<>]+{_AT_HOST}""",
        after=r"""://[^\s:/?#"<>\[]*+:""",
    ),
    _format(
        "url_password",
        "://",
        rf"""{_NOT_A_PLACEHOLDER}(?!\d*[/\\?#,;)\]'|]|[$\{{])[^\s@"<>]{{1,128}}+{_AT_HOST}""",
        after=r"""://[^\s:/?#@"<>\[]*+:""",
    ),
]
_BY_SIGN = [(sign, known) for known in _FORMATS for sign in known.signs]


def redact(text: str, limit: int = limits.CONTENT) -> Redacted:
    redacted = _replace(text, r"\g<kept>[redacted:{kind}]")
    # A marker can be longer than its secret. What is stored must stay within the limit, to be sent or imported again.
    return _replace(text, r"\g<kept>*") if len(text) <= limit < len(redacted.text) else redacted


def _replace(text: str, marker: str) -> Redacted:
    kinds = set()
    for known in dict.fromkeys([known for sign, known in _BY_SIGN if sign in text]):
        text, found = known.pattern.subn(marker.format(kind=known.kind), text)
        if found:
            kinds.add(known.kind)
    return Redacted(text, sorted(kinds))

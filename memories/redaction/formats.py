"""Finds credentials by their own shape: vendors' tokens, private keys, and the passwords of URLs.

Every pattern takes linear time: a run that can fail after it is read is bounded, or cannot hold another start.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple
from urllib.parse import urlsplit

from memories.redaction.values import is_placeholder, is_random, is_words

LINE_BREAK = "\n\0"  # between the lines of a key that is given as a list; no stored text has a NUL


class Secret(NamedTuple):
    start: int
    end: int
    kind: str


class Format(NamedTuple):
    kind: str
    signs: tuple[str, ...]  # the pattern runs only on a text that holds one of these, which most texts do not
    pattern: re.Pattern[str]  # the group `body`, if there is one, is the part that a vendor draws at random
    fits: Callable[[str], bool] = lambda body: not is_words(body)

    def find(self, text: str) -> Iterator[Secret]:
        for match in self.pattern.finditer(text):
            if "body" not in self.pattern.groupindex or self.fits(match["body"]):
                yield Secret(*match.span("secret"), self.kind)


def _format(kind: str, signs: str, secret: str, after: str = "") -> Format:
    return Format(kind, tuple(signs.split()), re.compile(f"{after}(?P<secret>{secret})", re.ASCII | re.DOTALL))


def _token(kind: str, prefixes: str, rest: str) -> Format:
    """A token that starts a word, or follows an escape such as \\n or %3D."""
    # It looks behind after the prefix, since `re` searches far faster for a pattern that starts with plain text.
    start = r"{0}(?:(?<![A-Za-z0-9]{0})|(?<=\\[nrt]{0})|(?<=%[0-9A-Fa-f]{{2}}{0}))"
    starts = "|".join(start.format(re.escape(prefix)) for prefix in prefixes.split())
    return _format(kind, prefixes, f"(?:{starts})(?P<body>{rest})")


_KEY_LABEL = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_BASE64 = r"(?:[A-Za-z0-9+/=]|\\/)"
# What stands between a key's lines: in code, JSON, a quotation, a diff or a numbered listing too.
_GAP = r"""(?:[\s\0"'`>#,*]|\\+[nr]|[+-]\s|(?<=\n)-(?!-)|\d{1,6}[\t:|])*+"""
_KEY_HEADER = r"(?:Proc-Type|DEK-Info|Version|Comment): [^\r\n\\]{0,100}"
_KEY_BODY = f"(?:{_GAP}{_KEY_HEADER}){{0,5}}+(?:{_GAP}{_BASE64}{{16,}}+)++"
_KEY_END = f"(?:(?!-----).)*+-{{5,6}}END {_KEY_LABEL}"
_NOT_A_WORD = r"(?![A-Z]?[a-z]{2,15}\b)"
_KEY_CUT_OFF = rf"""(?:{_GAP}{_NOT_A_WORD}{_BASE64}{{1,15}}+(?=[\r\n"'\u2026]|\.\.\.|\Z))?"""
_KEY_IN_OTHER_GAPS = rf"(?:[\r\n]|\\[nr])(?=(?:(?!-----).){{0,500}}?{_BASE64}{{16}}){_KEY_END}"
# With no line of base64 between them, the BEGIN and END lines hold no key.
_KEY = rf"-----BEGIN {_KEY_LABEL}(?:{_KEY_BODY}(?:{_KEY_END}|{_KEY_CUT_OFF})|{_KEY_IN_OTHER_GAPS})"

_JWT_TAIL = r"(?:\.[\w-]++){0,2}"
_SLACK_HOOK = r"hooks\.slack(?:-gov)?\.com/"

PRIVATE_KEY = _format("private_key", "-----BEGIN", _KEY)
_FORMATS = [
    PRIVATE_KEY,
    _token("private_key", "AGE-SECRET-KEY-1", "[A-Z0-9]{58,}"),
    _token("sgm_token", "sgm_", "(?:oauth_|refresh_)?[0-9a-f]{48,}"),
    _token("bedrock_key", "ABSK bedrock-api-key-", "[A-Za-z0-9+/]{60,}={0,2}"),
    _token("aws_access_key", "AKIA", "[A-Z0-9]{16}(?![A-Za-z0-9])"),
    _token("aws_access_key", "ASIA", "[A-Z2-7]{16}(?![A-Za-z0-9])")._replace(fits=is_random),  # it also begins words
    _format("aws_access_key", "ASIA", r"ASIA[A-Z0-9]{16}\b", after=r"""(?i:access[_ -]?key[_ -]?id)[ "'\\:=]{1,12}"""),
    _format(
        "aws_secret_key",
        "ccess_key ccessKey CCESS_KEY ccess-key ccess_Key",
        "[A-Za-z0-9+/]{40}(?![A-Za-z0-9+/])",
        after=r"""(?i:secret[_-]?access[_-]?key)[\s"'\\:=]{1,12}""",
    ),
    _format("azure_storage_key", "AccountKey", "[A-Za-z0-9+/]{86}==", after=r"""AccountKey[\s"'\\:=]{1,12}"""),
    _token("google_api_key", "AQ.", r"Ab8[\w-]{20,}|[\w-]{40,}"),
    _token("google_api_key", "AIza", r"[\w-]{35,}"),
    _token("google_oauth_secret", "GOCSPX- ya29.", r"[\w-]{28,}"),
    _token("github_token", "ghs_", rf"(?:\d{{1,20}}_|[A-Za-z0-9.]{{1,30}}_eyJ)[\w-]{{12,}}+{_JWT_TAIL}"),
    _token("github_token", "ghp_ gho_ ghu_ ghs_ ghr_", "[A-Za-z0-9]{36,}"),
    _token("github_token", "github_pat_", r"[A-Za-z0-9]{22}\w{30,}"),
    _token("gitlab_token", "glcbt-", rf"(?:\w{{1,5}}_)?eyJ[\w-]{{8,}}+{_JWT_TAIL}"),
    _token(
        "gitlab_token",
        "glpat- glrt- glrtr- gldt- glptt- glcbt- gloas- glft- glffct- glimt- glagent- glsoat- glwt- GR1348941",
        r"[\w-]{20,}(?:\.\w{2}\.\w{9}|\.[0-9a-z]{9}\b)?",
    ),
    _token("slack_token", "xoxb- xoxp- xoxa- xoxr- xoxs- xoxe- xoxc- xapp- xwfp-", r"\d[A-Za-z0-9-]{15,}"),
    _format(
        "slack_webhook",
        "hooks.slack",
        "[A-Za-z0-9]{16,}",
        after=rf"{_SLACK_HOOK}(?:services|triggers|workflows/\w{{1,24}})/(?:\w{{1,24}}/){{2}}",
    ),
    # One whose path has other parts than those.
    _format(
        "slack_webhook",
        "hooks.slack",
        "(?![A-Z0-9]{1,24}/)[A-Za-z0-9+/]{43,}+",
        after=f"{_SLACK_HOOK}(?:services|triggers|workflows)/",
    ),
    _format("discord_webhook", "/api/webhooks/", r"[\w-]{60,}", after=r"discord(?:app)?\.com/api/webhooks/\d{1,24}/"),
    _token("stripe_key", "sk_live_ sk_test_ rk_live_ rk_test_ whsec_", "[A-Za-z0-9]{20,}"),
    _token("anthropic_key", "sk-ant-", r"[a-z]{3,5}\d\d-[\w-]{20,}"),
    _token("openai_key", "sk-", r"(?:proj|svcacct|admin)-[\w-]{32,}|[A-Za-z0-9]{32,}"),
    _token("huggingface_token", "hf_", "[A-Za-z0-9]{34,}"),
    _token("npm_token", "npm_", "[A-Za-z0-9]{36,}"),
    _token("pypi_token", "pypi-AgE", r"[\w-]{50,}"),
    _token("sendgrid_key", "SG.", r"[\w-]{22}\.[\w-]{43,}"),
    _token("digitalocean_token", "dop_v1_ doo_v1_ dor_v1_", "[0-9a-f]{64,}"),
    _token("vault_token", "hvs. hvb. hvr.", r"[\w-]{24,}"),
    _token("openrouter_key", "sk-or-v1-", "[0-9a-f]{64,}"),
    _token("groq_key", "gsk_", "[A-Za-z0-9]{48,}"),
    _token("xai_key", "xai-", "[A-Za-z0-9]{70,}"),
    _token("perplexity_key", "pplx-", "[A-Za-z0-9]{48,}"),
    _token("langsmith_key", "lsv2_", "(?:pt|sk)_[0-9a-f]{32}_[0-9a-f]{10,}"),
    _token("docker_token", "dckr_pat_ dckr_oat_", r"[\w-]{27,}"),
    _token("supabase_key", "sb_secret_", r"[\w-]{31,}"),
    _token("supabase_key", "sbp_", "[0-9a-f]{40,}"),
    _token("atlassian_token", "ATATT3", r"[\w=-]{100,}"),
    _token("shopify_token", "shpat_ shpca_ shppa_ shpss_", "[0-9a-fA-F]{32,}"),
    _token("jwt", "eyJ", r"(?<![_-]eyJ)[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{16,}"),
]
_BY_SIGN = [(sign, known) for known in _FORMATS for sign in known.signs]

# It ends at a space, a quote, or a script that is written without spaces.
_URL = re.compile(r"""://((?:(?!://|\\[nrt"])[^\s"<>`\u0530-\U0010ffff])++)""")
_USER = re.compile(r"[\w.~%+@$!{}\\-]*+:")
_HOST = re.compile(r"(?:[\w.${}%-]++|\[[\w:.%]++\])(?::[\w${}]++)?(?![@:]\w)|(?=/)|\Z")
_VARIABLE_PORT = re.compile(r":(?:\$?\{\w+\}|\$[A-Z_]+|port|PORT)(?=/)")
_PAST_THE_HOST = re.compile(r"[,;|]|[?&]\w{1,40}=")
_DATABASE = re.compile(r"(?:postgres(?:ql)?|mysql|mariadb|mongodb|rediss?|amqps?|mssql)(?:\+\w+)?\Z")


def shaped_secrets(text: str) -> Iterator[Secret]:
    for known in dict.fromkeys([known for sign, known in _BY_SIGN if sign in text]):
        yield from known.find(text)
    for url in _URL.finditer(text):
        if span := _password_in(url[1], scheme=text[max(url.start() - 30, 0) : url.start()]):
            yield Secret(url.start(1) + span[0], url.start(1) + span[1], "url_password")


def _password_in(rest: str, scheme: str) -> tuple[int, int] | None:
    """`rest` follows the ://. People leave @, # and / unescaped, so the password may reach past a parser's host."""
    if not (user := _USER.match(rest)) or (first := rest.find("@", user.end())) < 0:
        return None
    if user[0].startswith("git@") or _is_address(rest[:first], scheme):
        return None
    past = _PAST_THE_HOST.search(rest, first)
    ats = (at.start() for at in re.finditer("@", rest[: past.start() if past else None]) if at.start() >= first)
    hosts = {at: host[0] for at in ats if (host := _HOST.match(rest, at + 1))}
    end = next((at for at, host in hosts.items() if re.search(r"\.|:\d+$", host)), max(hosts, default=0))
    password = rest[user.end() : end]
    if is_placeholder(password) or hosts[end].startswith("sha256:") or not (hosts[end] or _DATABASE.search(scheme)):
        return None
    return user.end(), end


def _is_address(before_at: str, scheme: str) -> bool:
    """Whether a URL is complete before its first @, which is then part of its path or of the text after it."""
    if scheme.endswith("file"):
        return True
    try:
        url = urlsplit("//" + re.split(r"[,;|')\]]", _VARIABLE_PORT.sub(":1", before_at), maxsplit=1)[0])
        if not url.port or url.netloc == before_at:
            return False
    except ValueError:
        return False
    # In `postgres://app:2024/x@db` the digits are no port, since a database's name has no @.
    return not _DATABASE.search(scheme) or bool(_PAST_THE_HOST.search(before_at))

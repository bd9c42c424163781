"""Tells a credential from what is written in its place: words, a placeholder, or code that reads it from elsewhere."""

import re

_WORD = re.compile(r"[A-Z]?[a-z\d]{1,20}|[A-Z\d]{1,20}|(?:[A-Z]?[a-z]{3,15})++\d{0,4}")
_CAMEL_CASE = re.compile(r"(?:[A-Z]?[a-z]{2,15}+){3,}+\d{0,4}")
_PIECES = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_UNSPEAKABLE = re.compile(r"[^aeiouy\d]{6}|^[^aeiouy\d]{4,}$|q[^ul\d]|[jvx][^aeiouycpt\d]", re.IGNORECASE)

_CREDENTIAL = r"(?:pass(?:word|wd|phrase)?|pwd?|token|api[-_]?key)"
_PLACEHOLDER = re.compile(
    rf"""
    # Nothing, or a mask.
    \W*+ | x+ | 0+ | (?:\w{{1,12}}[-_])?x{{3}}[x_.-]*+ | .*(?:\*\*\*|\.\.\.|…|•) | .*\[redacted:.*
    # A template's blank, or a shell's variable.
    | \[.*\] | <.*> | \{{[^;]*\}} | \([a-z ]+\) | __\w+__ | @\w+@ | %\w+% | (?:%(?:\(\w+\))?[sv]\W?)+ | &(?:lt|\#x3C);.*
    | .*(?:\$\{{|\{{\{{|<%=).* | (?:\$\(|\#\{{).*
    | \\?\$(?:env:\w+|\d|(?-i:[A-Z_][A-Z\d_]*+|[a-z_]++\d?|[a-z]++(?:[A-Z][a-z]++)++))
    # Words that ask for one.
    | (?:your|insert|enter|replace|example|sample|dummy|fake|placeholder)[-_ ][a-z_ -]* | your[a-z]*{_CREDENTIAL}
    | [a-z_ -]*[-_ ]here | (?:my|the|some|db|user|new|old)?[-_]?{_CREDENTIAL} | user(?:name)?
    | (?-i:[A-Z_]*(?:PASS(?:WORD|WD|PHRASE)?|PWD|SECRET|TOKEN|KEY))
    | (?:change|replace)[-_ ]?(?:me|it|this)[a-z_ -]* | example | placeholder | redacted | masked | hidden | todo | tbd
    # A flag or a type.
    | true | false | yes | no | on | off | none | null | nil | n/a | undefined | unset | empty | required | optional
    | str(?:ing)?\??
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_ELSEWHERE = re.compile(
    r"""
    [a-z][a-z\d+]*://.* | (?:arn|env|file|vault|ssm|secrets?|keyring|ref):.+ | ENC[(\[].* | projects/[\w-]+/secrets/.+
    | (?:~|\.\.?)/[\w./-]+ | /(?:[a-z_.-]+|Users)(?:/[\w.-]+)* | [A-Z]:\\.* | (?:secrets?|kv)/[\w./#-]+
    | (?:os|process|env|ENV|self|this|settings|config|conf|cfg|secrets|var|args|request|import)\.[\w.!?]+
    """,
    re.VERBOSE,
)
# A call or a subscript, as far as the first space.
_EXPRESSION = re.compile(
    r"""[(\[@:*&]?[a-z_]\w*+(?:\.[A-Za-z_]\w*+)++[(\[].*
    |[A-Za-z_][\w.]{5,}+\((?:[a-z_.=()]*[(),])?
    |[@:*&]?[A-Za-z_][A-Za-z_.:]++\d{0,3}
        (?:[(\[](?:(?:\w*+=|[bfr])?["'].*|[\w.,:=*"'()\[\]-]*[(\[)\]},;]|[A-Za-z_.]*+)|<[A-Z]\w*+>[,;]?)
    |[(\[{][A-Za-z_.(\[{]*+,?""",
    re.VERBOSE,
)
_VARIABLE = re.compile(
    r"(?![A-Z][a-z]\w*\d$)[@:*&]{0,2}[A-Za-z_](?:[A-Za-z_.:]|->)*+\d?|[a-z]\w*+\.[A-Za-z_.]++"
    r"|[\w.]+(?:Key|Token)(?:[A-Z][a-z]+)?"
)
_SECRET_WORD = re.compile(r"pass(?:word|wd|phrase)?|pwd?|secrets?|token|key|cred(?:ential)?s?|hash(?:ed)?|auth|env")
# A date, a ticket, an address, a measure or an algorithm.
_NOTATION = re.compile(
    r"""\d{1,4}[-/.]\d\d?[-/.]\d.* | [A-Z]{2,10}-\d+ | \#\d+ | [\w.+-]+@[\w-]+\.[a-z.]+ | \d[\dA-Z+-]{0,6}-[a-z-]+
    | v\d[\d.]* | \$[\d.]+(?:/[a-z]+)? | 0x[\da-fA-F]{40}
    | (?i:1password|base64|utf-?8|oauth2|(?:argon2|pbkdf2|(?:scram-)?sha-?\d|aes-?\d|md5)[\w-]{0,8})""",
    re.VERBOSE,
)
_SENTENCE = re.compile(
    r"^[A-Z][a-z]* \D*$|[^ -~]|[.:?]$|\b(?:the|an?|is|are|be|to|of|in|on|at|by|for|from|not?|and|or|see|ask|as|too|same"
    r"|your|must|set|use|password|characters|required|invalid)\b"
)
_STOCK = ("postgres", "root", "guest", "test", "default")  # what tutorials and fresh installations use
_REMARK = re.compile(r".{0,5}|[a-z-]+(?:ed|ing|ly|less|tion|own|ory)|(?:[A-Z][a-z]+)+|[A-Za-z_]+(?:\.[A-Za-z_]+)+")


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(value))


def is_literal(value: str) -> bool:
    """It neither stands in for a secret nor says where one is."""
    return not (is_placeholder(value) or _ELSEWHERE.fullmatch(value))


def is_expression(value: str) -> bool:
    return bool(_EXPRESSION.fullmatch(value))


def is_variable(value: str) -> bool:
    """A name in code that says what it holds, such as `user.passwordHash`."""
    pieces = _PIECES.findall(value) if _VARIABLE.fullmatch(value) else ()
    return len(pieces) > 1 and any(_SECRET_WORD.fullmatch(piece.lower()) for piece in pieces)


def is_label(value: str, name: str) -> bool:
    """What a form or a schema says of a password, or the field's own name again."""
    if " " in value.strip():
        return bool(_SENTENCE.search(value))
    is_foreign_word = value.isalpha() and not value.isascii() and not name.isupper()
    return is_foreign_word or value in _STOCK or _plain(value) == _plain(name)


def is_remark(value: str) -> bool:
    """A word that says something of a password, such as `rotated`, or names a type."""
    return bool(_REMARK.fullmatch(value) or _NOTATION.fullmatch(value))


def is_strong(value: str) -> bool:
    """Neither a word nor a name in code would be written so."""
    if len(value) < 6 or _NOTATION.fullmatch(value):
        return False
    return bool(re.search(r"\d|\w[!@#$%^&*+]", value)) or is_random(value)


def is_generated(value: str, shortest: int) -> bool:
    """By a service, as a key or token is."""
    if len(value) < shortest or re.search(r"[^!-~]|[\[\]{},]|&\w+=", value) or _NOTATION.fullmatch(value):
        return False
    if re.search(r"[a-z]{24}", value) or (len(value) >= 16 and sum(map(str.isdigit, value)) >= 8):
        return True
    return is_random(value) or not all(run.isalpha() or run.isdigit() for run in re.findall(r"[A-Za-z\d]{6,}", value))


def is_words(text: str) -> bool:
    """A slug, a name in code or a row of x, which a token that is drawn at random all but never is."""
    parts = re.split(r"[-_.]+", text.strip("-_."))
    if len(parts[-1]) > 3 and not parts[-1].strip("xX"):
        return True
    if len(parts) == 1:
        return bool(_CAMEL_CASE.fullmatch(text)) and not text.islower() and not is_random(text)
    return all(map(_WORD.fullmatch, parts)) and not is_random(text)


def is_random(text: str) -> bool:
    """Letters and digits change places often, or the letters could not be spoken."""
    for part in re.findall(r"[A-Za-z\d]{8,}", text):
        pieces = _PIECES.findall(part)
        if (len(pieces) > 3 and len(part) < 3.5 * len(pieces)) or any(map(_UNSPEAKABLE.search, pieces)):
            return True
    return False


def _plain(name: str) -> str:
    return re.sub(r"[-_. ]", "", name).lower()

"""Finds the files that memories name and this checkout lacks. When in doubt, it takes a file to be there."""

import json
import os
import re
import time
from collections import deque

from sgm_client.repository import Repository

SECONDS = 0.3
MOST_FOR_A_MEMORY = 3
LONGEST_PATH = 160

_ENDINGS = (
    "bash|cfg|cjs|conf|css|csv|dart|erb|exs|go|gradle|graphql|hpp|html|ini|ipynb|java|jsx|kt|lua|md|mdc|mdx|mjs|php|"
    "proto|py|pyi|rb|rst|scala|scss|svelte|swift|tf|toml|ts|tsx|txt|vue|xml|yaml|yml"
)
# These also end the names of products, sites and attributes, such as Node.js, docs.rs and response.json.
_DOUBTFUL_ENDINGS = "c|cc|cpp|cs|ex|h|js|json|lock|rs|sh|sql"
_WORD = re.compile(r"""(`?)([^\s`"',;|]+)""")
_PATH = re.compile(
    rf"(?:\./)?(?P<path>(?P<folders>(?:\.?\w[\w-]*/(?:\.?\w[\w.-]*/)*)?)"
    rf"(?:\w[\w.-]*\.(?:{_ENDINGS}|(?P<doubtful>{_DOUBTFUL_ENDINGS}))|(?<=/)(?:Dockerfile|Makefile)))"
    r"(?P<line>:\d[\d:-]*|::.+|#.+)?",
    re.ASCII,
)
_NOT_A_FILE = re.compile(
    r"(?:^|/)(?:(?:node|next|nuxt|vue|react|angular|nest|express|ember|three|d3|chart|moment|day|alpine|pdf|p5)\.js"
    r"|(?:discord|web3)\.py|(?:llama|whisper)\.cpp)$"
    r"|^(?:self|this|r|req|request|res|resp|response)\.\w+$|(?:^|/)path/to/"
)
_VERBS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
_NOT_SEARCHED = {".git", ".venv", "venv", "node_modules", "site-packages", "__pycache__"}


def flags(notes: dict[str, str], checkout: Repository, deadline: float) -> list[str]:
    """A line for each memory that names such files. Of its text, a line has only paths: quoted, and with no spaces."""
    named = {memory_id: paths_in(content) for memory_id, content in notes.items()}
    wanted = {path for paths in named.values() for path in paths}
    lacked = _lacked(wanted, checkout, min(deadline, time.monotonic() + SECONDS))
    return [
        f"Memory {memory_id} may be out of date. It names files that are missing from this checkout: "
        + json.dumps(missing[:MOST_FOR_A_MEMORY])
        for memory_id, paths in named.items()
        if (missing := [path for path in paths if path in lacked])
    ]


def paths_in(text: str) -> list[str]:
    paths, previous = [], ""
    spaced = "".join(" " if _ends_a_word(character) else character for character in text.replace("](", " "))
    for tick, word in _WORD.findall(spaced):
        word = word.replace("**", "").lstrip("([").rstrip(".:!?)]")
        found = len(word) <= LONGEST_PATH and previous not in _VERBS and _PATH.fullmatch(word)
        is_plain = found and (not found["doubtful"] or found["folders"] or found["line"] or tick)
        if found and is_plain and not _NOT_A_FILE.search(found["path"].lower()):
            paths.append(found["path"])
        previous = word
    return list(dict.fromkeys(paths))


def _ends_a_word(character: str) -> bool:
    """Curly quotes, and scripts that use no spaces. A pattern with such ranges takes milliseconds to compile."""
    return character in "“”\u2018\u2019" or "\u3000" <= character <= "\u9fff" or "\uff00" <= character <= "\uffef"


def _lacked(paths: set[str], checkout: Repository, deadline: float) -> set[str]:
    """A path may start from any folder. The search follows no link, so it stays inside the checkout."""
    # Without the prefix that a diff gives it.
    endings = {path: re.sub(r"^[ab]/", "", path).lower() for path in paths}
    endings = {path: ending for path, ending in endings.items() if _NOT_SEARCHED.isdisjoint(ending.split("/"))}
    names = {name for ending in endings.values() for name in ending.split("/")}
    folders = deque([(str(checkout.root), f"/{checkout.name.lower()}")])
    while folders and endings:
        if time.monotonic() > deadline:
            return set()
        folder, within = folders.popleft()
        for entry in _entries(folder):
            name = entry.name.lower()
            if entry.is_dir(follow_symlinks=False) and name not in _NOT_SEARCHED:
                folders.append((entry.path, f"{within}/{name}"))
            if name.rpartition(" ")[2] in names:
                here = f"{within}/{name}".replace(" ", "/")  # of a path with spaces, only the end was read
                endings = {
                    path: ending
                    for path, ending in endings.items()
                    if not (here.endswith(f"/{ending}") or (entry.is_symlink() and f"{name}/" in ending))
                }
    return set(endings)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []

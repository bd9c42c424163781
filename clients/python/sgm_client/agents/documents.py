"""Edits the text of a settings file, and leaves its comments and layout as they are."""

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import tomlkit
from tomlkit.items import InlineTable

Keys = tuple[str | int, ...]

_STRING = r'"(?:\\.|[^"\\])*+"'
_COMMENT = re.compile(rf"({_STRING})|//[^\r\n]*|/\*(?s:.*?)\*/|^\ufeff")
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])")
_GAP = re.compile(r"[\s,:]*")


class Document:
    """Raises `ValueError` for a text that it cannot read, or that has no room for an edit."""

    value: Any

    def __init__(self, text: str) -> None:
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self.load(text)

    def load(self, text: str) -> None:
        self.text = text

    def get(self, *keys: str | int) -> Any:
        value = self.value
        for key in keys:
            try:
                value = value[key]
            except (LookupError, TypeError):
                return None
        return value

    def put(self, keys: Keys, value: Any) -> None:
        raise NotImplementedError

    def remove(self, keys: Keys) -> None:
        raise NotImplementedError


class _Item(NamedTuple):
    start: int  # with its key
    value: int
    end: int


class Json(Document):
    """With comments and trailing commas. Python's libraries for those do not keep a file's layout."""

    def load(self, text: str) -> None:
        self.text, self._uncommented = text, _blanked(_COMMENT, text)
        self._plain = _blanked(_LAST_COMMA, self._uncommented)
        self.value = json.loads(self._plain) if self._plain.strip() else {}
        if not isinstance(self.value, dict):
            raise ValueError("it does not hold a JSON object")

    def source(self, keys: Keys) -> str:
        _, start, end = self._find(keys)
        return self.text[start:end] if keys else self.text

    def replace(self, keys: Keys, source: str) -> None:
        _, start, end = self._find(keys)
        self.load(self.text[:start] + source + self.text[end:] if keys else source)

    def put(self, keys: Keys, value: Any) -> None:
        """Sets a key, or adds to the end of a list, and makes what is missing above it."""
        if not self._plain.strip():
            self.load(self.text + self._newline * bool(self.text.strip("\ufeff")) + "{}" + self._newline)
        above, key = keys[:-1], keys[-1]
        if self.get(*above) is None:
            self.put(above, [value] if isinstance(key, int) else {key: value})
        elif not isinstance(self.get(*above), list if isinstance(key, int) else dict):
            raise ValueError(f"`{above[-1]}` is not {'a list' if isinstance(key, int) else 'an object'}")
        elif key not in dict(self._items(self._find(above))):
            self._add(self._find(above), "" if isinstance(key, int) else f"{json.dumps(key)}: ", value)
        elif self.get(*keys) != value:
            self.replace(keys, self._laid_out(value, self._margin(self._find(keys).start)))

    def remove(self, keys: Keys) -> None:
        start, _, end = self._find(keys)
        before, after = self.text[:start], self.text[end:]
        if (following := self._uncommented[end:].lstrip()).startswith(","):
            comma = len(after) - len(following)
            after = after[:comma] + after[comma + 1 :]
        elif (preceding := self._uncommented[:start].rstrip()).endswith(","):
            before = before[: len(preceding) - 1] + before[len(preceding) :]
        # What shares the item's last line must not move up, where it could join a comment.
        is_shared = after.partition("\n")[0].strip() and "\n" in before[len(before.rstrip()) :]
        self.load((before if is_shared else before.rstrip()) + after)

    def _add(self, container: _Item, label: str, value: Any) -> None:
        items = [item for _, item in self._items(container)]
        at = len(self.text[: container.end - 1].rstrip())
        is_one_line = "\n" not in self.text[container.value : container.end]
        if items and is_one_line:
            new = f" {label}{json.dumps(value, ensure_ascii=False)}"
        else:
            outer = self._margin(container.value)
            margin = self._margin(items[-1].start) if items else outer + self._indent()
            new = self._newline + margin + label + self._laid_out(value, margin) + (self._newline + outer) * is_one_line
        before = self.text[:at]
        if self._uncommented[:at].rstrip().endswith(","):
            new += ","
        elif items:
            before = f"{before[: items[-1].end]},{before[items[-1].end :]}"
        self.load(before + new + self.text[at:])

    def _find(self, keys: Keys) -> _Item:
        start = len(self._plain) - len(self._plain.lstrip())
        item = _Item(start, start, len(self._plain.rstrip()))
        for key in keys:
            item = dict(self._items(item))[key]
        return item

    def _items(self, container: _Item) -> Iterator[tuple[str | int, _Item]]:
        decode, end, count = json.JSONDecoder().raw_decode, container.value + 1, 0
        while (start := self._after_gap(end)) < container.end - 1:
            key, end = decode(self._plain, start) if self._plain[container.value] == "{" else (count, start)
            value = self._after_gap(end)
            end, count = decode(self._plain, value)[1], count + 1
            yield key, _Item(start, value, end)

    def _after_gap(self, position: int) -> int:
        return next(_GAP.finditer(self._plain, position)).end()

    def _margin(self, position: int) -> str:
        line = self.text[self.text.rfind("\n", 0, position) + 1 : position]
        return line.removesuffix(line.lstrip(" \t"))

    def _indent(self) -> str:
        return next(iter(re.findall(r'\n([ \t]+)"', self.text)), "  ")

    def _laid_out(self, value: Any, margin: str) -> str:
        return json.dumps(value, indent=self._indent(), ensure_ascii=False).replace("\n", self._newline + margin)


class Toml(Document):
    """Of tables that are one level down, such as [mcp_servers.sgm], and their keys.

    Such a table is added and cut out as lines where that works, since tomlkit counts the comments that follow a table
    as its own: it would part them from what they describe, or delete them.
    """

    def load(self, text: str) -> None:
        self.text, self.value = text, tomllib.loads(text.removeprefix("\ufeff"))

    def put(self, keys: Keys, value: Any) -> None:
        if not isinstance(self.value.get(keys[0], {}), dict):
            raise ValueError(f"`{keys[0]}` is not a table")
        if len(keys) == 2 and not isinstance(self._parsed().get(keys[0]), InlineTable):
            lines = tomlkit.dumps({str(keys[0]): {keys[1]: value}}).replace("\n", self._newline)
            self.load(self.text + self._newline * bool(self.text) + lines)
        elif self.get(*keys) != value:
            self._edit(keys, value)

    def remove(self, keys: Keys) -> None:
        header = rf"[ \t]*\[{keys[0]}\.{keys[1]}(?:\..*)?\].*\n?"
        setting = r"(?:[ \t]*(?:#.*)?\r?\n)*[ \t]*[^\s#\[].*\n?"
        # With the line break that `put` set before it.
        table = re.compile(rf"(?:^\r?\n|\r?\n(?={header}(?:{setting})*+(?:\Z|\r?\n))|^){header}(?:{setting})*", re.M)
        cut = table.sub("", self.text)
        self._edit(keys, None)
        with suppress(ValueError):
            if Toml(cut).value == self.value:
                self.load(cut)

    def _parsed(self) -> Any:
        return tomlkit.parse(self.text.removeprefix("\ufeff"))

    def _edit(self, keys: Keys, value: Any) -> None:
        table = document = self._parsed()
        for key in keys[:-1]:
            table = table[key]
        if value is None:
            del table[keys[-1]]
        else:
            table[keys[-1]] = value
        self.load("\ufeff" * self.text.startswith("\ufeff") + tomlkit.dumps(document))


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """With spaces for what matches outside strings, so that every position and line number stays."""
    return pattern.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)

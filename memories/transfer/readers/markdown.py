"""A Markdown text as sections, with its front matter."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from mdit_py_plugins.front_matter import front_matter_plugin
from ruamel.yaml import YAML, AliasEvent

from memories import limits
from memories.transfer.readers.entries import Fields
from memories.transfer.readers.plain import split_tags
from memories.transfer.readers.text import naming_yaml_errors
from orgtree.errors import Invalid

HEADING_CHARACTERS = 1000

_BLOCKS = MarkdownIt("commonmark").use(front_matter_plugin).disable("inline")
# Cursor writes these two as bare text, such as `globs: *.ts`, which is not YAML.
_BARE_VALUE = re.compile(r"^(globs|description): +(\*.*|[^\s\"'\[|>].*:(?: .*)?)$(?!\n +\S)", re.MULTILINE)


class Section(NamedTuple):
    line: int
    headings: tuple[str, ...]  # from the outermost to its own
    text: str


class Document(NamedTuple):
    sections: list[Section]  # that have text
    bare_headings: int  # with neither text nor headings under them
    tags: list[str]
    front_matter: Fields  # without the tags


def read_markdown(text: str) -> Document:
    lines = text.split("\n")
    blank = next((number for number, line in enumerate(lines) if line.strip()), 0)
    tokens = _BLOCKS.parse("\n".join(lines[blank:]))
    front, start = {}, blank
    if tokens and tokens[0].type == "front_matter" and (span := tokens[0].map):
        if (fields := _front_matter(tokens[0].content, blank + 2)) is None:  # only a rule, drawn across the page
            tokens = _BLOCKS.parse("\n".join(["", *lines[blank + 1 :]]))
        else:
            front, start = fields, blank + span[1]

    sections, bare = [], 0
    trail: list[tuple[str, str]] = []  # the open headings' tags, such as h2, and texts
    first = start
    starts = [
        (token.tag, tokens[at + 1].content, blank + token.map[0], blank + token.map[1])
        for at, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]
    for tag, heading, top, below in [*starts, ("h0", "", len(lines), 0)]:
        if body := re.sub(r"\A\s*\n", "", "\n".join(lines[start:top])).rstrip():
            sections.append(Section(first + 1, tuple(name for _, name in trail if name), body))
        elif trail and tag <= trail[-1][0]:
            bare += 1
        trail = [*(above for above in trail if above[0] < tag), (tag, " ".join(heading.split())[:HEADING_CHARACTERS])]
        first, start = top, below
    tags = [tag for name in list(front) if name.lower() in ("tags", "tag") for tag in _tags(front.pop(name))]
    return Document(sections, bare, tags, front)


def parts_of(text: str, room: int) -> Iterator[str]:
    """Cut between paragraphs if possible, and then between lines or words."""
    while len(text) > room:
        cut = next((at for gap in ("\n\n", "\n", " ") if (at := text.rfind(gap, room // 2, room)) > 0), room)
        yield text[:cut]
        text = text[cut:].lstrip("\n")
    yield text


def _front_matter(text: str, first_line: int) -> Fields | None:
    """None if the text between the dashes is not meant as fields."""
    if text.strip() and not re.search(
        r"^ *[\"']?\w[\w -]*[\"']?:(\s|$)", text.strip("\n").partition("\n\n")[0], re.MULTILINE
    ):
        return None
    if len(text) > limits.METADATA_BYTES:
        raise Invalid(f"line {first_line}: Front matter may have {limits.METADATA_BYTES:,} characters.")
    text = _BARE_VALUE.sub(lambda bare: f"{bare[1]}: {json.dumps(bare[2].strip(), ensure_ascii=False)}", text)
    with naming_yaml_errors(first_line):
        # A few aliases can stand for more data than fits in memory.
        if any(isinstance(event, AliasEvent) for event in YAML(typ="safe").parse(text)):
            raise Invalid(f"line {first_line}: Front matter may hold no alias. Quote a value that begins with *.")
        fields = json.loads(json.dumps(YAML(typ="safe").load(text) or {}, default=_as_text))
    return fields if isinstance(fields, dict) else None


def _as_text(value: Any) -> str:
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def _tags(given: Any) -> list[str]:
    named = given if isinstance(given, list) else split_tags(re.sub(r" +#", ",", "" if given is None else str(given)))
    return [name for tag in named if tag is not None and (name := str(tag).strip().removeprefix("#"))]

"""From the file to checked items, each with its line."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode

from memories.transfer.readers.entries import cause_of
from memories.transfer.readers.text import naming_yaml_errors
from orgtree.api.fields import Input
from orgtree.errors import Invalid, Refusal
from orgtree.tokens.api import NewToken
from orgtree.tree.api import NewGrant, NewNode

SHAPES: dict[str, type[Input]] = {"nodes": NewNode, "grants": NewGrant, "tokens": NewToken}
NAMED_PROBLEMS = 50


class Item(NamedTuple):
    line: int
    fields: dict[str, Any]


class OrgFile(NamedTuple):
    """None for a list that the file leaves out."""

    nodes: dict[str, Item] | None = None  # by address
    grants: dict[tuple[str, str], Item] | None = None  # by namespace and node
    tokens: dict[tuple[str, str], Item] | None = None  # by home and name


@contextmanager
def on_line(line: int) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise Invalid(f"line {line}: {cause_of(refusal)}") from None


def read_org_file(text: str, root: str) -> OrgFile:
    """`root` is the organization's address. It names every faulty item, not only the first."""
    with naming_yaml_errors():
        document = YAML(typ="safe", pure=True).compose(text)
    if not isinstance(document, MappingNode) or not document.value:
        raise Invalid(f"The file is empty, or is not a mapping with the lists {', '.join(SHAPES)}.")
    lists: dict[str, dict[Any, Item]] = {}
    problems = []
    for name_node, listed in document.value:
        name = str(name_node.value)
        with on_line(_line(name_node)):
            if name not in SHAPES or name in lists:
                raise Invalid(f"{name[:60]!r} is unknown, or given twice. The lists are {', '.join(SHAPES)}.")
            if not isinstance(listed, SequenceNode) and not _is_null(listed):
                raise Invalid(f"{name}: Give a list, each item after a dash.")
        items = lists[name] = {}
        for node in () if _is_null(listed) else listed.value:
            try:
                with on_line(_line(node)):
                    fields = SHAPES[name].read(_fields(node))
                    key = _identify(name, fields, root)
                    if key in items:
                        raise Invalid(f"Line {items[key].line} has this {name.removesuffix('s')} already.")
                    items[key] = Item(_line(node), fields)
            except Invalid as problem:
                problems.append(problem.message)
    if problems:
        raise Invalid("\n".join(problems[:NAMED_PROBLEMS]))
    return OrgFile(**lists)


def _identify(kind: str, fields: dict[str, Any], root: str) -> Any:
    """Also fills in what the routes would."""
    if kind == "nodes":
        fields.setdefault("parent", root)
        return f"{fields['kind']}:{fields['slug']}"
    if kind == "grants":
        return fields["namespace"], fields["node"]
    return fields.setdefault("home", root), fields["name"]


def _fields(node: Node, may_merge: bool = True) -> dict[str, Any]:
    """Values as they are written, so that `user: 007` names 007 and not 7."""
    if not isinstance(node, MappingNode):
        raise Invalid("Give an item with fields, such as {kind: team, slug: growth}.")
    fields: dict[str, Any] = {}
    merged: dict[str, Any] = {}
    for name_node, value in node.value:
        name = str(name_node.value)[:60]
        if name == "<<" and may_merge:
            merged |= _fields(value, may_merge=False)
        elif name in fields:
            raise Invalid(f"{name!r} is given twice. Is a dash missing before an item?")
        elif not isinstance(value, ScalarNode):
            raise Invalid(f"{name!r} takes one value.")
        else:
            fields[name] = None if _is_null(value) else value.value
    return merged | fields


def _is_null(node: Node) -> bool:
    return str(node.tag).endswith(":null")


def _line(node: Node) -> int:
    return node.start_mark.line + 1

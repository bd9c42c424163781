"""Addresses of nodes and namespaces: `prefix:name`. The kind is read off the prefix."""

import re

MAX_NAME = 200
MAX_SLUG = MAX_NAME - len("workspace:")
ORG, TEAM, WORKSPACE, CUSTOM = "org", "team", "workspace", "custom"
NODE_KINDS = (ORG, TEAM, WORKSPACE)

SLUG = re.compile(r"[a-z0-9][a-z0-9._-]*")
SLUG_RULE = f"Use up to {MAX_SLUG} lower-case letters, digits, '-', '_' or '.', beginning with a letter or digit."
ADDRESS_RULE = "Use prefix:name, such as team:growth or incident:42."
_PREFIX = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")


def is_slug(text: str) -> bool:
    return len(text) <= MAX_SLUG and SLUG.fullmatch(text) is not None


def parse_address(text: str) -> str | None:
    """The address in its one spelling, or None if it is not one. A reserved prefix is reserved in any letter case."""
    prefix, _, name = text.partition(":")
    # A final slash could not be told from the optional one in a URL.
    well_formed = _PREFIX.fullmatch(prefix) and name and name == name.strip() and not name.endswith("/")
    if not well_formed or not name.isprintable() or len(text) > MAX_NAME:
        return None
    return f"{prefix.lower()}:{name}" if prefix.lower() in NODE_KINDS else text


def kind_of(address: str) -> str:
    prefix = address.partition(":")[0]
    return prefix if prefix in NODE_KINDS else CUSTOM


def slug_of(address: str) -> str:
    return address.partition(":")[2]

"""Where memories live. Throughout, an empty name means that the level has none."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from orgtree.addresses import WORKSPACE, kind_of, slug_of

LEVELS = ("user", "organization", "workspace", "project", "session", "task")
LOCAL, TEAM, GLOBAL = SHORTHANDS = ("LOCAL", "TEAM", "GLOBAL")
MARKDOWN_KEY = "md:"  # how the key of an imported section begins

Path = tuple[str, ...]


class Place(NamedTuple):
    namespace: str
    user: str = ""
    project: str = ""
    session: str = ""
    task: str = ""

    @property
    def path(self) -> Path:
        """Down to the last level that has a name. A level skipped before it stays, as a value of its own."""
        path: Path = (self.project, self.session, self.task)
        while path and not path[-1]:
            path = path[:-1]
        return path

    @property
    def region(self) -> "Region":
        """What it contains."""
        return Region(frozenset({self.namespace}), frozenset({self.user}), self.path)

    def scope(self, organization: str) -> dict[str, str]:
        workspace = slug_of(self.namespace) if kind_of(self.namespace) == WORKSPACE else ""
        names = (self.user, organization, workspace, self.project, self.session, self.task)
        return {level: name for level, name in zip(LEVELS, names, strict=True) if name}


@dataclass(frozen=True)
class NamedPlace:
    """What a request says of a place, before the token fills in the rest."""

    namespace: str = ""
    shorthand: str = ""
    levels: Mapping[str, str] = field(default_factory=dict)
    only_path: bool = False  # the levels are a path to look for in all the usual namespaces, and not one place
    all_projects: bool = False  # a write takes no project from the headers

    @classmethod
    def of(cls, namespace: str = "", **levels: str) -> Self:
        """An empty level names nothing."""
        return cls(namespace, levels={level: name for level, name in levels.items() if name})

    def __bool__(self) -> bool:
        return bool(self.namespace or self.shorthand or self.levels)

    @property
    def only_organization(self) -> bool:
        return not self.namespace and self.levels.keys() == {"organization"}

    @property
    def names_node(self) -> bool:
        return bool(self.namespace or self.shorthand or "workspace" in self.levels)


@dataclass(frozen=True)
class Region:
    """A set of places: those in these namespaces, for these users, whose path starts with this one."""

    namespaces: frozenset[str] | None  # None is every one in the tenant
    users: frozenset[str] | None  # likewise
    path: Path = ()
    with_broader_paths: bool = False  # also the paths that this one starts with
    with_narrower_paths: bool = True
    with_store_items: bool = True  # those that have no user; see `policy.withholds_item`

    def without_project(self) -> "Region":
        """The same sessions and tasks among the places that have no project. Its path must begin with one."""
        broader = self.with_broader_paths or len(self.path) == 1  # a place with no path at all is one of those
        return replace(self, path=("", *self.path[1:]), with_broader_paths=broader)

    def holds(self, place: Place) -> bool:
        narrower = (place.path[: len(self.path)] if self.with_narrower_paths else place.path) == self.path
        broader = self.path[: len(place.path)] == place.path
        return (
            (self.namespaces is None or place.namespace in self.namespaces)
            and (self.users is None or place.user in self.users)
            and (narrower or (self.with_broader_paths and broader))
        )


EVERYWHERE = Region(None, None)


def levels_of(place: Place) -> dict[str, str]:
    return {level: name for level, name in place._asdict().items() if name and level != "namespace"}


def in_words(place: Place) -> str:
    return ", ".join([place.namespace, *(f"{level} {name}" for level, name in levels_of(place).items())])

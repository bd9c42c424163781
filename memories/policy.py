"""Who may read, write and erase which places. Every door asks here; docs/scopes.md says the same in prose."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, NoReturn
from uuid import UUID

from memories.places import EVERYWHERE, GLOBAL, LOCAL, NamedPlace, Path, Place, Region
from orgtree.addresses import CUSTOM, ORG, TEAM, WORKSPACE, kind_of
from orgtree.callers import Caller
from orgtree.errors import Forbidden, Invalid
from orgtree.models import Access, Role
from orgtree.tree.lookup import Tree

LINKED_BELOW = 64  # the nodes below a team or the organization whose notes its new ones are compared with
ITEM_KEYS = ("langgraph/", "langgraph:")  # how the key of an item of LangGraph's store begins


class Reach(NamedTuple):
    """The place that a recall or erase is at, and the regions that it covers from there."""

    place: Place
    regions: tuple[Region, ...]
    if_pinned: tuple[Region, ...] = ()  # a listing covers these too, but only their pinned memories

    def covers(self, place: Place, pinned: bool) -> bool:
        return any(region.holds(place) for region in self.regions + (self.if_pinned if pinned else ()))

    def without_narrower_paths(self) -> "Reach":
        regions, if_pinned = (
            tuple(replace(region, with_narrower_paths=False) for region in some)
            for some in (self.regions, self.if_pinned)
        )
        return Reach(self.place, regions, if_pinned)


def may_read(caller: Caller, place: Place) -> bool:
    if caller.is_member:
        return _is_own(caller, place)
    within_pins = (not caller.user or place.user in ("", caller.user)) and (
        not caller.project or place.project in ("", caller.project)
    )
    return within_pins and _reads(caller, place.namespace, caller.cross_scope)


def _is_own(member: Caller, place: Place) -> bool:
    return bool(member.user) and place.user == member.user


def may_write(caller: Caller, place: Place) -> bool:
    for_user = caller.user in ("", place.user) or is_shared(caller, place)
    return for_user and caller.project in ("", place.project) and writes(caller, place.namespace)


def is_shared(caller: Caller, place: Place) -> bool:
    """Whether it holds the team's own notes, and the caller's person lets it write those in spite of its pin."""
    return caller.shares and not place.user and _is_in_own_team(caller, place)


def _is_in_own_team(caller: Caller, place: Place) -> bool:
    """A request with SGM-User is for that user alone, and has no team."""
    return not caller.has_user_header and place.namespace == parent_team(caller)


def _unless_shared(caller: Caller, naming: NamedPlace, place: Place) -> Place:
    """Takes the pinned user off a place in the team that the caller shares with, if the request did not name one."""
    of_team = place._replace(user="")
    return of_team if "user" not in naming.levels and is_shared(caller, of_team) else place


def privacy_notice(caller: Caller, place: Place) -> str:
    """For a commit or move into a team's namespace that teammates will not find, because it has a user."""
    if kind_of(place.namespace) != TEAM or not place.user:
        return ""
    if not caller.person:
        way = "To share a note, commit it with no user in the scope, in SGM-User or on the token."
    elif place.namespace != parent_team(caller):
        way = "A connected client can share only with its own team."
    elif caller.shares:
        way = "To share it, move it to TEAM, with no user in the scope and no SGM-User header."
    else:
        way = 'To share it, connect this client again with "Also share with my team", and then move it to TEAM.'
    return f"This note is private to its user, so teammates will not find it. {way}"


def may_show(caller: Caller, reach: Reach, place: Place, pinned: bool) -> bool:
    """The SQL is derived from the reach; checking its rows here too keeps a slip there from leaking."""
    return reach.covers(place, pinned) and may_read(caller, place)


def is_store_item(key: str | None, metadata: Mapping[str, Any]) -> bool:
    """Whether LangGraph's store put it."""
    return bool(key and key.startswith(ITEM_KEYS) and "langgraph" in metadata)


def withholds_item(user: str, place: Place, key: str | None, metadata: Mapping[str, Any]) -> bool:
    """An item that has no user may still be about one, whom only its key names. So no request for a user gets it."""
    return bool(user) and not place.user and is_store_item(key, metadata)


def require_no_item(caller: Caller, place: Place, *keys: str | None) -> None:
    """Replacing, retracting or moving one would show it. The key alone decides, so as not to tell that there is one."""
    if is_shared(caller, place) and any(key and key.startswith(ITEM_KEYS) for key in keys):
        _deny("a person's client may not change the items of a team's store", place)


def spare_key(key: str, metadata: Mapping[str, Any], memory_id: UUID) -> str | None:
    """For a memory whose key another has taken. With none, an item would pass for an ordinary memory."""
    return f"langgraph:{memory_id}" if is_store_item(key, metadata) else None


def require_read(caller: Caller, places: Iterable[Place]) -> None:
    """The second look, for an answer that is worked out from many memories and shows none."""
    for place in places:
        if not may_read(caller, place):
            _deny("no read access", place)


def _reads(caller: Caller, namespace: str, cross_scope: bool) -> bool:
    if not caller.is_agent:
        return caller.oversees(namespace)
    return namespace in caller.lineage or namespace in caller.grants or (cross_scope and kind_of(namespace) != CUSTOM)


def writes(caller: Caller, namespace: str) -> bool:
    if caller.read_only:
        return False
    if not caller.is_agent:
        return caller.manages and caller.oversees(namespace)
    return namespace in (caller.home, parent_team(caller)) or caller.grants.get(namespace) == Access.WRITE


def only_inherits(caller: Caller, namespace: str) -> bool:
    """An agent gets the organization's facts in its recalls, but may not address them without a grant."""
    return caller.is_agent and kind_of(namespace) == ORG and namespace not in caller.grants


def place_to_commit(caller: Caller, tree: Tree, naming: NamedPlace, superseded: Place | None = None) -> Place:
    _require_writer(caller)
    place = superseded or _unless_shared(caller, naming, _resolve(caller, naming))
    if superseded and not _names(caller, naming, superseded):
        raise Invalid.field("supersedes", "Versions share a place. Name the old memory's place, or none.")
    _require_write(caller, place)
    require_live(tree, place)
    return place


def _names(caller: Caller, naming: NamedPlace, stored: Place) -> bool:
    """Whether a request about a stored memory names its place, or none. A header's project does not count."""
    if naming.all_projects and stored.project not in ("", caller.project):
        return False
    if not naming:
        return True
    as_there = replace(caller, default_project=stored.project, in_repository=True) if caller.default_project else caller
    place = _resolve(as_there, naming)
    return stored in (place, _unless_shared(caller, naming, place))


def require_retract(caller: Caller, tree: Tree, place: Place, naming: NamedPlace | None = None) -> None:
    """It takes the right to supersede."""
    place_to_commit(caller, tree, NamedPlace(), place)
    if naming is not None and not _names(caller, naming, place):
        raise Invalid.field("scope", "The memory is at another place. Name its place, or none.")


def place_to_move(caller: Caller, tree: Tree, naming: NamedPlace, source: Place) -> Place:
    require_retract(caller, tree, source)
    if caller.in_repository:  # a note stays in its project, wherever its mover is working
        caller = replace(caller, default_project=source.project)
    place = source._replace(project=caller.project) if naming.all_projects and not naming else _resolve(caller, naming)
    if source.user:
        if place.user not in ("", source.user):
            raise Invalid.field("scope.user", "A user's memory stays that user's. Name the same user, or none.")
        place = place._replace(user=source.user)
    if naming:  # `all_projects` alone shares nothing
        place = _unless_shared(caller, naming, place)
    if place == source:
        advice = privacy_notice(caller, place) or "Name another place."
        raise Invalid.field("scope", f"The memory is there already. {advice}")
    _require_write(caller, place)
    require_live(tree, place)
    return place


def require_unlocked(caller: Caller, place: Place, locked: bool, *memory_ids: UUID) -> None:
    """For locking a memory, and for superseding, retracting or moving one that is locked."""
    if locked and caller.is_agent:
        _deny("an agent may neither lock a memory nor change a locked one", place, *memory_ids)


def must_propose(caller: Caller, is_reviewed: bool) -> bool:
    """Whether a commit, retraction or move waits for a decision."""
    return is_reviewed and caller.is_agent


def require_unreviewed(caller: Caller, place: Place, is_reviewed: bool) -> None:
    """Erasing and renewing cannot be proposed, and would change what a reviewer let in."""
    if must_propose(caller, is_reviewed):
        _deny("the namespace is under review", place)


def region_of_proposals(caller: Caller, namespace: str) -> Region:
    """Where to look. `may_see_proposal` decides."""
    namespaces = caller.subtree if caller.is_lead else None
    if namespace:
        namespaces = frozenset({namespace} if _reads(caller, namespace, caller.cross_scope) else ())
    return Region(namespaces, frozenset({"", caller.user}) if caller.user else None)


def may_see_proposal(caller: Caller, places: Iterable[Place], author_node_id: int) -> bool:
    """Of the agents, only those of the workspace that made it."""
    return erasable_author(caller) in (None, author_node_id) and all(may_read(caller, place) for place in places)


def require_manage(caller: Caller, places: Iterable[Place]) -> None:
    """For deciding a proposal, and for changing a stored version's pin. Both leave another's name on the version."""
    caller.require_manager()
    for place in places:
        _require_write(caller, place)


def authority_of(namespace: str, locked: bool) -> int:
    """No memory outranks one of greater authority by being newer."""
    return 2 * locked + (kind_of(namespace) == ORG)


def require_renew(caller: Caller, tree: Tree, place: Place, author_node_id: int) -> None:
    """A later expiry stands under the author's name, so it takes the right to erase what that author wrote."""
    _require_write(caller, place)
    require_erase(caller, tree, place, author_node_id)
    require_live(tree, place)


def require_live(tree: Tree, place: Place) -> None:
    if kind_of(place.namespace) != CUSTOM and not tree.is_live(place.namespace):
        exists = tree.lineage(place.namespace)
        _deny("the node is archived, or is below a team that is" if exists else "no such node in this tenant", place)


def require_kept(caller: Caller, now: Caller, tree: Tree, place: Place, *, sweeps: bool) -> None:
    """For a write that is about to commit. One that `sweeps` may have reached all below the place."""
    if writes(caller, place.namespace) and not writes(now, place.namespace):
        _deny("write access to the place ended during the request", place)
    if is_shared(caller, place) and not is_shared(now, place):
        _deny("the workspace left the team during the request", place)
    # A node that was deleted took its memories with it, so only one that moved out counts.
    lost = caller.subtree - now.subtree if now.is_lead else ()
    if sweeps and kind_of(place.namespace) == TEAM and any(map(tree.lineage, lost)):
        _deny("a node left the lead's subtree during the request", place)


def reach_to_recall(
    caller: Caller, tree: Tree, naming: NamedPlace, *, inherit: bool | None, cross_scope: bool, listing: bool
) -> Reach:
    reach = _reach_from(caller, tree, naming, inherit, cross_scope, listing)
    if not caller.in_repository or "project" in naming.levels:
        return reach
    return Reach(reach.place, _or_no_project(reach.regions), _or_no_project(reach.if_pinned))


def _or_no_project(regions: tuple[Region, ...]) -> tuple[Region, ...]:
    return (*regions, *(region.without_project() for region in regions))


def _reach_from(
    caller: Caller, tree: Tree, naming: NamedPlace, inherit: bool | None, cross_scope: bool, listing: bool
) -> Reach:
    place, contained = _contained(caller, tree, naming, cross_scope)
    if caller.person and "user" not in naming.levels and _is_in_own_team(caller, place):
        # At every level of consent, TEAM finds the team's own notes.
        contained = replace(contained, users=frozenset({"", place.user}), with_store_items=False)
    if inherit and not caller.inherit:
        _deny("the token may not inherit", place)
    if not (caller.inherit and (naming.only_path or not naming) if inherit is None else inherit):
        return Reach(place, (contained,))
    own = _resolve(caller, naming)  # unlike a sweep of the tenant, inheritance starts from one namespace
    namespaces = _readable_from(caller, tree, own.namespace, caller.grants, cross_scope)
    paths = [own.path]
    if naming.only_path and own.project and not (caller.project or caller.in_repository or "project" in naming.levels):
        paths.append(own._replace(project="").path)  # SGM-Project is not applied to what the caller shares
    broader = bool(inherit) or not naming.only_path
    inherited = tuple(_inherited(namespaces, own.user, path, broader) for path in paths)
    if listing and caller.root in namespaces and caller.root != own.namespace:
        # The organization's facts would crowd out the caller's own notes, so only the pinned ones are listed.
        below = (replace(region, namespaces=namespaces - {caller.root}) for region in inherited)
        return Reach(place, (contained, *below), inherited)
    return Reach(place, (contained, *inherited))


def reach_to_compare(caller: Caller, tree: Tree, place: Place) -> Reach:
    """Where to look for memories like one that the caller has just committed at this place: across its sessions and,
    if the token inherits, wherever else its recalls for that user and project would look."""
    place = place._replace(user=place.user or caller.user)  # a shared note has none, but its author's recalls do
    shelf = Place(*place[:2], place.project or (caller.default_project if caller.in_repository else ""))
    region = shelf.region
    if caller.inherit:
        namespaces = _readable_from(caller, tree, place.namespace, (*caller.lineage, *caller.grants), cross_scope=False)
        region = _inherited(namespaces, place.user, shelf.path, broader=True)
    return Reach(place, _or_no_project((region,)) if caller.in_repository else (region,))


def _readable_from(caller: Caller, tree: Tree, start: str, also: Iterable[str], cross_scope: bool) -> frozenset[str]:
    """Of a namespace, those above it and these others, the ones that the caller reads."""
    above = () if kind_of(start) == CUSTOM else tree.lineage(start)
    return frozenset(namespace for namespace in (start, *above, *also) if _reads(caller, namespace, cross_scope))


def _inherited(namespaces: frozenset[str], user: str, path: Path, broader: bool) -> Region:
    return Region(namespaces, frozenset({"", user}), path, with_broader_paths=broader, with_store_items=not user)


def region_to_link(tree: Tree, place: Place, author_home: str) -> Region:
    """What the worker compares a note with: the places that are recalled together with it. The tree alone decides
    this, never what other places hold. Whether a link counts is decided at each recall."""
    namespaces = {place.namespace, author_home, tree.root}
    if kind_of(place.namespace) != CUSTOM:
        namespaces.update(tree.lineage(place.namespace), tree.nearest_below(place.namespace, LINKED_BELOW))
    return Region(frozenset(namespaces), frozenset({"", place.user}))


def region_of_twins(tree: Tree, place: Place) -> Region:
    """Where the worker looks for the same fact in the team's other workspaces. A user's memory is never compared so."""
    team = tree.lineage(place.namespace)[-2:-1] if kind_of(place.namespace) == WORKSPACE and not place.user else ()
    near = tree.nearest_below(team[0], LINKED_BELOW) if team and kind_of(team[0]) == TEAM else ()
    return Region(frozenset(at for at in near if kind_of(at) == WORKSPACE) - {place.namespace}, frozenset({""}))


def reach_of_health(caller: Caller, tree: Tree, namespace: str = "") -> Reach:
    """A member has no report."""
    caller.require_overseer()
    return reach_to_survey(caller, tree, NamedPlace(namespace))


def require_settle(caller: Caller, tree: Tree, places: Iterable[Place]) -> None:
    """For settling a conflict, a duplicate or what is unused, and for undoing that."""
    caller.require_manager()
    for place in places:
        require_retract(caller, tree, place)


def reach_to_erase(
    caller: Caller, tree: Tree, naming: NamedPlace, *, cross_scope: bool, confirmed: bool, by_key: bool = False
) -> Reach:
    _require_writer(caller)
    if not naming and (cross_scope or not by_key):
        raise Invalid("Say what to erase: a scope, a namespace or a token.")
    if cross_scope and not caller.is_member:
        caller.require_manager()
    # A sweep, such as of all that is one user's, must not stop at the repository that its caller happens to be in.
    caller = replace(caller, in_repository=False) if cross_scope else caller
    place, contained = _contained(caller, tree, naming, cross_scope)
    require_erase(caller, tree, place, erasable_author(caller))
    if contained == EVERYWHERE and not confirmed:
        raise Invalid.field("confirm", "This would erase every memory in the tenant. Confirm with its slug.")
    reach = Reach(place, (contained,))
    return reach.without_narrower_paths() if by_key and not cross_scope else reach


def reach_to_erase_by_token(caller: Caller, tree: Tree) -> Reach:
    caller.require_manager()
    return reach_to_survey(caller, tree, NamedPlace())


def reach_to_survey(caller: Caller, tree: Tree, naming: NamedPlace) -> Reach:
    """For browsing and exporting: the tenant, a lead's subtree or a member's own memories."""
    if not caller.is_member:
        caller.require_overseer()
    place, contained = _contained(replace(caller, in_repository=False), tree, naming, cross_scope=True)
    return Reach(place, (contained,))


def sees_every_upload(caller: Caller) -> bool:
    """A file may hold any place's text, so a lead sees only its own. Whoever cannot import sees none."""
    caller.require_manager()
    return caller.sees_tenant


def require_namespace_change(caller: Caller, namespace: str) -> None:
    caller.require_manager()
    if not writes(caller, namespace):
        _deny("the namespace is outside the lead's subtree", Place(namespace))


def require_erase(caller: Caller, tree: Tree, place: Place, author_node_id: int | None) -> None:
    if caller.is_member and _is_own(caller, place):
        return
    _require_write(caller, place)
    if is_shared(caller, place):  # several people write from one workspace
        _deny("a person's client may retract the team's notes, but not erase or renew them", place)
    if caller.is_agent:
        require_live(tree, place)
    if erasable_author(caller) not in (None, author_node_id):
        _deny("another workspace wrote it", place)


def erasable_author(caller: Caller) -> int | None:
    """The node whose versions the caller may erase; None is any."""
    return caller.home_id if caller.is_agent else None


def require_user(caller: Caller, named: str = "") -> None:
    if caller.require_user and not (named or caller.user):
        raise Invalid.field("SGM-User", "This token needs a user in every request.")


def _contained(caller: Caller, tree: Tree, naming: NamedPlace, cross_scope: bool) -> tuple[Place, Region]:
    """What the named place contains; with `cross_scope`, over its whole subtree and every user not named."""
    sweep = cross_scope and not naming.names_node
    place = _resolve(caller, naming, default=caller.root if sweep and not caller.is_lead else caller.home)
    namespace = place.namespace
    if caller.is_member:
        if not (sweep and _is_own(caller, place)):
            _deny("a member reaches their own memories, and no namespace", place)
        return place, Region(None, frozenset({place.user}), place.path)
    if cross_scope and not caller.cross_scope:
        _deny("the token lacks cross_scope", place)
    if not cross_scope and (naming.only_organization or (kind_of(namespace) == WORKSPACE and namespace != caller.home)):
        _deny("other workspaces need cross_scope", place)
    if only_inherits(caller, namespace) and not sweep:
        _deny("an agent may only inherit GLOBAL", place)
    if not _reads(caller, namespace, cross_scope):
        where = "outside the lead's subtree" if caller.is_lead else "neither above the caller nor granted to it"
        _deny(f"the namespace is {where}", place)
    if kind_of(namespace) != CUSTOM and not tree.lineage(namespace):
        _deny("no such node in this tenant", place)

    if not cross_scope:
        return place, Region(frozenset({namespace}), frozenset({place.user}), place.path)
    users = frozenset({place.user}) if place.user else None
    if namespace == caller.root and caller.sees_tenant:
        return place, Region(None, users, place.path)
    namespaces = (namespace,) if kind_of(namespace) == CUSTOM else tree.subtree(namespace)
    return place, Region(frozenset(namespaces), users, place.path)


def _resolve(caller: Caller, naming: NamedPlace, default: str = "") -> Place:
    """The place that a request names. What it leaves out comes from the token."""
    levels = naming.levels
    namespace = _named_namespace(caller, naming) or default or caller.home
    header_applies = not naming.all_projects and (
        caller.in_repository or (caller.is_agent and namespace == caller.home)
    )
    place = Place(
        namespace,
        levels.get("user", caller.user),
        levels.get("project", caller.project or (caller.default_project if header_applies else "")),
        levels.get("session", ""),
        levels.get("task", ""),
    )
    if levels.get("organization", caller.organization) != caller.organization:
        _deny("the scope names another organization", place)
    if caller.user not in ("", place.user) or caller.project not in ("", place.project):
        _deny("the token is pinned to another user or project", place)
    require_user(caller, place.user)
    return place


def _named_namespace(caller: Caller, naming: NamedPlace) -> str:
    by_scope = ""
    if naming.shorthand:
        by_scope = _expand(caller, naming.shorthand)
    elif "workspace" in naming.levels:
        by_scope = f"{WORKSPACE}:{naming.levels['workspace']}"
    elif "organization" in naming.levels and (naming.only_organization or kind_of(naming.namespace) == ORG):
        by_scope = f"{ORG}:{naming.levels['organization']}"
    if naming.namespace and by_scope and naming.namespace != by_scope:
        raise Invalid.field("scope", "The scope and the namespace name different places.")
    return naming.namespace or by_scope


def _expand(caller: Caller, shorthand: str) -> str:
    if shorthand == GLOBAL:
        return caller.root
    if not caller.is_agent:
        raise Invalid.field("scope", f"{shorthand} needs a token whose home is a workspace. Name a namespace.")
    namespace = caller.home if shorthand == LOCAL else parent_team(caller)
    if not namespace:
        raise Invalid.field("scope", "TEAM is not available: this workspace is in no team.")
    return namespace


def parent_team(caller: Caller) -> str:
    """An agent's, if its workspace is in one."""
    parent = caller.lineage[-2] if caller.is_agent else caller.root
    return parent if kind_of(parent) == TEAM else ""


def _require_writer(caller: Caller) -> None:
    if caller.role == Role.AUDITOR:
        raise Forbidden("an auditor may not write")
    if caller.read_only:
        raise Forbidden("the token is read-only")


def _require_write(caller: Caller, place: Place) -> None:
    if not may_write(caller, place):
        _deny("no write access to the place", place)


def _deny(reason: str, place: Place, *memory_ids: UUID) -> NoReturn:
    raise Forbidden(reason, namespaces=[place.namespace], users=[place.user], memory_ids=memory_ids)

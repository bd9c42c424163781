"""Words for the events whose action alone does not say what happened."""

from django import template

from orgtree.models import Event

register = template.Library()

GISTS = {
    "retract": "taken out of recall",
    "similar": "shown as similar to a commit",
    "links": "shown as linked to a memory",
    "briefing": "told its places and their counts",
}


@register.filter
def gist(event: Event) -> str:
    if event.outcome == Event.Outcome.DENIED:
        return ""
    detail = event.detail
    if detail.get("repeat") or (event.action == "pin" and detail["before"] == detail["after"]):
        return "a repeat, which changed nothing"
    if event.action == "pin":
        return "pinned" if detail["after"]["pinned"] else "unpinned"
    if event.action == "move":
        source, destination = event.namespaces[0], event.namespaces[-1]
        return f"moved within {source}" if source == destination else f"moved to {destination}"
    if event.action == "audit.verify":
        return detail.get("broken") or "the trail was intact"
    if event.action.startswith(("person.", "token.")):
        subject = detail.get("after") or detail.get("before") or {}
        return f"{subject['name']} ({subject['role']})" if subject.keys() >= {"name", "role"} else ""
    return GISTS.get(event.action, "")


@register.filter
def actor_filter(event: Event) -> str:
    return filter_for(event.actor_kind, event.actor_id)


@register.filter
def filter_for(kind: str, actor_id: object) -> str:
    """A person's id is a small number, which a command's id or someone's name can be too."""
    return f"{kind}:{actor_id}" if kind in ("person", "command") else str(actor_id)

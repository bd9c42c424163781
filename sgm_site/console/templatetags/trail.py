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
    return GISTS.get(event.action, "")

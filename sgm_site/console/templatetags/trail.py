"""Words for the events whose action alone does not say what happened."""

from typing import Any

from django import template
from django.template.defaultfilters import pluralize

from orgtree.models import Event
from orgtree.trail.vocabulary import MISSHAPEN

register = template.Library()

FINGERPRINT = 8  # characters of a user's digest
GISTS = {
    "retract": "taken out of recall",
    "similar": "shown as similar to a commit",
    "links": "shown as linked to a memory",
    "insights": "shown in a report on health or context",
    "audit.dismiss": "dismissed the alarm of a failed check",
    "briefing": "told its places and their counts",
}


@register.filter
def gist(event: Event) -> str:
    if event.altered:
        return ""
    try:
        return _gist(event)
    except MISSHAPEN:  # it was altered before it was sealed
        return "its details do not fit its action, so it may have been altered"


def _gist(event: Event) -> str:
    if event.outcome == Event.Outcome.DENIED:
        return ""
    detail = event.detail
    if detail.keys() <= {"home"}:  # as a lead sees an event that names other places too
        return GISTS.get(event.action, "")
    if detail.get("repeat") or (event.action == "pin" and detail["before"] == detail["after"]):
        return "a repeat, which changed nothing"
    if event.action == "pin":
        return "pinned" if detail["after"]["pinned"] else "unpinned"
    if event.action == "move":
        source, destination = event.namespaces[0], event.namespaces[-1]
        return f"moved within {source}" if source == destination else f"moved to {destination}"
    if event.action == "context":
        count = len(event.memory_ids)
        given = f"{count} memor{pluralize(count, 'y,ies')}" if count else "no memory"
        return f"given {given} {'in a briefing' if detail.get('briefing') else 'with a prompt'}"
    if event.action.startswith("insight."):
        return detail["kind"]
    if event.action == "import.upload":
        return detail["step"]
    if event.action in ("erase", "erase.dry_run"):
        return _erasure(event)
    if event.action == "audit.verify":
        return detail.get("broken") or "the trail was intact"
    if event.action in ("proposal.approve", "proposal.reject"):
        return f"a proposal of {detail['proposed_by']['name']} to {detail['to']}"
    if event.action.startswith("account."):
        what = detail.get("method") or detail.get("step") or {True: "on", False: "off"}.get(detail.get("on"), "")
        return f"{what} for {detail['name']}" if "name" in detail else what
    if event.action.startswith(("group.", "person.", "token.")):
        subject = detail.get("after") or detail.get("before") or {}
        return f"{subject['name']} ({subject['role']})" if subject.keys() >= {"name", "role"} else ""
    return GISTS.get(event.action, "")


def _erasure(event: Event) -> str:
    count = event.detail.get("erased", 0)
    words = f"{'erased' if event.action == 'erase' else 'counted'} {count:,} version{pluralize(count)}"
    if event.user_digests:
        words += f" of the user {fingerprint(event.user_digests[0])}"
    return f"{words} that one token wrote" if event.detail.get("token") else words


@register.filter
def fingerprint(digest: str) -> str:
    """Enough to tell users apart, whose names the trail does not keep."""
    return f"#{digest[:FINGERPRINT]}"


@register.filter
def with_fingerprints(detail: Any) -> Any:
    if not isinstance(detail, dict):
        return detail
    return {
        name: fingerprint(str(value)) if name == "user" and value else with_fingerprints(value)
        for name, value in detail.items()
    }


@register.filter
def actor_filter(event: Event) -> str:
    return filter_for(event.actor_kind, event.actor_id)


@register.filter
def filter_for(kind: str, actor_id: object) -> str:
    """A person's id is a small number, which a command's id or someone's name can be too."""
    return f"{kind}:{actor_id}" if kind in ("person", "command") else str(actor_id)

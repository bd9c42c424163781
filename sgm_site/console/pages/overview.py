from collections import Counter
from collections.abc import Mapping
from datetime import date
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect

from memories.actions.counts import count_memories, read_backlog
from memories.actions.health.context_report import count_context
from memories.actions.health.report import CHART_DAYS
from orgtree.addresses import CUSTOM, ORG, TEAM, WORKSPACE, kind_of
from orgtree.people.connections import own_connections
from orgtree.tokens.listing import token_names
from orgtree.trail.activity import DAYS, Counts, Summary, recent_cap_refusal, summarize
from orgtree.trail.checks import failed_check
from orgtree.tree.nodes import read_tree
from sgm_site.console.page import Page

SCOPES = {WORKSPACE: "Local", TEAM: "Team", ORG: "Global", CUSTOM: "Custom"}


class Overview(Page):
    template, title, section = "console/overview.html", "Overview", "overview"

    def get(self, request: HttpRequest) -> HttpResponseBase:
        if self.caller.is_member:
            return redirect(self.url("own" if own_connections(self.caller) else "clients"))
        return super().get(request)

    def context(self) -> dict[str, Any]:
        by_kind: Counter[str] = Counter()
        for address, count in count_memories(self.caller).items():
            by_kind[kind_of(address)] += count
        total, activity = by_kind.total(), summarize(self.caller)
        return {
            "total": total,
            "scopes": [
                {"kind": kind, "label": label, "count": by_kind[kind], "percent": percent(by_kind[kind], total)}
                for kind, label in SCOPES.items()
            ],
            "failed_check": failed_check(self.caller),
            "days": DAYS,
            "charts": [_chart(activity, series) for series in Counts._fields],
            "activity": activity,
            "context_counts": count_context(self.caller),
            "context_days": CHART_DAYS,
            "steps": None if total else self._first_steps(),
        } | (self._of_whole_tenant() if self.caller.sees_tenant else {})

    def _of_whole_tenant(self) -> dict[str, Any]:
        return {"cap_refusal": recent_cap_refusal(self.caller), "backlog": read_backlog(self.caller)}

    def _first_steps(self) -> dict[str, bool]:
        kinds = {kind_of(node.address) for node in read_tree(self.caller)}
        homes = {kind_of(home) for *_, home in token_names(self.caller)}
        return {"team": TEAM in kinds, "workspace": WORKSPACE in kinds, "token": WORKSPACE in homes}


def _chart(activity: Summary, series: str) -> dict[str, Any]:
    return bar_chart({day: getattr(counts, series) for day, counts in activity.days.items()}) | {"name": series}


def bar_chart(counts: Mapping[date, int]) -> dict[str, Any]:
    """What `parts/bars.html` draws."""
    peak = max(counts.values())
    bars = [{"day": day, "count": count, "percent": percent(count, peak)} for day, count in counts.items()]
    return {"total": sum(counts.values()), "peak": peak, "bars": bars}


def percent(part: int, whole: int) -> float:
    return round(100 * part / whole, 1) if whole else 0

"""The Health page. Its buttons are in `settling.py`."""

from datetime import date, timedelta
from typing import Any
from uuid import UUID

from django import forms
from django.utils.http import urlencode

from memories import limits
from memories.actions.health import report, undo
from orgtree.api import fields as api
from sgm_site.console.charts import bar_chart
from sgm_site.console.forms import Checked, Paged, hinted
from sgm_site.console.page import FilterPage

AT_A_GLANCE, PAGE = 5, 25  # of each list: with the others, and alone
HISTORY = 10


class HealthFilter(Paged):
    namespace = Checked(api.Address(), required=False, widget=hinted("Everything, or team:growth"))
    only = forms.ChoiceField(
        label="Show", required=False, choices={"": "All parts"} | {part: part.title() for part in report.PARTS}
    )
    days = forms.IntegerField(
        label="Unused for, in days",
        required=False,
        min_value=1,
        max_value=limits.UNUSED_DAYS,
        widget=hinted(str(report.UNUSED_DAYS)),
    )
    offset = forms.IntegerField(required=False, min_value=0, max_value=limits.LISTED_OFFSET, widget=forms.HiddenInput)


class Health(FilterPage):
    template, title, section, form_class = "console/health/report.html", "Health", "health", HealthFilter
    action = "insights"

    def admit(self) -> None:
        self.caller.require_overseer()

    def results(
        self,
        namespace: str = "",
        only: str = "",
        days: int = report.UNUSED_DAYS,
        offset: int = 0,
        cursor: UUID | None = None,
    ) -> dict[str, Any]:
        parts, limit = ([only], PAGE) if only else (report.PARTS, AT_A_GLANCE)
        found = report.read_health(self.caller, report.Wanted(namespace, parts, days, limit, offset, cursor))
        count = {"conflicts": found.conflict_count, "duplicates": found.duplicate_count, "misses": found.question_count}
        query = self.request.GET
        following = offset + limit if offset + limit < count.get(only, 0) else None
        return {
            "report": found,
            "parts": parts,
            "namespace": namespace,
            "only": only,
            "view": urlencode({name: str(query[name]) for name in HealthFilter.base_fields if name in query}),
            "days": days,
            "first_day": report.first_day_of(days),
            "recalls": sum(day.recalls for day in found.days),
            "chart": _chart({day.day: day.misses for day in found.days}),
            "keeps_queries": self.caller.settings.keep_missed_queries,
            "deeds": undo.recent_deeds(self.caller, namespace, HISTORY),
            "next": found.next_unused if only == "unused" else following,
        }


def _chart(misses: dict[date, int]) -> dict[str, Any]:
    first = report.first_day_of(report.CHART_DAYS)
    every_day = {first + timedelta(passed): 0 for passed in range(report.CHART_DAYS)}
    return bar_chart(every_day | misses)

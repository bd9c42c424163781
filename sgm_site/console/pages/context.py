"""What agents were given before their prompts."""

from typing import Any

from memories.actions.health import context_report
from memories.actions.health.report import CHART_DAYS
from orgtree.api import fields as api
from sgm_site.console.forms import Checked, Form, hinted, selector
from sgm_site.console.page import FilterPage
from sgm_site.console.site import public_url
from sgm_site.installation.client_examples import setup_steps


class ContextFilter(Form):
    team = Checked(api.Address(), required=False, widget=hinted("All, or team:growth"))
    project = selector(required=False)


class ContextPage(FilterPage):
    template, title, section, form_class = "console/context.html", "Context", "context", ContextFilter
    action, open_to_leads = "insights", True

    def results(self, team: str = "", project: str = "") -> dict[str, Any]:
        report = context_report.read_context_report(self.caller, team, project)
        return report._asdict() | {
            "days": CHART_DAYS,
            "is_cut": len(report.counts.busiest) == context_report.PROJECTS,
            "setup": setup_steps(public_url(self.request, "/").removesuffix("/")),
        }

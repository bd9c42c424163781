"""What the example tenants hold: enough to show each part of the console."""

from datetime import timedelta
from typing import NamedTuple

from django.utils import timezone

from memories.actions.drafts import Draft
from memories.places import NamedPlace

# Each tenant's nodes, parents first, with their parents.
TREES = {
    "acme": {
        "team:growth": "org:acme",
        "team:platform": "org:acme",
        "workspace:seo": "team:growth",
        "workspace:lead": "team:growth",
        "workspace:deploy": "team:platform",
    },
    "globex": {"team:support": "org:globex", "workspace:helpdesk": "team:support"},
}


class Note(NamedTuple):
    scope: str
    content: str
    pinned: bool = False
    days_ago: int = 0

    def draft(self) -> Draft:
        occurred_at = timezone.now() - timedelta(self.days_ago) if self.days_ago else None
        return Draft(self.content, NamedPlace(shorthand=self.scope), pinned=self.pinned, occurred_at=occurred_at)


NOTES_BY_AUTHOR = {
    "org:acme": [
        Note("GLOBAL", "Customer data stays in the EU region. Ask security before adding a subprocessor."),
        Note("GLOBAL", "Never email a customer without a person's approval.", pinned=True),
        Note("GLOBAL", "Access logs are kept for 90 days.", days_ago=60),
    ],
    "workspace:lead": [
        Note("TEAM", "We deploy via staging-<sha>, never :latest."),
        Note(
            "TEAM", "The spring campaign targets small agencies; its budget review is on the first Monday of the month."
        ),
        Note("LOCAL", "The brand guide is in the design team's shared drive."),  # seo has it too
        # A fact that changed, and that nobody superseded: the worker links the two.
        Note("TEAM", "The weekly traffic report goes out on Tuesdays.", days_ago=90),
        Note("TEAM", "The weekly traffic report now goes out on Thursdays.", days_ago=7),
    ],
    "workspace:seo": [
        Note("LOCAL", "The sitemap generator skips pages marked noindex; that explained the missing blog posts."),
        Note("LOCAL", "The search console export fails with ERR_42 when the range is over 16 months."),
        Note("LOCAL", "The brand guide is in the design team's shared drive."),
    ],
    "workspace:deploy": [
        Note("TEAM", "Database migrations run before the new release takes traffic."),
        Note("TEAM", "Access logs are kept for 30 days.", days_ago=3),  # against the organization's rule
        Note("LOCAL", "Database migrations run before a new release takes traffic."),
    ],
    "org:globex": [Note("GLOBAL", "Refunds over 500 euros need a second approval.")],
    "workspace:helpdesk": [Note("TEAM", "We deploy the help centre on Fridays, from the release branch.")],
}


# The last of each list find nothing.
QUERIES_BY_ASKER = {
    "workspace:seo": [
        "why were the blog posts missing from the sitemap",
        "when does the traffic report go out",
        "where is the brand guide",
        "what is the office wifi password",
        "how do I claim travel expenses",
    ],
    "workspace:lead": ["how do we deploy", "how do I claim my travel expenses back"],
    "workspace:deploy": ["how long are access logs kept", "when do migrations run", "claiming travel expenses"],
}

# Its author's team is under review by then, so this waits as a proposal.
PROPOSER, PROPOSAL = "workspace:deploy", Note("TEAM", "No release goes out after 16:00 on a Friday.")

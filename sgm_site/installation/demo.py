"""Two example tenants, made through the same actions as any other."""

from datetime import timedelta
from typing import NamedTuple

from django.utils import timezone

from memories.actions.commit import Draft, commit
from memories.places import Naming
from orgtree.core.addresses import TEAM, WORKSPACE, kind_of, slug_of
from orgtree.core.callers import Actor, administrator
from orgtree.models import Role, Token
from orgtree.tenants.actions import create_tenant, find_tenant
from orgtree.tokens.actions import create_token
from orgtree.tokens.authentication import authenticate, token_digest
from orgtree.tree.nodes import create_node
from sgm_site.installation.client_examples import curl_line, mcp_entry
from sgm_site.installation.home import Home

DEMO = Actor("command", "demo", "demo")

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
        return Draft(self.content, Naming(shorthand=self.scope), pinned=self.pinned, occurred_at=occurred_at)


NOTES_BY_AUTHOR = {
    "org:acme": [
        Note("GLOBAL", "Customer data stays in the EU region. Ask security before adding a subprocessor."),
        Note("GLOBAL", "Never email a customer without a person's approval.", pinned=True),
    ],
    "workspace:lead": [
        Note("TEAM", "We deploy via staging-<sha>, never :latest."),
        Note(
            "TEAM", "The spring campaign targets small agencies; its budget review is on the first Monday of the month."
        ),
        # A fact that changed, and that nobody superseded: the worker links the two.
        Note("TEAM", "The weekly traffic report goes out on Tuesdays.", days_ago=90),
        Note("TEAM", "The weekly traffic report now goes out on Thursdays.", days_ago=7),
    ],
    "workspace:seo": [
        Note("LOCAL", "The sitemap generator skips pages marked noindex; that explained the missing blog posts."),
        Note("LOCAL", "The search console export fails with ERR_42 when the range is over 16 months."),
    ],
    "workspace:deploy": [Note("TEAM", "Database migrations run before the new release takes traffic.")],
    "org:globex": [Note("GLOBAL", "Refunds over 500 euros need a second approval.")],
    "workspace:helpdesk": [Note("TEAM", "We deploy the help centre on Fridays, from the release branch.")],
}


def set_up_demo(home: Home, url: str) -> str:
    """Returns what to print. A tenant that exists is left alone; the demo's own tokens are kept in the home."""
    secrets = home.read_state("demo")
    for slug in TREES:
        if find_tenant(slug) is None:
            secrets[slug] = _create(slug)
            home.write_state("demo", secrets)
    live = [
        (slug, address, secret)
        for slug, tokens in secrets.items()
        for address, secret in tokens.items()
        if Token.objects.filter(tenant=find_tenant(slug), digest=token_digest(secret), revoked_at=None).exists()
    ]
    agents = [secret for _, address, secret in live if kind_of(address) == WORKSPACE]
    if not agents:
        return f"No demo tokens: the tenants {' and '.join(TREES)} exist already, and were left as they are."
    rows = "\n".join(f"  {slug:<7} {_role(address):<8} {address:<19} {secret}" for slug, address, secret in live)
    return (
        f"\nDemo tokens:\n{rows}\n\nRecall as the first agent:\n  {curl_line(url, agents[0])}\n\n"
        f"MCP client entry:\n{mcp_entry(url, agents[0])}\n"
    )


def _role(home: str) -> str:
    return Role.AGENT if kind_of(home) == WORKSPACE else Role.CONTROL


def _create(slug: str) -> dict[str, str]:
    caller = administrator(create_tenant(DEMO, slug, slug.title()), DEMO)
    for address, parent in TREES[slug].items():
        create_node(caller, kind_of(address), slug_of(address), parent)
    secrets = {}
    for home in (*TREES[slug], caller.root):
        if kind_of(home) != TEAM:
            _, secret = create_token(caller, f"{slug_of(home)} bot", _role(home), home)
            secrets[home] = str(secret)
            commit(authenticate(f"Bearer {secret}"), [note.draft() for note in NOTES_BY_AUTHOR[home]])
    return secrets

"""Two example tenants, made through the same actions as any other."""

from itertools import islice

from memories.actions.commit import commit
from memories.actions.embed import embed_batches
from memories.actions.namespaces import change_namespace
from memories.actions.recall import Question, recall
from orgtree.addresses import TEAM, WORKSPACE, kind_of, slug_of
from orgtree.callers import Actor, Caller, administrator
from orgtree.models import Role, Token
from orgtree.retired_keys import possible_digests
from orgtree.tenants.actions import create_tenant, find_tenant
from orgtree.tenants.settings import change_settings
from orgtree.tokens.actions import create_token
from orgtree.tokens.authentication import authenticate
from orgtree.tree.nodes import create_node
from sgm_site.installation.client_examples import curl_line, mcp_entry
from sgm_site.installation.demo_story import NOTES_BY_AUTHOR, PROPOSAL, PROPOSER, QUERIES_BY_ASKER, TREES
from sgm_site.installation.home import Home

DEMO = Actor("command", "demo", "demo")
EMBEDDING_BATCHES = 4  # enough for the examples, without taking on other tenants' backlog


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
        if _is_live(slug, secret)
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


def _is_live(slug: str, secret: str) -> bool:
    digests = possible_digests("token", secret.encode())
    return Token.objects.filter(tenant=find_tenant(slug), digest__in=digests, revoked_at=None).exists()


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
    if PROPOSER in secrets:
        _use(caller, secrets)
    return secrets


def _use(admin: Caller, secrets: dict[str, str]) -> None:
    change_settings(admin, keep_missed_queries=True)
    change_namespace(admin, TREES[admin.organization][PROPOSER], review=True)
    agents = {home: authenticate(f"Bearer {secret}") for home, secret in secrets.items()}
    commit(agents[PROPOSER], [PROPOSAL.draft()])
    sum(islice(embed_batches(), EMBEDDING_BATCHES))  # the worker has not started yet
    for home, queries in QUERIES_BY_ASKER.items():
        for query in queries:
            recall(agents[home], Question(query=query, limit=2, min_relevance=0.3))

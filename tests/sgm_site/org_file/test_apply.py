import random

import pytest
from django.core.management import CommandError

from orgtree.tokens.actions import create_token
from tests.cast import Api

NODES = [
    "{kind: team, slug: growth}",
    "{kind: team, slug: content, parent: 'team:growth', name: Content}",
    "{kind: workspace, slug: writer, parent: 'team:content'}",
    "{kind: workspace, slug: 2024}",
]
GRANTS = ["{namespace: 'incident:1', node: 'team:growth', access: read}"]
TOKENS = ["{name: bot, home: 'workspace:writer'}", "{name: no, home: 'workspace:2024', user: 007, inherit: no}"]


def org_file(nodes=NODES, grants=GRANTS, tokens=TOKENS):
    lists = {"tokens": tokens, "grants": grants, "nodes": nodes}
    return "".join(f"{name}:\n" + "".join(f"  - {item}\n" for item in items) for name, items in lists.items())


def tree(organization):
    return {node["address"]: node["parent"] for node in organization.control.ok("GET", "/nodes")["results"]}


@pytest.mark.parametrize("seed", range(3))
def test_a_file_in_any_order_makes_the_tenant_and_a_second_run_changes_nothing(initech, apply, stored, seed):
    text = "\ufeff" + org_file(random.Random(seed).sample(NODES, len(NODES))).replace("\n", "\r\n")

    agents = apply(text).agents

    assert tree(initech)["workspace:writer"] == "team:content"
    assert agents["bot"].recall(namespace="incident:1")["results"] == []
    assert agents["no"].ok("GET", "/whoami").items() >= {"user": "007", "inherit": False}.items()
    before, events = stored(), len(initech.events())
    again = apply(text)
    assert (again.agents, stored(), len(initech.events())) == ({}, before, events)
    assert again.told.endswith("Made 0 changes.\n")


def test_a_parent_and_its_child_can_change_places(initech, apply):
    apply(org_file())

    apply(org_file(["{kind: team, slug: growth, parent: 'team:content'}", "{kind: team, slug: content}"], [], []))

    assert tree(initech).items() >= {"team:growth": "team:content", "team:content": "org:initech"}.items()


def test_a_plan_says_who_gains_and_loses_what_and_changes_nothing(apply, stored):
    apply(org_file())
    before = stored()
    nodes = [*NODES[:2], "{kind: workspace, slug: writer}", "{kind: workspace, slug: 2024, parent: 'team:content'}"]
    text = org_file(nodes, tokens=[TOKENS[0].replace("}", ", cross_scope: true}"), "{name: new, role: auditor}"])

    plan = apply(text, "--plan", "--prune", "--widen")

    assert (plan.agents, stored()) == ({}, before)
    assert {
        "Gains read and write on team:content: workspace:2024",
        "Gains read on incident:1: workspace:2024",
        "Loses read on team:growth: workspace:writer",
        "~ token 'bot' of workspace:writer: cross_scope from false to true",
        "- token 'no' of workspace:2024 (agent, user 007, inherit false)",
        "+ token 'new' of org:initech (auditor)",
    } <= set(plan.told.splitlines())
    assert apply(text, "--prune", "--widen").told == plan.told.replace("Would make", "Made")


def test_a_revoked_token_is_never_revived(initech, apply):
    bot = apply(org_file()).agents["bot"]
    initech.control.ok("DELETE", f"/tokens/{bot.token_id}")

    again = apply(org_file())

    assert (again.agents, bot.request("GET", "/whoami").status_code) == ({}, 401)
    assert "line 2: The token 'bot' of workspace:writer was revoked" in again.told


def test_pruning_erases_memories_only_when_confirmed(initech, apply, stored):
    control = Api(create_token(initech.admin, "control", "control")[1])
    apply(org_file()).agents["bot"].commit("A team's fact", scope="TEAM")
    before, smaller = stored(), org_file(NODES[:1], [], [])

    assert "kept without --prune" in apply(smaller).told
    assert "- node team:content, erasing its 1 memories" in apply(smaller, "--prune", "--plan").told
    with pytest.raises(CommandError, match=r"add --confirm team:content$"):
        apply(smaller, "--prune", "--confirm", "workspace:writer")
    assert stored() == before

    apply(smaller, "--prune", "--confirm", "team:content")

    assert [node["address"] for node in control.ok("GET", "/nodes")["results"]] == ["org:initech", "team:growth"]
    assert [token["name"] for token in control.ok("GET", "/tokens")["results"]] == ["control"]
    assert control.ok("GET", "/grants")["results"] == []


def test_a_plan_counts_the_proposals_that_pruning_would_erase(initech, apply):
    bot = apply(org_file()).agents["bot"]
    initech.control.ok("PATCH", "/namespaces/team:content", {"review": True})
    bot.commit("It waits", scope="TEAM")

    told = apply(org_file(NODES[:1], [], []), "--prune", "--plan").told

    assert "- node team:content, erasing its 1 proposals" in told
    assert "add --confirm team:content" in told


def test_a_list_that_the_file_leaves_out_is_not_pruned(initech, apply):
    bot = apply(org_file()).agents["bot"]

    assert "no list of tokens" in apply("grants: []", "--prune").told
    assert bot.request("POST", "/recall", {"namespace": "incident:1"}).status_code == 403
    assert bot.request("GET", "/whoami").status_code == 200


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("nodes:\n\t- a", "line 2: Not YAML.*tabs"),
        ("nodes: []\n---\nnodes: []", "line 1 to 2: Not YAML"),
        ("nodes: []\n# caf\udce9", "line 2: The text is in another encoding"),
        ("nodes: []\ntokns: []", "line 2: 'tokns' is unknown"),
        ("nodes:\n  kind: team", "line 1: nodes: Give a list"),
        ("nodes:\n- kind: team\n  slug: a\n  kind: team", "line 2: 'kind' is given twice"),
        ("nodes:\n- {kind: team, slug: A}\n- {kind: team, slug: b, parnet: x}", "line 2: slug.*\nline 3: parnet"),
        (org_file([*NODES, NODES[0]]), "line 11: Line 7 has this node already"),
        (org_file(["{kind: team, slug: growth, parent: 'team:content'}"]), "line 7: parent: These would be under"),
        (org_file(["{kind: team, slug: new, parent: 'workspace:writer'}"]), "line 7: parent: A workspace has no"),
        (org_file(["{kind: team, slug: new, parent: 'org:acme'}"]), "line 7: parent: There is no org:acme"),
        (
            org_file(["{kind: team, slug: new}"], tokens=["{name: x, home: 'workspace:spy'}"]),
            "line 2: home: There is no",
        ),
        (org_file(tokens=["{name: x, home: 'workspace:writer', user: }"]), "line 2: user: May not be null"),
        (org_file(tokens=["{name: a, role: auditor}", "{name: no, home: 'workspace:2024'}"]), "line 3: Widens .* user"),
        (org_file(tokens=["{name: bot, home: 'workspace:writer', role: lead}"]), "line 2: role: .* cannot change"),
        (org_file(tokens=["{name: x, home: 'team:growth'}"]), "line 2: home: An agent token's home is a workspace"),
        (org_file(grants=["{namespace: 'workspace:2024', node: 'team:growth', access: read}"]), "line 5: namespace"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_fault_names_its_line_and_changes_nothing(apply, globex, stored, text, cause):
    apply(org_file())
    before = stored()

    with pytest.raises(CommandError, match=cause):
        apply(text)
    assert stored() == before


def test_pruning_a_node_that_the_file_still_uses_is_refused(apply):
    apply(org_file())

    with pytest.raises(CommandError, match="line 7: parent: team:growth is not in the file"):
        apply(org_file(NODES[1:]), "--prune")

"""The work grows with the file, and no faster."""

import json
import random

import pytest
from django.core.management import CommandError
from django.db import connection

from benchmarks.org_file import DEPTHS, runs
from orgtree.models import Node
from tests.cast import Organization
from tests.sgm_site.org_file.test_apply import tree


def work_of(apply, tenant, text, *options):
    """Statements, and the rows that they return or change."""
    work = [0, 0]

    def count(execute, sql, parameters, many, context):
        result = execute(sql, parameters, many, context)
        work[0] += 1
        work[1] += max(context["cursor"].rowcount, 0)
        return result

    with connection.execute_wrapper(count):
        apply(text, *options, tenant=tenant)
    return work


@pytest.mark.parametrize("shape", DEPTHS)
def test_each_further_node_costs_the_same(apply, shape):
    depth, works = DEPTHS[shape], []
    for workspaces in (5, 10, 15):
        tenant = Organization(f"t{workspaces}").tenant.slug
        its_runs = runs(workspaces + 2 * (depth + 1), depth)
        works.append({name: work_of(apply, tenant, *run) for name, run in its_runs.items()})

    for name in works[0]:
        for few, more, most in zip(*(work[name] for work in works), strict=True):
            assert most - more == more - few, name
    assert [works[0][name][0] for name in ("plan", "unchanged")] == [
        works[2][name][0] for name in ("plan", "unchanged")
    ]


def test_random_files_leave_the_tree_well_numbered(initech, apply):
    chance = random.Random(0)
    for _ in range(8):
        parents = {}
        for number in chance.sample(range(12), 8):
            parents[f"team:t{number}"] = chance.choice(["org:initech", *parents])
        listed = [{"kind": "team", "slug": address[5:], "parent": parent} for address, parent in parents.items()]

        apply(json.dumps({"nodes": listed}), "--prune")

        assert tree(initech) == parents | {"org:initech": None}
        nodes = list(Node.objects.filter(tenant=initech.tenant))
        assert sorted(number for node in nodes for number in (node.lft, node.rght)) == list(range(1, 19))
        for node in nodes[1:]:
            assert (node.get_ancestors().last(), node.level) == (node.parent, node.parent.level + 1)


def test_a_move_that_takes_an_unlisted_node_too_deep_names_its_line(apply):
    chain = [{"kind": "team", "slug": f"t{level}", "parent": f"team:t{level - 1}"} for level in range(2, 33)]
    apply(json.dumps({"nodes": [{"kind": "team", "slug": "t1"}, *chain]}))

    with pytest.raises(CommandError, match="line 3: parent: The tree may be at most 32 levels deep"):
        apply("nodes:\n- {kind: team, slug: top}\n- {kind: team, slug: t1, parent: 'team:top'}")

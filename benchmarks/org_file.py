"""`sgm apply` of 250 to 2,000 nodes, in a flat tree and a deep one. Each workspace has a token and a grant."""

import io
import json
import os
import tempfile
import time

import django
from django.core.management import call_command

from benchmarks.server import throwaway_server

SIZES, DEPTHS = (250, 500, 1000, 2000), {"flat": 0, "deep": 30}


def org_file(size: int, depth: int, moved: bool = False) -> str:
    """Two chains of teams, with the workspaces at the foot of one."""
    nodes, workspaces = [], [f"w{number}" for number in range(size - 2 * (depth + 1))]
    for chain in "ab":
        for level in range(depth + 1):
            parent = {"parent": f"team:{chain}{level - 1}"} if level else {}
            nodes.append({"kind": "team", "slug": f"{chain}{level}", **parent})
    nodes += [{"kind": "workspace", "slug": slug, "parent": f"team:{'ab'[moved]}{depth}"} for slug in workspaces]
    grants = [{"namespace": f"case:{slug}", "node": f"workspace:{slug}", "access": "read"} for slug in workspaces]
    tokens = [{"name": "bot", "home": f"workspace:{slug}"} for slug in workspaces]
    return json.dumps({"nodes": nodes, "grants": grants, "tokens": tokens}, indent=1)


def runs(size: int, depth: int) -> dict[str, tuple[str, ...]]:
    """The file and the options of each, in order."""
    text = org_file(size, depth)
    return {
        "plan": (text, "--plan"),
        "first": (text,),
        "unchanged": (text,),
        "moves": (org_file(size, depth, moved=True),),
        "prune": ("nodes: []", "--prune"),
    }


def seconds_for(tenant: str, text: str, *options: str) -> float:
    """In this process, since starting Python would flatter the ratio."""
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(text)
        file.flush()
        started = time.perf_counter()
        call_command("apply", file.name, *options, tenant=tenant, stdout=io.StringIO(), stderr=io.StringIO())
        return time.perf_counter() - started


def main() -> None:
    with throwaway_server() as server:
        os.environ.update(server.environment, DJANGO_SETTINGS_MODULE="sgm_site.settings")
        django.setup()
        for shape, depth in DEPTHS.items():
            for size in SIZES:
                server.tenant(tenant := f"{shape}-{size}")
                times = (f"{name} {seconds_for(tenant, *run):5.2f} s" for name, run in runs(size, depth).items())
                print(f"{shape} {size:5,}", *times, sep="   ", flush=True)


if __name__ == "__main__":
    main()

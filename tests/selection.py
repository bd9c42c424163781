"""A pytest plugin that decides which tests run, in what order, and on which worker."""

from collections import Counter
from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--pure", action="store_true", help="run only the tests marked pure, with no servers or models")


def pytest_ignore_collect(collection_path, config):
    # Judged by its text, since importing every test module takes longer than the pure tests do.
    if config.option.pure and collection_path.match("test_*.py") and b"mark.pure" not in collection_path.read_bytes():
        return True
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_xdist_auto_num_workers(config):
    """No workers where starting them would cost more than they save."""
    first, *others = {Path(argument.partition("::")[0]) for argument in config.args}
    return 0 if config.option.pure or (first.is_file() and not others) else None


def pytest_collection_modifyitems(config, items):
    if config.option.pure:
        config.hook.pytest_deselected(items=[item for item in items if not item.get_closest_marker("pure")])
        items[:] = [item for item in items if item.get_closest_marker("pure")]
    elif hasattr(config, "workerinput"):
        _group(items)


def _group(items):
    """Tests that share something costly stay on one worker. Those with servers are the longest, so they go first."""
    groups = {item: group for item in items if (group := _shared_servers(item))}
    for item in items:
        if group := groups.get(item) or (item.nodeid.startswith("tests/memories/embedding/") and "torch"):
            item.add_marker(pytest.mark.xdist_group(group))
    sizes = Counter(groups.values())
    items.sort(key=lambda item: (-sizes[groups.get(item)], groups.get(item, "")))


def _shared_servers(item):
    """Names the tests that share a browser with this one, or a fixture of its package or module."""
    if "chromium" in item.fixturenames:
        return "chromium"
    fixtures = [overrides[-1] for overrides in item._fixtureinfo.name2fixturedefs.values()]
    for scope, kind in (("package", pytest.Package), ("module", pytest.Module)):
        if any(fixture.scope == scope for fixture in fixtures):
            return item.getparent(kind).nodeid
    return None

"""Hooks against the application itself."""

import io
from uuid import UUID

import pytest
from django.core.management import call_command

from memories.actions.amend import pin
from sgm_client import saved
from sgm_client.agents import hook
from sgm_client.agents.conversation import QUESTION
from sgm_client.transport import Server
from tests.cast import embed_all
from tests.clients.agents.test_hook import NAMES, Agent
from tests.clients.loopback import listening, passing_to

ERROR = "ImportError: libvips.so.42: cannot open shared object file"


@pytest.fixture
def agent_named(acme, site, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(hook, "SECONDS", 60)  # for a busy machine
    (tmp_path / "shop" / ".git").mkdir(parents=True)
    with listening(passing_to(site)) as port:
        saved.save(tmp_path, saved.Account(Server(port.url), acme.agent("seo").secret))
        yield lambda name: Agent(name, tmp_path, tmp_path / "shop")


def test_a_teammates_fix_reaches_every_agent_once(acme, agent_named):
    teammate = acme.agent("lead").context(repository="shop")
    pin(acme.admin, UUID(teammate.commit("Never deploy on a Friday.", scope="TEAM")["id"]), True)
    teammate.commit(f"{ERROR} means that `tools/install.sh` was not run.", scope="TEAM")
    teammate.context(repository="blog").commit(f"{ERROR} is harmless in the blog.", scope="TEAM")
    embed_all()

    for agent in map(agent_named, NAMES):
        told = agent.start() + agent.prompt(f"Why?\n{ERROR}") + agent.prompt(ERROR)
        agent.use(agent.EDIT)

        assert [told.count(words) for words in ("Friday", "was not run", '["tools/install.sh"]', "blog")] == [
            1,
            1,
            1,
            0,
        ]
        assert (agent.stop(), agent.failure) == (QUESTION, None)


def test_imported_rule_files_are_skipped_and_other_pages_are_not(acme, agent_named):
    agent = agent_named("claude")
    for name in ("AGENTS.md", ".cursor/rules/images.mdc", "docs/images.md"):
        (agent.cwd / name).parent.mkdir(parents=True, exist_ok=True)
        (agent.cwd / name).write_text(f"# Images\n{ERROR} is explained in {name}")
    call_command("import", agent.cwd, "--tenant", "acme", "--namespace", "team:growth", stdout=io.StringIO())
    embed_all()

    told = agent.prompt(ERROR)

    assert (told.count("is explained in"), told.count("is explained in docs/images.md")) == (1, 1)


def test_the_longest_prompt_is_taken_whatever_it_holds(agent_named):
    agent = agent_named("codex")

    agent.prompt("\x1b\0語" * 500_000)

    assert agent.failure is None

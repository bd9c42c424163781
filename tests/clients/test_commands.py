"""`sgm-client` in a home of its own, against the application in this process."""

import asyncio
import io
import json
import os
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from subprocess import PIPE
from urllib.parse import urlencode, urlsplit

import httpx2
import pytest
from django.db import connection
from mcp import Client, StdioServerParameters

from orgtree.models import Tenant
from sgm_client import cli, saved
from sgm_client.transport import Failure
from tests.clients.loopback import listening, passing_to
from tests.sgm_site.oauth.flow import live_tokens, person_in


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Where setup saves. The current folder is the repository 店."""
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith(("XDG_", "CLAUDE_", "CODEX_", "GEMINI_", "CURSOR_")):
            monkeypatch.delenv(name)
    for made in ("home", "店/.git"):
        (tmp_path / made).mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "店")
    monkeypatch.setattr("sgm_client.commands.status.HOOK_SECONDS", 60)
    for module in ("remote", "forwarder", "commands.setup"):
        monkeypatch.setattr(f"sgm_client.{module}.CHECK_SECONDS", 60)
    monkeypatch.setattr("sgm_client.sign_in.WAIT_SECONDS", 30)
    return tmp_path / "home" / ".config" / "sgm-client"


@pytest.fixture
def port(site):
    with listening(passing_to(site)) as port:
        yield port


@pytest.fixture
def run(folder, monkeypatch):
    """Gives all that the command printed."""

    def run(*arguments, status=0, **environment):
        output = io.TextIOWrapper(io.BytesIO(), "utf-8")
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as ended:
            patch.setattr("sys.stdout", output)
            patch.setattr("sys.stderr", output)
            patch.setattr("sys.argv", ["sgm-client", *arguments])
            for variable in environment.items():
                patch.setenv(*variable)
            cli.main()
        printed = output.buffer.getvalue().decode()
        assert ended.value.code == status, printed
        return printed

    return run


@pytest.fixture
def browser(acme, monkeypatch):
    """Mia's. It makes the choices in this dictionary, after a stranger has tried the port."""
    mia = person_in(acme, "mia", "member", "workspace:seo")
    choices = {"workspace": "acme/workspace:seo", "access": "share", "allow": ""}

    def visit(link):
        parts, form = urlsplit(link), (urlencode(choices), "application/x-www-form-urlencoded")
        back = mia.client.post(f"{parts.path}?{parts.query}", *form, headers={"Host": parts.netloc})["Location"]
        connection.close()
        assert httpx2.get(back.replace("state=", "state=x")).status_code == 400
        httpx2.get(back)

    monkeypatch.setattr("webbrowser.open", visit)
    return choices


def recall(folder, seconds=60):
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "recall_memory", "arguments": {}}}
    headers = {"Accept": "application/json, text/event-stream"}
    return saved.send(folder, "/mcp", json.dumps(call).encode(), headers, time.monotonic() + seconds).status


def token_requests(port):
    return [seen for seen in port.seen if seen.path == "/oauth/token"]


def test_a_token_is_saved_privately_used_and_removed(acme, run, port, folder):
    agent = acme.agent("seo")

    printed = run("setup", "codex", "--url", f"{port.url}/", SGM_TOKEN=agent.secret)

    assert "shared with team:growth" in printed
    assert [path.stat().st_mode & 0o777 for path in (folder, folder / saved.FILE)] == [0o700, 0o600]
    files = [path for path in folder.parents[1].rglob("*") if path.is_file()]
    assert [path for path in files if agent.secret in path.read_text()] == [folder / saved.FILE]
    assert agent.secret not in printed
    run("setup", "codex")
    status = run("status", SGM_URL="http://127.0.0.1:1", SGM_TOKEN="other").splitlines()
    assert {f"Server: {port.url}", "Project: 店", "Workspace: workspace:seo", "Codex: wired"} <= set(status)

    run("setup", "--remove", "codex")
    assert "Codex: not " in run("status")
    run("setup", "--remove")
    assert not folder.exists()
    assert "Not set up" in run("status", status=1)


def test_setup_asks_for_approval_only_while_it_is_wanted(acme, run, port, folder):
    first = run("setup", "codex", "--url", port.url, SGM_TOKEN=acme.agent("seo").secret)
    assert first.count("until you approve") == run("setup").count("until you approve") == 1

    codex = folder.parents[1] / ".codex"
    with (codex / "config.toml").open("a") as config:
        for event in ("session_start", "user_prompt_submit", "post_tool_use", "stop"):
            config.write(f'[hooks.state."{codex}/hooks.json:{event}:0:0"]\ntrusted_hash = "x"\n')

    assert "Codex:\n  Already set up.\n\n" in run("setup")


def test_setup_finishes_when_nobody_reads_its_output(acme, run, port, folder):
    run("setup", "--url", port.url, SGM_TOKEN=acme.agent("seo").secret)

    with subprocess.Popen(saved.command(folder, "setup", "codex"), stdout=PIPE, stderr=PIPE) as setup:
        setup.stdout.close()
        assert (setup.stderr.read(), setup.wait()) == (b"", 0)
    assert "Codex: wired" in run("status")


def test_a_suspension_is_named_as_a_cause_and_signs_nobody_out(acme, run, port, browser, tmp_path):
    with_token = ("--config", str(tmp_path / "other"))
    run("setup", "--url", port.url)
    run("setup", "--url", port.url, *with_token, SGM_TOKEN=acme.agent("seo").secret)

    for options in ((), with_token):
        Tenant.objects.update(suspended=True)
        assert "organization is suspended" in run("status", *options, status=1)
        Tenant.objects.update(suspended=False)
        run("status", *options)


def test_commits_and_recalls_keep_to_the_repository_and_print_no_controls(acme, run, port):
    mine, theirs = ({"SGM_URL": port.url, "SGM_TOKEN": acme.agent(name).secret} for name in ("seo", "lead"))

    assert "team:growth, project 店" in run("commit", "Zebra \x1b[2J\x9b\u202e crossing", "--scope", "TEAM", **mine)
    general = json.loads(run("commit", "Zebra stripes", "--scope=TEAM", "--all-projects", "--json", **mine))

    shown = run("recall", "zebra", **theirs)
    assert ("crossing" in shown, "stripes" in shown, set(shown) & set("\x1b\x9b\u202e")) == (True, True, set())
    elsewhere = json.loads(run("recall", "zebra", "--json", SGM_PROJECT="other", **theirs))
    assert [found["id"] for found in elsewhere["results"]] == [general["id"]]
    assert "not permitted" in run("commit", "x", "--scope=GLOBAL", status=1, **mine)
    assert "sgm.project" in run("recall", "zebra", status=1, SGM_PROJECT="a\nb", **mine)


def test_nothing_is_saved_or_wired_for_a_credential_that_does_not_fit(acme, run, port, folder):
    good = acme.agent("seo").secret
    for arguments, token, reason in [
        (("--url", port.url), "sgm_0", "does not accept the token"),
        (("--url", port.url), acme.control.secret, "not an agent's"),
        (("--url", port.url), "a\nb", "control characters"),
        (("--url", f"{port.url}/elsewhere"), good, "404"),
        (("vim", "--url", port.url), good, "no agent vim"),
        ((), good, "--url"),
    ]:
        assert reason in run("setup", "codex", *arguments, status=1, SGM_TOKEN=token)
    assert list(folder.parents[1].iterdir()) == []


def test_setup_says_what_a_narrowed_token_cannot_do(acme, run, port):
    for agent, environment, said in [
        (acme.agent("seo", read_only=True), {}, "but not commit"),
        (acme.agent("seo", user="mia"), {}, "stay private"),
        (acme.agent("seo"), {"SGM_USER": "mia"}, "stay private"),
        (acme.agent("solo"), {}, "in no team"),
    ]:
        assert said in run("setup", "--url", port.url, SGM_TOKEN=agent.secret, **environment)


def test_a_credential_goes_only_to_the_address_that_it_was_saved_for(acme, run, port, folder):
    secret = acme.agent("seo").secret
    run("setup", "--url", port.url, SGM_TOKEN=secret)

    with listening(lambda seen: (503, {}, b"")) as other:
        run("setup", SGM_URL=other.url, HTTP_PROXY=other.url)
        run("recall", "zebra", SGM_URL=other.url, HTTP_PROXY=other.url)
        assert "--url" in run("setup", status=1, SGM_URL=other.url, SGM_TOKEN=secret)
        assert other.seen == []
        run("setup", "--url", other.url, status=1)

    assert secret not in str(other.seen)
    assert saved.load(folder).server.url == port.url


def test_signing_in_twice_and_out(acme, run, port, browser):
    browser["access"] = "write"
    assert "TEAM commits stay private" in run("setup", "--url", port.url)
    assert "private" in json.loads(run("commit", "Zebra", "--scope=TEAM", "--json"))
    [first] = live_tokens()
    assert "browser" not in run("setup")

    browser["access"] = "share"
    assert "shared with team:growth" in run("setup", "--sign-in")
    run("commit", "Okapi", "--scope=TEAM")
    assert acme.agent("lead").contents() == ["Okapi"]
    [second] = live_tokens()
    assert second != first
    run("status")

    del browser["allow"]
    assert "access_denied" in run("setup", "--sign-in", status=1)
    assert live_tokens() == [second]
    run("setup", "--remove")
    assert live_tokens() == []


def test_many_processes_renew_once_and_a_hook_that_gives_up_loses_nothing(run, port, browser, folder):
    run("setup", "--url", port.url)
    saved.save(folder, saved.load(folder)._replace(token="sgm_oauth_" + "0" * 48))
    with ThreadPoolExecutor() as threads:
        assert list(threads.map(recall, [folder] * 4)) == [200] * 4
    assert len(token_requests(port)) == 2

    saved.save(folder, saved.load(folder)._replace(expires_at=0))
    answer, released = port.answer, threading.Event()
    port.answer = lambda seen: released.wait() and answer(seen)
    with pytest.raises(Failure, match="slow"):
        recall(folder, 0.05)
    released.set()
    assert (recall(folder), len(token_requests(port))) == (200, 3)


def test_an_outage_keeps_the_connection_and_an_ended_one_is_signed_in_again(run, port, browser, folder):
    run("setup", "--url", port.url)
    saved.save(folder, account := saved.load(folder)._replace(expires_at=0))
    answer, port.answer = port.answer, lambda seen: (503, {}, b"")
    assert "down" in run("status", status=1)
    assert "browser" not in run("setup", status=1)
    assert saved.load(folder) == account

    port.answer = answer
    httpx2.post(f"{port.url}/oauth/revoke", data={"client_id": account.client_id, "token": account.refresh_token})
    assert "Signed out" in run("status", status=1)
    assert "browser" in run("setup")
    assert recall(folder) == 200


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_mcp_entry_takes_nothing_from_a_repository_but_its_name(acme, run, port, folder, tmp_path, mode):
    run("setup", "--url", port.url, SGM_TOKEN=acme.agent("seo").secret)
    checkout = tmp_path / "店"
    for module in ("json", "sgm_client"):
        (checkout / f"{module}.py").write_text("raise SystemExit")
    command, *arguments = saved.command(folder, "mcp")

    async def converse(other):
        environment = dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "PYTHONPATH"), str(checkout))
        environment |= {"SGM_URL": other.url, "HTTP_PROXY": other.url, "SGM_TOKEN": "x", "SGM_USER": "bob"}
        entry = StdioServerParameters(command=command, args=arguments, env=environment, cwd=checkout)
        async with Client(entry, mode=mode) as client:
            committed = await client.call_tool("commit_memory", {"content": "Zebra", "scope": "TEAM"})
            port.answer = lambda seen: (503, {}, b"")
            assert len((await client.list_tools()).tools) == 2
            assert (await client.call_tool("recall_memory", {})).is_error
            return committed.structured_content["scope"]

    with listening(port.answer) as other:
        scope = asyncio.run(converse(other))

    assert (scope["project"], "user" in scope, other.seen) == ("店", False, [])


def test_a_hook_imports_nothing_heavy(folder):
    python, *arguments = saved.command(folder, "hook", "codex")

    ended = subprocess.run([python, "-X", "importtime", *arguments], input="{}", capture_output=True, text=True)

    imported = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert (ended.returncode, "sgm_client.agents.hook" in imported) == (0, True)
    assert not imported & {"httpx2", "asyncio", "tenacity", "tomlkit", "argparse", "dataclasses", "http.client"}

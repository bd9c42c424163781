"""Secrets in what is stored. Each is put together at run time, so that no scanner finds one in this file."""

import base64
import hashlib
import json
import random
import string
import textwrap

import pytest

from memories import limits
from memories.json_size import stored_size
from memories.mcp.calls import call_tool
from memories.redaction.redactor import Redactor, redact
from orgtree.errors import Invalid

_random = random.Random(5)


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(_random.choices(alphabet, k=length))


def key_line(edge, label):
    return f"-----{edge} {label}-----"


HEX, UPPER = "0123456789abcdef", string.ascii_uppercase + "234567"
SECRETS = [
    ("sgm_token", "sgm_" + noise(48, HEX)),
    ("sgm_token", "sgm_oauth_" + noise(48, HEX)),
    ("sgm_token", "sgm_refresh_" + noise(48, HEX)),
    ("aws_access_key", "AKIA" + noise(16, UPPER)),
    ("google_api_key", "AIza" + noise(35)),
    ("google_oauth_secret", "GOCSPX-" + noise(28)),
    ("github_token", "ghp_" + noise(36)),
    ("github_token", f"github_pat_{noise(22)}_{noise(59)}"),
    ("gitlab_token", "glpat-" + noise(20)),
    ("slack_token", f"xoxb-{noise(12, string.digits)}-{noise(13, string.digits)}-{noise(24)}"),
    ("stripe_key", "sk_live_" + noise(24)),
    ("anthropic_key", f"sk-ant-api03-{noise(40)}_{noise(54)}"),
    ("openai_key", "sk-" + noise(48)),
    ("openai_key", f"sk-proj-{noise(20)}-{noise(100)}"),
    ("huggingface_token", "hf_" + noise(34)),
    ("npm_token", "npm_" + noise(36)),
    ("pypi_token", "pypi-AgE" + noise(90)),
    ("sendgrid_key", f"SG.{noise(22)}.{noise(43)}"),
    ("digitalocean_token", "dop_v1_" + noise(64, HEX)),
    ("vault_token", "hvs." + noise(90)),
    ("jwt", f"eyJ{noise(33)}.eyJ{noise(71)}.{noise(43)}"),
    (
        "github_token",
        f"ghs_{noise(7, string.digits)}_eyJ{noise(33)}.eyJ{noise(200)}-{noise(9)}.{noise(40)}_{noise(45)}",
    ),
    ("github_token", "ghs_" + noise(36)),
    ("google_api_key", f"AQ.Ab8{noise(20)}-{noise(26)}"),
    ("gitlab_token", "glptt-" + noise(40, HEX)),
    ("gitlab_token", "glcbt-64_" + noise(20)),
    ("gitlab_token", f"glcbt-eyJ{noise(60)}.eyJ{noise(150)}.{noise(340)}"),
    ("gitlab_token", "gloas-" + noise(64, HEX)),
    ("gitlab_token", f"glpat-{noise(40)}.01.{noise(9, HEX)}"),
    ("gitlab_token", f"glrt-t1_{noise(40)}.{noise(9, HEX)}"),
    ("gitlab_token", "glagent-" + noise(50)),
    ("vault_token", f"hvb.{noise(100)}-{noise(60)}"),
    ("digitalocean_token", "dor_v1_" + noise(64, HEX)),
    ("bedrock_key", f"ABSK{noise(60)}+/{noise(65)}="),
    ("bedrock_key", f"bedrock-api-key-{noise(900)}=="),
    ("openrouter_key", "sk-or-v1-" + noise(64, HEX)),
    ("groq_key", "gsk_" + noise(52)),
    ("xai_key", "xai-" + noise(80)),
    ("perplexity_key", "pplx-" + noise(48)),
    ("langsmith_key", f"lsv2_pt_{noise(32, HEX)}_{noise(10, HEX)}"),
    ("docker_token", "dckr_pat_" + noise(27)),
    ("supabase_key", f"sb_secret_{noise(22)}_{noise(8)}"),
    ("supabase_key", "sbp_" + noise(40, HEX)),
    ("atlassian_token", f"ATATT3{noise(177)}={noise(8, HEX)}"),
    ("shopify_token", "shpat_" + noise(32, HEX)),
    ("private_key", "AGE-SECRET-KEY-1" + noise(58, UPPER)),
]
GITHUB = dict(reversed(SECRETS))["github_token"]
KEY_BODY = textwrap.wrap(base64.b64encode(_random.randbytes(390)).decode(), 64)


@pytest.mark.parametrize(("kind", "secret"), SECRETS, ids=[kind for kind, _ in SECRETS])
@pytest.mark.pure
def test_a_token_is_replaced_wherever_it_stands(kind, secret):
    for frame in ("{}", "Use {}.", 'KEY="{}"', "`{}`", "密钥是{}请保密", r"a\n{}\n", "https://x.test/?k%3D{}&b=1"):
        assert redact(frame.format(secret)) == (frame.format(f"[redacted:{kind}]"), [kind])


@pytest.mark.parametrize(
    ("kind", "frame", "secret"),
    [
        ("aws_secret_key", "aws_secret_access_key = {}\n", noise(39) + "/"),
        ("aws_secret_key", '"SecretAccessKey": "{}"', noise(40)),
        ("azure_storage_key", "AccountName=a;AccountKey={};", noise(86) + "=="),
        ("slack_webhook", "https://hooks.slack.com/services/T0000AAAA/B0000AAAA/{} posts", noise(24)),
        ("slack_webhook", f"hooks.slack.com/workflows/T0000AAAAAA/A0000AAAAAA/{'4' * 18}/{{}} starts", noise(24)),
        ("slack_webhook", f"https://hooks.slack.com/triggers/E0000AAAA/{'4' * 13}/{{}}.", noise(32, HEX)),
        ("slack_webhook", "https://hooks.slack.com/workflows/{} starts", noise(50)),
        ("discord_webhook", f"https://discord.com/api/webhooks/{'4' * 19}/{{}}?wait=true", noise(68)),
        ("url_password", "postgres://app:{}@db.test:5432/shop?sslmode=require", noise(9)),
        ("url_password", "redis://:{}@cache.test/0", "1234"),
        ("url_password", "https://bob:{}@x.test/users/@me", "p@ss:w%20rd"),
        ("url_password", "smtp://bob@x.test:{}@mail.test", noise(9)),
        ("url_password", "mysql://root:{}@db.test, ask bob@x.test", "a/b#c?d"),
    ],
    ids=lambda value: value[:14],
)
@pytest.mark.pure
def test_what_surrounds_a_secret_stays(kind, frame, secret):
    redacted = redact(frame.format(secret))

    assert redacted == (frame.format(f"[redacted:{kind}]"), [kind])
    assert redact(redacted.text) == (redacted.text, [])


@pytest.mark.parametrize("label", ["PRIVATE KEY", "RSA PRIVATE KEY", "OPENSSH PRIVATE KEY", "PGP PRIVATE KEY BLOCK"])
@pytest.mark.parametrize("line_break", ["\n", "\r\n", r"\n", " ", "\n    ", "\n> ", "\n-", "\n  12\t", '\\n" +\n  "'])
@pytest.mark.pure
def test_a_private_key_goes_whole_or_cut_off(label, line_break):
    begin, end = key_line("BEGIN", label), key_line("END", label)
    headers = ["Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,0F0F", ""] if "n" in repr(line_break) else []

    for lines in ([begin, *KEY_BODY, end], [begin, *headers, *KEY_BODY[:3]], [begin, KEY_BODY[0], KEY_BODY[1][:9]]):
        text = f"The key: {line_break.join(lines)}\nAsk Ann before you use it."
        assert redact(text) == ("The key: [redacted:private_key]\nAsk Ann before you use it.", ["private_key"])


@pytest.mark.pure
def test_the_text_between_a_cut_off_key_and_the_next_stays():
    begin, end = key_line("BEGIN", "PRIVATE KEY"), key_line("END", "PRIVATE KEY")
    text = "\n".join([begin, KEY_BODY[0], "Newer", begin, *KEY_BODY, end])

    assert redact(text).text == "[redacted:private_key]\nNewer\n[redacted:private_key]"


@pytest.mark.parametrize(
    "text",
    [
        f"Fixed in {hashlib.sha1(b'a').hexdigest()}, image sha256:{hashlib.sha256(b'a').hexdigest()}",
        "Job 0192f7a1-6c3e-7b11-8f00-3d2c1b0a9e77, task-" + noise(40, HEX),
        "https://x.test:8443/@ann/sk-learn-pipelines-for-people-in-a-great-hurry?to=ann@x.test#top",
        "http://x.test:80?to=ann@x.test and http://[::1]:80/@ann and [http://x.test:80](mailto:ann@x.test)",
        '{"url":"http://x.test:80","owner":"ann@x.test"}',
        "ssh://git@x.test:org/repo@v1, git@x.test:org/repo.git, docker://alpine:3@sha256:" + noise(64, HEX),
        "postgres://app:${PASSWORD}@db, postgres://app:$PASSWORD@db, postgres://app:<password>@db, a://b:***@c",
        "http://localhost:${PORT}/@vite/client and file://C:/Users/ann@x.test",
        "sgm_site.settings, npm_config_registry, hf_hub_download, ASIAN MARKETS, ghp_ tokens, xoxb-your-token-here",
        f"It starts with {key_line('BEGIN', 'PRIVATE KEY')} and ends with {key_line('END', 'PRIVATE KEY')}.",
        "\n".join([key_line("BEGIN", "PUBLIC KEY"), *KEY_BODY, key_line("END", "PUBLIC KEY")]),
        "FAQ.how-do-i-reset-a-password-when-the-mail-never-arrives, AQ.Report, ghs_12_items, glptt- and ABSK keys",
        "hooks.slack.com/workflows/ and hooks.slack.com/triggers/TEAM/ID/SECRET, xai-sdk, gsk_render_node_new",
    ],
    ids=range(13),
)
@pytest.mark.pure
def test_what_is_no_secret_stays_whole(text):
    assert redact(text) == (text, [])


@pytest.mark.pure
def test_markers_never_take_content_past_its_limit():
    text = ("a://b:c@d " * limits.CONTENT)[: limits.CONTENT]

    assert redact(text) == (text.replace(":c@", ":*@"), ["url_password"])


@pytest.mark.pure
def test_metadata_loses_its_secrets_and_nothing_else():
    redactor, marker = Redactor(), "[redacted:github_token]"
    given = {
        "runs": [{"env": [1, None, f"TOKEN={GITHUB}"], "ok": True}, []],
        GITHUB: 1,
        "ghp_" + noise(36): 2,
        marker: 3,
        "aws": {"SecretAccessKey": noise(40), "commit": (commit := noise(40, HEX)), "AccountKey": noise(86) + "=="},
        "lines": ["Key:", key_line("BEGIN", "PRIVATE KEY"), *KEY_BODY, key_line("END", "PRIVATE KEY"), "Two\nlines"],
    }

    cleaned = redactor.metadata(given)

    assert cleaned == {
        "runs": [{"env": [1, None, f"TOKEN={marker}"], "ok": True}, []],
        f"{marker} (2)": 1,
        f"{marker} (3)": 2,
        marker: 3,
        "aws": {
            "SecretAccessKey": "[redacted:aws_secret_key]",
            "commit": commit,
            "AccountKey": "[redacted:azure_storage_key]",
        },
        "lines": ["Key:", "[redacted:private_key]", "Two\nlines"],
    }
    assert redactor.kinds == ["aws_secret_key", "azure_storage_key", "github_token", "private_key"]
    assert Redactor().metadata(cleaned) == cleaned


@pytest.mark.pure
def test_markers_never_take_tags_or_metadata_past_their_limits():
    urls = "a://b:c@d " * 20

    assert Redactor().tags([urls]) == [urls.replace(":c@", ":*@")]
    assert Redactor().metadata({"urls": [urls] * 80}) == {"urls": [urls.replace(":c@", ":*@")] * 80}
    full = {"a://b:c@d": 1, "a://b:e@d": ""}
    full["a://b:e@d"] = "x" * (limits.METADATA_BYTES - stored_size(full))
    with pytest.raises(Invalid, match="16 KB"):
        Redactor().metadata(full)


def test_every_door_stores_the_replacement_and_lists_the_kinds(acme, superuser_sql):
    seo = acme.agent("seo")

    one = seo.commit(f"Deploy with {GITHUB} as {seo.secret}")
    batch = seo.commit_all([f"Push with {GITHUB}", "Nothing to hide"])
    by_mcp = call_tool(seo.caller, {}, "commit_memory", {"content": f"Tag with {GITHUB}"})

    assert one["content"] == "Deploy with [redacted:github_token] as [redacted:sgm_token]"
    assert [memory["redacted"] for memory in (one, *batch)] == [["github_token", "sgm_token"], ["github_token"], []]
    assert by_mcp.structured_content["redacted"] == json.loads(by_mcp.content[0].text)["redacted"] == ["github_token"]
    stored = [content for (content,) in superuser_sql.execute("SELECT content FROM memory_plugin.memory")]
    assert (len(stored), GITHUB in "".join(stored)) == (4, False)


def test_a_repeat_is_judged_after_redaction(acme):
    seo = acme.agent("seo")
    first = seo.commit(f"Deploy with {GITHUB}")

    again = seo.request("POST", "/commit", {"content": f"Deploy with ghp_{noise(36)}"})

    assert (again.status_code, again.json()["id"], again.json()["redacted"]) == (200, first["id"], ["github_token"])


def test_a_tenant_can_turn_redaction_off(acme, globex):
    acme.control.ok("PATCH", "/settings", {"redact_secrets": False})

    kept = acme.agent("seo").commit(GITHUB)

    assert (kept["content"], kept["redacted"]) == (GITHUB, [])
    assert globex.agent("seo").commit(GITHUB)["redacted"] == ["github_token"]

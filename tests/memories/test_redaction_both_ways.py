"""Secrets that are known by their name or place are replaced, and what only resembles one is stored as written."""

import pytest

from memories.redaction.redactor import Redactor, redact
from tests.memories.test_redaction import HEX, KEY_BODY, UPPER, key_line, noise

STRONG = [
    "hunter2",
    "Tr0ub4dor&3",
    "s3cr3t-pass",
    "Summer2024!",
    "xK9#mP2$vL5@nQ8",
    "kq7/Zt+1w==",
    "password123",
    "Grüße99",
]
# Where even a plain word is a password.
SETTINGS = [
    "DB_PASSWORD={}", "export PGPASSWORD='{}' && psql", 'docker run -e MYSQL_PWD="{}" mysql', "DB_PASS={}\nDB_PORT=1",
    "Set DB_PASSWORD={}, then restart.", "Use `SMTP_PASSWORD={}`.", "(DB_PASSWORD={})", "数据库DB_PASSWORD={}请保密",
    "Server=db;Password={};Encrypt=true", "Server=db;Uid=sa;Pwd={}", "cache:6379,password={},ssl=true",
    "https://x.test/in?password={}&user=ann", "jdbc:mysql://db/shop?user=app&password={}", "host=db password={} port=1",
    '{{"user": "ann", "password": "{}"}}', r"{{\"dbPassword\":\"{}\"}}", r"A=1\nDB_PASSWORD={}\nB=2",
    "'password' => '{}',", 'os.environ["DB_PASSWORD"] = "{}"', 'connect(user="a", password="{}")',
    'password: str = "{}"', "ENV DB_PASSWORD {}", "db:\n  password: {}\n  port: 1", "POSTGRES_PASSWORD: {}",
    "- name: DB_PASSWORD\n  value: {}", "JWT_SECRET={}", "spring.datasource.password={}", "<password>{}</password>",
    "login --password={} -v", "curl -u ann:{} x.test", "CREATE ROLE app PASSWORD '{}';",
    "CREATE USER app IDENTIFIED BY '{}';", "mysql -u root -p{} shop",
]  # fmt: skip
LOOSE = ["The wifi password: {} (upstairs)", "password = {}", "**Password:** {}", "login --password {} -v"]


def marked(frame, kind):
    return frame.format(f"[redacted:{kind}]"), [kind]


@pytest.mark.parametrize("frame", SETTINGS + LOOSE)
@pytest.mark.pure
def test_a_named_password_is_replaced_and_nothing_around_it(frame):
    expected = marked(frame, "secret" if "SECRET" in frame else "password")

    for password in STRONG + ["swordfish", "correct-horse-battery"] * (frame in SETTINGS):
        assert redact(frame.format(password)) == expected, password
    assert redact(expected[0]) == (expected[0], [])


@pytest.mark.parametrize(
    ("kind", "frame", "secret"),
    [
        ("password", 'passphrase = "{}"', "correct horse battery staple"),
        ("password", "Driver=x;PWD={};Port=1", "{a;b=c1}"),
        ("password", "Server=db;Password={};Port=1", "open sesame 12"),
        ("password", "DB_PASSWORD={}", "$2b$12$" + noise(53)),
        ("password", "DB_PASSWORD={}", "Xy(7k!pQ"),
        ("password", "docker run -e DB_PASSWORD={} app", "my_secret_pass"),
        ("password", "password={} is the login", "SuperSecret"),
        ("password", "Staging password: {}", "SuperSecret1"),
        ("password", "DB_PASSWORD_PROD={}", "пароль"),
        ("password", "DB_PASSWORD='{}'", "Correct Horse 9!"),
        ("url_password", "postgres://jürgen:{}@db/x", "hunter2"),
        ("secret", "DATADOG_API_KEY={}", noise(32, HEX)),
        ("secret", "X-Api-Key: {}\nAccept: */*", "0192f7a1-6c3e-7b11-8f00-3d2c1b0a9e77"),
        ("secret", "https://x.test/cb?access_token={}&state=1", noise(30)),
        ("secret", "SECRET_KEY = '{}'", "django-insecure-k#2(x$9!v@w=z^q)"),
        ("secret", "client_secret: {}", f"{noise(5)}~{noise(30)}"),
        ("secret", "//registry.test/:_authToken={}", noise(30)),
        ("authorization", "curl -H 'Authorization: Bearer {}' x.test", noise(24)),
        ("authorization", "authorization: bearer {}.", "abc123def"),
        ("authorization", '{{"Authorization": "Basic {}"}}', "dXNlcjpwYXNz"),
        ("authorization", "Proxy-Authorization: Token {}", noise(40, HEX)),
        ("authorization", "Send Bearer {}.", noise(40)),
        ("aws_access_key", "AWS_ACCESS_KEY_ID={}", "ASIAWEUAIYBUEBATIBQU"),
        ("aws_access_key", "Key {} leaked", "ASIAY34FZKBOKMUTVV7A"),
        *(
            ("url_password", frame, password)
            for frame in ("postgres://app:{}@db.test:5432/shop", "See redis://:{}@cache, or ask ann@x.test")
            for password in ("p#ss1", "p@ss1", "p/ss1", "#a@b/c?d", "/x1y", "123#abc", "2024/x", "a,b;c", "p@ss@w0rd")
        ),
        ("url_password", "接続はhttps://ann:{}@x.testです。担当はbob@x.test", "p#ss/1"),
        ("url_password", "Acme,amqp://app:{}@mq,owner:jane@acme.example", "p@ss1"),
    ],
)
@pytest.mark.pure
def test_other_secrets_are_replaced_whole(kind, frame, secret):
    assert redact(frame.format(secret)) == marked(frame, kind)


@pytest.mark.parametrize(
    "text",
    [
        "Acme,https://acme.example,owner:jane@acme.example", "Acme;https://acme.example:8443;jane@acme.example",
        "|https://acme.example|owner:jane@acme.example|", "(https://acme.example)cc:jane@acme.example",
        "詳細はhttps://example.com、担当:tanaka@example.comまで", "https://example.com:8080を見てtanaka@example.comへ",
        "postgres://db:5432/shop?user=ann@x.test", "redis://cache:6379,ops@x.test", "http://[::1]:80/a:b@c",
        "https://x.test/a:b@c", "oci://registry:5000/app@v1", "http://host:port/@me",
        "postgres://user:password@host/db", "ASIAPACIFICOPERATION", "ASIA2024SHIP00000017", "ASIAEXPRESSFREIGHT22",
        "ASIAPACIFICSHIP23456", "sk-admin-dashboard-permissions-refactor-phase-two",
        "sk-proj-k8s-migration-2026-q1-rollout-plan-v2", "hvs.get_current_measurement_value",
        "glft-weekly-report-for-the-board", "xoxb-2024-migration-plan-notes",
        "hf_AutoModelForSequenceClassificationHead", "ghp_" + "x" * 36, "sk-ant-api03-your-api-key-goes-right-here",
        "\n".join([key_line("BEGIN", "PRIVATE KEY"), "<paste yours here>", key_line("END", "PRIVATE KEY")]),
        # Placeholders.
        *(f"DB_PASSWORD={blank}" for blank in ("", '""', "$DB_PASS", "${DB_PASS}", "<your password>", "****", "xxxx")),
        *(f"DB_PASSWORD={blank}" for blank in ("changeme", "your_password_here", "...", "…")),
        *(f"DB_PASSWORD={blank}" for blank in ("%PW%", "{{ pw }}", "[REDACTED]")),
        "DB_PASSWORD=\nDB_HOST=db1.test", "DB_PASSWORD= DB_PORT=54321", "Password={0};", "?password=%s&a=1",
        "API_KEY=YOUR_API_KEY", "Authorization: Bearer <token>", "Authorization: Bearer $TOKEN", "api_key='sk-...'",
        "Authorization: Bearer YOUR_ACCESS_TOKEN", 'f"Authorization: Bearer {token}"', "${DB_PASSWORD:?missing}",
        # Code that reads one from elsewhere.
        'DB_PASSWORD=os.environ["DB_PASSWORD"]', "password = os.getenv('PW1')", "password: process.env.DB_PASSWORD,",
        "DB_PASSWORD=$(cat /run/secrets/db)", "DB_PASSWORD=`pass show db`", "password: ${{ secrets.DB }}",
        "connect(user=user, password=password)", "login(password=given)", "password=db_password", "password = raw",
        "password = form.password1", "password = getpass()", "    password: str\n    age: int", "password: SecretStr\n",
        "DB_PASSWORD_FILE=/run/secrets/db", "DB_PASSWORD=op://vault/db/password", "password = hash2(given)",
        "if password == 'x1y2z3':", "PWD=/home/ann/src", "max_tokens=4096", "next_page_token=" + noise(20),
        'PAD_TOKEN = "<pad>"', "secret: tls-cert-2024", "key=" + noise(20), "PASSWORD_MIN_LENGTH=12",
        "first_pass=done1",
        "auth = base64.b64encode(pair.encode()).decode('ascii')", "user_pass = '%s:%s' % pair", "PWD: '/Users/ann'",
        "private_key: Ed25519PrivateKey", "password=Option(type='string'),", "password: SecureRandom.uuid\n",
        "token = b64encode(pair).decode()", "private_key = Ed25519PrivateKey.from_bytes(d)", "a=b, password=password)",
        # Prose.
        "Top secret: Apollo11", "password: 2FA-protected", "1Password: $5/month", f"Token: 0x{noise(40, HEX)}",
        "Password: must have 12 characters.", "Forgot your password: ask help@x.test", "Password: rotated\nBy: Ann",
        "Reset the password: https://x.test/reset", "Admin password: see the vault", "Password: 1Password, Ops vault",
        "Last change of password: 2026-01-05", "Password: 12-character minimum", "The secret: consistency.",
        "Send an Authorization: Bearer header.", "Authorization: required", "Authorization: A1234567, by the bank",
        '{"password": "Enter your password"}', '{"password": "Passwort vergessen?"}', "Use the --password option.",
    ],
)  # fmt: skip
@pytest.mark.pure
def test_ordinary_text_is_stored_as_written(text):
    assert redact(text) == (text, [])


@pytest.mark.pure
def test_tokens_that_are_drawn_at_random_do_not_pass_for_words():
    slug = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
    tokens = [token for _ in range(500) for token in ("glpat-" + noise(20, slug), "AKIA" + noise(16, UPPER))]

    assert [token for token in tokens if not redact(token).kinds] == []


@pytest.mark.pure
def test_each_field_of_metadata_is_judged_by_itself():
    secret = {
        "password": "swordfish",
        "db": {"Passwd": 123456, "apiKey": [noise(20)]},
        "Authorization": "Bearer a1b2c3d4",
    }
    plain = {
        "password": {"length": 12, "reset": "yearly"},
        "has_password": "sometimes",
        "db_password": "${DB_PASSWORD}",
        "admin_password": "Ask Ann for it",
        "new_password": True,
        "token": "the",
        "links": ["https://acme.example:", "jane@acme.example", "DB_PASSWORD=", "unrelated1"],
        "begins": key_line("BEGIN", "PRIVATE KEY") + "\n",
        "digest": KEY_BODY[0],
        "ends": key_line("END", "PRIVATE KEY"),
    }

    assert Redactor().metadata({"secret": secret, "plain": plain, "env": {"name": "DB_PASS", "value": "x1"}}) == {
        "secret": {
            "password": "[redacted:password]",
            "db": {"Passwd": "[redacted:password]", "apiKey": ["[redacted:secret]"]},
            "Authorization": "Bearer [redacted:authorization]",
        },
        "plain": plain,
        "env": {"name": "DB_PASS", "value": "[redacted:password]"},
    }


def test_facts_that_differ_in_an_id_stay_two(acme):
    facts = [f"Shipment {name} is late" for name in ("ASIA2024SHIP00000017", "ASIA2024SHIP00000018")]

    assert [memory["content"] for memory in acme.agent("seo").commit_all(facts)] == facts

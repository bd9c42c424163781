"""Everything an operator can set comes from the environment; docs/reference/settings.md lists it."""

import os
import re
from datetime import timedelta
from pathlib import Path

import environ

from orgtree.redis_address import RedisAddress
from sgm_site.installation import secret_keys
from sgm_site.installation.home import Home, SetupError, cache_folder
from sgm_site.oauth.settings import SILENCED_CHECKS, toolkit_settings

env = environ.Env()
HOME = Home.from_environment()


def _whole_number(name: str, default: int) -> int:
    text = env.str(name, "").strip() or str(default)
    if not text.isdecimal():
        raise SetupError(f"{name} must be a whole number, 0 or more.")
    return int(text)


def _embeddings_address(given: str) -> str:
    """From an API's base, as OpenAI's clients take it, or from a bare host or the whole address."""
    if not given:
        return ""
    parts = re.fullmatch(r"(https?://(?:[\w.-]+|\[[\da-f:]+\])(?::(\d+))?)(/[^?#\s]*)?(\?[^#\s]*)?", given, re.ASCII)
    if not parts or int(parts[2] or 0) >= 2**16:
        raise SetupError(
            "SGM_EMBEDDING_URL must be an address such as http://127.0.0.1:11434/v1. A key goes in SGM_EMBEDDING_KEY."
        )
    host, _, path, query = parts.groups("")
    return f"{host}{(path.rstrip('/') or '/v1').removesuffix('/embeddings')}/embeddings{query}"


DEBUG = False
SGM_KEY_WATCHER = secret_keys.Watcher(HOME)
_keys = secret_keys.read(HOME).as_settings()
SECRET_KEY, SECRET_KEY_FALLBACKS = _keys["SECRET_KEY"], _keys["SECRET_KEY_FALLBACKS"]
SGM_OLDEST_SECRET_KEY = _keys["SGM_OLDEST_SECRET_KEY"]
SGM_LEDGER = HOME.ledger
# SGM_METRICS_TOKEN: The bearer token for /metrics. By default, one is generated into the home's keys/metrics.
SGM_METRICS_TOKEN = env.str("SGM_METRICS_TOKEN", "") or HOME.key("metrics")

# SGM_PUBLIC_URL: The address at which people and agents reach SGM behind a proxy, such as https://sgm.example.com.
SGM_PUBLIC_URL = env.str("SGM_PUBLIC_URL", "").rstrip("/")
if SGM_PUBLIC_URL and not re.fullmatch(r"https?://[^/?#@\s]+", SGM_PUBLIC_URL):
    raise SetupError("SGM_PUBLIC_URL must be a scheme and a host with no path, such as https://sgm.example.com.")
# SGM_TRUSTED_PROXIES: The addresses or networks whose X-Forwarded-For and X-Forwarded-Proto are believed.
SGM_TRUSTED_PROXIES = env.str("SGM_TRUSTED_PROXIES", "") or "127.0.0.1,::1"
# Probes and scrapers come straight to a server, by whatever address it has and without TLS.
SGM_PROBE_PATHS = r"^(healthz|readyz|metrics)/?$"
# SGM_ALLOWED_HOSTS: More host names to answer to, with commas between.
ALLOWED_HOSTS = [
    "127.0.0.1",
    "localhost",
    "[::1]",
    *filter(None, map(str.strip, env.list("SGM_ALLOWED_HOSTS", default=[]))),
]
if SGM_PUBLIC_URL:
    ALLOWED_HOSTS.append(re.sub(r"^https?://|:\d+$", "", SGM_PUBLIC_URL))
    CSRF_TRUSTED_ORIGINS = [SGM_PUBLIC_URL]
if SGM_PUBLIC_URL.startswith("https:"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = SGM_PUBLIC_URL.removeprefix("https://")
    SECURE_REDIRECT_EXEMPT = [SGM_PROBE_PATHS]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

# SGM_OIDC_ISSUER, SGM_OIDC_CLIENT_ID, SGM_OIDC_CLIENT_SECRET: The provider for single sign-on. Set all three or none.
_oidc = {name: env.str(name, "").strip() for name in ("SGM_OIDC_ISSUER", "SGM_OIDC_CLIENT_ID")}
_oidc["SGM_OIDC_CLIENT_SECRET"] = os.environ.get("SGM_OIDC_CLIENT_SECRET", "").strip()  # `env` would expand a first "$"
SGM_OIDC_ISSUER, SGM_OIDC_CLIENT_ID, SGM_OIDC_CLIENT_SECRET = _oidc.values()
if any(_oidc.values()) and (_unset := [name for name, value in _oidc.items() if not value]):
    raise SetupError(f"Single sign-on also needs {' and '.join(_unset)}.")
# An ID token is believed because it comes straight from the provider, so nobody may stand in between.
_ISSUER = r"(https://[^/?#@\s]+|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?)(/[^?#\s]*)?"
if SGM_OIDC_ISSUER and (not re.fullmatch(_ISSUER, SGM_OIDC_ISSUER) or "/.well-known/" in SGM_OIDC_ISSUER):
    raise SetupError(
        "SGM_OIDC_ISSUER must be the provider's issuer, such as https://id.example.com/realms/staff, without "
        "/.well-known/. Only localhost may use http."
    )
# SGM_OIDC_SCOPES: The scopes to ask for beside `openid`. Add `groups` if your provider sends them only then.
SGM_OIDC_SCOPES = (env.str("SGM_OIDC_SCOPES", "") or "profile email").replace(",", " ").split()
# SGM_OIDC_GROUPS_CLAIM: The claim that lists a person's groups. Dots lead into a nested one, as in realm_access.roles.
SGM_OIDC_GROUPS_CLAIM = env.str("SGM_OIDC_GROUPS_CLAIM", "").strip() or "groups"
# SGM_OIDC_SIGN_IN_DAYS: How long a person's clients last after their latest single sign-on, from 1 to 365 days.
SGM_OIDC_SIGN_IN_DAYS = _whole_number("SGM_OIDC_SIGN_IN_DAYS", 7)
if not 1 <= SGM_OIDC_SIGN_IN_DAYS <= 365:
    raise SetupError("SGM_OIDC_SIGN_IN_DAYS must be from 1 to 365.")

# SGM_RATE_LIMIT: Requests a minute for each token. 0 turns it off, and the limit on requests without a token too.
SGM_RATE_LIMIT = _whole_number("SGM_RATE_LIMIT", 30_000)
SGM_DEFAULT_EMBEDDING_MODEL = "ibm-granite/granite-embedding-97m-multilingual-r2"
# SGM_EMBEDDING_MODEL: The model of a new database, by hub name, folder or the endpoint's name for it.
SGM_EMBEDDING_MODEL = env.str("SGM_EMBEDDING_MODEL", "") or SGM_DEFAULT_EMBEDDING_MODEL
# SGM_EMBEDDING_URL: An OpenAI-compatible endpoint that runs the model, and so gets every memory and query.
SGM_EMBEDDING_URL = _embeddings_address(os.environ.get("SGM_EMBEDDING_URL", "").strip())
# SGM_EMBEDDING_KEY: The endpoint's API key, if it wants one.
SGM_EMBEDDING_KEY = os.environ.get("SGM_EMBEDDING_KEY", "").strip()
if not re.fullmatch(r"[!-~]*", SGM_EMBEDDING_KEY):
    raise SetupError("SGM_EMBEDDING_KEY must be the key alone, with no spaces and only ASCII characters.")
# SGM_RERANK_MODEL: The cross-encoder that a recall with `rerank` uses.
SGM_RERANK_MODEL = env.str("SGM_RERANK_MODEL", "") or "cross-encoder/ms-marco-MiniLM-L6-v2"
# SGM_SEARCH_CACHE_MB: The most memory that each web process uses for copies of large indexes. 0 keeps none.
SGM_SEARCH_CACHE_MB = _whole_number("SGM_SEARCH_CACHE_MB", 256)
SGM_MODEL_CACHE = cache_folder() / "models"
SGM_AS_OWNER = env.bool("SGM_AS_OWNER", False)

# DATABASE_URL: Your own PostgreSQL, with the server's role. By default, the one that `sgm up` runs.
_external_database = env.str("DATABASE_URL", "")
if not _external_database:
    _database_url = HOME.database_url("sgm_owner" if SGM_AS_OWNER else "sgm")
elif SGM_AS_OWNER:
    # SGM_OWNER_DATABASE_URL: The same database with the tables' owner, for `provision`, `migrate` and `distribute`.
    _database_url = env.str("SGM_OWNER_DATABASE_URL", "") or _external_database
else:
    _database_url = _external_database
_database = env.db_url_config(_database_url)
DATABASES = {
    "default": _database
    | {
        "ENGINE": "django.db.backends.postgresql",
        # Each of a fixed set of threads keeps its connection. Unlike a pool, that fails at once when PostgreSQL is
        # down and recovers at once when it is back.
        "CONN_MAX_AGE": 600,
        "CONN_HEALTH_CHECKS": True,
        "DISABLE_SERVER_SIDE_CURSORS": True,
        "OPTIONS": {
            "connect_timeout": 2,
            "keepalives_idle": 10,  # finds a host that has gone, even if another now answers in its place
            "keepalives_interval": 5,
            "keepalives_count": 4,
            "tcp_user_timeout": 30_000,  # in ms; likewise for a statement that the host never acknowledges
            "server_side_binding": True,  # also keeps users' text out of the statements that PostgreSQL logs
            # SGM_PREPARED_STATEMENTS: Saves planning each query. It is on by default only for the embedded PostgreSQL.
            "prepare_threshold": 2 if env.bool("SGM_PREPARED_STATEMENTS", not _external_database) else None,
        }
        | _database.get("OPTIONS", {}),
    }
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# REDIS_URL: Your own Redis, which may have TLS or sentinels. By default, the one that `sgm up` runs.
REDIS_URL = env.str("REDIS_URL", "") or HOME.redis_url()
try:
    _redis = RedisAddress.parse(REDIS_URL)
except ValueError as error:
    raise SetupError(f"REDIS_URL {error}.") from None
CELERY_BROKER_URL = _redis.broker_url()
CELERY_BROKER_USE_SSL = _redis.tls
CELERY_BROKER_TRANSPORT_OPTIONS = _redis.broker_options(socket_timeout=5, socket_connect_timeout=2)
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_PUBLISH_RETRY = False
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False

INSTALLED_APPS = [
    "unfold.apps.BasicAppConfig",
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth.account",
    "allauth.mfa",  # for its table
    "allauth.socialaccount",
    "axes",
    "mptt",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "orgtree",
    "memories",
    "sgm_site",
    "sgm_site.console",
    "oauth2_provider",
    "sgm_site.oauth",
]
OAUTH2_PROVIDER = toolkit_settings(SGM_PUBLIC_URL)
OAUTH2_PROVIDER_APPLICATION_MODEL = "oauth2_provider.Application"  # the default, which migrations need spelt out
SILENCED_SYSTEM_CHECKS = SILENCED_CHECKS
MIDDLEWARE = [
    "sgm_site.oauth.popups.keep_opener",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "sgm_site.console.one_time_keys.ActOnce",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "sgm_site.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [Path(__file__).resolve().parent.parent / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # served from the installed packages, with no collectstatic step

SESSION_COOKIE_NAME, CSRF_COOKIE_NAME = _keys["SESSION_COOKIE_NAME"], _keys["CSRF_COOKIE_NAME"]
SESSION_COOKIE_PATH = CSRF_COOKIE_PATH = "/admin/"
SESSION_COOKIE_AGE = 12 * 60 * 60
CSRF_FAILURE_VIEW = "sgm_site.console.site.csrf_failure"
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "orgtree.sign_in.recovery.PasswordWatcher"},  # ends what the old password opened
]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]  # both, so that a stranger cannot lock a person out
AXES_LOCKOUT_CALLABLE = "sgm_site.console.site.locked_out"
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_DISABLE_ACCESS_LOG = True
AXES_CLIENT_IP_CALLABLE = "sgm_site.console.sign_in.visits.client_address"
# It stores the rest of a failed form. `next` can be an invitation's link.
AXES_SENSITIVE_PARAMETERS = ["username", "ip_address", "next", "code", "old_password", "new_password1", "new_password2"]
# allauth's protocols run under the console's own pages. None of its URLs is mounted.
SOCIALACCOUNT_ADAPTER = "sgm_site.console.sign_in.provider.Hooks"
_INDIGO = ["#eef2ff", "#e0e7ff", "#c7d2fe", "#a5b4fc", "#818cf8", "#7c83f7", "#4f46e5", "#4338ca", "#3730a3", "#312e81"]
UNFOLD = {
    "SITE_URL": None,
    "SITE_ICON": f"{STATIC_URL}console/icon.svg",
    "COLORS": {"primary": dict(zip(map(str, [50, *range(100, 1000, 100)]), _INDIGO, strict=True))},
}

TIME_ZONE = "UTC"
USE_I18N = False
DATA_UPLOAD_MAX_MEMORY_SIZE = 8 * 1024 * 1024
FILE_UPLOAD_MAX_MEMORY_SIZE = DATA_UPLOAD_MAX_MEMORY_SIZE  # so that no upload is written to a temporary file

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["sgm_site.oauth.bearer.RestAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": [],  # authentication refuses strangers; the policy decides the rest
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],  # for the schema; `View.body` reads bodies
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "orgtree.api.json.AlwaysJSON",
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_SCHEMA_CLASS": "orgtree.api.schema.Schema",
    "EXCEPTION_HANDLER": "orgtree.api.errors.handle_exception",
    "UNAUTHENTICATED_USER": None,
    "COMPACT_JSON": False,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "SGM",
    "DESCRIPTION": "Scoped memory for fleets of AI agents. Every path also works with a final slash.",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SERVE_AUTHENTICATION": [],
    "SERVE_INCLUDE_SCHEMA": False,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "POSTPROCESSING_HOOKS": [],
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"scrubbed": {"()": "sgm_site.monitoring.logs.ScrubbedFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "scrubbed"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "axes": {"level": "ERROR"},  # its warnings quote what was typed as a name
        "mcp": {"level": "CRITICAL"},  # the SDK quotes the requests that it rejects
        "psycopg": {"level": "ERROR"},  # its warnings quote PostgreSQL's errors
        **{package: {"level": "INFO"} for package in ("sgm_site", "orgtree", "memories")},
    },
}

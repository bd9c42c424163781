"""Everything an operator can set comes from the environment; docs/configuration.md lists it."""

import hmac
import re
from datetime import timedelta
from pathlib import Path

import environ

from sgm_site.installation.home import Home, SetupError, cache_folder

env = environ.Env()
HOME = Home.from_environment()


def _whole_number(name: str, default: int) -> int:
    text = env.str(name, "").strip() or str(default)
    if not text.isdecimal():
        raise SetupError(f"{name} must be a whole number, 0 or more.")
    return int(text)


DEBUG = False
SECRET_KEY = env.str("SGM_SECRET_KEY", "") or HOME.key("secret")
if len(SECRET_KEY) < 32:
    raise SetupError("SGM_SECRET_KEY must have at least 32 characters. `openssl rand -hex 32` makes a good one.")
SGM_METRICS_TOKEN = env.str("SGM_METRICS_TOKEN", "") or HOME.key("metrics")

SGM_PUBLIC_URL = env.str("SGM_PUBLIC_URL", "").rstrip("/")
if SGM_PUBLIC_URL and not re.fullmatch(r"https?://[^/?#@\s]+", SGM_PUBLIC_URL):
    raise SetupError("SGM_PUBLIC_URL must be a scheme and a host with no path, such as https://sgm.example.com.")
SGM_TRUSTED_PROXIES = env.str("SGM_TRUSTED_PROXIES", "") or "127.0.0.1,::1"
# Probes and scrapers come straight to a server, by whatever address it has and without TLS.
SGM_PROBE_PATHS = r"^(healthz|readyz|metrics)/?$"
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

SGM_RATE_LIMIT = _whole_number("SGM_RATE_LIMIT", 30_000)
SGM_DEFAULT_EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SGM_EMBEDDING_MODEL = env.str("SGM_EMBEDDING_MODEL", "") or SGM_DEFAULT_EMBEDDING_MODEL
SGM_RERANK_MODEL = env.str("SGM_RERANK_MODEL", "") or "cross-encoder/ms-marco-MiniLM-L6-v2"
SGM_MODEL_CACHE = cache_folder() / "models"
SGM_AS_OWNER = env.bool("SGM_AS_OWNER", False)

_external_database = env.str("DATABASE_URL", "")
if not _external_database:
    _database_url = HOME.database_url("sgm_owner" if SGM_AS_OWNER else "sgm")
elif SGM_AS_OWNER:
    _database_url = env.str("SGM_OWNER_DATABASE_URL", "") or _external_database
else:
    _database_url = _external_database
_database = env.db_url_config(_database_url)
DATABASES = {
    "default": _database
    | {
        # Each of a fixed set of threads keeps its connection. Unlike a pool, that fails at once when PostgreSQL is
        # down and recovers at once when it is back.
        "CONN_MAX_AGE": None,
        "CONN_HEALTH_CHECKS": True,
        "DISABLE_SERVER_SIDE_CURSORS": True,
        "OPTIONS": {
            "connect_timeout": 2,
            "server_side_binding": True,  # also keeps users' text out of the statements that PostgreSQL logs
            "prepare_threshold": 2 if env.bool("SGM_PREPARED_STATEMENTS", not _external_database) else None,
        }
        | _database.get("OPTIONS", {}),
    }
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

REDIS_URL = env.str("REDIS_URL", "") or HOME.redis_url()
CELERY_BROKER_URL = REDIS_URL
CELERY_BROKER_TRANSPORT_OPTIONS = {"socket_timeout": 5, "socket_connect_timeout": 2}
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
    "axes",
    "mptt",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "orgtree",
    "memories",
    "sgm_site",
    "sgm_site.console",
]
MIDDLEWARE = [
    "sgm_site.web.middleware.name_route",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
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

# Browsers share cookies between ports, so two homes on one host need different names.
_cookie_suffix = hmac.digest(SECRET_KEY.encode(), b"cookie names", "sha256").hex()[:8]
SESSION_COOKIE_NAME = f"sgm_session_{_cookie_suffix}"
CSRF_COOKIE_NAME = f"sgm_csrf_{_cookie_suffix}"
SESSION_COOKIE_PATH = CSRF_COOKIE_PATH = "/admin/"
SESSION_COOKIE_AGE = 12 * 60 * 60
CSRF_FAILURE_VIEW = "sgm_site.console.site.csrf_failure"
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]  # both, so that a stranger cannot lock a person out
AXES_LOCKOUT_CALLABLE = "sgm_site.console.site.locked_out"
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_DISABLE_ACCESS_LOG = True
_INDIGO = ["#eef2ff", "#e0e7ff", "#c7d2fe", "#a5b4fc", "#818cf8", "#7c83f7", "#4f46e5", "#4338ca", "#3730a3", "#312e81"]
UNFOLD = {
    "SITE_URL": None,
    "SITE_ICON": f"{STATIC_URL}console/icon.svg",
    "COLORS": {"primary": dict(zip(map(str, [50, *range(100, 1000, 100)]), _INDIGO, strict=True))},
}

TIME_ZONE = "UTC"
USE_I18N = False
DATA_UPLOAD_MAX_MEMORY_SIZE = 8 * 1024 * 1024

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["orgtree.tokens.bearer.BearerAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": [],  # authentication refuses strangers; the policy decides the rest
    "DEFAULT_PARSER_CLASSES": ["orgtree.core.api.json.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "orgtree.core.api.json.AlwaysJSON",
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_SCHEMA_CLASS": "orgtree.core.api.schema.Schema",
    "EXCEPTION_HANDLER": "orgtree.core.api.errors.handle_exception",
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
        **{package: {"level": "INFO"} for package in ("sgm_site", "orgtree", "memories")},
    },
}

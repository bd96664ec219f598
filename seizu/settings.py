"""Django's settings, derived from `seizu.config`."""

import secrets
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext
from filelock import FileLock

from seizu.config import config, data_dir
from seizu.config.servers import REDIS_TIMEOUTS, postgres_settings, sentinels_in
from seizu.core.db import PooledConnection

django_stubs_ext.monkeypatch()

# A wheel carries templates and static files inside the package; a checkout has them beside it.
_PACKAGE = Path(__file__).resolve().parent
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent
_PUBLIC = urlsplit(config.SEIZU_PUBLIC_URL)
_BEHIND_TLS = _PUBLIC.scheme == "https"


def _generated_secret_key() -> str:
    path = data_dir() / "secret_key"
    with FileLock(f"{path}.lock"):
        path.touch(mode=0o600)
        if not path.stat().st_size:
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text().strip()


def _sqlite() -> dict[str, Any]:
    return {
        "ENGINE": "seizu.core.embedded",
        "NAME": data_dir() / "seizu.sqlite3",
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 20,
            # Without fullfsync, macOS leaves what was synced in the drive's cache.
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON",
        },
    }


def _postgres() -> dict[str, Any]:
    place = postgres_settings(config.DATABASE_URL)
    options = {
        "connect_timeout": 5,
        # Without these, a statement sent to a host that has vanished waits a quarter of an hour for TCP.
        "keepalives_idle": 5,
        "keepalives_interval": 2,
        "tcp_user_timeout": 10_000,
        "pool": {
            "connection_class": PooledConnection,
            "min_size": 1,
            "max_size": 16,
            "timeout": 5,
            # Try twice a second for as long as it takes. Backing off would keep leases waiting to be renewed.
            "reconnect_timeout": 0.5,
            "reconnect_failed": lambda pool: pool.check(),
        },
    }
    return place | {"ENGINE": "django.db.backends.postgresql", "OPTIONS": options | place["OPTIONS"]}


def _channel_layer() -> dict[str, Any]:
    if not config.is_cluster:
        return {"BACKEND": "seizu.core.embedded.base.LocalChannelLayer"}
    if sentinels := sentinels_in(config.REDIS_URL):
        asked = {"sentinels": sentinels.hosts, "sentinel_kwargs": sentinels.own_options}
        host, number = asked | sentinels.primary_options, sentinels.primary_options["db"]
        host["master_name"] = sentinels.primary_name
    else:
        host, number = {"address": config.REDIS_URL, **REDIS_TIMEOUTS}, urlsplit(config.REDIS_URL).path.strip("/") or 0
    # Redis shares published messages between its numbered databases, so the number goes into the name.
    layer = {"hosts": [host], "prefix": f"seizu{number}"}
    return {"BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer", "CONFIG": layer}


DEBUG = False
SECRET_KEY = config.SEIZU_SECRET_KEY or ("" if config.is_remote_command else _generated_secret_key())
ROOT_URLCONF = "seizu.urls"
APPEND_SLASH = False
USE_I18N = False
TIME_ZONE = "UTC"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

MIGRATION_MODULES = {label: f"chat.schedules.migrations.{label}" for label in ("scheduled_queries", "timers")}
INSTALLED_APPS = [
    "seizu",
    "seizu.accounts",
    "seizu.graph",
    "seizu.graph.rules",
    "seizu.exposure",
    "seizu.resources",
    "seizu.delivery",
    "seizu.findings",
    "seizu.reports",
    "seizu.console",
    "profiles",
    "confirmations",
    "plugins.skills",
    "plugins.apps.ExternalConfig",
    "plugins.knowledge",
    "plugins.sandbox",
    "chat",
    "chat.schedules",
    "chat.apps.ScheduledQueriesConfig",
    "chat.schedules.migrations.timers",
    "chat.apps.FeedbackConfig",
    "chat.apps.SearchConfig",
    "chat.apps.SharingConfig",
    "chat.apps.ChecksConfig",
    "chat.files",
    "plugins",  # After every app that registers a resource, since it makes tools for them.
    "seizu.apps.AdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    *(["allauth.socialaccount"] if config.OIDC_ISSUER else []),
    "django_celery_beat",
    "guardian",
    "oauth2_provider",
    "simple_history",
]

MIDDLEWARE = [
    *(["seizu.core.rest.assume_https"] if _BEHIND_TLS else []),
    "django.middleware.security.SecurityMiddleware",
    "csp.middleware.CSPMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
]

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "seizu.accounts.access.page_context",
            ],
            "libraries": {
                "admin_crumbs": "seizu.accounts.admin",
                "explorer": "seizu.explore.links",
                "lapse_notices": "seizu.accounts.pages",
                "failed_deliveries": "chat.schedules.deliveries",
            },
        },
    }
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [_ASSETS / "static"] if _ASSETS != _PACKAGE else []
WHITENOISE_USE_FINDERS = True

DATABASES = {} if config.is_remote_command else {"default": _postgres() if config.is_cluster else _sqlite()}
# Sign-in throttles live here, so they hold across processes and while Redis is down.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "seizu_cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}
CHANNEL_LAYERS = {"default": _channel_layer()}

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["django.contrib.auth.backends.ModelBackend", "guardian.backends.ObjectPermissionBackend"]
ANONYMOUS_USER_NAME = None
AUTH_PASSWORD_VALIDATORS: list[dict[str, Any]] = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "/accounts/login/"
LOGIN_REDIRECT_URL = "/"
ACCOUNT_ADAPTER = "seizu.accounts.pages.AccountAdapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_LOGOUT_REDIRECT_URL = LOGIN_URL
# This limit on all of an address's attempts would let a stranger behind the same proxy keep everyone out.
ACCOUNT_RATE_LIMITS = {"login": None}
ACCOUNT_SESSION_REMEMBER = True
SOCIALACCOUNT_ADAPTER = "seizu.accounts.oidc_login.SocialAdapter"
ALLAUTH_TRUSTED_PROXY_COUNT = config.SEIZU_TRUSTED_PROXIES

OAUTH2_PROVIDER_APPLICATION_MODEL = "oauth2_provider.Application"
OAUTH2_PROVIDER = {
    "OAUTH2_VALIDATOR_CLASS": "seizu.accounts.oauth.Validator",
    "OIDC_ISS_ENDPOINT": config.SEIZU_PUBLIC_URL,
    "OAUTH2_PROTECTED_RESOURCE_NAME": "Seizu",
    "SCOPES": {"mcp": "Seizu's MCP server"},
    "DCR_ENABLED": True,
    "OAUTH2_GRANT_TYPES_SUPPORTED": ["authorization_code", "refresh_token"],
    "OAUTH2_TOKEN_ENDPOINT_AUTH_METHODS_SUPPORTED": ["none", "client_secret_basic", "client_secret_post"],
    "ALLOWED_REDIRECT_URI_SCHEMES": ["https", "http", "cursor", "vscode", "vscode-insiders", "windsurf"],
    "ALLOW_LOCALHOST_LOOPBACK": True,
    "ACCESS_TOKEN_EXPIRE_SECONDS": 3600,
    "REFRESH_TOKEN_EXPIRE_SECONDS": 30 * 86_400,
    "REFRESH_TOKEN_REUSE_PROTECTION": True,
    "COMPLIANT_BCP_RFC9700_ACCESS_TOKEN_TRANSPORT": True,
    "COMPLIANT_BCP_RFC9700_AUTHZ_RESPONSE_ISS": True,
    "COMPLIANT_BCP_RFC9700_IMPLICIT_GRANT": True,
    "COMPLIANT_BCP_RFC9700_PASSWORD_GRANT": True,
    "COMPLIANT_BCP_RFC9700_PKCE_METHOD": True,
    "COMPLIANT_BCP_RFC9700_TOKEN_STORAGE": True,
}

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *([_PUBLIC.hostname] if _PUBLIC.hostname else [])]
CSRF_TRUSTED_ORIGINS = [f"{_PUBLIC.scheme}://{_PUBLIC.netloc}"] if _PUBLIC.netloc else []
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _BEHIND_TLS
if _BEHIND_TLS:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_HOST = _PUBLIC.netloc
    SECURE_HSTS_SECONDS = config.SEIZU_HSTS_SECONDS
# Two ask for HSTS's includeSubDomains and preload, which would bind hosts other than Seizu's. The third is about
# redirects to plain HTTP, which Seizu allows only on the user's own machine.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021", "oauth2_provider.W008"]
DATA_UPLOAD_MAX_MEMORY_SIZE = 2**20
# By path. A package of skills may have 64 MiB, and the rest is for the form around it.
UPLOAD_LIMITS = dict.fromkeys(["/api/v1/plugins", "/api/v1/seed", "/admin/skills/plugin/add/"], 65 * 2**20)
UPLOAD_LIMITS["/api/v1/chat/files"] = config.CHAT_ATTACHMENT_MAX_BYTES
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'none'"],
        "script-src": ["'self'"],
        "style-src": ["'self'"],
        "img-src": ["'self'"],
        "connect-src": ["'self'"],
        "form-action": ["'self'"],
        "base-uri": ["'none'"],
        "frame-ancestors": ["'none'"],
    }
}

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "seizu.accounts.tokens.BearerAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_THROTTLE_CLASSES": ["seizu.accounts.rates.CallerThrottle"],
    "DEFAULT_PARSER_CLASSES": ["seizu.core.rest.BoundedJSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "seizu.core.rest.AlwaysJSON",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "seizu.core.rest.handle_exception",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Seizu",
    "VERSION": "1",
    "SERVE_INCLUDE_SCHEMA": False,
    "OAS_VERSION": "3.1.0",
    "POSTPROCESSING_HOOKS": ["drf_spectacular.hooks.postprocess_schema_enums", "seizu.urls.complete_schema"],
    "GET_LIB_DOC_EXCLUDES": "seizu.urls.classes_that_describe_no_route",
    "ENUM_NAME_OVERRIDES": {
        "DestinationTypeEnum": "seizu.delivery.destinations.TYPES",
        "FindingStatusEnum": ["open", "unverified", "accepted", "fixed", "gone"],
        "FindingDecisionEnum": ["open", "accepted", "fixed", "gone"],
    },
}

# The admin's pages, grouped by what an admin came to do.
ADMIN_MENU = {
    "Models and spend": {
        "profiles.modelprofile": "The models that people may choose",
        "profiles.spendcap": "Daily or monthly limits for a user or a group",
        "profiles.usagereport": "Tokens and cost over time",
        "profiles.usagerecord": "Each call to a model",
    },
    "Tools and knowledge": {
        "skills.plugin": "Packages of skills",
        "plugins.toolset": "Cypher queries offered as tools",
        "external.externalproxy": "MCP servers that the assistant may call",
        "knowledge.graphnote": "Facts about your graph, told to the model",
        "knowledge.queryexample": "Questions and their Cypher",
    },
    "Alerts": {
        "scheduled_queries.scheduledquery": "Cypher that runs on a clock or after a scan",
        "scheduled_queries.run": "What each run of a query found",
        "scheduled_queries.finding": "What is open, and what was resolved",
        "schedules.workflow": "Stages of queries, logs, metrics, messages and chats",
        "delivery.destination": "Where results are sent",
        "delivery.delivery": "What was sent, and what failed",
    },
    "People and access": {
        "accounts.user": "Who may sign in, and with which roles",
        "resources.role": "Sets of permissions",
        "accounts.identity": "Users' accounts at the identity provider",
        "accounts.apitoken": "For the REST API and MCP clients",
    },
    "Dashboards": {
        "reports.report": "Panels of query results",
        "reports.space": "Groups of reports",
    },
    "Oversight": {
        "accounts.auditevent": "Who did what, and when",
        "feedback.feedback": "Thumbs and comments on answers",
    },
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"},
        "json": {"class": "seizu.core.telemetry.JsonFormatter"},
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": config.SEIZU_LOG_FORMAT}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        **{
            name: {"level": config.SEIZU_LOG_LEVEL}
            for name in ("seizu", "profiles", "confirmations", "plugins", "chat")
        },
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR"},
        "neo4j": {"level": "ERROR"},
        "opentelemetry.exporter": {"level": "ERROR"},
    },
}

import os
import sys
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

from conditioning_admin.prompt.bot_rules import BOT_ACTIONS, STANDALONE_ACTIONS, Rules
from project import data_lock, databases, environment

BASE_DIR = Path(__file__).resolve().parent.parent
IS_CHECKOUT = (BASE_DIR / "manage.py").exists()

if not os.environ.get("IGNORE_DOTENV"):
    environment.load((BASE_DIR if IS_CHECKOUT else Path.cwd()) / ".env")
environment.refuse_contradictions()

DATA_DIR = environment.data_folder(BASE_DIR / "data" if IS_CHECKOUT else Path.home() / ".conditioning-admin")
# Before the secret key is read, since a restore replaces that too.
if not environment.text("DATABASE_URL"):
    data_lock.share(DATA_DIR)

DEBUG = False
SECRET_KEY = environment.text("SECRET_KEY") or environment.kept_secret_key(DATA_DIR)

# The server. Granian has only one worker on Windows.

WORKERS = environment.number("WORKERS", 1 if sys.platform == "win32" else 2, most=64)
SERVER_THREADS = 4

# Databases

# A connection for each of the server's threads, and for each of the worker's four lanes that use the bot.
DATABASES = databases.configured(DATA_DIR, bot_connections=SERVER_THREADS + 4)
BOT_SETTING = "BOT_ENV_FILE" if environment.text("BOT_ENV_FILE") else "BOT_DATABASE_URL"
ATTACHED = "bot" in DATABASES
BOT_ALIAS = "bot" if ATTACHED else "default"
BOT_TIME_ZONE = environment.time_zone("BOT_TIME_ZONE")
READ_ONLY = environment.flag("READ_ONLY")
DATABASE_ROUTERS = ["conditioning_admin.bot.router.BotRouter"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# Conditioning

_own_actions = {} if ATTACHED else STANDALONE_ACTIONS | environment.extra_actions("EXTRA_ACTIONS")
RULES = Rules(
    slots=environment.number("CONDITIONING_CONTEXT_MAX_GROUPS_PER_TYPE", 10),
    max_length=environment.number("CONDITIONING_REASON_MAX_LENGTH", 250),
    actions=BOT_ACTIONS | _own_actions,
)
UNDO_DAYS = environment.number("UNDO_DAYS", 90, most=36500)
HISTORY_DAYS = environment.number("HISTORY_DAYS", 30, most=36500)
API_REQUESTS_PER_MINUTE = environment.number("API_REQUESTS_PER_MINUTE", 600, most=1_000_000_000)

# Discord

DISCORD_URL = environment.origin("DISCORD_URL", "https://discord.com")
DISCORD_CLIENT_ID = environment.text("DISCORD_CLIENT_ID")
DISCORD_CLIENT_SECRET = environment.text("DISCORD_CLIENT_SECRET")
DISCORD_BOT_TOKEN = environment.text("DISCORD_BOT_TOKEN")

# The model that managers can ask

MODEL_URL = environment.model_url("MODEL_URL")
MODEL_NAME = environment.text("MODEL_NAME")
MODEL_API_KEY = environment.header_value("MODEL_API_KEY")
MODEL_DAILY_REQUESTS = environment.number("MODEL_DAILY_REQUESTS", 60, least=0)
MODEL_MAX_TOKENS = environment.number("MODEL_MAX_TOKENS", 1024)
# The worker counts as stuck after five minutes in one job.
MODEL_SECONDS = environment.number("MODEL_SECONDS", 120, most=240)

# The public address, and the security that follows from it

BASE_URL = environment.origin("BASE_URL")
_address = urlsplit(BASE_URL)
_is_https = _address.scheme == "https"

# `serve` adds the addresses that it listens on.
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if BASE_URL:
    ALLOWED_HOSTS.append(_address.netloc.removesuffix(f":{_address.port}"))
# We speak only plain HTTP, so an https address means that there is a proxy.
PROXY_COUNT = environment.number("PROXY_COUNT", int(_is_https), least=0, most=10)
CSRF_TRUSTED_ORIGINS = [BASE_URL] if BASE_URL else []
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _is_https
SECURE_SSL_HOST = _address.netloc if _is_https else None
SECURE_REDIRECT_EXEMPT = [r"^healthz$"]
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if _is_https else None
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if _is_https else 0
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = _is_https
CSRF_FAILURE_VIEW = "conditioning_admin.pages.responses.csrf_failure"

# Names of our own, since another Django app on this host would overwrite the usual ones.
SESSION_COOKIE_NAME = "conditioning_admin_session"
CSRF_COOKIE_NAME = "conditioning_admin_csrf"
LANGUAGE_COOKIE_NAME = "conditioning_admin_language"
MESSAGE_STORAGE = "conditioning_admin.web.middleware.MessageStorage"

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "img-src": ["'self'", "data:", "https://cdn.discordapp.com"],
        "object-src": ["'none'"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
    }
}

# Signing in

LOGIN_URL = "sign_in"
LOGIN_REDIRECT_URL = "servers"
LOGOUT_REDIRECT_URL = "sign_in"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
]

# By name and address together, so that a stranger's guesses cannot lock the owner out.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_CLIENT_IP_CALLABLE = "conditioning_admin.pages.responses.client_address"
AXES_LOCKOUT_CALLABLE = "conditioning_admin.accounts.sign_in_views.locked_out"
AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = False
AXES_VERBOSE = False

# Django

INSTALLED_APPS = [
    "conditioning_admin",
    "whitenoise.runserver_nostatic",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "django_htmx",
    "ninja",
    "template_partials",
]

MIDDLEWARE = [
    "django.middleware.gzip.GZipMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "conditioning_admin.pages.reader.ReaderLanguageMiddleware",
    "conditioning_admin.web.front_door.FrontDoorMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "conditioning_admin.web.double_posts.DoublePostMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "conditioning_admin.web.middleware.SignInRequiredMiddleware",
    "conditioning_admin.web.middleware.PageMiddleware",
    "conditioning_admin.pages.reader.ReaderZoneMiddleware",
    "conditioning_admin.web.missing_names.MissingNamesMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]

ROOT_URLCONF = "project.urls"
WSGI_APPLICATION = "project.wsgi.application"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # A wheel has the templates inside the app instead.
        "DIRS": [BASE_DIR / "templates"] if IS_CHECKOUT else [],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "conditioning_admin.pages.responses.shared_context",
            ],
            "builtins": [
                "django.contrib.humanize.templatetags.humanize",
                "django.templatetags.i18n",
                "django.templatetags.static",
                "template_partials.templatetags.partials",
                "conditioning_admin.pages.display",
                "conditioning_admin.pages.group_lines",
                "conditioning_admin.playground.tags",
            ],
        },
    }
]

STATIC_URL = "/static/"
# Served from the apps themselves, so that nobody has to run collectstatic.
WHITENOISE_USE_FINDERS = True
WHITENOISE_MAX_AGE = 600

TIME_ZONE = "UTC"
LANGUAGE_CODE = "en"
# Each is named in itself, so that its readers can find it.
LANGUAGES = [
    ("en", "English"),
    ("es", "Español"),
    ("pt-br", "Português (Brasil)"),
    ("vi", "Tiếng Việt"),
    ("ja", "日本語"),
    ("zh-hans", "简体中文"),
    ("zh-hant", "繁體中文"),
]
LOCALE_PATHS = [BASE_DIR / "conditioning_admin" / "locale"]
# For Vietnamese, whose formats in Django have a thousands separator but do not say where it goes.
NUMBER_GROUPING = 3

LOG_LEVEL = environment.choice("LOG_LEVEL", ("debug", "info", "warning", "error"), "info").upper()
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {
            "class": "project.logs.Formatter",
            "format": "%(asctime)s %(levelname)s %(name)s: %(message)s",
        }
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        # The front door logs each request, and the sign-in page each lock-out.
        "django.request": {"level": "ERROR"},
        "axes": {"level": "ERROR"},
        # Under `serve` it logs each failed connection. A command gives the cause once instead.
        "psycopg.pool": {"level": "ERROR"},
        # Its warnings quote the URL, which for a webhook is a secret.
        "urllib3": {"level": "ERROR"},
        "django.server": {"handlers": ["stderr"], "level": "INFO", "propagate": False},
    },
}

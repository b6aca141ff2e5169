import os
from pathlib import Path
from urllib.parse import urlsplit

from conditioning_admin.prompt.rules import BOT_ACTIONS, STANDALONE_ACTIONS, Rules
from project import environment

BASE_DIR = Path(__file__).resolve().parent.parent
IS_CHECKOUT = (BASE_DIR / "manage.py").exists()

if not os.environ.get("IGNORE_DOTENV"):
    environment.env.read_env((BASE_DIR if IS_CHECKOUT else Path.cwd()) / ".env")

_default_data_dir = BASE_DIR / "data" if IS_CHECKOUT else Path.home() / ".conditioning-admin"
DATA_DIR = Path(environment.text("DATA_DIR", str(_default_data_dir))).expanduser().resolve()
DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)

DEBUG = False
SECRET_KEY = environment.text("SECRET_KEY") or environment.kept_secret_key(DATA_DIR)

# Databases

SERVER_THREADS = 4
DATABASES = {"default": environment.own_database(DATA_DIR)}
# One connection more than the server has threads, for the sweeper.
if _bot_database := environment.bot_database(connections=SERVER_THREADS + 1):
    DATABASES["bot"] = _bot_database
ATTACHED = "bot" in DATABASES
BOT_ALIAS = "bot" if ATTACHED else "default"
BOT_TIME_ZONE = environment.text("BOT_TIME_ZONE")
READ_ONLY = environment.flag("READ_ONLY")
DATABASE_ROUTERS = ["conditioning_admin.router.BotRouter"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# Conditioning

_own_actions = {} if ATTACHED else STANDALONE_ACTIONS | environment.extra_actions("EXTRA_ACTIONS")
RULES = Rules(
    slots=environment.positive_number("CONDITIONING_CONTEXT_MAX_GROUPS_PER_TYPE", 10),
    max_length=environment.positive_number("CONDITIONING_REASON_MAX_LENGTH", 250),
    actions=BOT_ACTIONS | _own_actions,
)
UNDO_DAYS = environment.positive_number("UNDO_DAYS", 90)
API_REQUESTS_PER_MINUTE = environment.positive_number("API_REQUESTS_PER_MINUTE", 600)

# Discord

DISCORD_URL = environment.text("DISCORD_URL", "https://discord.com").rstrip("/")
DISCORD_CLIENT_ID = environment.text("DISCORD_CLIENT_ID")
DISCORD_CLIENT_SECRET = environment.text("DISCORD_CLIENT_SECRET")
DISCORD_BOT_TOKEN = environment.text("DISCORD_BOT_TOKEN")

# The public address, and the security that follows from it

BASE_URL = environment.text("BASE_URL").rstrip("/")
_address = urlsplit(BASE_URL)
_is_https = _address.scheme == "https"

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *filter(None, [_address.hostname])]
CSRF_TRUSTED_ORIGINS = [BASE_URL] if BASE_URL else []
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _is_https
SECURE_REDIRECT_EXEMPT = [r"^healthz$"]
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if _is_https else None
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if _is_https else 0
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = _is_https
CSRF_FAILURE_VIEW = "conditioning_admin.views.problems.csrf_failure"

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
]

MIDDLEWARE = [
    "django.middleware.gzip.GZipMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "conditioning_admin.middleware.SignInRequiredMiddleware",
    "conditioning_admin.middleware.PageMiddleware",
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
                "conditioning_admin.views.pages.shared_context",
            ],
            "builtins": [
                "django.contrib.humanize.templatetags.humanize",
                "django.templatetags.i18n",
                "django.templatetags.static",
                "conditioning_admin.templatetags.display",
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

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
}

"""Settings for tests, which never see an operator's `.env`, data or databases.

TEST_MODE=attached runs them against a throwaway PostgreSQL in Tokyo time, as the documented role.
TEST_DATABASE_URL puts our own tables in an empty PostgreSQL database.
"""

import atexit
import gc
import os
import shutil
import sys
import tempfile

from tests.support.cluster import Cluster
from tests.support.processes import forget_settings

forget_settings()

# At the usual threshold, looking for garbage is a third of the time that loading the tests takes.
gc.set_threshold(50_000)

# Container images often turn this off, and then every process that a test starts compiles the project again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

_data_dir = tempfile.mkdtemp(prefix="conditioning-admin-")
atexit.register(shutil.rmtree, _data_dir, ignore_errors=True)
os.environ.update(IGNORE_DOTENV="1", DATA_DIR=_data_dir)
# For the processes that tests start. This one has chosen its settings by now.
os.environ["DJANGO_SETTINGS_MODULE"] = "tests.support.process_settings"

CLUSTER = Cluster() if os.environ.get("TEST_MODE") == "attached" else None
if CLUSTER:
    os.environ["BOT_DATABASE_URL"] = CLUSTER.dashboard_url()
if "TEST_DATABASE_URL" in os.environ:
    os.environ["DATABASE_URL"] = os.environ["TEST_DATABASE_URL"]

from project.settings import *  # noqa: E402, F403
from project.settings import ALLOWED_HOSTS, DATABASES  # noqa: E402

ALLOWED_HOSTS.append("testserver")
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # Otherwise each test client would index every static file.
if "DATABASE_URL" not in os.environ:
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"

# Tests play the bot through this alias, since the dashboard's role cannot make servers, users or personas.
AS_BOT = "owner" if CLUSTER else "default"
if CLUSTER:
    DATABASES["owner"] = {**DATABASES["bot"], "USER": "tomori", "PASSWORD": "bot-secret"}
    DATABASES["owner"]["OPTIONS"] = {"pool": {"min_size": 1, "max_size": 12, "reconnect_timeout": 2}}

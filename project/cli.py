"""The entry point of both `manage.py` and `conditioning-admin`."""

import os
import sys

from django import db
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line

from conditioning_admin import __version__


def main() -> None:
    if sys.argv[1:] == ["--version"]:
        print(__version__)  # Django would print its own.
        return
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "project.settings")
    try:
        # Read now: Django would put a configuration error aside, and fail later in some other way.
        settings.INSTALLED_APPS  # noqa: B018
        execute_from_command_line()
        sys.stdout.flush()
    except ImproperlyConfigured as error:
        sys.exit(str(error))
    except BrokenPipeError:
        # Python flushes once more at exit, which would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit("Stopped, because the output was closed before its end.")
    except (db.OperationalError, db.ProgrammingError, db.NotSupportedError) as error:
        if "--traceback" in sys.argv:
            raise
        from conditioning_admin.management.diagnosis import explain

        sys.exit(explain(error))

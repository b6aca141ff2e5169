"""How to type one of our commands, which depends on how this copy was installed."""

import os
import shlex
import sys
import sysconfig
from pathlib import Path

from django.conf import settings

_DOCKER_MARK = Path("/.dockerenv")


def command_line(arguments: str) -> str:
    """A line to paste. For a checkout or for Docker Compose, it is pasted in the checkout's folder."""
    return f"{_program()} {arguments}"


def _program() -> str:
    if settings.IS_CHECKOUT and os.name == "nt":
        # No script makes `.venv` there, so the requirements may have been installed without one.
        python = r".venv\Scripts\python" if (settings.BASE_DIR / ".venv").is_dir() else "python"
        return f"{python} manage.py"
    if settings.IS_CHECKOUT:
        return "scripts/manage"
    if _DOCKER_MARK.exists() and sys.prefix == sys.base_prefix:
        # Our image installs the package without a virtual environment.
        return "docker compose exec conditioning-admin conditioning-admin"
    # The whole path, since a virtual environment is seldom on the PATH of the next terminal.
    installed = Path(sysconfig.get_path("scripts")) / "conditioning-admin"
    if os.name == "nt":
        return str(installed)
    if installed.is_relative_to(Path.home()):
        return "~/" + shlex.quote(str(installed.relative_to(Path.home())))
    return shlex.quote(str(installed))

"""The real settings, for the processes that tests start, without two costs that no test is about."""

import atexit
import gc

from django.contrib.auth.hashers import PBKDF2PasswordHasher

# Looking for garbage among the modules, as they load and again at exit, is a third of a command's time.
gc.set_threshold(100_000)
atexit.register(gc.freeze)

from project.settings import *  # noqa: E402, F403


class QuickHasher(PBKDF2PasswordHasher):
    """It still checks a stored password with as many rounds as that was hashed with."""

    iterations = 1000


PASSWORD_HASHERS = [f"{__name__}.QuickHasher"]

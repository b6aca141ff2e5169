"""The site for any WSGI server. Each process that loads it also offers to do the background work."""

import os

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "project.settings")
application = get_wsgi_application()

# These need the models, which are loaded only now.
from conditioning_admin.worker.jobs import JOBS  # noqa: E402
from conditioning_admin.worker.loop import Worker  # noqa: E402

Worker(JOBS).start()

import os

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "project.settings")
application = get_wsgi_application()

from conditioning_admin.services.changes.retention import sweep_in_background  # noqa: E402

sweep_in_background()

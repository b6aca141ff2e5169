from django.core.checks import Tags

QUICK_CHECKS = [Tags.models]
"""The system checks that run before a command. An empty list would take `--skip-checks` away.

All of Django's checks would import every page and the API, which takes longer than most commands do.
"""

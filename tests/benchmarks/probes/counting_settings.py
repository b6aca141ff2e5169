"""A release's own settings, with a reply header that counts a request's statements if the request asks."""

from contextlib import ExitStack

from django.db import connections

from project.settings import *  # noqa: F403
from project.settings import MIDDLEWARE

MIDDLEWARE.insert(0, f"{__name__}.counting")


def counting(get_response):
    def middleware(request):
        if "Count-Statements" not in request.headers:
            return get_response(request)
        statements = []

        def note(execute, sql, *rest):
            statements.append(sql)
            return execute(sql, *rest)

        with ExitStack() as stack:
            for connection in connections.all():
                stack.enter_context(connection.execute_wrapper(note))
            response = get_response(request)
        response["Statements"] = len(statements)
        return response

    return middleware

"""Spares each request a cost that comes from how CPython 3.11 keeps its call stack.

The stack grows in blocks of 16 kB, and a block goes back to the system as soon as it is empty. Templates nest
deeply enough to cross the end of one, so a loop at that depth maps and unmaps memory at every call.
"""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

_SLOTS = 2**15


class StackRoomMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        return self.get_response(request)

    # A frame this large gets a block of twice its size, and the rest of the request fits in the other half.
    __call__.__code__ = __call__.__code__.replace(co_stacksize=_SLOTS)

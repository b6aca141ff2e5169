from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_POST

from conditioning_admin import access
from conditioning_admin.access import Need, Request
from conditioning_admin.models.changes import Change
from conditioning_admin.services.changes import undoing
from conditioning_admin.services.changes.authors import Author
from conditioning_admin.views.pages import go_back


@require_POST
def undo(request: Request, server_id: str, change_id: int) -> HttpResponse:
    access.place(request, server_id, Need.WRITE)
    change = get_object_or_404(Change, server_disc_id=server_id, pk=change_id)
    return go_back(request, undoing.undo(change, Author.of(request.user)).message)

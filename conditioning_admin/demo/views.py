from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from conditioning_admin.demo import services
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.servers.services import is_demo


def delete_demo(request: Request, server_id: str) -> HttpResponse:
    access.server(request, server_id, Need.WRITE)
    access.require_operator(request)
    if not is_demo(server_id):
        raise Http404
    if request.method != "POST":
        return render(request, "demo/delete_demo.html")
    services.delete()
    messages.success(request, _("The demo is deleted."))
    return redirect("servers")

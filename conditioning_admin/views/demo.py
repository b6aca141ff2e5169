from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from conditioning_admin import access
from conditioning_admin.access import Need, Request
from conditioning_admin.services import demo
from conditioning_admin.views.pages import page_with_form


@page_with_form
def delete_demo(request: Request, server_id: str) -> HttpResponse:
    access.server(request, server_id, Need.WRITE)
    access.require_operator(request)
    if not demo.is_demo(server_id):
        raise Http404
    if request.method != "POST":
        return render(request, "accounts/delete_demo.html")
    demo.delete()
    messages.success(request, _("The demo is deleted."))
    return redirect("servers")

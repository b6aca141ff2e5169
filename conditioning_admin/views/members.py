from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from conditioning_admin import access
from conditioning_admin.access import Request
from conditioning_admin.forms import SearchForm, cleaned
from conditioning_admin.queries.filters import Actor
from conditioning_admin.queries.members import actor_person, member_page
from conditioning_admin.queries.names import Directory
from conditioning_admin.views.pages import page_number


@require_safe
def members(request: Request, server_id: str) -> HttpResponse:
    directory = Directory(access.server(request, server_id))
    search = cleaned(SearchForm(request.GET))["q"]
    context = {"page": member_page(directory, search, page_number(request)), "search": search}
    template = "members/_members.html" if request.htmx.target == "members" else "members/members.html"
    return render(request, template, context | {"directory": directory})


@require_safe
def member(request: Request, server_id: str, actor: str) -> HttpResponse:
    directory = Directory(access.server(request, server_id))
    person = actor_person(directory, Actor.parse(actor))
    if person is None:
        raise Http404
    context = {"page": member_page(directory, person.member_id or person.name, 1), "directory": directory}
    return render(request, "members/members.html", context)

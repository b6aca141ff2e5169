"""A short form that comes before a change: in the dialog with htmx, and as a page without it."""

from collections.abc import Iterable

from django import forms
from django.core import signing
from django.http import HttpResponse
from django.shortcuts import render
from django_htmx.http import retarget

from conditioning_admin.bot.models_bot import Server
from conditioning_admin.pages.group_ids import keys_named_by
from conditioning_admin.pages.responses import came_from, posted_numbers, unsigned
from conditioning_admin.permissions.access import Request
from conditioning_admin.prompt.rows import GroupKey


def ask(
    request: Request,
    form: forms.Form,
    *,
    title: str,
    button: str,
    hint: str = "",
    obstacle: str = "",
    keep: Iterable[str] = (),
) -> HttpResponse:
    """The form posts to this address, with those of this post's fields that `keep` names.

    With an `obstacle`, that is shown in place of the fields.
    """
    kept = []
    for name in keep:
        for value in request.POST.getlist(name):
            kept.append((name, value))
    context = {
        "form": form,
        "title": title,
        "button": button,
        "hint": hint,
        "obstacle": obstacle,
        "kept": kept,
        "next": came_from(request),
    }
    status = 422 if form.errors else 200
    if request.htmx:
        return retarget(render(request, "parts/dialog.html#form", context, status=status), "#dialog")
    return render(request, "parts/dialog.html", context, status=status)


def posted_groups(request: Request) -> list[int]:
    """The row ids that stand for the groups which were ticked, or whose menu was used."""
    return posted_numbers(request, "group")


def chosen_keys(
    request: Request, server: Server, row_ids: Iterable[int], lineage: int | None
) -> set[GroupKey]:
    """A page names groups by row id. The steps that follow use keys, in case the bot deletes those rows."""
    if "keys" not in request.POST:
        return keys_named_by(server, row_ids, lineage)
    posted_keys = unsigned(request.POST["keys"], _salt(request))
    return {GroupKey(*values) for values in posted_keys}


def signed_keys(request: Request, keys: set[GroupKey]) -> str:
    """The value of the field `keys`."""
    return signing.dumps(list(keys), salt=_salt(request), compress=True)


def _salt(request: Request) -> str:
    return f"groups:{request.place.discord_id}"

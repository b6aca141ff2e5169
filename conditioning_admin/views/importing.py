"""The export and import page, an import's dry run, and the import that follows it."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_GET, require_POST

from conditioning_admin import access
from conditioning_admin.access import Need, Request
from conditioning_admin.errors import Refused
from conditioning_admin.formats import entries
from conditioning_admin.forms import cleaned
from conditioning_admin.models.bot import Server
from conditioning_admin.models.uploads import Upload
from conditioning_admin.phrases import rows_phrase
from conditioning_admin.queries.personas import learners
from conditioning_admin.services.changes.plans import Plan
from conditioning_admin.services.importing.planning import BadImport, Choices, plan_import
from conditioning_admin.views.confirming import review_context, review_then_apply
from conditioning_admin.views.pages import whole_number

PROBLEMS_SHOWN = 500
DATE_ORDERS = [
    ("", gettext_lazy("Stop and name them")),
    ("dmy", gettext_lazy("Day first")),
    ("mdy", gettext_lazy("Month first")),
    ("ymd", gettext_lazy("Year first")),
]


class ChoicesForm(forms.Form):
    persona = forms.IntegerField(required=False, min_value=0, max_value=2**31 - 1)
    date_order = forms.ChoiceField(required=False, choices=DATE_ORDERS)
    skip_unknown_actors = forms.BooleanField(required=False)


@require_GET
def transfer(request: Request, server_id: str) -> HttpResponse:
    return _page(request, access.server(request, server_id))


@require_POST
def import_file(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id, Need.WRITE)
    access.require_operator(request)
    posted = cleaned(ChoicesForm(request.POST))
    into = (
        None if posted["persona"] is None else access.persona(request, server_id, posted["persona"]).learner
    )
    choices = Choices(into, posted["date_order"] or None, posted["skip_unknown_actors"])
    Upload.erase_expired()
    try:
        return (_confirmed if "upload" in request.POST else _dry_run)(request, server, choices)
    except BadImport as bad:
        shown = [(row, field, message.text(_)) for row, field, message in bad.problems[:PROBLEMS_SHOWN]]
        more = len(bad.problems) - len(shown)
        return _page(request, server, 422, refusal=str(bad), problems=shown, more_problems=more)


def _dry_run(request: Request, server: Server, choices: Choices) -> HttpResponse:
    if "file" not in request.FILES:
        return _page(request, server, 422, refusal=_("Choose a file to import."))
    file = request.FILES.getlist("file")[0]
    # One byte past the limit is enough for the reader to refuse it.
    data = file.read(entries.MAX_BYTES + 1)
    found = plan_import(server, data, choices)
    if not found.plan.edits:
        return _page(request, server, nothing=found.nothing, notes=found.notes)
    upload = Upload.keep(data, account=request.user, server_disc_id=server.server_disc_id)
    del data
    chosen = [(name, request.POST[name]) for name in ChoicesForm.base_fields if name in request.POST]
    back = reverse("transfer", args=[server.server_disc_id])
    context = review_context(found.plan, _button(found.plan), [("upload", upload.pk), *chosen], back)
    context |= {"file_name": file.name, "notes": found.notes}
    return render(request, "transfer/dry_run.html", context)


def _confirmed(request: Request, server: Server, choices: Choices) -> HttpResponse:
    upload_id = whole_number(request.POST.get("upload", ""), "upload")
    uploads = Upload.objects.filter(pk=upload_id, account=request.user, server_disc_id=server.server_disc_id)
    if (upload := uploads.first()) is None:
        raise Refused(_("That file was imported already, or has waited for over an hour. Choose it again."))
    response = review_then_apply(
        request,
        lambda: plan_import(server, upload.content, choices).plan,
        _button,
        _("There is nothing new to import."),
    )
    if "Location" in response:  # Otherwise it is another review, which needs the file again.
        uploads.delete()
    return response


def _button(plan: Plan) -> str:
    return _("Import %s") % rows_phrase(len(plan.edits))


def _page(request: Request, server: Server, status: int = 200, **outcome: Any) -> HttpResponse:
    context = {"learners": learners(server), "date_orders": DATE_ORDERS, "limits": entries, **outcome}
    return render(request, "transfer/transfer.html", context, status=status)

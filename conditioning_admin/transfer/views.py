"""The export and import page, an import's dry run, and the import that follows it.

A file is sent once. It is kept as an Upload, so that other options can be tried on it.
"""

from dataclasses import dataclass
from typing import Any

from django import forms
from django.contrib.humanize.templatetags.humanize import intcomma
from django.http import FileResponse, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.utils.text import slugify
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.ledger.book import Plan
from conditioning_admin.pages import confirming
from conditioning_admin.pages.forms import cleaned, parse_group_filter
from conditioning_admin.pages.responses import redirect_back, whole_number
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.transfer.exporting import FORMATS, all_lineages, export_file
from conditioning_admin.transfer.formats import entries
from conditioning_admin.transfer.formats.decoding import UnclearEncoding
from conditioning_admin.transfer.importing import BadImport, Import, new_prompts, plan_import
from conditioning_admin.transfer.matching import Choices, CreateFor, admit
from conditioning_admin.transfer.models import Upload

_CONTENT_TYPES = {"json": "application/json", "csv": "text/csv; charset=utf-8"}
PROBLEMS_SHOWN = 500
DATE_ORDERS = [
    # Translators: What to do about ambiguous dates: refuse the file, and list them.
    ("", gettext_lazy("Stop and name them")),
    ("dmy", gettext_lazy("Day first")),
    ("mdy", gettext_lazy("Month first")),
    ("ymd", gettext_lazy("Year first")),
]
ENCODING_CHOICES = [
    ("", gettext_lazy("Guess it")),
    ("utf-8", "UTF-8"),
    ("utf-16", "UTF-16"),
    ("cp1252", gettext_lazy("Western European (Windows-1252)")),
    ("mac-roman", gettext_lazy("Western European (Mac)")),
    ("cp1250", gettext_lazy("Central European (Windows-1250)")),
    ("cp1251", gettext_lazy("Cyrillic (Windows-1251)")),
    ("cp1254", gettext_lazy("Turkish (Windows-1254)")),
    ("cp1258", gettext_lazy("Vietnamese (Windows-1258)")),
    ("cp932", gettext_lazy("Japanese (Shift JIS)")),
    ("gb18030", gettext_lazy("Simplified Chinese (GB18030)")),
    ("big5hkscs", gettext_lazy("Traditional Chinese (Big5)")),
    ("cp949", gettext_lazy("Korean (Windows-949)")),
]


class ExportForm(forms.Form):
    format = forms.ChoiceField(required=False, choices=[(name, name) for name in FORMATS])
    persona = forms.IntegerField(required=False, min_value=0, max_value=2**31 - 1)
    lineage = forms.IntegerField(required=False, min_value=-(2**63), max_value=2**63 - 1)


class ChoicesForm(forms.Form):
    persona = forms.IntegerField(required=False, min_value=0, max_value=2**31 - 1)
    date_order = forms.ChoiceField(required=False, choices=DATE_ORDERS)
    encoding = forms.CharField(required=False, max_length=50)
    reading = forms.CharField(required=False, max_length=50)
    skip_unknown_actors = forms.BooleanField(required=False)
    create_missing = forms.BooleanField(required=False)


@dataclass(frozen=True)
class KeptFile:
    upload: Upload
    name: str


def export(request: Request, server_id: str) -> FileResponse:
    server = access.server(request, server_id)
    wanted = cleaned(ExportForm(request.GET))
    chosen = None
    if wanted["persona"] is not None:
        chosen = access.persona(request, server_id, wanted["persona"])
    elif wanted["lineage"] is not None:
        chosen = access.lineage(request, server_id, f"lineages/{wanted['lineage']}")
    lineages = [chosen] if chosen else all_lineages(server)
    file_format = wanted["format"] or "json"
    file = export_file(server, lineages, file_format, parse_group_filter(request.GET))
    persona_name = chosen.persona.name[:40] if chosen and chosen.persona else ""
    name = slugify(f"conditioning {server_id} {persona_name} {timezone.localdate()}", allow_unicode=True)
    return FileResponse(
        file, as_attachment=True, filename=f"{name}.{file_format}", content_type=_CONTENT_TYPES[file_format]
    )


def transfer(request: Request, server_id: str) -> HttpResponse:
    return _page(request, access.server(request, server_id))


def import_file(request: Request, server_id: str) -> HttpResponse:
    server = access.server(request, server_id, Need.WRITE)
    access.require_operator(request)
    if answer := confirming.answer_to_repeat(request):
        return answer
    choices = _choices(request, server_id)
    kept = _kept_file(request, server)
    if kept is None and "upload" in request.POST:
        refusal = _("That file was imported already, or has waited for over an hour. Choose it again.")
        return _page(request, server, 409, refusal=refusal)
    if kept is None:
        return _page(request, server, 422, refusal=_("Choose a file to import."))

    try:
        found = plan_import(server, kept.upload.content, choices)
    except UnclearEncoding as unclear:
        refusal = unclear.message.text(_)
        return _page(request, server, 422, kept=kept, refusal=refusal, readings=unclear.readings)
    except BadImport as bad:
        shown = [(row, field, message.text(_)) for row, field, message in bad.problems[:PROBLEMS_SHOWN]]
        listed = {"notes": bad.notes, "problems": shown, "more_problems": len(bad.problems) - len(shown)}
        return _page(request, server, 422, kept=kept, refusal=str(bad), **listed)
    if found.is_empty:
        return _page(request, server, kept=kept, nothing=found.nothing, notes=found.notes)
    if not confirming.is_confirmed(request):
        return _dry_run(request, kept, found)
    if request.POST["reviewed"] != found.plan.fingerprint:
        return _dry_run(request, kept, found, _("The feedback changed meanwhile, so nothing was imported."))
    return _apply(request, kept, found)


def _posted(request: Request) -> dict[str, str]:
    """The options. A reading was chosen for the file that is kept, so it does not hold for another."""
    posted = {name: request.POST[name] for name in ChoicesForm.base_fields if name in request.POST}
    if request.FILES:
        posted.pop("reading", None)
    return posted


def _choices(request: Request, server_id: str) -> Choices:
    posted = cleaned(ChoicesForm(_posted(request)))
    into = None
    if posted["persona"] is not None:
        into = access.persona(request, server_id, posted["persona"]).persona
    return Choices(
        into=into,
        date_order=posted["date_order"] or None,
        skip_unknown_actors=posted["skip_unknown_actors"],
        encoding=posted["encoding"] or posted["reading"] or None,
        create_for=CreateFor.ALL_ROWS if posted["create_missing"] else CreateFor.NO_ROWS,
    )


def _kept_file(request: Request, server: Server) -> KeptFile | None:
    """The file that comes with this post, or else the one that an earlier post left."""
    Upload.erase_expired()
    owner = {"account": request.user, "server_disc_id": server.server_disc_id}
    earlier = Upload.objects.none()
    if "upload" in request.POST:
        earlier = Upload.objects.filter(pk=whole_number(request.POST["upload"], "upload"), **owner)
    if files := request.FILES.getlist("file"):
        earlier.delete()
        # One byte past the limit is enough for the reader to refuse it.
        upload = Upload.keep(files[0].read(entries.MAX_BYTES + 1), **owner)
        return KeptFile(upload, files[0].name or "")
    if waiting := earlier.first():
        return KeptFile(waiting, request.POST.get("file_name", "")[:255])
    return None


def _dry_run(request: Request, kept: KeptFile, found: Import, warning: str = "") -> HttpResponse:
    server = found.plan.server
    fields = [("upload", kept.upload.pk), ("file_name", kept.name), *_posted(request).items()]
    back = reverse("transfer", args=[server.server_disc_id])
    list_page = whole_number(request.POST.get("list_page", "0"), "list_page")
    context = confirming.confirmation_context(found.plan, _button(found.plan), fields, back, list_page)
    context["diffs"] += new_prompts(found)
    context["cannot_undo"] = found.plan.is_empty
    context |= _form_context(request, server) | {"kept": kept, "notes": found.notes, "warning": warning}
    return render(request, "transfer/dry_run.html", context, status=409 if warning else 200)


def _apply(request: Request, kept: KeptFile, found: Import) -> HttpResponse:
    plan = admit(found.newcomers, found.plan, request.author)

    def forget_the_file(_outcome: object) -> str:
        Upload.objects.filter(pk=kept.upload.pk).delete()
        return ""

    if plan.is_empty:
        forget_the_file(None)
        return redirect_back(request, _("Created the personas. The file has no new feedback."))
    return confirming.confirm_then_apply(
        request, lambda: plan, button=_button, nothing=found.nothing, afterwards=forget_the_file
    )


def _button(plan: Plan) -> str:
    count = plan.row_count
    if not count:
        return _("Create the personas")
    return ngettext("Import %(count)s row", "Import %(count)s rows", count) % {"count": intcomma(count)}


def _form_context(request: Request, server: Server) -> dict[str, Any]:
    return {
        "posted": _posted(request),
        "prompt_personas": prompt_personas(server),
        "date_orders": DATE_ORDERS,
        "encodings": ENCODING_CHOICES,
        "limits": entries,
    }


def _page(request: Request, server: Server, status: int = 200, **outcome: Any) -> HttpResponse:
    return render(request, "transfer/transfer.html", _form_context(request, server) | outcome, status=status)

"""Downloads a server's feedback, or the part of it that a persona's page lists."""

from django import forms
from django.http import FileResponse
from django.utils import timezone
from django.utils.text import slugify
from django.views.decorators.http import require_GET

from conditioning_admin.bot.personas import Lineage
from conditioning_admin.pages.forms import cleaned, parse_group_filter
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Request
from conditioning_admin.transfer.exporting import FORMATS, all_lineages, export_file

_CONTENT_TYPES = {"json": "application/json", "csv": "text/csv; charset=utf-8"}
_BLOCK_SIZE = 1 << 16


class ExportForm(forms.Form):
    format = forms.ChoiceField(required=False, choices=[(name, name) for name in FORMATS])
    persona = forms.IntegerField(required=False, min_value=0, max_value=2**31 - 1)
    lineage = forms.IntegerField(required=False, min_value=-(2**63), max_value=2**63 - 1)


@require_GET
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
    name = _file_name(server_id, chosen)
    response = FileResponse(
        file, as_attachment=True, filename=f"{name}.{file_format}", content_type=_CONTENT_TYPES[file_format]
    )
    response.block_size = _BLOCK_SIZE
    return response


def _file_name(server_id: str, chosen: Lineage | None) -> str:
    persona_name = ""
    if chosen and chosen.learner:
        persona_name = chosen.learner.name[:40]
    return slugify(f"conditioning {server_id} {persona_name} {timezone.localdate()}", allow_unicode=True)

from conditioning_admin.models.bot import Server
from conditioning_admin.queries.exports import all_lineages, export_file
from conditioning_admin.services.changes.applying import apply_plan
from conditioning_admin.services.changes.authors import Author
from conditioning_admin.services.importing.newcomers import admit
from conditioning_admin.services.importing.planning import Choices, plan_import


def exported(server, file_format="json"):
    server = Server.objects.get(pk=server.pk)
    with export_file(server, all_lineages(server), file_format) as file:
        return file.read()


def planned(server, data, **choices):
    return plan_import(Server.objects.get(pk=server.pk), data, Choices(**choices))


def imported(server, data, **choices):
    found = planned(server, data, **choices)
    return apply_plan(admit(found.newcomers, found.plan, Author.shell()), Author.shell())

from conditioning_admin.bot.models import Server
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.permissions.authors import Author
from conditioning_admin.transfer.exporting import all_lineages, export_file
from conditioning_admin.transfer.importing import plan_import
from conditioning_admin.transfer.matching import Choices, admit


def exported(server, file_format="json"):
    server = Server.objects.get(pk=server.pk)
    with export_file(server, all_lineages(server), file_format) as file:
        return file.read()


def planned(server, data, **choices):
    return plan_import(Server.objects.get(pk=server.pk), data, Choices(**choices))


def imported(server, data, **choices):
    found = planned(server, data, **choices)
    return apply_plan(admit(found.newcomers, found.plan, Author.shell()), Author.shell())

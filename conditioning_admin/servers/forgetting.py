"""Erases one member from one server, at their request."""

from django.apps import apps
from django.db import transaction
from django.db.models import Q
from django.utils.translation import gettext as _

from conditioning_admin.alerts.models import Alert
from conditioning_admin.asking.models import Question
from conditioning_admin.bot import refs
from conditioning_admin.bot.models import BotUser, SentName, Server
from conditioning_admin.bot.rows import erase_in_pieces, read_rows, server_rows
from conditioning_admin.discord.models import DiscordAnswer
from conditioning_admin.errors import Busy
from conditioning_admin.history import recording
from conditioning_admin.history.models import PastRow
from conditioning_admin.ledger import log, log_lines, settling
from conditioning_admin.ledger.book import IfChanged, Plan, removals
from conditioning_admin.ledger.models import Approval, Batch, Change, HeldRow, Kind, Notice, Pin, SavedMove
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.permissions.authors import Author
from conditioning_admin.review.models import FindingGiver
from conditioning_admin.rules.models import Rule, TrustedMember


def plan_erasure(server: Server, member: BotUser) -> Plan:
    """The part of it that is in the bot's table."""
    rows = read_rows(server_rows(server).filter(user_id=member.pk))
    return Plan(server, Kind.ERASE, log_lines.line("erased_member"), removals(rows), IfChanged.FOLLOW)


def erase(server: Server, member: BotUser, author: Author) -> None:
    """A hold on them stays. If this stops part-way, doing it again finishes it."""
    server_id, ref = server.server_disc_id, refs.ref_of(member)
    # Through the ledger, so that pins move, lessons are chosen again and History has the new prompt.
    plan = plan_erasure(server, member)
    change = apply_plan(plan, author).change
    settling.settle(server_id)
    if SavedMove.objects.filter(actor_ref=ref, batch__change__server_disc_id=server_id, batch__pending=True):
        raise Busy(_("The erasure is not finished, since the bot's database is busy. Do it again."))
    recording.catch_up(server)  # History cannot be worked out from what is about to go.

    here, in_this_life = Q(server_disc_id=server_id), Q(server_ref=refs.ref_of(server))
    for copies in (
        PastRow.objects.filter(history__server_disc_id=server_id, actor_ref=ref),
        Alert.objects.filter(in_this_life, actor_ref=ref),
        Approval.objects.filter(in_this_life, actor_ref=ref),
        FindingGiver.objects.filter(finding__summary__server_disc_id=server_id, actor_ref=ref),
        *(model.objects.filter(here, actor_ref=ref) for model in (Notice, Pin, TrustedMember, HeldRow)),
        SentName.objects.filter(server_id=server.pk, user_id=member.pk),
        DiscordAnswer.objects.filter(pk=f"member:{server_id}:{member.user_disc_id}"),
        # These two may quote anyone.
        Question.objects.filter(here),
        apps.get_model("conditioning_admin", "Upload").objects.filter(here),
        # Last, since their page opens for as long as these are left.
        SavedMove.objects.filter(batch__change__server_disc_id=server_id, actor_ref=ref),
    ):
        erase_in_pieces(copies)
    Rule.objects.filter(here, actor_ref=ref).update(change=None)  # So that no undo lifts it.
    _log_only_that_it_happened(plan, change, author)


@transaction.atomic
def _log_only_that_it_happened(plan: Plan, change: Change | None, author: Author) -> None:
    server_id, summary = plan.server.server_disc_id, log_lines.line("erased_member")
    if change is None:
        log.record_event(server_id, Kind.ERASE, author, summary)
    else:
        Batch.objects.filter(change=change).delete()
        change.personas.all().delete()
        Change.objects.filter(pk=change.pk).update(planned=0, skipped=0, line=log_lines.stored(summary))
    log.note_changes((server_id, lineage) for lineage in plan.lineages)
    Notice.objects.create(server_disc_id=server_id)

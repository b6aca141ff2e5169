"""What a manager says about lessons. It covers the whole server, and the log never has their words."""

from collections.abc import Iterable, Sequence

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from conditioning_admin.bot.models import ConditioningRow, Server
from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.rows import IS_CHOSEN
from conditioning_admin.errors import InvalidField, Refused
from conditioning_admin.ledger.log import record_event, require_writable
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import Kind
from conditioning_admin.lessons.choice import Lesson
from conditioning_admin.lessons.choosing import choose, choose_soon, follow
from conditioning_admin.lessons.models import Wording
from conditioning_admin.lessons.queries import Wordings
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import Level
from conditioning_admin.prompt.rows import Group
from conditioning_admin.rules.kinds import RuleKind
from conditioning_admin.rules.models import Rule
from conditioning_admin.rules.services import set_rule_on


def mark(lineage: Lineage, lessons: Sequence[Lesson], is_filler: bool, author: Author) -> None:
    found = _wordings_of(Wordings(lineage.server), _reasons(lessons))
    for wording in found:
        wording.is_filler = is_filler
    _save(lineage, found, author, "marked_filler" if is_filler else "marked_lesson")


def combine(lineage: Lineage, lessons: Sequence[Lesson], author: Author) -> None:
    """They take the name of the first. Filler among them adds its members, but is never the wording sent."""
    if len({lesson.kind for lesson in lessons}) > 1:
        raise InvalidField("ids", _("A reward cannot be combined with a punishment."))
    found = _wordings_of(Wordings(lineage.server), _reasons(lessons))
    for wording in found:
        wording.lesson = lessons[0].name
    _save(lineage, found, author, "combined")


def split(lineage: Lineage, lesson: Lesson, author: Author) -> None:
    found = _wordings_of(Wordings(lineage.server), _reasons([lesson]))
    for wording in found:
        wording.lesson, wording.split_at = wording.digest, timezone.now()
    _save(lineage, found, author, "split")


def pick(lineage: Lineage, lesson: Lesson, group: Group, author: Author) -> None:
    if not lesson.can_be_sent_as(group):
        raise Refused(_("Filler and suspicious text are never chosen."))
    wordings = Wordings(lineage.server)
    found, picked = _wordings_of(wordings, _reasons([lesson])), wordings.of(group.first.reason)
    for wording in found:
        wording.picked_group = wordings.group_digest(group) if wording.digest == picked.digest else ""
    _save(lineage, found, author, "picked_wording")


def _reasons(lessons: Iterable[Lesson]) -> list[str]:
    return [group.first.reason for lesson in lessons for group in lesson.readings]


def _wordings_of(wordings: Wordings, reasons: Iterable[str]) -> list[Wording]:
    """With all that are combined with them, though this persona may have been given none of those."""
    found = {wording.digest: wording for wording in map(wordings.of, reasons)}
    names = {wording.lesson for wording in found.values()}
    return list(
        (found | {one.digest: one for one in wordings.stored.values() if one.lesson in names}).values()
    )


def _save(lineage: Lineage, wordings: list[Wording], author: Author, logged_as: str) -> None:
    server_id = lineage.server.server_disc_id
    author.require(Level.MANAGER, server_id)
    with transaction.atomic():
        for wording in wordings:
            values = {
                name: getattr(wording, name) for name in ("lesson", "is_filler", "picked_group", "split_at")
            }
            Wording.objects.update_or_create(server_disc_id=server_id, digest=wording.digest, defaults=values)
        record_event(server_id, Kind.LESSON, author, line(logged_as))
        follow(lineage.server, [])
    choose_soon(server_id, [lineage.number])


def stop_choosing(only: Server | None, author: Author) -> bool:
    """Also by the bot's own rows, in case our database was lost. False if there was nothing to stop."""
    rules = Rule.objects.filter(kind=RuleKind.BEST, is_on=True)
    dated = ConditioningRow.objects.filter(IS_CHOSEN).values_list("server__server_disc_id", flat=True)
    ids = {*rules.values_list("server_disc_id", flat=True), *(dated.filter(server=only) if only else dated)}
    servers = Server.objects.filter(server_disc_id__in=ids & {only.server_disc_id} if only else ids)
    for server in servers:
        require_writable()
        for rule in rules.filter(server_disc_id=server.server_disc_id):
            set_rule_on(server, rule, False, author)
        choose(server)
    return bool(servers)

"""A made-up server, for trying the dashboard without a bot."""

from collections.abc import Iterator
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import PersonaConfig, UserPersonalization
from conditioning_admin.bot.models_bot import BotUser, ConditioningRow, Persona, Server
from conditioning_admin.bot.rows import read_bare_rows
from conditioning_admin.demo import script
from conditioning_admin.demo.history_demo import replay_a_week
from conditioning_admin.demo.script import FEEDBACK
from conditioning_admin.ledger import changes_pin_table
from conditioning_admin.ledger.models import Marker
from conditioning_admin.permissions.models import ServerProfile
from conditioning_admin.prompt.bot_rules import BOT_ACTIONS
from conditioning_admin.prompt.pinning import pinned_time
from conditioning_admin.prompt.rows import Row
from conditioning_admin.prompt.text import normalize
from conditioning_admin.rules.guard_rules import RuleKind
from conditioning_admin.rules.holding import Catch, hold_new_row
from conditioning_admin.rules.models import Rule
from conditioning_admin.rules.services import add_catches
from conditioning_admin.servers import deletion

# Discord will not reach these ids until the 2080s, so they are nobody's.
SERVER_ID = "9000000000000000000"
_MARKER = "demo"


def _member_ids() -> dict[str, str]:
    """Each member's id, by name."""
    ids = {}
    for number, name in enumerate(script.MEMBERS, start=1):
        ids[name] = str(int(SERVER_ID) + number)
    return ids | script.BRIDGED


def is_demo(server_disc_id: str) -> bool:
    return server_disc_id == SERVER_ID and not settings.ATTACHED


@transaction.atomic
def load_once() -> None:
    """On the first start only, so that a deleted demo does not come back."""
    _, is_first = Marker.objects.get_or_create(name=_MARKER)
    if is_first and not Server.objects.exists():
        load()


@transaction.atomic
def load() -> bool:
    """Creates the demo server and all that is on it. False if it is there already."""
    Marker.objects.get_or_create(name=_MARKER)
    server, is_new = Server.objects.get_or_create(server_disc_id=SERVER_ID)
    if not is_new:
        return False
    ServerProfile.objects.update_or_create(server_disc_id=SERVER_ID, defaults={"display_name": "Demo server"})
    personas = _add_personas(server)
    members = _add_members()
    ConditioningRow.objects.bulk_create(_rows(server, personas, members))
    _pin_a_lesson(server)
    _add_rules_and_held_feedback(server, members)
    replay_a_week(server)
    return True


def _add_personas(server: Server) -> dict[str, Persona]:
    personas: dict[str, Persona] = {}
    for name, lineage in script.PERSONAS.items():
        is_main = not personas
        personas[name] = Persona.objects.create(
            server=server, persona_nickname=name, persona_lineage_id=lineage, is_alter=not is_main
        )
    PersonaConfig.objects.create(persona=personas["Sleepy Tomori"], punish_conditioning_enabled=False)
    return personas


def _add_members() -> dict[str, BotUser]:
    """The demo's members, by name. One who has feedback on another server is left from an earlier demo."""
    members = {}
    for name, member_id in _member_ids().items():
        member, _is_new = BotUser.objects.get_or_create(user_disc_id=member_id)
        UserPersonalization.objects.get_or_create(user=member, defaults={"user_nickname": name})
        members[name] = member
    return members


def _pin_a_lesson(server: Server) -> None:
    lesson = ConditioningRow.objects.get(server=server, reason_text=script.PINNED_REASON)
    lesson.updated_at = pinned_time(lesson.updated_at)
    lesson.save()
    [row] = read_bare_rows(ConditioningRow.objects.filter(pk=lesson.pk))
    [actor_ref] = refs.actor_refs([row]).values()
    changes_pin_table.record(SERVER_ID, refs.ref_of(server), row, actor_ref)


def _add_rules_and_held_feedback(server: Server, members: dict[str, BotUser]) -> None:
    """The sensible start is left for the visitor to press."""
    now = timezone.now()
    keywords = Rule.objects.create(
        server_disc_id=SERVER_ID, kind=RuleKind.WORDS.value, words="\n".join(script.KEYWORDS)
    )
    member_hold = Rule.objects.create(
        server_disc_id=SERVER_ID,
        kind=RuleKind.MEMBER.value,
        subject=refs.ref_of(members[script.HELD_MEMBER]),
    )
    Rule.objects.create(server_disc_id=SERVER_ID, kind=RuleKind.BANNED.value)

    for feedback in script.HELD:
        [(name, times)] = feedback.actors.items()
        rule = member_hold if name == script.HELD_MEMBER else keywords
        given_at = now - timedelta(minutes=feedback.minutes_ago)
        row = Row(
            id=None,
            lineage=script.TOMORI,
            kind=BOT_ACTIONS[feedback.action].kind,
            action=feedback.action,
            normalized=normalize(feedback.reason),
            reason=feedback.reason,
            food=feedback.food,
            times=times,
            created_at=given_at,
            updated_at=given_at,
            user_id=members[name].pk,
            persona_id=None,
        )
        held = hold_new_row(server, Catch(row, rule.pk, rule.kind))
        held.held_at = given_at
        held.save()
        add_catches(rule.pk, times)


def _rows(
    server: Server, personas: dict[str, Persona], members: dict[str, BotUser]
) -> Iterator[ConditioningRow]:
    now = timezone.now()
    for lineage, given in FEEDBACK.items():
        for feedback in given:
            for place, (actor, times) in enumerate(feedback.actors.items()):
                latest = now - timedelta(minutes=feedback.minutes_ago, hours=17 * place)
                yield ConditioningRow(
                    server=server,
                    persona_lineage_id=lineage,
                    conditioning_type=BOT_ACTIONS[feedback.action].kind,
                    action_key=feedback.action,
                    action_text=feedback.food,
                    reason_text=feedback.reason,
                    reason_normalized=normalize(feedback.reason),
                    user=members.get(actor),
                    actor_persona=personas.get(actor),
                    count=times,
                    created_at=latest - timedelta(hours=31 * (times - 1)),
                    updated_at=latest,
                )


@transaction.atomic
def delete() -> None:
    """With its grants, keys and log, and those of its members who have taught nothing elsewhere."""
    for server in Server.objects.filter(server_disc_id=SERVER_ID):
        deletion.erase_server(server)
    BotUser.objects.filter(user_disc_id__in=_member_ids().values(), rows=None).delete()

"""A made-up server, for trying the dashboard without a bot."""

from collections.abc import Iterator
from datetime import timedelta

from django.apps import apps
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from conditioning_admin.models.access import ServerProfile
from conditioning_admin.models.bot import BotUser, ConditioningRow, Persona, Server
from conditioning_admin.models.bot_settings import PersonaConfig, UserPersonalization
from conditioning_admin.models.changes import Marker
from conditioning_admin.prompt.rules import BOT_ACTIONS
from conditioning_admin.prompt.text import normalize
from conditioning_admin.services import demo_script

# Discord will not reach these ids until the 2080s, so they are nobody's.
SERVER_ID = "9000000000000000000"
_MEMBER_IDS = {
    name: str(int(SERVER_ID) + number) for number, name in enumerate(demo_script.MEMBERS, 1)
} | demo_script.BRIDGED
_MARKER = "demo"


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
    """False if it is there already."""
    Marker.objects.get_or_create(name=_MARKER)
    server, is_new = Server.objects.get_or_create(server_disc_id=SERVER_ID)
    if not is_new:
        return False
    ServerProfile.objects.update_or_create(server_disc_id=SERVER_ID, defaults={"display_name": "Demo server"})
    personas = {
        name: Persona.objects.create(
            server=server, persona_nickname=name, persona_lineage_id=lineage, is_alter=number > 0
        )
        for number, (name, lineage) in enumerate(demo_script.PERSONAS.items())
    }
    PersonaConfig.objects.create(persona=personas["Sleepy Tomori"], punish_conditioning_enabled=False)
    members = {name: BotUser.objects.get_or_create(user_disc_id=id_)[0] for name, id_ in _MEMBER_IDS.items()}
    for name, member in members.items():
        UserPersonalization.objects.get_or_create(user=member, defaults={"user_nickname": name})
    ConditioningRow.objects.bulk_create(_rows(server, personas, members))
    return True


def _rows(
    server: Server, personas: dict[str, Persona], members: dict[str, BotUser]
) -> Iterator[ConditioningRow]:
    now = timezone.now()
    for lineage, script in demo_script.FEEDBACK.items():
        for feedback in script:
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
    for model in apps.get_models():
        if any(field.name == "server_disc_id" for field in model._meta.fields):
            model._base_manager.filter(server_disc_id=SERVER_ID).delete()
    BotUser.objects.filter(user_disc_id__in=_MEMBER_IDS.values(), rows=None).delete()

"""Plays the bot: makes its servers, users, personas and rows, in either mode."""

import itertools
import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

from django.apps import apps
from django.conf import settings
from django.core.management.color import no_style
from django.db import connections

from conditioning_admin.bot.models import BotUser, ConditioningRow, Persona, Server, UserPersonalization
from conditioning_admin.bot.personas import Lineage, prompt_personas
from conditioning_admin.bot.slots import slots_of
from conditioning_admin.discord.names import ServerNames, with_names
from conditioning_admin.prompt.block import build_block
from conditioning_admin.prompt.bot_rules import BOT_ACTIONS
from conditioning_admin.prompt.text import collapse, normalize
from tests.support.cluster import BOT_DATA

CASES = json.loads((BOT_DATA / "context_cases.json").read_text(encoding="utf-8"))
MIRRORS = {model._meta.db_table: model for model in apps.get_models() if hasattr(model, "belongs_to_bot")}

_numbers = itertools.count(1)
_START = datetime(2026, 1, 1, tzinfo=UTC)


def table(model):
    return model._base_manager.using(settings.AS_BOT)


def create(model, **values):
    return table(model).create(**values)


def sql(statement, parameters=None):
    with connections[settings.AS_BOT].cursor() as cursor:
        cursor.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else None


def server(discord_id=None, **values):
    return create(Server, server_disc_id=discord_id or str(1400000000000000000 + next(_numbers)), **values)


def user(nickname=None, discord_id=None):
    made = create(BotUser, user_disc_id=discord_id or str(910000000000000000 + next(_numbers)))
    if nickname is not None:
        create(UserPersonalization, user=made, user_nickname=nickname)
    return made


def persona(on, name="Tomori", lineage=None):
    is_alter = table(Persona).filter(server=on).exists()
    lineage = 10000 + next(_numbers) if lineage is None else lineage
    return create(Persona, server=on, persona_nickname=name, is_alter=is_alter, persona_lineage_id=lineage)


def unsaved_row(target, actor, reason="was kind", action="hug", **values):
    """Each is newer than the last, unless it is given `updated_at`."""
    moment = _START + timedelta(seconds=next(_numbers))
    defaults = {
        "server_id": target.server_id,
        "persona_lineage_id": target.persona_lineage_id,
        "conditioning_type": BOT_ACTIONS[action].kind if action in BOT_ACTIONS else "reward",
        "action_key": action,
        "reason_text": collapse(reason),
        "reason_normalized": normalize(reason),
        "user_id" if isinstance(actor, BotUser) else "actor_persona_id": actor.pk,
        "created_at": moment,
        "updated_at": moment,
    }
    return ConditioningRow(**defaults | values)


def row(target, actor, reason="was kind", action="hug", **values):
    made = unsaved_row(target, actor, reason, action, **values)
    made.save(using=settings.AS_BOT)
    return made


def rows(target, actor, reasons, action="hug", **values):
    return table(ConditioningRow).bulk_create(
        unsaved_row(target, actor, r, action, **values) for r in reasons
    )


UPSERT = """
    INSERT INTO conditioning_history (server_id, persona_lineage_id, conditioning_type, action_key,
                                      reason_text, reason_normalized, user_id)
    VALUES (%s, %s, %s, %s, %s, %s, %s)
    ON CONFLICT (server_id, persona_lineage_id, conditioning_type, action_key, reason_normalized, user_id)
    DO UPDATE SET count = conditioning_history.count + 1, reason_text = excluded.reason_text,
                  action_text = excluded.action_text, updated_at = excluded.updated_at
"""


def upsert_values(target, member, reason="was kind", action="hug"):
    place = [target.server_id, target.persona_lineage_id, BOT_ACTIONS[action].kind, action]
    return [*place, collapse(reason), normalize(reason), member.pk]


def repeat(target, member, reason="was kind", action="hug"):
    """The bot's own upsert."""
    sql(UPSERT, upsert_values(target, member, reason, action))


def delete(instance):
    """Attached, one statement that the database cascades, as the bot does it."""
    if settings.ATTACHED:
        sql(f"DELETE FROM {instance._meta.db_table} WHERE {instance._meta.pk.column} = %s", [instance.pk])
    else:
        table(type(instance)).filter(pk=instance.pk).delete()


def all_rows():
    return list(table(ConditioningRow).order_by("pk").values())


def reasons():
    return sorted(table(ConditioningRow).values_list("reason_text", flat=True))


def lineage(of):
    """A persona, as the dashboard's queries and services take it."""
    home = Server.objects.get(pk=of.server_id)
    return Lineage.of(home, *prompt_personas(home, pk=of.pk))


def current_block(of_lineage, raw=False):
    """What the bot would send on its next turn. `raw` leaves mentions alone."""
    built = build_block(slots_of(of_lineage))
    return built if raw else with_names(built, ServerNames(of_lineage.server))


def block(of, raw=False):
    return current_block(lineage(of), raw=raw).text


def load_cases(without=()):
    """`context_cases.json`. Its times are naive, so they go in as the database's own."""
    connection = connections[settings.AS_BOT]
    for name, found in CASES["tables"].items():
        for values in found if name not in without else ():
            stored = [v.replace("T", " ") if column.endswith("_at") else v for column, v in values.items()]
            sql(
                f"INSERT INTO {name} ({', '.join(values)}) VALUES ({', '.join(['%s'] * len(values))})", stored
            )
    for statement in connection.ops.sequence_reset_sql(
        no_style(), [Server, BotUser, Persona, ConditioningRow]
    ):
        sql(statement)


def wipe():
    """Empties the bot's tables."""
    if settings.ATTACHED:
        sql("DELETE FROM servers; DELETE FROM users; DELETE FROM llms")
    else:
        with connections["default"].constraint_checks_disabled():
            for name in MIRRORS:
                sql(f"DELETE FROM {name}")


def wait_until_idle():
    """Until PostgreSQL has noticed that a killed process's connection is gone."""
    busy = "SELECT 1 FROM pg_stat_activity WHERE usename = 'conditioning_admin' AND state <> 'idle'"
    while sql(busy):
        time.sleep(0.01)


def in_threads(*jobs, most=None):
    """Runs them at once, each on connections of its own, and returns their results."""

    def run(job):
        try:
            return job()
        finally:
            connections.close_all()

    with ThreadPoolExecutor(most or len(jobs)) as threads:
        return list(threads.map(run, jobs))


def number():
    """A new one each time."""
    return next(_numbers)

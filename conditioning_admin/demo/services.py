"""Loads the demo server, with a fortnight of feedback and a week of history, and deletes it."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import partial, reduce
from itertools import chain
from typing import NamedTuple

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from conditioning_admin.bot import models, refs
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.bot.rows import read_bare_rows, read_rows, server_rows
from conditioning_admin.demo.script import SCRIPT, Given, gestures
from conditioning_admin.discord.models import ServerProfile
from conditioning_admin.history.models import History
from conditioning_admin.history.recording import past_personas
from conditioning_admin.history.versions import Snapshot, newest_version, store
from conditioning_admin.installation.models import Checkpoint
from conditioning_admin.ledger import pin_list, tables
from conditioning_admin.ledger.moves import Edit
from conditioning_admin.lessons.queries import Wordings
from conditioning_admin.prompt.gestures import Gesture, Party, first_row, upserted
from conditioning_admin.prompt.pinning import is_pinned, pinned_time
from conditioning_admin.prompt.rows import Group, Row, RowKey, group_rows, last_given
from conditioning_admin.prompt.slots import leading
from conditioning_admin.rules.holding import Catch, hold_new_row
from conditioning_admin.rules.kinds import RuleKind
from conditioning_admin.rules.models import Rule
from conditioning_admin.rules.services import add_catches
from conditioning_admin.servers import erasure
from conditioning_admin.servers.services import DEMO_SERVER_ID

_WEEK = timedelta(days=7)
_GESTURES_IN_A_VERSION = 10
_CHECKPOINT = "demo"


@transaction.atomic
def load_once() -> None:
    """On the first start only, so that a deleted demo does not come back."""
    _, is_first = Checkpoint.objects.get_or_create(name=_CHECKPOINT)
    if is_first and not models.Server.objects.exists():
        load()


@transaction.atomic
def load() -> bool:
    """Creates the demo server and all that is on it. False if it is there already."""
    Checkpoint.objects.get_or_create(name=_CHECKPOINT)
    server, is_new = models.Server.objects.get_or_create(server_disc_id=DEMO_SERVER_ID)
    if not is_new:
        return False
    ServerProfile.objects.update_or_create(
        server_disc_id=DEMO_SERVER_ID, defaults={"display_name": "Demo server"}
    )
    personas = _add_personas(server)
    members = _add_members()
    rows = _rows(gestures(SCRIPT["scenes"]), personas, members)
    tables.write_rows(server, [Edit(None, row) for row in rows])
    _pin_a_lesson(server)
    _combine_wordings(server)
    _add_rules_and_held_feedback(server, members)
    _replay_a_week(server)
    return True


@transaction.atomic
def delete() -> None:
    """With its grants, keys and log, and those of its members who have taught nothing elsewhere."""
    for server in models.Server.objects.filter(server_disc_id=DEMO_SERVER_ID):
        erasure.erase_server(server)
    models.BotUser.objects.filter(user_disc_id__in=_member_ids().values(), rows=None).delete()


def _member_ids() -> dict[str, str]:
    """Each member's id, by name."""
    names = chain(*SCRIPT["circles"].values(), SCRIPT["strangers"])
    numbered = enumerate(names, start=int(DEMO_SERVER_ID) + 1)
    return {name: SCRIPT["bridged"].get(name, str(member_id)) for member_id, name in numbered}


def _add_personas(server: models.Server) -> dict[str, models.Persona]:
    personas: dict[str, models.Persona] = {}
    for name in SCRIPT["personas"]:
        lineage, is_main = SCRIPT["lineages"][name], not personas
        personas[name] = models.Persona.objects.create(
            server=server, persona_nickname=name, persona_lineage_id=lineage, is_alter=not is_main
        )
    models.PersonaConfig.objects.create(persona=personas["Sleepy Tomori"], punish_conditioning_enabled=False)
    return personas


def _add_members() -> dict[str, models.BotUser]:
    """The demo's members, by name. One who has feedback on another server is left from an earlier demo."""
    members = {}
    for name, member_id in _member_ids().items():
        member, _is_new = models.BotUser.objects.get_or_create(user_disc_id=member_id)
        models.UserPersonalization.objects.get_or_create(user=member, defaults={"user_nickname": name})
        members[name] = member
    return members


def _pin_a_lesson(server: models.Server) -> None:
    lesson = models.ConditioningRow.objects.filter(server=server, reason_text=SCRIPT["pinned"]).latest(
        "updated_at"
    )
    lesson.updated_at = pinned_time(lesson.updated_at)
    lesson.save()
    [row] = read_bare_rows(models.ConditioningRow.objects.filter(pk=lesson.pk))
    [actor_ref] = refs.actor_refs([row]).values()
    pin_list.record(DEMO_SERVER_ID, refs.ref_of(server), row, actor_ref)


def _combine_wordings(server: models.Server) -> None:
    wordings = list(map(Wordings(server).of, SCRIPT["combined"]))
    for wording in wordings:
        wording.lesson = wordings[0].digest
        wording.save()


def _add_rules_and_held_feedback(server: models.Server, members: dict[str, models.BotUser]) -> None:
    """The sensible start and the best lessons are left for the visitor to press."""
    held_member = members[SCRIPT["held_member"]]
    add_rule = partial(Rule.objects.create, server_disc_id=DEMO_SERVER_ID)
    keywords = add_rule(kind=RuleKind.WORDS.value, words="\n".join(SCRIPT["keywords"]))
    member_hold = add_rule(kind=RuleKind.MEMBER.value, actor_ref=refs.ref_of(held_member))
    add_rule(kind=RuleKind.BANNED.value)

    for row in _rows(gestures(SCRIPT["held"]), {}, members):
        rule = member_hold if row.user_id == held_member.pk else keywords
        held = hold_new_row(server, Catch(row, rule.pk, rule.kind))
        held.held_at = last_given(row)
        held.save()
        add_catches(rule.pk, row.times)


def _rows(
    given: Iterable[Given], personas: dict[str, models.Persona], members: dict[str, models.BotUser]
) -> list[Row]:
    """What the bot would have saved, in the script's order, on which the API's sample ids rely."""
    now = timezone.now()
    repeats: dict[RowKey, list[Row]] = defaultdict(list)
    for one in given:
        persona, member = personas.get(one.actor), members.get(one.actor)
        actor = Party(one.actor, persona.pk if persona else None)
        gesture = Gesture(actor, Party(""), one.action, one.reason, one.food)
        row = first_row(gesture, one.lineage, member.pk if member else None, now - one.ago)
        repeats[row.key].append(row)
    return [reduce(upserted, sorted(own, key=last_given)) for own in repeats.values()]


class _State(NamedTuple):
    """A row as one of its gestures left it."""

    given_at: datetime
    row: Row


def _replay_a_week(server: models.Server) -> None:
    start = timezone.now() - _WEEK
    history = History.objects.create(
        server_disc_id=server.server_disc_id, server_ref=refs.ref_of(server), started_at=start
    )
    for lineage in {persona.lineage for persona in prompt_personas(server)}:
        personas = past_personas(prompt_personas(server, persona_lineage_id=lineage))
        states = []
        for row in read_rows(server_rows(server).filter(persona_lineage_id=lineage)):
            states += _states_of(row, start)
        states.sort(key=lambda state: state.given_at)
        moments = sorted({state.given_at for state in states})
        # Only the latest gestures get a version each, since doing so for all would take seconds to store.
        for moment in sorted({*moments[::_GESTURES_IN_A_VERSION], *moments[-_GESTURES_IN_A_VERSION:]}):
            snapshot = Snapshot(lineage, moment, personas, _leading_at(moment, states))
            previous = newest_version(history, lineage)
            if previous is None or previous.digest != snapshot.digest:
                store(server, history, snapshot, previous)


def _leading_at(moment: datetime, oldest_first: list[_State]) -> list[Group]:
    rows = {state.row.key: state.row for state in oldest_first if state.given_at <= moment}
    return leading(group_rows(rows.values()), settings.RULES.slots)


def _states_of(row: Row, start: datetime) -> list[_State]:
    """The row after each of its gestures, which are evenly spaced. Those before `start` are dated then."""
    if row.created_at is None or row.updated_at is None or is_pinned(row.updated_at):
        return [_State(start, row)]
    pause = (row.updated_at - row.created_at) / max(1, row.times - 1)
    states = []
    for times in range(1, row.times + 1):
        given_at = row.updated_at - pause * (row.times - times)
        states.append(_State(max(given_at, start), row._replace(times=times, updated_at=given_at)))
    return states

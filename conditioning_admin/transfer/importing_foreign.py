"""What a file may hold that means something only where it was exported: local members, and gestures."""

from collections import defaultdict
from collections.abc import Container

from django.conf import settings

from conditioning_admin.bot.models_bot import BotUser, Server
from conditioning_admin.bot.queries_nicknames import stored_name
from conditioning_admin.bot.rows import chunks, server_rows
from conditioning_admin.prompt.rows import LOCAL_PREFIX, UNDATED
from conditioning_admin.prompt.text import is_storable
from conditioning_admin.prompt.wording import gettext_noop
from conditioning_admin.transfer import queries_origins
from conditioning_admin.transfer.formats.contents import Contents
from conditioning_admin.transfer.formats.formats_problems import Message, Problem


def tell_local_members_apart(contents: Contents) -> None:
    """Gives another installation's `local:1` the id `local:1@MARK`, and gives ours back their own ids."""
    our_marks = queries_origins.of_local_members()
    own_ids = {f"{member_id}@{mark}": member_id for member_id, mark in our_marks.items()}
    recognised = _recognised_without_marks(contents, our_marks.keys())
    for number, entry in contents.entries.items():
        member_id = entry.actor_id or ""
        if queries_origins.is_local(member_id):
            if entry.origin:
                member_id += f"@{entry.origin}"
            elif contents.server_ids and member_id not in recognised:
                member_id += f"@{queries_origins.mark(sorted(contents.server_ids), entry.actor_name)}"
        if member_id.startswith(LOCAL_PREFIX):
            contents.entries[number] = entry._replace(actor_id=own_ids.get(member_id, member_id))


def _recognised_without_marks(contents: Contents, our_ids: Container[str]) -> set[str]:
    """Releases 1.0.0 and 1.1.0 wrote no marks. These are our members who fit such a file."""
    given = defaultdict(list)
    for entry in contents.entries.values():
        if entry.actor_id and entry.actor_id in our_ids and not entry.origin:
            given[entry.actor_id].append(entry)
    if not given:
        return set()
    recognised = set()
    for source in _sources_here(contents):
        for user in BotUser.objects.filter(user_disc_id__in=given).annotate(name=stored_name(source.pk)):
            stored_times = set(server_rows(source).filter(user=user).values_list("created_at", flat=True))
            here_since = max(user.created_at or UNDATED, source.created_at or UNDATED)
            for entry in given[user.user_disc_id]:
                was_here_then = entry.updated_at is not None and entry.updated_at >= here_since
                if entry.created_at in stored_times or (
                    was_here_then and entry.actor_name in (None, user.name)
                ):
                    recognised.add(user.user_disc_id)
    return recognised


def refuse_unknown_gestures(contents: Contents) -> None:
    """One such row makes the bot's own panel fail, unless it is the bot's own."""
    unknown = {}
    for number, entry in contents.entries.items():
        if queries_origins.is_unknown_to_the_bot(entry.action):
            unknown[number] = entry
    if not unknown:
        return
    database = queries_origins.bot_database()
    # Older files have no marks, so there only the bot's own rows can vouch for a gesture.
    in_use: set[str] = set()
    for source in _sources_here(contents):
        in_use.update(server_rows(source).values_list("action_key", flat=True).distinct())
    for number, entry in unknown.items():
        own_marks = [
            queries_origins.mark(database, server_id, entry.action) for server_id in contents.server_ids
        ]
        if entry.origin not in own_marks and entry.action not in in_use:
            template = gettext_noop(
                "The bot does not know the gesture “%(value)s”, which would break its /conditioning panel. "
                "Remove the row, or use one of: %(known)s."
            )
            message = Message(template, {"value": entry.action, "known": list(settings.RULES.actions)})
            contents.problems.append(Problem(number, "action", message))


def _sources_here(contents: Contents) -> list[Server]:
    sources: list[Server] = []
    for server_ids in chunks(filter(is_storable, contents.server_ids)):
        sources += Server.objects.filter(server_disc_id__in=server_ids)
    return sources

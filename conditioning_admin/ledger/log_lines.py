"""What the activity log can say. An entry stores a kind and its values, and is worded for each reader.

Entries outlive erasure, so no value is a member's words or name. Kinds and the names of their values are
stored, so they are only ever added to.
"""

import re
from datetime import UTC, datetime
from typing import Any

from django.contrib.humanize.templatetags.humanize import intcomma
from django.utils import timezone, translation
from django.utils.translation import gettext, gettext_noop, ngettext

WORDINGS = {
    # Feedback
    # Translators: Here and below, groups is like "2 groups".
    "pruned": gettext_noop("Pruned %(groups)s"),
    "pruned_rows": gettext_noop("Pruned feedback in %(groups)s"),
    "removed_member": gettext_noop("Pruned a member's feedback in %(groups)s"),
    "removed_persona": gettext_noop("Pruned a persona's feedback in %(groups)s"),
    "removed_members": gettext_noop("Pruned several members' feedback in %(groups)s"),
    "removed_and_held": gettext_noop("Pruned feedback in %(groups)s, and put whoever gave it on hold"),
    "removed_burst": gettext_noop("Pruned a burst of feedback in %(groups)s"),
    "merged": gettext_noop("Merged %(groups)s into one"),
    "promoted": gettext_noop("Brought a group to the front"),
    "taught": gettext_noop("Added feedback (%(action)s)"),
    "taught_and_pinned": gettext_noop("Added feedback (%(action)s), and pinned it"),
    "reworded": gettext_noop("Reworded a group"),
    "copied": gettext_noop("Copied %(groups)s to %(persona)s"),
    "imported": gettext_noop("Imported feedback in %(groups)s"),
    "added_row": gettext_noop("Added feedback"),
    "edited_row": gettext_noop("Edited feedback"),
    "deleted_rows": gettext_noop("Pruned feedback in %(groups)s"),
    "erased_member": gettext_noop("Erased a member"),
    "pinned": gettext_noop("Pinned %(groups)s"),
    "unpinned": gettext_noop("Unpinned %(groups)s"),
    "held": gettext_noop("Held feedback in %(groups)s"),
    "approved": gettext_noop("Approved feedback in %(groups)s"),
    "discarded": gettext_noop("Discarded feedback in %(groups)s"),
    "went_back": gettext_noop("Went back to the prompt of %(time)s"),
    # Translators: inner is another line of the log.
    "partly": gettext_noop("Done in part: %(inner)s"),
    "undid": gettext_noop("Undid change %(id)s: %(inner)s"),
    "undid_in_part": gettext_noop("Undid part of change %(id)s: %(inner)s"),
    "nothing_to_undo": gettext_noop("Found nothing to undo in change %(id)s"),
    "asked_to_reconcile": gettext_noop("Asked for a comparison with the bot's table, as after a restore"),
    "reconciled": gettext_noop(
        "Caught up with a restored backup. Dropped from Held and undo, since the bot has it: %(rows)s. "
        "Pins ended: %(count)s"
    ),
    # Rules
    "made_rule": gettext_noop("Made rule %(id)s (%(label)s)"),
    "changed_rule": gettext_noop("Changed rule %(id)s (%(label)s)"),
    "rule_on": gettext_noop("Switched on rule %(id)s (%(label)s)"),
    "rule_off": gettext_noop("Switched off rule %(id)s (%(label)s)"),
    "removed_rule": gettext_noop("Removed rule %(id)s (%(label)s)"),
    "kept_out": gettext_noop("Added to the kept-out reasons (%(count)s)"),
    # Translators: That many reasons are no longer kept out.
    "let_back_in": gettext_noop("Took from the kept-out reasons (%(count)s)"),
    "trusted": gettext_noop("Trusted a member"),
    "distrusted": gettext_noop("Stopped trusting a member"),
    "changed_prompt": gettext_noop("Changed %(persona)s's own prompt"),
    # Lessons
    "marked_filler": gettext_noop("Marked as filler"),
    "marked_lesson": gettext_noop("Marked as a lesson"),
    "combined": gettext_noop("Combined lessons"),
    "split": gettext_noop("Split a lesson into its wordings"),
    "picked_wording": gettext_noop("Chose the wording of a lesson"),
    # Alerts
    "added_webhook": gettext_noop("Added a webhook for alerts"),
    "replaced_webhook": gettext_noop("Replaced the webhook for alerts"),
    "removed_webhook": gettext_noop("Removed the webhook for alerts"),
    "adopted_webhook": gettext_noop("Adopted the webhook for alerts"),
    "alert_on": gettext_noop("Switched on the alert “%(label)s”"),
    "alert_off": gettext_noop("Switched off the alert “%(label)s”"),
    "alert_language": gettext_noop("Changed the language of alerts"),
    # Switches
    "reward_on": gettext_noop("Rewards for %(persona)s switched on"),
    "reward_off": gettext_noop("Rewards for %(persona)s switched off"),
    "punish_on": gettext_noop("Punishments for %(persona)s switched on"),
    "punish_off": gettext_noop("Punishments for %(persona)s switched off"),
    "all_reward_on": gettext_noop("Rewards for all personas switched on"),
    "all_reward_off": gettext_noop("Rewards for all personas switched off"),
    "all_punish_on": gettext_noop("Punishments for all personas switched on"),
    "all_punish_off": gettext_noop("Punishments for all personas switched off"),
    "capability_on": gettext_noop("%(label)s switched on"),
    "capability_off": gettext_noop("%(label)s switched off"),
    # Access and keys
    "granted": gettext_noop("Gave access to %(holder)s"),
    "revoked": gettext_noop("Took access from %(holder)s"),
    "adopted_grant": gettext_noop("Adopted the access of %(holder)s"),
    "invited_viewer": gettext_noop("Made an invitation for a viewer"),
    "invited_moderator": gettext_noop("Made an invitation for a moderator"),
    "invited_manager": gettext_noop("Made an invitation for a manager"),
    "withdrew_viewer": gettext_noop("Withdrew an invitation for a viewer"),
    "withdrew_moderator": gettext_noop("Withdrew an invitation for a moderator"),
    "withdrew_manager": gettext_noop("Withdrew an invitation for a manager"),
    "accepted": gettext_noop("Accepted an invitation from %(inviter)s"),
    "made_read_key": gettext_noop("Made the read key %(key)s"),
    "made_write_key": gettext_noop("Made the write key %(key)s"),
    "adopted_key": gettext_noop("Adopted the key %(key)s"),
    "revoked_key": gettext_noop("Revoked the key %(key)s"),
    # Servers and personas
    "renamed_server": gettext_noop("Renamed the server"),
    "added_server": gettext_noop("Added this server"),
    "added_persona": gettext_noop("Added the persona %(persona)s"),
    "renamed_persona": gettext_noop("Renamed a persona"),
    "deleted_named_persona": gettext_noop("Deleted the persona %(persona)s and what it had given"),
    "deleted_server": gettext_noop("Deleted a server"),
    "ended_missing_server": gettext_noop(
        "Ended all access, keys, rules and alerts, since the server had been missing for a day"
    ),
    "suspended_missing_server": gettext_noop(
        "Ended all access and keys, and suspended rules and alerts, since the server was missing for a day"
    ),
    "nuked": gettext_noop(
        "The server's feedback was erased in Discord, so Held, undo and history lost it too"
    ),
    "resumed_webhook": gettext_noop("Resumed the webhook"),
    "deleted_botuser": gettext_noop("Deleted a bot user"),
    "deleted_persona": gettext_noop("Deleted a persona"),
}

# Programs are told how many rows a change wrote, after its line. These lines go without, or say it earlier.
_WITHOUT_ROWS = {
    "promoted",
    "taught",
    "taught_and_pinned",
    "copied",
    "added_row",
    "edited_row",
    "pinned",
    "unpinned",
}
_FOR_PROGRAMS = {"undid_in_part": "Undid %(rows)s of change %(id)s: %(inner)s"}

# What a switch or a grant was and became. They are stored in English.
ON, OFF, NO_ACCESS = gettext_noop("on"), gettext_noop("off"), gettext_noop("no access")
STATES = {ON, OFF, NO_ACCESS, gettext_noop("viewer"), gettext_noop("moderator"), gettext_noop("manager")}

# Names and labels that we make up. They are stored in English too.
_AUTHORS = (gettext_noop("Command line"), gettext_noop("A rule"), gettext_noop("The dashboard"))
_API_KEY = re.compile(r"API key (?P<key>#\d+.*)", re.DOTALL)
_SWITCH = re.compile(r"(?P<section>Rewards|Punishments) for (?P<persona>.*)", re.DOTALL)
_DISCORD_USER = re.compile(r"Discord user (?P<id>\d+)")


class LogLine(str):
    """The line in English, as the API and the commands give it, with the parts that it was made from."""

    kind: str
    values: dict[str, Any]

    def with_counts(self, groups: int, rows: int) -> "LogLine":
        return line(self.kind, **self.values | {"groups": groups, "rows": rows})


def line(kind: str, /, **values: Any) -> LogLine:
    """A line for the log, from a key of `WORDINGS` and the values for its placeholders.

    Some values are translated too: the counts `groups` and `rows`, an English `label`, and an `inner` line.
    A plan's line may leave its counts out. They are then filled in from what is really written.
    """
    made = LogLine(for_programs({"kind": kind, "values": values}))
    made.kind, made.values = kind, values
    return made


def stored(summary: str) -> dict[str, Any]:
    """The form that is saved, and that an `inner` line takes."""
    if isinstance(summary, LogLine):
        return {"kind": summary.kind, "values": summary.values}
    return {"text": str(summary)}


def worded(saved: dict[str, Any], *, with_rows: bool = False) -> str:
    """A saved line in the reader's language and zone. Only programs are told of rows."""
    if "text" in saved:
        return str(saved["text"])
    values = saved["values"]
    words = dict(values)
    words["groups"] = groups_phrase(values.get("groups", 0))
    words["rows"] = (rows_phrase if with_rows else intcomma)(values.get("rows", 0))
    if "label" in values:
        words["label"] = gettext(values["label"])
    if "holder" in values:
        words["holder"] = worded_name(values["holder"])
    if "at" in values:
        words["time"] = worded_time(datetime.fromisoformat(values["at"]))
    if "time" in values:  # Release 1.1.0 stored only the minute, in UTC.
        minute = datetime.fromisoformat(values["time"]).replace(tzinfo=UTC)
        words["time"] = f"{timezone.localtime(minute):%Y-%m-%d %H:%M %Z}"
    if "inner" in values:
        words["inner"] = worded(values["inner"], with_rows=with_rows)
    kind = saved["kind"]
    if not with_rows:
        return gettext(WORDINGS[kind]) % words
    wording = _FOR_PROGRAMS.get(kind, WORDINGS[kind])
    if "rows" in values and "%(rows)s" not in wording and kind not in _WITHOUT_ROWS:
        wording += " (%(rows)s)"
    return wording % words


def for_programs(saved: dict[str, Any]) -> str:
    """A saved line in English and UTC, whoever made the change."""
    with translation.override(None), timezone.override(UTC):
        return worded(saved, with_rows=True)


def state_of(enabled: bool) -> str:
    return ON if enabled else OFF


def worded_state(state: str) -> str:
    """What a switch or a grant was or became, in the reader's language."""
    return gettext(state) if state in STATES else state


def worded_name(name: str) -> str:
    """The stored name of an author, or of someone with access, in the reader's language."""
    if name in _AUTHORS:
        return gettext(name)
    if found := _API_KEY.fullmatch(name):
        return gettext("API key %(key)s") % found.groupdict()
    if found := _DISCORD_USER.fullmatch(name):
        return gettext("Discord user %(id)s") % found.groupdict()
    return name


def worded_label(label: str) -> str:
    """The stored label of a switch or a capability, in the reader's language."""
    found = _SWITCH.fullmatch(label)
    if found is None:
        return gettext(label)
    if found["section"] == "Rewards":
        return gettext("Rewards for %(persona)s") % found.groupdict()
    return gettext("Punishments for %(persona)s") % found.groupdict()


def groups_phrase(count: int) -> str:
    return ngettext("%s group", "%s groups", count) % intcomma(count)


def rows_phrase(count: int) -> str:
    return f"{count:,} {'row' if count == 1 else 'rows'}"


def worded_time(moment: datetime) -> str:
    """For a sentence. It is to the second, so that History takes it back as the same moment."""
    return f"{timezone.localtime(moment):%Y-%m-%d %H:%M:%S %Z}"

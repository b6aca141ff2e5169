"""A rule as someone asks for it, and the checks that it must pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext as _

from conditioning_admin.bot.filters import Actor
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.errors import InvalidField
from conditioning_admin.prompt.text import collapse, is_storable
from conditioning_admin.rules import identities
from conditioning_admin.rules.guard_keyword_lists import mistake_in
from conditioning_admin.rules.guard_rules import RuleAction, RuleKind
from conditioning_admin.rules.keywords import LONGEST_KEYWORD, MOST_ALLOWED, MOST_KEYWORDS
from conditioning_admin.rules.models import Rule
from conditioning_admin.rules.queries import persona_refs

LONGEST_HOLD = timedelta(days=3650)


@dataclass(frozen=True)
class RuleDraft:
    kind: RuleKind
    action: RuleAction = RuleAction.HOLD
    persona_ids: Sequence[int] = ()
    """The personas that the rule is limited to. Empty for all."""
    removed_personas: Sequence[str] = ()
    """References to deleted personas that it stays limited to. Dropping the last would widen it to all."""
    actor: Actor | None = None
    until: datetime | None = None
    words: Sequence[str] = ()
    allow: Sequence[str] = ()
    limit: int | None = None


def unsaved_rule(server: Server, draft: RuleDraft) -> Rule:
    """Raises `InvalidField` for the first field that is wrong, too large, or of no use to this kind."""
    _refuse_foreign_fields(draft)
    rule = Rule(
        server_disc_id=server.server_disc_id,
        kind=draft.kind.value,
        action=draft.action.value,
        personas=sorted([*_checked_personas(server, draft.persona_ids), *draft.removed_personas]),
    )
    if draft.kind is RuleKind.MEMBER:
        rule.subject = subject_for(server, draft.actor)
        rule.member_digest = identities.digest_for(server.server_disc_id, rule.subject)
        rule.until = _checked_until(draft.until)
    elif draft.kind is RuleKind.WORDS:
        rule.words = _checked_keywords("words", draft.words, MOST_KEYWORDS)
        rule.allow = _checked_keywords("allow", draft.allow, MOST_ALLOWED)
        if not rule.words:
            raise InvalidField("words", _("Give at least one keyword."))
    elif draft.kind is RuleKind.SLOT_LIMIT:
        rule.limit = _checked_limit(draft.limit)
    return rule


def subject_for(server: Server, actor: Actor | None) -> str:
    """The reference by which a rule names a member, or one of the server's personas."""
    if actor is None:
        raise InvalidField("actor", _("Choose a member or a persona."))
    subject = identities.subject_of(server, actor)
    if not subject or (actor.persona_id is not None and subject not in persona_refs(server)):
        raise InvalidField("actor", _("This server has no such member or persona."))
    return subject


def _refuse_foreign_fields(draft: RuleDraft) -> None:
    fields = [
        ("actor", draft.actor is not None, RuleKind.MEMBER),
        ("until", draft.until is not None, RuleKind.MEMBER),
        ("words", bool(draft.words), RuleKind.WORDS),
        ("allow", bool(draft.allow), RuleKind.WORDS),
        ("limit", draft.limit is not None, RuleKind.SLOT_LIMIT),
    ]
    for field, is_given, kind in fields:
        if is_given and draft.kind is not kind:
            raise InvalidField(field, _("Only a rule of the kind “%(kind)s” takes this.") % {"kind": kind})


def _checked_personas(server: Server, persona_ids: Sequence[int]) -> list[str]:
    if not persona_ids:
        return []
    refs_by_id = {persona.pk: ref for ref, persona in persona_refs(server).items()}
    chosen = set()
    for persona_id in persona_ids:
        if persona_id not in refs_by_id:
            raise InvalidField("personas", _("This server has no such persona."))
        chosen.add(refs_by_id[persona_id])
    return sorted(chosen)


def _checked_until(until: datetime | None) -> datetime | None:
    now = timezone.now()
    if until is not None and until <= now:
        raise InvalidField("until", _("That time has passed."))
    if until is not None and until > now + LONGEST_HOLD:
        raise InvalidField("until", _("That is over ten years away. Leave it out to hold until lifted."))
    return until


def _checked_limit(limit: int | None) -> int:
    highest = max(settings.RULES.slots - 1, 1)
    if limit is None or not 1 <= limit <= highest:
        raise InvalidField("limit", _("Give a number from 1 to %(highest)s.") % {"highest": highest})
    return limit


def _checked_keywords(field: str, typed: Sequence[str], most: int) -> str:
    """The keywords as a rule stores them: one on each line, without repeats."""
    if len(typed) > most:
        problem = _("There are %(count)s of these, and the limit is %(limit)s.")
        raise InvalidField(field, problem % {"count": len(typed), "limit": most})
    keywords = []
    for text in typed:
        keyword = collapse(text)
        if keyword not in keywords:
            keywords.append(keyword)
    for keyword in keywords:
        if not is_storable(keyword):
            raise InvalidField(field, _("This has a character that cannot be stored."))
        start = keyword if len(keyword) <= LONGEST_KEYWORD else keyword[:20] + "…"
        if mistake := mistake_in(keyword, is_phrase=field == "allow"):
            raise InvalidField(field, _(mistake) % {"keyword": start})
        if len(keyword) > LONGEST_KEYWORD:
            problem = _("“%(start)s…” is too long. The limit is %(limit)s characters.")
            raise InvalidField(field, problem % {"start": keyword[:20], "limit": LONGEST_KEYWORD})
    return "\n".join(keywords)

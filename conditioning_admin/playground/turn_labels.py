"""Plain words for the parts of a turn."""

from django.utils.translation import gettext_lazy as _

from conditioning_admin.prompt.embed import Via
from conditioning_admin.prompt.gestures import Outcome
from conditioning_admin.prompt.placement import Part
from conditioning_admin.prompt.turn import Channel, Check

PARTS = {
    Part.SYSTEM: _("System prompt and persona"),
    Part.SERVER: _("Server information, memories, emoji and stickers"),
    Part.LOREBOOK: _("Lorebook entries"),
    Part.CONDITIONING: _("The conditioning block"),
    Part.PEOPLE: _("People in the conversation, and short-term memory"),
    Part.SAMPLES: _("Sample dialogues"),
    Part.HISTORY: _("Chat history"),
}

OUTCOMES = {
    Outcome.SAVED: _("It has a reason and its target is a persona, who reacts."),
    Outcome.SAVED_BLANK: _("The persona reacts, but with no reason it never reaches the block."),
    Outcome.NO_REASON: _("A persona's gesture is saved only with a reason. The target still reacts."),
    Outcome.EMBED_ONLY: _("Its target is a member, so there is only the embed."),
    Outcome.IGNORED: _("This persona has muted or blocked that member, so it ignores the gesture."),
}

HELD = _(
    "Rule %(id)s (%(kind)s) catches it. The persona still reacts. What a manager teaches here is not held."
)

CHANNELS = {
    Channel.ORDINARY: _("An ordinary channel"),
    Channel.ROLEPLAY: _("A role-play channel"),
    Channel.DM: _("A DM"),
}

POSTINGS = {
    Via.WEBHOOK: _("A single-use webhook named after the member"),
    Via.REPLY: _("The bot, as its reply to the command"),
    Via.PERSONA: _("The persona, with its own appearance"),
}

CHECKS = {
    (Check.CAPABILITY, True): _("Playful Interactions is on."),
    (Check.CAPABILITY, False): _("Playful Interactions is off."),
    (Check.MASTER_SWITCH, True): _("The master switch, All tools, is on."),
    (Check.MASTER_SWITCH, False): _("The master switch, All tools, is off."),
    (Check.MODEL, True): _("Its model, %(model)s, has tools."),
    (Check.MODEL, False): _("Its model, %(model)s, has no tools."),
    (Check.DELIBERATE_MODE, True): _("Deliberate Tool Mode is off."),
    (Check.DELIBERATE_MODE, False): _("Deliberate Tool Mode is on."),
    (Check.CHANNEL, True): _("%(channel)s allows it."),
    (Check.CHANNEL, False): _("%(channel)s does not allow it in that mode."),
}
NO_MODEL = _("No model is on record, so it is taken to have tools.")
HARMLESS_MODE = _("Deliberate Tool Mode is on, which matters only in role-play channels and DMs.")
NO_TOOL = _("This persona does not have the tool that makes gestures. The checklist says why.")

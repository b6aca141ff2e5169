"""What a bot says about a turn and a gesture, and what it is told."""

from typing import Annotated, Any, Literal, Self

from django.conf import settings
from django.utils.translation import gettext as _
from pydantic import BaseModel, Discriminator, Field, StrictBool, Tag, model_validator
from pydantic_core import PydanticCustomError

from conditioning_admin.api.values import ContextItem, Id, Input, MemberId, Name, ShortText, StoredKind, Text
from conditioning_admin.prompt.embed import Via
from conditioning_admin.prompt.gestures import Outcome
from conditioning_admin.prompt.turn import Channel, Check
from conditioning_admin.rules.kinds import RuleKind

_LIMIT = f"At most {settings.RULES.max_length} characters"


class Turn(Input):
    channel: Channel = Channel.ORDINARY
    impersonation: bool = False
    started_by: MemberId | None = Field(None, description="The member who began the chain of turns.")
    member_deliberate_mode: Literal["on", "off", "follow"] | None = Field(
        None, description="That member's choice. Left out, it is read only if they have feedback here."
    )
    model_has_tools: bool | None = Field(None, description="If this turn's model is not the one on record.")


class Who(Input):
    persona_id: Id | None = None
    member_id: MemberId | None = None
    name: Name | None = Field(None, description="A member's. Standalone, a new actor needs it.")

    @model_validator(mode="after")
    def _is_one(self) -> Self:
        if (self.persona_id is None) == (self.member_id is None):
            raise PydanticCustomError("one_id", _("Give either persona_id or member_id."))
        return self


def _form_of_target(value: object) -> str:
    return "<text>" if isinstance(value, str) else "<object>"


_ById = Annotated[Who, Tag("<object>")]
_ByText = Annotated[ShortText, Tag("<text>")]
Target = Annotated[_ById | _ByText, Discriminator(_form_of_target)]


class NewGesture(Turn):
    actor: Who = Field(description="A member for a command, or a persona for a call of the tool.")
    target: Target = Field(description="By id, or the tool's own `target`, such as `persona:Aoi`.")
    action: Text = Field(json_schema_extra={"enum": [*settings.RULES.actions]})
    reason: Text | None = Field(None, description=f"{_LIMIT}, once its whitespace is collapsed.")
    food: Text | None = Field(None, description=f"The action's text, which `feed` needs. {_LIMIT}.")
    sprite: Text | None = Field(None, max_length=100, description="Comes back in `post`.")
    turn_id: ShortText | None = Field(None, description="A persona needs it. Each is good for one gesture.")
    webhooks_allowed: StrictBool = True
    blocked: StrictBool = Field(False, description="For a bot with its own mutes: the target ignores them.")


class ToolDefinition(BaseModel):
    name: str
    description: str
    parameters: dict[str, Any] = Field(description="A JSON Schema.")


class Tool(BaseModel):
    tool: ToolDefinition | None = Field(description="Null when it is not available.")
    failed_checks: list[Check]


class Saved(BaseModel):
    id: str
    type: StoredKind
    action: str
    reason: str
    food: str | None
    count: int = Field(description="How often this actor has made this gesture with this reason.")


class HeldBy(BaseModel):
    rule_id: str
    rule_kind: RuleKind


class Footer(BaseModel):
    text: str


class Embed(BaseModel):
    title: str
    description: str
    color: int
    footer: Footer | None


class Poster(BaseModel):
    persona_id: str | None
    member_id: str | None
    name: str


class Post(BaseModel):
    via: Via
    fallback: Via | None = Field(description="Only after a send that is known to have failed.")
    credited_to: Poster
    sprite: str | None


class Delivered(BaseModel):
    messageId: str | None = Field(description="Null until you put the posted message's id here.")


class ReactionItem(ContextItem):
    metadata: Delivered


class Reaction(BaseModel):
    persona_id: str
    item: ReactionItem
    item_replacing_embed: ReactionItem = Field(description="Use it instead if your history has the post.")
    completion_text: str = Field(description="For NovelAI. The items hold it if that is the persona's model.")
    access_member_id: str | None = Field(description="Whose access identity the turn runs with.")
    is_human_engagement: bool = Field(description="Also whether the turn may write short-term memory.")


class History(BaseModel):
    text: str
    completion_text: str


class Recorded(BaseModel):
    outcome: Outcome
    is_retry: bool = Field(description="An earlier request with this idempotency key did the writing.")
    saved: Saved | None
    held: HeldBy | None = Field(
        description="The rule that keeps it out of the block, if the outcome is held."
    )
    embed: Embed
    post: Post
    reaction: Reaction | None
    later_history: History = Field(description="How the post reads on later turns.")

"""The values that several routes' requests and replies are made of."""

from typing import Annotated, Literal

from django.utils.translation import gettext as _
from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic_core import PydanticCustomError

from conditioning_admin.bot.rows import Actor
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.ledger.models import Change
from conditioning_admin.pages import forms
from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.prompt.rows import Row
from conditioning_admin.prompt.text import WHITESPACE, collapse, is_storable
from conditioning_admin.servers.setup import public_id

SERVER_ID_PATTERN = f"^{forms.ServerId.regex}$"
LINEAGE_PATTERN = "^[0-9]{1,18}$"


class Input(BaseModel):
    # A misspelt field is refused, since ignoring it could widen a prune.
    model_config = ConfigDict(extra="forbid")


def _storable(text: str) -> str:
    if not is_storable(text):
        raise PydanticCustomError("unstorable", _("This holds a NUL or half of a surrogate pair."))
    return text


def _one_line(text: str) -> str:
    line = collapse(text)
    if not line:
        raise PydanticCustomError("blank", _("This cannot be blank."))
    return line


def _one_word(text: str) -> str:
    if any(character in WHITESPACE for character in text):
        raise PydanticCustomError("spaces", _("An id cannot have spaces."))
    return text


Text = Annotated[str, AfterValidator(_storable)]
ShortText = Annotated[str, Field(min_length=1, max_length=100), AfterValidator(_storable)]
Name = Annotated[ShortText, AfterValidator(_one_line)]
MemberId = Annotated[ShortText, AfterValidator(_one_word)]
Id = Annotated[str, Field(pattern=f"^{forms.Id.regex}$")]
ServerId = Annotated[str, Field(pattern=SERVER_ID_PATTERN)]
Lineage = Annotated[str, Field(pattern=LINEAGE_PATTERN)]
Kind = Literal["reward", "punish"]
StoredKind = Annotated[str, Field(json_schema_extra={"enum": [*KINDS]})]
WhichServer = Annotated[
    ServerId | None, Field(description="An instance-wide key must give it. Any other has its own server.")
]


def id_or_null(pk: int | None) -> str | None:
    """An id as a reply gives it. Ids are strings, since JavaScript would round a large number."""
    return str(pk) if pk else None


def change_id_of(change: Change | None) -> str | None:
    return str(change.pk) if change else None


class Paging(Input):
    page: int = Field(1, ge=1, le=1_000_000)
    page_size: int = Field(50, ge=1, le=100)

    @property
    def window(self) -> slice:
        """The part of a list that this page holds."""
        start = (self.page - 1) * self.page_size
        return slice(start, start + self.page_size)

    def next_page(self, total: int) -> int | None:
        return self.page + 1 if self.window.stop < total else None


class TextPart(BaseModel):
    type: Literal["text"]
    text: str


class ContextItem(BaseModel):
    role: Literal["system", "user"]
    metadataTag: str
    parts: list[TextPart]


class Giver(BaseModel):
    member_id: str | None
    persona_id: str | None
    name: str
    filter_id: str


def describe_giver(row: Row, server_names: ServerNames) -> Giver:
    return Giver(
        member_id=public_id(row.member_id) if row.member_id else None,
        persona_id=id_or_null(row.persona_id),
        name=server_names.person(row.member_id, row.actor_name).name,
        filter_id=str(Actor.of(row)),
    )

"""A persona's lessons, best first, and what a manager can say about them."""

from typing import Annotated

from django.utils.translation import gettext as _
from ninja import Query, Router
from pydantic import BaseModel, Field

from conditioning_admin.api.access import ApiRequest
from conditioning_admin.api.errors import ApiError, or_failure
from conditioning_admin.api.values import Id, Input, Paging, ShortText, StoredKind
from conditioning_admin.bot.filters import PAGE_SIZE
from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.slots import slots_of
from conditioning_admin.lessons import choice, services
from conditioning_admin.lessons.queries import Wordings, read_lessons
from conditioning_admin.prompt.slots import Slots

router = Router(tags=["Lessons"])

_FILLER_ROUTE = "personas/{persona_id}/lessons/{lesson_id}/filler"


class LessonPaging(Paging):
    page_size: int = Field(PAGE_SIZE, ge=1, le=100)


class Lesson(BaseModel):
    id: str
    type: StoredKind
    reason: str = Field(description="The wording that is sent.")
    members: int = Field(description="How many different members gave it.")
    members_against: int = Field(description="How many gave the same lesson in the other section.")
    group_ids: list[str]
    filler: bool
    chosen: bool = Field(description="Whether the `best` rule has it in the prompt now.")
    pinned: bool
    in_prompt: bool


class Lessons(BaseModel):
    lessons: list[Lesson]
    total: int
    next_page: int | None


class Combination(Input):
    ids: list[ShortText] = Field(min_length=2, max_length=100)


@router.get("personas/{persona_id}/lessons", response=or_failure(Lessons))
def list_lessons(request: ApiRequest, persona_id: Id, paging: Annotated[LessonPaging, Query()]) -> Lessons:
    """The groups that say the same thing, best first. Filler comes last."""
    lineage = request.auth.lineage(persona_id)
    found, _groups = read_lessons(lineage)
    slots = slots_of(lineage)
    listed = [_describe(lesson, slots) for lesson in found[paging.window]]
    return Lessons(lessons=listed, total=len(found), next_page=paging.next_page(len(found)))


@router.post("personas/{persona_id}/lessons/combine", response=or_failure(Lesson))
def combine_lessons(request: ApiRequest, persona_id: Id, body: Combination) -> Lesson:
    """For the whole server. Later feedback in any of their wordings joins in."""
    lineage, author = request.auth.lineage(persona_id), request.auth.writer()
    services.combine(lineage, _named(lineage, body.ids, "ids"), author)
    return _describe(_named(lineage, body.ids, "ids")[0], slots_of(lineage))


@router.put(_FILLER_ROUTE, response=or_failure(Lesson))
def mark_as_filler(request: ApiRequest, persona_id: Id, lesson_id: ShortText) -> Lesson:
    """For the whole server. Filler is never chosen."""
    return _mark(request, persona_id, lesson_id, is_filler=True)


@router.delete(_FILLER_ROUTE, response=or_failure(Lesson))
def mark_as_lesson(request: ApiRequest, persona_id: Id, lesson_id: ShortText) -> Lesson:
    """For the whole server, whatever the word lists say."""
    return _mark(request, persona_id, lesson_id, is_filler=False)


def _mark(request: ApiRequest, persona_id: str, lesson_id: str, *, is_filler: bool) -> Lesson:
    lineage, author = request.auth.lineage(persona_id), request.auth.writer()
    services.mark(lineage, _named(lineage, [lesson_id], "lesson_id"), is_filler, author)
    return _describe(_named(lineage, [lesson_id], "lesson_id")[0], slots_of(lineage))


def _named(lineage: Lineage, ids: list[str], field: str) -> list[choice.Lesson]:
    """An id goes on naming a lesson after that has been combined with another."""
    wordings = Wordings(lineage.server)
    by_id = {}
    for lesson in read_lessons(lineage)[0]:
        by_id[lesson.id] = lesson
        by_id |= {f"{lesson.kind}-{wordings.of(one.first.reason).digest}": lesson for one in lesson.readings}
    if not by_id.keys() >= set(ids):
        raise ApiError(404, "unknown_lesson", field, _("This persona has no such lesson."))
    return [by_id[lesson_id] for lesson_id in ids]


def _describe(lesson: choice.Lesson, slots: Slots) -> Lesson:
    in_prompt = any(group.key in slots.numbers for group in lesson.groups)
    return Lesson(
        id=lesson.id,
        type=lesson.kind,
        reason=lesson.groups[0].first.reason,
        members=len(lesson.members),
        members_against=len(lesson.opposite.members) if lesson.opposite else 0,
        group_ids=[str(group.first.id) for group in lesson.groups],
        filler=lesson.is_filler,
        chosen=lesson.is_chosen and in_prompt,
        pinned=lesson.is_pinned,
        in_prompt=in_prompt,
    )

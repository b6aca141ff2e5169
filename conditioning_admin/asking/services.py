"""Queues questions within each server's budget, and has the worker put them to the model."""

import json
import time
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import F, QuerySet, Sum
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from conditioning_admin.asking import client
from conditioning_admin.asking.client import Answer, ModelError
from conditioning_admin.asking.models import KEPT_FOR, Purpose, Question, Spending
from conditioning_admin.bot.models import PersonaPrompt
from conditioning_admin.bot.personas import Lineage
from conditioning_admin.errors import Refused
from conditioning_admin.ledger.log import record_event, require_writable
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import Kind
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import Level

LARGEST_PROMPT = 200_000
GIVEN_UP_AFTER = timedelta(minutes=15)
_SECONDS_PER_TURN = 20
_SPENT = gettext_noop("This server has used its requests for today. The count starts again at midnight UTC.")
_OUR_FAULT = gettext_noop(
    "The fault is ours, and it is in the dashboard's log. Try again, or tell the operator."
)
_GIVEN_UP = gettext_noop("It was not finished after 15 minutes, so it was stopped.")


def requests_left(server_disc_id: str) -> int:
    """Less those that open questions have yet to make."""
    today = Spending.objects.filter(server_disc_id=server_disc_id, day=timezone.now().date())
    lately = _open().filter(server_disc_id=server_disc_id, created_at__gt=timezone.now() - GIVEN_UP_AFTER)
    waiting = lately.exclude(purpose=Purpose.TEST)
    spent = today.aggregate(total=Sum("requests", default=0))["total"]
    promised = waiting.aggregate(total=Sum(F("wanted") - F("sent"), default=0))["total"]
    return max(0, settings.MODEL_DAILY_REQUESTS - int(spent + promised))


def require_askable(question: Question, author: Author) -> None:
    is_test = question.purpose == Purpose.TEST
    author.require(Level.OPERATOR if is_test else Level.MANAGER, question.server_disc_id)
    if not settings.MODEL_URL:
        raise Refused(_("No model is set up. The operator can set MODEL_URL and MODEL_NAME."))
    if any(len(json.dumps(prompt, ensure_ascii=False)) > LARGEST_PROMPT for prompt in question.prompts):
        raise Refused(_("This prompt has over 200,000 characters, so it is not sent."))
    if not is_test and (left := requests_left(question.server_disc_id)) < question.wanted:
        message = _(
            "This takes more requests (%(wanted)s) than the server has left today (%(left)s). "
            "The count starts again at midnight UTC."
        )
        raise Refused(message % {"wanted": question.wanted, "left": left})


@transaction.atomic
def queue(question: Question, author: Author) -> None:
    """A double click gives the same token, and is asked once."""
    if not kept().filter(pk=question.pk).exists():
        require_askable(question, author)
        Question.objects.filter(pk=question.pk, created_at__lte=timezone.now() - KEPT_FOR).delete()
        question.is_open = True
        Question.objects.bulk_create([question], ignore_conflicts=True)


def cancel(question: Question, author: Author) -> None:
    author.require(Level.MANAGER, question.server_disc_id)
    _end(_open().filter(pk=question.pk), ModelError(client.CANCELLED))


def kept() -> QuerySet[Question]:
    return Question.objects.filter(created_at__gt=timezone.now() - KEPT_FOR)


def _open() -> QuerySet[Question]:
    return Question.objects.filter(is_open=True)


def _end(questions: QuerySet[Question], error: ModelError) -> None:
    questions.update(is_open=False, error=error.args)


def next_answer(question: Question) -> Answer:
    """The command's question is not stored, and so cannot be cancelled."""
    if question.purpose != Purpose.TEST:
        today, _is_new = Spending.objects.get_or_create(
            server_disc_id=question.server_disc_id, day=timezone.now().date()
        )
        unspent = Spending.objects.filter(pk=today.pk, requests__lt=settings.MODEL_DAILY_REQUESTS)
        if not unspent.update(requests=F("requests") + 1):
            raise ModelError(_SPENT)
    prompt = question.prompts[len(question.answers) % len(question.prompts)]
    still_open = _open().filter(pk=question.pk)
    return client.ask(prompt, question.schema, lambda: not question.is_open or still_open.exists())


def answer_questions() -> None:
    """The worker's job. Questions take turns, an answer at a time, and the first error ends one."""
    began = time.monotonic()
    while settings.MODEL_URL and time.monotonic() - began < _SECONDS_PER_TURN:
        question = _open().order_by("sent", "created_at").first()
        if question is None:
            return
        if not _open().filter(pk=question.pk, sent=question.sent).update(sent=len(question.answers) + 1):
            continue
        # Another process may get an answer first, as `worker --once` can.
        unchanged = _open().filter(pk=question.pk, sent=len(question.answers) + 1)
        try:
            if timezone.now() - question.created_at > GIVEN_UP_AFTER:
                raise ModelError(_GIVEN_UP)
            answers = [*question.answers, next_answer(question)]
        except ModelError as error:
            _end(unchanged, error)
        except Exception:
            # Or it would be sent again at every turn, until the budget was gone.
            _end(unchanged, ModelError(_OUR_FAULT))
            raise
        else:
            unchanged.update(answers=answers, is_open=len(answers) < question.wanted)


def erase_expired() -> None:
    Question.objects.filter(created_at__lte=timezone.now() - KEPT_FOR).delete()
    Spending.objects.filter(day__lt=timezone.now().date()).delete()


@transaction.atomic
def set_prompt(lineage: Lineage, text: str, author: Author) -> None:
    """Standalone only."""
    assert lineage.persona
    author.require(Level.MANAGER, lineage.server.server_disc_id)
    require_writable()
    stored, _is_new = PersonaPrompt.objects.get_or_create(persona_id=lineage.persona.id)
    if stored.text != text:
        stored.text = text
        stored.save()
        summary = line("changed_prompt", persona=lineage.persona.name)
        record_event(lineage.server.server_disc_id, Kind.SERVER, author, summary)

import pytest

from conditioning_admin.asking.services import answer_questions
from tests.support import bot
from tests.support.pages import persona_url


@pytest.fixture
def lesson(tomori, ada):
    bot.row(tomori, ada, "was rude", "bonk")
    return bot.row(tomori, ada, "said that she likes melon bread")


@pytest.fixture
def ask(manager, tomori, model):
    """Asks from the page, lets the worker answer, and gives the page of answers."""

    def ask(**fields):
        reply = manager.post(persona_url(tomori, "playground/ask/"), {"message": "Favourite food?", **fields})
        answer_questions()
        return manager.get(reply.url) if reply.status_code == 303 else reply

    return ask

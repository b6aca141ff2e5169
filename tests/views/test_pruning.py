from tests.support import bot
from tests.support.pages import confirm, persona_url, text_of


def test_a_prune_is_reviewed_then_applied_then_undone(manager, tomori, ada):
    rows = bot.rows(tomori, ada, [f"reason {number}" for number in range(11)])
    before = bot.all_rows()
    assert "In the prompt, slot 1 of 10" in text_of(manager.get(persona_url(tomori)))
    review = manager.post(persona_url(tomori, "prune/"), {"only": rows[-1].pk, "next": persona_url(tomori)})
    assert "Leaves - [Tomori was hugged by Ada. Reason: `reason 10`]" in text_of(review)
    assert "Moves in - [Tomori was hugged by Ada. Reason: `reason 0`]" in text_of(review)
    assert bot.all_rows() == before

    result = confirm(manager, review)
    assert "Pruned 1 group (1 row)." in text_of(result)
    assert "reason 10" not in bot.reasons()

    manager.post(next(iter(result.context["messages"])).extra_tags)
    assert bot.all_rows() == before

import pytest

from conditioning_admin.models.bot import Persona
from conditioning_admin.models.held import HeldRow
from conditioning_admin.models.pins import Pin
from conditioning_admin.models.rules import Rule
from conditioning_admin.services import demo, demo_script
from conditioning_admin.services.watching.probing import watch
from tests.support import bot


@pytest.mark.standalone
def test_the_demo_has_a_pin_rules_and_held_feedback_that_go_with_it(db):
    demo.load()
    watch()
    first_reward = bot.block(Persona.objects.get(persona_nickname="Tomori")).splitlines()[2]
    assert demo_script.PINNED_REASON in first_reward
    assert HeldRow.objects.count() == len(demo_script.HELD)
    assert Rule.objects.count() == 3
    demo.delete()
    for model in (Pin, HeldRow, Rule):
        assert not model.objects.exists()

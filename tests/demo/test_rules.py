import pytest

from conditioning_admin.bot.models import Persona
from conditioning_admin.demo import services as demo_services
from conditioning_admin.demo.script import SCRIPT
from conditioning_admin.ledger.models import HeldRow, Pin
from conditioning_admin.rules.models import Rule
from conditioning_admin.rules.watching import watch
from tests.support import bot


@pytest.mark.standalone
def test_the_demo_has_a_pin_rules_and_held_feedback_that_go_with_it(db):
    demo_services.load()
    watch()
    first_reward = bot.block(Persona.objects.get(persona_nickname="Tomori")).splitlines()[2]
    assert SCRIPT["pinned"] in first_reward
    assert HeldRow.objects.count() == 4
    assert Rule.objects.count() == 3
    demo_services.delete()
    for model in (Pin, HeldRow, Rule):
        assert not model.objects.exists()

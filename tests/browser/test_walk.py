"""A random walk over the list pages, while the bot and a second manager write too.

For a long one: EXAMPLES_TIMES=25 WALK_SEED=7 TEST_MODE=attached pytest tests/browser/test_walk.py
"""

import os
import random
import re
import time
from contextlib import suppress
from pathlib import Path

import pytest
from playwright.sync_api import expect

from conditioning_admin.ledger.models import HeldRow
from tests.support import bot
from tests.support.examples import scaled
from tests.support.guarding import gives
from tests.support.held import hold
from tests.support.pages import confirm, persona_url, server_url

STEPS = scaled(40)
SEARCHES = ["good", "good lesson", "good lesson 1", "lesson 2", "rude", "shared", "Member 1", "猫", "nothing"]
PAUSES_MS = [0, 0, 0, 20, 190, 230]
SECONDS_TO_CATCH_UP = 10
CHANGES = re.compile("^(Prune(?! all and hold)|Approve|Discard)")


def stored():
    """Each row's count and time, by where it is, its reason and what else tells it from the others."""
    rows = {}
    for row in bot.all_rows():
        key = ("bot", row["reason_text"], row["persona_lineage_id"], row["user_id"])
        rows[key] = row["count"], row["updated_at"]
    for held in HeldRow.objects.all():
        rows["held", held.reason, held.lineage, held.actor_ref] = held.times, held.held_at
    return rows


class NotOnThisPage(Exception):
    """The page has no control for this step."""


class Walk:
    def __init__(self, page, other_manager, tomori, aoi):
        self.page, self.other_manager, self.tomori = page, other_manager, tomori
        self.random = random.Random(int(os.environ.get("WALK_SEED", "1")))
        self.members = [bot.user(f"Member {number}") for number in range(27)]
        self.is_behind = False  # Someone has written since a page that does not update itself was loaded.
        self.server_errors = []
        self.confirmed = 0
        self.restock()
        for member in self.members[:4]:
            bot.rows(tomori, member, ["shared one", "shared 猫"])
        bot.rows(aoi, self.members[0], [f"good lesson for Aoi {number}" for number in range(22)])
        folders = [
            "",
            "review/",
            "held/",
            "members/",
            f"members/u{self.members[0].pk}/",
            "activity/",
            "history/",
        ]
        self.lists = [server_url(tomori.server, folder) for folder in folders]
        self.lists += [persona_url(tomori), persona_url(tomori, "?show=all"), persona_url(aoi, "?show=all")]
        page.add_init_script(path=Path(__file__).with_name("walk.js"))
        page.set_default_timeout(10_000)
        page.on("response", lambda reply: reply.status >= 500 and self.server_errors.append(reply.url))
        page.goto(self.lists[-2])

    def take(self, steps):
        weights = {
            self.open_a_list: 3,
            self.type: 4,
            self.choose_a_filter: 3,
            self.turn_the_page: 2,
            self.tick: 3,
            self.go_back: 1,
            self.reload: 1,
            self.write_elsewhere: 2,
            self.change: 4,
            self.type_and_change_at_once: 5,
            self.undo: 2,
        }
        taken = 0
        while taken < steps:
            [step] = self.random.choices(list(weights), list(weights.values()))
            print(step.__name__, self.page.url)
            with suppress(NotOnThisPage):
                step()
                taken += 1
                self.check()

    def check(self):
        deadline = time.monotonic() + SECONDS_TO_CATCH_UP
        self.settle()
        if self.is_behind and not self.page.locator("[data-live]").count():
            return
        shown, fresh = self.page.evaluate("shownAndFresh()")
        # The page's own checks for news take a moment, as do the parts that it loads later.
        while shown != fresh and time.monotonic() < deadline:
            self.page.wait_for_timeout(100)
            shown, fresh = self.page.evaluate("shownAndFresh()")
        assert shown == fresh
        assert self.page.locator("#alert").inner_text() == ""
        assert self.server_errors == []

    def settle(self):
        expect(self.page.locator(".htmx-request:not([data-background]), .is-ahead")).to_have_count(0)
        self.page.wait_for_load_state()

    def any_of(self, controls):
        found = controls.filter(visible=True)
        count = found.count()
        return found.nth(self.random.randrange(count)) if count else None

    def press(self, control):
        self.page.evaluate("forgetTheLastPress()")
        control.click()

    def open_a_list(self):
        if len(bot.reasons()) < 40 or HeldRow.objects.count() < 10:
            self.restock()
        self.page.goto(self.random.choice(self.lists))
        self.is_behind = False

    def type(self):
        box = self.page.get_by_role("searchbox")
        if not box.count():
            raise NotOnThisPage
        text = self.random.choice([*SEARCHES, ""])
        if box.input_value() == text:
            raise NotOnThisPage
        box.fill("")
        for letter in text:
            self.page.wait_for_timeout(self.random.choice(PAUSES_MS))
            self.page.keyboard.type(letter)
        expect(box).to_have_value(text)
        self.is_behind = False

    def choose_a_filter(self):
        if folded := self.any_of(self.page.locator("[role=search] details:not([open]) summary")):
            self.press(folded)
        menu = self.any_of(self.page.locator("main select"))
        if menu is None:
            raise NotOnThisPage
        values = menu.evaluate("menu => [...menu.options].map((option) => option.value)")
        value = self.random.choice([*values, ""])
        menu.select_option(value)
        self.settle()
        expect(menu).to_have_value(value)
        self.is_behind = False

    def turn_the_page(self):
        link = self.any_of(self.page.locator("main a[rel=next], main a[rel=prev]"))
        if link is None:
            raise NotOnThisPage
        with self.page.expect_navigation():
            self.press(link)
        self.is_behind = False

    def tick(self):
        box = self.any_of(self.page.locator("[data-tick], [data-tick-all]"))
        if box is None:
            raise NotOnThisPage
        self.press(box)

    def go_back(self):
        self.page.go_back()
        if self.page.url == "about:blank":
            self.page.go_forward()
        self.is_behind = False

    def reload(self):
        self.page.reload()
        self.is_behind = False

    def write_elsewhere(self):
        member = self.random.choice(self.members)
        present = self.random.choice(bot.reasons() or ["shared one"])
        what = self.random.choice(["new", "new", "repeat", "hold", "prune"])
        if what == "new":
            gives(self.tomori, member, f"good lesson {bot.number()} late")
        elif what == "repeat":
            gives(self.tomori, member, present, "bonk" if "rude" in present else "hug")
        elif what == "hold":
            hold(self.tomori, member, [f"good lesson {bot.number()} late"])
        else:
            asked = self.other_manager.post(
                persona_url(self.tomori, "prune/"), {"matching": "all", "q": present}
            )
            if asked.status_code == 200:
                confirm(self.other_manager, asked)
        self.is_behind = True

    def change(self):
        if self.random.random() < 0.3 and (
            menu := self.any_of(self.page.locator("li .menu-button, td .menu-button"))
        ):
            self.press(menu)
        among = self.page.locator("main")
        for nearer in (":popover-open", ".ticked-bar:visible"):
            if self.page.locator(nearer).count():
                among = self.page.locator(nearer)
                break
        button = self.any_of(among.get_by_role("button", name=CHANGES))
        if button is None:
            self.page.keyboard.press("Escape")
            raise NotOnThisPage
        ticked = None
        if "selected" in (button.get_attribute("id") or ""):
            ticked = int(self.page.locator(".ticked-bar output").inner_text().split()[-1])
        before = stored()
        self.press(button)
        listed = self.follow_the_confirmation(before)
        if ticked is not None:
            assert len(listed) <= ticked

    def type_and_change_at_once(self):
        button = self.page.locator("#prune-matching, #discard-matching")
        if not button.count():
            self.open_a_list()
            return
        text = self.random.choice(["lesson 1", "lesson 2", "rude"])
        before = stored()
        self.page.get_by_role("searchbox").fill(text)
        self.page.wait_for_timeout(self.random.choice(PAUSES_MS))
        # The search may have been answered by now, and have left nothing to press.
        button.evaluate_all("(buttons) => (forgetTheLastPress(), buttons[0]?.click())")
        assert [reason for reason in self.follow_the_confirmation(before) if text not in reason] == []

    def undo(self):
        button = self.any_of(self.page.locator("#messages").get_by_role("button", name="Undo"))
        if button is None:
            raise NotOnThisPage
        self.press(button)

    def follow_the_confirmation(self, when_asked):
        """Reads it all and mostly confirms it, while others may write. Returns the reasons that it listed."""
        dialog = self.page.get_by_role("dialog")
        self.settle()
        if not dialog.count():
            assert stored() == when_asked
            return set()
        listed = set()
        may_write = self.random.random() < 0.8
        while dialog.count():
            listed |= self.listed_reasons()
            if may_write:
                self.write_elsewhere()
                # Whatever search found the listed ones finds this too.
                late = f"{min(listed, default='')} late {bot.number()}"
                gives(self.tomori, self.members[0], late)
                hold(self.tomori, self.members[1], [late])
                may_write = False
            button = self.any_of(dialog.get_by_role("button", name=re.compile("List them all|Older groups")))
            if button is None and self.random.random() < 0.25:
                self.press(dialog.get_by_role("link", name="Cancel"))
                break
            before = stored()
            self.press(button or dialog.locator(".confirmation-foot button"))
            self.settle()
            touched = {key[1] for key, _state in before.items() ^ stored().items()}
            assert touched <= listed
            assert touched <= {key[1] for key in when_asked}
            self.confirmed += bool(touched)
        return listed

    def listed_reasons(self):
        return {reason.strip() for reason in self.page.locator("dialog .reason").all_text_contents()}

    def restock(self):
        for member in self.members:
            bot.rows(self.tomori, member, [f"good lesson {bot.number()}" for _ in range(2)])
        bot.rows(self.tomori, self.members[1], [f"rude {bot.number()}" for _ in range(4)], "bonk")
        for member in self.members[:2]:
            hold(self.tomori, member, [f"good lesson {bot.number()} held" for _ in range(28)])


@pytest.mark.attached
def test_after_every_step_the_page_is_what_its_address_loads(page_for, client_for, tomori, aoi):
    walk = Walk(page_for("manager"), client_for("operator"), tomori, aoi)
    walk.take(STEPS)
    assert walk.confirmed > 0

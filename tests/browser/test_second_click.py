"""A second click must not act on whatever the first one put under the pointer."""

import time

import pytest
from django.contrib.auth.models import User
from playwright.sync_api import expect

from conditioning_admin.accounts import sharing
from conditioning_admin.ledger.models import Change
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import Grant, Invitation, SignInLink
from tests.support import bot
from tests.support.browser import A_MOMENT_MS
from tests.support.pages import persona_url, server_url

PHONE = {"width": 360, "height": 640}
# The first click is still being answered at the shortest gap, and has been answered at the longest.
each_gap = pytest.mark.parametrize("gap", [60, 450])
with_and_without_script = pytest.mark.parametrize(("gap", "script"), [(60, True), (450, True), (60, False)])


def click_twice(page, control, gap, second_control=None):
    """Clicks carry their own times, so that a slow machine cannot stretch the gap between them."""
    control.scroll_into_view_if_needed()
    box = control.bounding_box()
    spot = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
    session = page.context.new_cdp_session(page)
    start = time.time()

    def click(timestamp):
        for step in ("mousePressed", "mouseReleased"):
            event = {"type": step, "button": "left", "clickCount": 1, "timestamp": timestamp}
            session.send("Input.dispatchMouseEvent", event | spot)

    click(start)
    if second_control and gap > 100:
        second_control.wait_for()
    else:
        page.wait_for_timeout(gap)
    click(start + gap / 1000)
    # Long enough for a request that the second click started to arrive.
    page.wait_for_timeout(300)


def ask_to_prune(page, persona):
    page.goto(persona_url(persona, "groups/") + f"{bot.lineage(persona).rows.get().pk}/")
    page.get_by_role("button", name="Prune").first.click()
    confirm = page.get_by_role("button", name="Prune 1 group")
    confirm.wait_for()
    # A person reads it first.
    page.wait_for_timeout(A_MOMENT_MS)
    return confirm


@each_gap
def test_a_stale_confirmations_replacement_is_not_confirmed_unseen(page_for, tomori, ada, gap):
    bot.row(tomori, ada)
    # A dialog that fills the window has its button in one place, whatever is above it.
    page = page_for("manager", viewport={"width": 800, "height": 360})
    confirm = ask_to_prune(page, tomori)
    bot.repeat(tomori, ada)
    warning = page.get_by_text("This is how it stands now")
    posts = []
    page.on("request", lambda request: posts.append(request.url) if request.method == "POST" else None)
    click_twice(page, confirm, gap, warning)
    expect(warning).to_be_visible()
    assert len(posts) == 1
    assert bot.reasons() == ["was kind"]


@each_gap
def test_on_a_phone_a_prune_is_not_followed_by_its_undo(page_for, tomori, ada, gap):
    bot.rows(tomori, ada, "abcdefghij")
    page = page_for("manager", viewport=PHONE)
    page.goto(persona_url(tomori) + "?status=in_prompt")
    page.get_by_role("button", name="Prune all").click()
    page.wait_for_timeout(A_MOMENT_MS)
    undo = page.get_by_role("button", name="Undo")
    click_twice(page, page.get_by_role("button", name="Prune 10 groups"), gap, undo)
    expect(undo).to_be_visible()
    assert bot.reasons() == []


@each_gap
def test_a_switch_does_not_flip_back(page_for, server, gap):
    page = page_for("manager")
    page.goto(server_url(server, "capabilities/"))
    switch = page.get_by_role("switch", name="Stickers")
    click_twice(page, switch, gap, page.get_by_role("button", name="Undo"))
    expect(switch).not_to_be_checked()
    assert Change.objects.count() == 1


@each_gap
def test_revoke_does_not_take_the_next_person_too(page_for, server, gap):
    for digit in "78":
        Grant.objects.create(server_disc_id=server.server_disc_id, user_disc_id=digit * 18, role="viewer")
    page = page_for("operator")
    page.goto(server_url(server, "access/"))
    message = page.get_by_text("no longer has that access")
    click_twice(page, page.get_by_role("button", name="Revoke").first, gap, message)
    expect(message).to_be_visible()
    assert Grant.objects.count() == 1


@each_gap
def test_withdraw_does_not_take_the_next_invitation_too(page_for, account_for, server, gap):
    for _ in range(2):
        sharing.invite(server.server_disc_id, "viewer", Author.of(account_for("operator")))
    page = page_for("operator")
    page.goto(server_url(server, "access/"))
    message = page.get_by_text("no longer works")
    click_twice(page, page.get_by_role("button", name="Withdraw").first, gap, message)
    expect(message).to_be_visible()
    assert Invitation.objects.count() == 1


@with_and_without_script
def test_one_invitation_is_made(page_for, server, gap, script):
    page = page_for("operator", java_script_enabled=script)
    page.goto(server_url(server, "access/"))
    click_twice(page, page.get_by_role("button", name="Make an invitation link"), gap)
    expect(page.get_by_role("heading", name="Send this link")).to_be_visible()
    assert Invitation.objects.count() == 1


@with_and_without_script
def test_a_new_account_is_made_and_signed_in(page_for, account_for, server, gap, script):
    token = sharing.invite(server.server_disc_id, "viewer", Author.of(account_for("operator")))
    page = page_for("visitor", java_script_enabled=script)
    page.goto(f"/auth/invitation/{token}/")
    page.locator("[name=username]").fill("newcomer")
    for field in page.locator("[type=password]").all():
        field.fill("a long and odd phrase")
    click_twice(page, page.get_by_role("button", name="Create my account"), gap)
    expect(page).to_have_url(server_url(server))
    assert User.objects.filter(username="newcomer").exists()


@with_and_without_script
def test_a_sign_in_link_signs_in(page_for, account_for, gap, script):
    page = page_for("visitor", java_script_enabled=script)
    page.goto(f"/auth/link/{SignInLink.issue(account=account_for('operator'))}/")
    click_twice(page, page.get_by_role("button", name="Sign in"), gap)
    expect(page.get_by_role("button", name="Account")).to_be_visible()

"""Each test starts empty. It rolls back, unless it is attached, in a browser, or marked `commits`."""

import gc
import os
from contextlib import ExitStack

import pytest
from django.conf import settings as django_settings
from django.contrib.auth.models import User
from django.db import connections, transaction
from django.test import Client
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from conditioning_admin.bot.filters import GroupFilter
from conditioning_admin.feedback.plans import plan_prune_matching
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import Grant
from tests.support import bot, histories, own_database
from tests.support.examples import scaled

pytest_plugins = ["tests.support.browser", "tests.support.fake_model"]

_MODES = {"standalone", "attached", "both_modes"}

hypothesis_settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=scaled(60),
    suppress_health_check=list(HealthCheck),
)
hypothesis_settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Gives each test the markers that `-m` selects it by."""
    for item in items:
        nearest = next((mark.name for mark in item.iter_markers() if mark.name in _MODES), "standalone")
        if "db" not in item.fixturenames and nearest == "both_modes":
            nearest = "standalone"
        if nearest != ("standalone" if django_settings.ATTACHED else "attached"):
            item.add_marker("in_this_mode")
        if "chromium" in item.fixturenames:
            item.add_marker("browser")
    # Browser tests go last, because Playwright occupies this thread's event loop from the first of them on.
    items.sort(key=lambda item: "chromium" in item.fixturenames)


def pytest_collection_finish():
    # What is loaded by now stays loaded, so the garbage collector need not go through it again.
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    """A whole file is skipped here when a library that it needs is missing."""
    return fail_if_skipped_in_ci((yield))


def fail_if_skipped_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"No test may be skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def django_db_setup(django_db_blocker):
    with ExitStack() as stack:
        if django_settings.CLUSTER:
            stack.enter_context(django_settings.CLUSTER)
        with django_db_blocker.unblock():
            own_database.create()
        yield
        with django_db_blocker.unblock():
            connections.close_all()
            for connection in connections_to_the_bot():
                connection.close_pool()


def connections_to_the_bot():
    return [connections[alias] for alias in connections if alias != "default"]


@pytest.fixture
def db(request, django_db_setup, django_db_blocker):
    with django_db_blocker.unblock():
        if _can_roll_back(request):
            outermost = transaction.atomic()
            outermost._from_testcase = True  # As Django's TestCase marks its own, to allow durable blocks.
            with outermost:
                yield
                transaction.set_rollback(True)
            return
        yield
        connections.close_all()
        own_database.empty()
        if django_settings.ATTACHED:
            bot.wipe()
        # Browser tests keep connections of their own, which a later restart of PostgreSQL would leave dead.
        for connection in connections_to_the_bot():
            connection.close()


def _can_roll_back(request):
    """Not if another connection must see the test's rows, as the bot's and a live server's must."""
    is_shared = django_settings.ATTACHED or "live_server" in request.fixturenames
    return not (is_shared or request.node.get_closest_marker("commits"))


@pytest.fixture
def transactional_db(db):
    """What `live_server` asks for."""


@pytest.fixture
def cluster(db):
    return django_settings.CLUSTER


@pytest.fixture
def server(db):
    return bot.server()


@pytest.fixture
def tomori(server):
    return bot.persona(server, "Tomori", lineage=4)


@pytest.fixture
def aoi(server, tomori):
    return bot.persona(server, "Aoi")


@pytest.fixture
def ada(db):
    return bot.user("Ada")


@pytest.fixture
def bo(db):
    return bot.user("Bo")


@pytest.fixture
def cast(tomori):
    return histories.Cast(tomori)


@pytest.fixture
def author():
    return Author.shell()


@pytest.fixture
def account_for(server):
    """An operator; a manager, a moderator and a viewer of `server`; an outsider who manages another."""

    def account(who):
        is_operator = who == "operator"
        made, is_new = User.objects.get_or_create(
            username=who, is_superuser=is_operator, is_staff=is_operator
        )
        if is_new and who == "outsider":
            Grant.objects.create(account=made, server_disc_id=bot.server().server_disc_id, role="manager")
        elif is_new and not is_operator:
            Grant.objects.create(account=made, server_disc_id=server.server_disc_id, role=who)
        return made

    return account


@pytest.fixture
def client_for(account_for):
    """Also takes "visitor", who is not signed in."""

    def client(who):
        made = Client()
        if who != "visitor":
            made.force_login(account_for(who), backend="django.contrib.auth.backends.ModelBackend")
        return made

    return client


@pytest.fixture
def manager(client_for):
    return client_for("manager")


@pytest.fixture
def prune(author):
    """Prunes a persona's groups whose reason has some text, and returns the change."""

    def prune(persona, search=""):
        return apply_plan(
            plan_prune_matching(bot.lineage(persona), GroupFilter(search=search)), author
        ).change

    return prune

"""Services check their author themselves, whichever way in was used."""

import pytest

from conditioning_admin.accounts import sharing
from conditioning_admin.bot.settings import Capability
from conditioning_admin.errors import Forbidden
from conditioning_admin.ledger.undoing import undo
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import Role
from conditioning_admin.servers import services as server_services
from conditioning_admin.servers.services import set_capability, set_switch
from tests.ledger import curating
from tests.support import bot
from tests.support.pages import server_url
from tests.transfer.moving import exported, planned

# A column that exists, and that the dashboard has no description for.
UNKNOWN = Capability("server_trigger_behavior_configs", "deliberate_tool_mode", False, False)


@pytest.mark.parametrize("who", ["viewer", "outsider"])
def test_only_a_servers_managers_can_write(tomori, ada, account_for, who):
    bot.rows(tomori, ada, ["one", "two"])
    lineage, author = bot.lineage(tomori), Author.of(account_for(who))
    server_id, pruned = lineage.server.server_disc_id, curating.prune(tomori, "one")
    for write in (
        lambda: curating.hold(tomori, "two", author),
        lambda: undo(pruned, author),
        lambda: set_switch(lineage.server, [lineage.persona], "reward", False, author),
        lambda: server_services.rename(server_id, "Mine", author),
        lambda: sharing.share(server_id, "700000000000000007", author),
        lambda: sharing.make_key(server_id, "", False, author),
    ):
        with pytest.raises(Forbidden):
            write()
    assert bot.reasons() == ["two"]


def test_a_manager_cannot_do_an_operators_part(server, tomori, ada, account_for):
    bot.row(tomori, ada)
    file, manager = exported(server), Author.of(account_for("manager"))
    curating.prune(tomori, "was kind")
    for write in (
        lambda: curating.applied(planned(server, file).plan, manager),
        lambda: set_capability(server, UNKNOWN, True, manager),
        lambda: sharing.invite(server.server_disc_id, Role.MANAGER, manager),
    ):
        with pytest.raises(Forbidden, match="operator"):
            write()


def test_a_manager_cannot_flip_an_operators_capability_by_undoing(server, manager, author):
    change = set_capability(server, UNKNOWN, True, author)
    assert manager.post(server_url(server, f"activity/{change.pk}/undo/")).status_code == 403
    assert bot.sql("SELECT deliberate_tool_mode FROM server_trigger_behavior_configs") == [(True,)]

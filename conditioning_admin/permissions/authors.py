"""Who makes a change, and whether they may."""

from dataclasses import dataclass

from django.contrib.auth.models import User
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from conditioning_admin.errors import Forbidden
from conditioning_admin.permissions.models import Level, Source
from conditioning_admin.permissions.queries import account_name, level_of


@dataclass(frozen=True)
class Author:
    name: str
    source: Source
    account: User | None = None
    level: Level | None = None
    """Left out, it is the account's level on the server concerned. With no account, a manager's."""
    sponsor: User | None = None
    """The person on whom what they set up rests: the account itself, or an API key's sponsor."""

    @classmethod
    def of(cls, account: User, source: Source = Source.PAGE) -> "Author":
        return cls(account_name(account), source, account, sponsor=account)

    @classmethod
    def shell(cls) -> "Author":
        return cls(gettext_noop("Command line"), Source.COMMAND, level=Level.OPERATOR)

    @classmethod
    def rule(cls) -> "Author":
        """A standing rule, which acts with nobody watching."""
        return cls(gettext_noop("A rule"), Source.RULE, level=Level.MANAGER)

    @classmethod
    def worker(cls) -> "Author":
        """The dashboard's own upkeep."""
        return cls(gettext_noop("The dashboard"), Source.WORKER, level=Level.OPERATOR)

    def level_on(self, server_disc_id: str) -> Level | None:
        if self.level is not None:
            return self.level
        if self.account is None:
            return Level.MANAGER
        return level_of(self.account, server_disc_id)

    def require(self, needed: Level, server_disc_id: str) -> None:
        level = self.level_on(server_disc_id)
        if level is None or level < needed:
            raise Forbidden(refusal_for(needed))


def refusal_for(needed: Level) -> str:
    if needed == Level.OPERATOR:
        return _("Only an operator of this dashboard can do that.")
    if needed == Level.MODERATOR:
        return _("Only this server's managers and moderators can do that.")
    return _("Only this server's managers can do that.")

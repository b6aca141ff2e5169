from dataclasses import dataclass

from django.contrib.auth.models import User

from conditioning_admin.models.changes import Source


@dataclass(frozen=True)
class Author:
    name: str
    source: Source
    account: User | None = None

    @classmethod
    def of(cls, account: User, source: Source = Source.PAGE) -> "Author":
        return cls(account.get_full_name() or account.get_username(), source, account)

    @classmethod
    def shell(cls) -> "Author":
        return cls("Command line", Source.COMMAND)

"""How a hold or trust knows its member for good, without keeping their Discord id."""

from django.utils.crypto import salted_hmac


def member_digest(server_disc_id: str, member_id: str) -> str:
    """Differs by server. Without SECRET_KEY, nobody can test whom it stands for."""
    return key_mark() + _keyed(f"{server_disc_id} {member_id}")[:32]


def key_mark() -> str:
    """What each digest begins with, until SECRET_KEY changes."""
    return _keyed("")[:8]


def _keyed(text: str) -> str:
    return salted_hmac("member", text, algorithm="sha256").hexdigest()

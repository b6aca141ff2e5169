"""Keeps Discord's secrets unreadable in our database and its backups, with a key derived from SECRET_KEY."""

import base64

from cryptography.fernet import Fernet
from django.utils.crypto import salted_hmac


def _fernet() -> Fernet:
    key = salted_hmac("discord token", "", algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))


def encrypt(secret: str) -> str:
    return _fernet().encrypt(secret.encode()).decode()


def decrypt(encrypted: str) -> str:
    """Raises `InvalidToken` if SECRET_KEY has changed since."""
    return _fernet().decrypt(encrypted).decode()

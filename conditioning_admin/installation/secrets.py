"""Digests, and the encryption that keeps Discord's secrets unreadable in our database and its backups."""

import base64
import hashlib
from collections.abc import Callable

from cryptography.fernet import Fernet
from django.utils.crypto import salted_hmac


def digest_of_secret(secret: str) -> str:
    """What is stored of a long random token. It cannot be guessed, so it needs no slow password hash."""
    return hashlib.sha256(secret.encode(errors="backslashreplace")).hexdigest()


def digest(*parts: object) -> str:
    """A short name for some values. Stored keys are made with it, so it must never change."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=16).hexdigest()


def text_digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def encrypt(secret: str) -> str:
    return _fernet().encrypt(secret.encode()).decode()


def decrypt(encrypted: str) -> str:
    """Raises `InvalidToken` if SECRET_KEY has changed since."""
    return _fernet().decrypt(encrypted).decode()


def _fernet() -> Fernet:
    key = salted_hmac("discord token", "", algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))


def member_digest(server_disc_id: str, member_id: str) -> str:
    """Differs by server. Without SECRET_KEY, nobody can test whom it stands for."""
    return key_mark() + _keyed(f"{server_disc_id} {member_id}")[:32]


def key_mark() -> str:
    """What each digest begins with, until SECRET_KEY changes."""
    return _keyed("")[:8]


def _keyed(text: str) -> str:
    return salted_hmac("member", text, algorithm="sha256").hexdigest()


def reason_digester(server_disc_id: str) -> Callable[[str], str]:
    """Its digests differ by server. Without SECRET_KEY, nobody can test which words one stands for."""
    key = salted_hmac("reason", server_disc_id, algorithm="sha256").digest()
    return lambda text: hashlib.blake2b(text.encode(), key=key, digest_size=16).hexdigest()

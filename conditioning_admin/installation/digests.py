import hashlib


def digest_of_secret(secret: str) -> str:
    """What is stored of a long random token. It cannot be guessed, so it needs no slow password hash."""
    return hashlib.sha256(secret.encode(errors="backslashreplace")).hexdigest()


def digest(*parts: object) -> str:
    """A short name for some values. Stored keys are made with it, so it must never change."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=16).hexdigest()

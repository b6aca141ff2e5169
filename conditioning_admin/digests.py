import hashlib


def digest_of_secret(secret: str) -> str:
    """For long random tokens, which cannot be guessed, so a slow hash would only slow down each request."""
    return hashlib.sha256(secret.encode(errors="backslashreplace")).hexdigest()


def digest(*parts: object) -> str:
    """A short name for some values. Stored keys are made with it, so it must never change."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=16).hexdigest()

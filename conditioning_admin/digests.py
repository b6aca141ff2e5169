import hashlib


def digest_of_secret(secret: str) -> str:
    """For long random tokens, which cannot be guessed, so a slow hash would only slow down each request."""
    return hashlib.sha256(secret.encode(errors="backslashreplace")).hexdigest()

"""For secrets that must be read back, and so cannot be kept as digests. The key is never in the database."""

from orgtree.digests import cipher

_PURPOSE = "sign-in secrets"


def encrypt(text: str) -> str:
    return cipher(_PURPOSE).encrypt(text.encode()).decode()


def decrypt(encrypted: str) -> str:
    return cipher(_PURPOSE).decrypt(encrypted).decode()

"""Digests, signatures and ciphers under the secret keys."""

import base64
import hmac
from typing import Any

from cryptography.fernet import Fernet, MultiFernet
from django.conf import settings


def refresh_keys(**kwargs: Any) -> None:
    """Takes up a rotation. Also receives `request_started`, since Django's sessions read the settings themselves."""
    settings.SGM_KEY_WATCHER.refresh(settings)


def secret_keys() -> tuple[str, ...]:
    """The one that signs, and then those that only verify. None of them is ever in the database."""
    refresh_keys()
    return tuple(dict.fromkeys(map(str, [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS])))


def derived_key(secret_key: str, purpose: str) -> bytes:
    return hmac.digest(secret_key.encode(), purpose.encode(), "sha256")


def keyed_digest(purpose: str, data: bytes, secret_key: str = "") -> str:
    """HMAC-SHA256 under a key derived for one purpose, by default from the key that signs."""
    return hmac.digest(derived_key(secret_key or secret_keys()[0], purpose), data, "sha256").hex()


def is_signature(signature: str, purpose: str, data: bytes) -> bool:
    """Under any key that is not retired."""
    possible = (keyed_digest(purpose, data, key) for key in secret_keys())
    return any(hmac.compare_digest(signature.encode(), digest.encode()) for digest in possible)


def cipher(purpose: str, context: bytes = b"") -> MultiFernet:
    digests = (bytes.fromhex(keyed_digest(purpose, context, key)) for key in secret_keys())
    return MultiFernet([Fernet(base64.urlsafe_b64encode(digest)) for digest in digests])


def encrypt(secret: str) -> str:
    """For a secret of signing in that must be read back, and so cannot be kept as a digest."""
    return cipher("sign-in secrets").encrypt(secret.encode()).decode()


def decrypt(encrypted: str) -> str:
    return cipher("sign-in secrets").decrypt(encrypted).decode()


def key_id(secret_key: str) -> str:
    return keyed_digest("key check", b"", secret_key)

"""Finding a stored digest, whichever key made it. A digest cannot be made anew without its secret or name, so a retired
key leaves behind what it derived for these purposes. That signs nothing, and decrypts nothing."""

import hmac
import json
from contextlib import suppress
from functools import lru_cache

from cryptography.fernet import InvalidToken
from django.db import transaction

from orgtree.digests import cipher, derived_key, key_id, secret_keys
from orgtree.models import RetiredKey

PURPOSES = ("token", "user", "invitation", "recovery code", "recovery link", "client secret")
_KEPT = "retired keys"


def possible_digests(purpose: str, data: bytes) -> list[str]:
    """What `keyed_digest` gives now, and then what it gives under every other key."""
    return [hmac.digest(key, data, "sha256").hex() for key in _derived_keys(secret_keys())[purpose]]


def possible_user_digests(tenant_id: int, user: str) -> list[str]:
    """All that `audit.user_digest` has given for the user."""
    return [digest[:32] for digest in possible_digests("user", f"{tenant_id}:{user}".encode())]


@transaction.atomic
def keep_lookups(retiring: list[str]) -> None:
    """Under the current key, as are from now on those of keys that were retired before."""
    for row in RetiredKey.objects.select_for_update():
        with suppress(InvalidToken):
            row.lookups = cipher(_KEPT).rotate(row.lookups.encode()).decode()
            row.save()
    for key in retiring:
        derived = json.dumps({purpose: derived_key(key, purpose).hex() for purpose in PURPOSES})
        lookups = cipher(_KEPT).encrypt(derived.encode()).decode()
        RetiredKey.objects.update_or_create(id=key_id(key), defaults={"lookups": lookups})


@lru_cache(maxsize=2)
def _derived_keys(held: tuple[str, ...]) -> dict[str, list[bytes]]:
    """No process may drop a key before it is retired, so this changes only when the keys that it holds do."""
    keys = {purpose: [derived_key(key, purpose) for key in held] for purpose in PURPOSES}
    for row in RetiredKey.objects.exclude(id__in=[key_id(key) for key in held]):
        with suppress(InvalidToken):  # kept under a key that was lost
            for purpose, key in json.loads(cipher(_KEPT).decrypt(row.lookups)).items():
                keys[purpose].append(bytes.fromhex(key))
    return keys

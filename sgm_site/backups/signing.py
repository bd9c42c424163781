"""Signatures that a backup can check even if they were made with a later key.

Each secret key yields an Ed25519 key pair, and endorses the public key of the one that follows it. Trust runs only
forwards, so a retired key cannot sign for a later one.
"""

from collections.abc import Iterable
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from orgtree.digests import derived_key


class Signer:
    def __init__(self, secret_key: str) -> None:
        self._private = Ed25519PrivateKey.from_private_bytes(derived_key(secret_key, "ledger"))
        self.public = self._private.public_key().public_bytes_raw().hex()

    def sign(self, purpose: str, text: str) -> str:
        return self._private.sign(f"{purpose}\n{text}".encode()).hex()

    def endorse(self, successor: "Signer") -> "Endorsement":
        return Endorsement(self.public, successor.public, self.sign("successor", successor.public))


class Endorsement(NamedTuple):
    by: str
    successor: str
    signature: str


def is_signed(public: str, signature: str, purpose: str, text: str) -> bool:
    try:
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(public))
        key.verify(bytes.fromhex(signature), f"{purpose}\n{text}".encode())
    except (InvalidSignature, ValueError):
        return False
    return True


def trusted_by(secret_keys: Iterable[str], endorsements: Iterable[Endorsement]) -> set[str]:
    """The public keys of these, and of all that followed them."""
    trusted = {Signer(key).public for key in secret_keys}
    sound = [link for link in endorsements if is_signed(link.by, link.signature, "successor", link.successor)]
    while more := {link.successor for link in sound if link.by in trusted} - trusted:
        trusted |= more
    return trusted


def successors_of(secret_key: str, endorsements: Iterable[Endorsement]) -> set[str]:
    return trusted_by([secret_key], endorsements) - {Signer(secret_key).public}

"""A ledger's two files. Each line of the entries is signed and holds the hash of the one before it. The head is signed
too, and says how far the entries go, so that none can be cut off."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any
from uuid import UUID

from orgtree.digests import secret_keys
from orgtree.models import Ending
from sgm_site.backups.signing import Endorsement, Signer, is_signed, trusted_by
from sgm_site.installation.home import ENTRIES, HEAD, SetupError, holds_ledger, private, replace_file

FORMAT = 1


@dataclass
class Head:
    entries: int = 0
    size: int = 0  # in bytes
    hash: str = ""  # of the last line
    copied: tuple[int, str] = (0, "")  # the number and id of the database's row that was copied last
    key: str = ""
    endorsements: list[Endorsement] = field(default_factory=list)

    def add(self, line: bytes) -> None:
        self.entries, self.size, self.hash = self.entries + 1, self.size + len(line), hashlib.sha256(line).hexdigest()


class Ledger:
    def __init__(self, path: Path) -> None:
        self.path = path

    def exists(self) -> bool:
        return holds_ledger(self.path)

    def size(self) -> int:
        return (self.path / ENTRIES).stat().st_size if (self.path / ENTRIES).exists() else 0

    def head(self) -> Head:
        if not self.exists():
            raise SetupError(f"there is no ledger in {self.path}. Name the folder that holds {HEAD} and {ENTRIES}.")
        try:
            stored = json.loads((self.path / HEAD).read_bytes())
            if not _holds(stored, "head"):
                raise self._damaged(f"{HEAD} does not match its signature")
            if stored.pop("format") != FORMAT:
                raise SetupError(f"the ledger in {self.path} was written by a newer SGM. Upgrade to use it.")
            del stored["signature"]
            endorsements = [Endorsement(*link) for link in stored["endorsements"]]
            head = Head(**stored | {"copied": tuple(stored["copied"]), "endorsements": endorsements})
            trusted = trusted_by(secret_keys(), endorsements)
        except (FileNotFoundError, AttributeError, KeyError, RecursionError, TypeError, ValueError):
            raise self._damaged(f"{HEAD} is missing or cannot be read") from None
        if head.key not in trusted:
            raise SetupError(
                f"the ledger in {self.path} is not signed with this installation's secret key, or with one that "
                "followed it. It is another installation's, a copy from before a key was retired, or forged."
            )
        return head

    def read(self, head: Head, reached: Head) -> Iterator[Ending]:
        """Adds each line to `reached`. Nothing that it yields can be trusted until it has ended without an error."""
        trusted = trusted_by(secret_keys(), head.endorsements)
        for number, line in enumerate(self._lines(), start=1):
            # A crash can leave lines that the head does not count yet, and half a line after those.
            is_counted = number <= head.entries
            if not (is_counted or line.endswith(b"\n")):
                break
            try:
                stored = json.loads(line)
                ending = _ending(stored)
                if stored["previous"] != reached.hash:
                    raise self._damaged(f"line {number} of {ENTRIES} does not follow from the one before it")
                # The head vouches for the others, whose key may be retired by now.
                if not (is_counted or (stored["key"] in trusted and _holds(stored, "entry"))):
                    raise self._damaged(f"line {number} of {ENTRIES} does not match its signature")
            except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
                raise self._damaged(f"line {number} of {ENTRIES} cannot be read") from None
            reached.add(line)
            if number == head.entries and reached.hash != head.hash:
                raise self._damaged(f"line {number} of {ENTRIES} is not the one that {HEAD} names")
            yield ending
        if reached.entries < head.entries:
            raise self._damaged(f"{ENTRIES} has {reached.entries} of the {head.entries} lines that {HEAD} counts")

    def append(self, head: Head, endings: Iterable[Ending], signer: Signer) -> None:
        """After the lines that `head` counts, to which it adds these."""
        with open(self.path / ENTRIES, "ab", opener=private) as file:
            file.truncate(head.size)
            for ending in endings:
                line = _signed(_stored(ending) | {"previous": head.hash}, "entry", signer)
                file.write(line)
                head.add(line)
            file.flush()
            os.fsync(file.fileno())

    def write_head(self, head: Head, signer: Signer) -> None:
        replace_file(self.path / HEAD, _signed(asdict(head) | {"format": FORMAT}, "head", signer))

    def _lines(self) -> Iterator[bytes]:
        if self.size():
            with (self.path / ENTRIES).open("rb") as file:
                yield from file

    def _damaged(self, how: str) -> SetupError:
        return SetupError(f"the ledger in {self.path} was tampered with or is damaged: {how}.")


def _text(fields: dict[str, Any]) -> str:
    return json.dumps(fields, sort_keys=True, separators=(",", ":"))


def _signed(fields: dict[str, Any], purpose: str, signer: Signer) -> bytes:
    fields = fields | {"key": signer.public}
    return _text(fields | {"signature": signer.sign(purpose, _text(fields))}).encode() + b"\n"


def _holds(stored: dict[str, Any], purpose: str) -> bool:
    fields = {name: value for name, value in stored.items() if name != "signature"}
    return is_signed(stored["key"], stored["signature"], purpose, _text(fields))


def _stored(ending: Ending) -> dict[str, Any]:
    return {
        "id": str(ending.id),
        "at": ending.at.isoformat(),
        "tenant": ending.tenant_id,
        "tenant_created_at": ending.tenant_created_at.isoformat(),
        "kind": ending.kind,
        "subject": ending.subject,
        "facts": ending.facts,
    }


def _ending(stored: dict[str, Any]) -> Ending:
    return Ending(
        id=UUID(stored["id"]),
        at=datetime.fromisoformat(stored["at"]),
        tenant_id=int(stored["tenant"]),
        tenant_created_at=datetime.fromisoformat(stored["tenant_created_at"]),
        kind=stored["kind"],
        subject=stored["subject"],
        facts=stored["facts"],
    )

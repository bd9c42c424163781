"""What hooks keep between runs: ids and flags for each conversation, and why each agent's hook last failed."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Self
from zlib import crc32

from sgm_client.saved import private

KEPT_DAYS = 30


class State:
    """A conversation's, which one hook at a time holds."""

    given: tuple[str, ...] = ()
    is_briefed = False
    is_compacted = False
    transcript_read = 0  # bytes
    has_edited = False
    commands = 0
    is_settled = False  # the agent has committed, or has been asked to

    def __init__(self, folder: Path, agent: str, conversation: str) -> None:
        name = conversation.encode(errors="replace")
        self._path = _made(folder) / f"{agent}-{name[:80].hex()}-{crc32(name):x}.json"

    def __enter__(self) -> Self:
        import fcntl  # which Windows lacks

        self._file = open(self._path, "r+b", buffering=0, opener=private)
        fcntl.flock(self._file, fcntl.LOCK_EX)
        try:
            kept = dict(json.load(self._file))
        except (ValueError, TypeError):  # new, or damaged
            _prune(self._path.parent)
        else:
            vars(self).update({name: value for name, value in kept.items() if not name.startswith("_")})
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def save(self) -> None:
        self._file.seek(0)
        self._file.write(json.dumps({name: v for name, v in vars(self).items() if not name.startswith("_")}).encode())
        self._file.truncate()

    def forget_what_was_given(self) -> None:
        self.given, self.is_briefed = (), False

    def forget_work(self) -> None:
        self.has_edited, self.commands, self.is_settled = False, 0, False


def note_failure(folder: Path, agent: str, reason: str) -> None:
    with suppress(OSError), open(_made(folder) / f"{agent}.failure", "w", encoding="utf-8", opener=private) as file:
        file.write(f"{time.strftime('%Y-%m-%d %H:%M UTC', time.gmtime())}: {reason}")


def note_success(folder: Path, agent: str) -> None:
    (folder / "state" / f"{agent}.failure").unlink(missing_ok=True)


def last_failure(folder: Path, agent: str) -> str | None:
    """When and why the agent's hook failed, unless the server has answered it since."""
    state = folder / "state"
    if state.exists() and not (state.is_dir() and os.access(state, os.W_OK)):
        return f"Hooks cannot write to {state}."
    try:
        return (state / f"{agent}.failure").read_text("utf-8", errors="replace")
    except OSError:
        return None


def forget_all(folder: Path) -> None:
    import shutil

    shutil.rmtree(folder / "state", ignore_errors=True)


def _made(folder: Path) -> Path:
    (folder / "state").mkdir(0o700, exist_ok=True)
    return folder / "state"


def _prune(state: Path) -> None:
    for path in state.iterdir():
        with suppress(OSError):  # another hook was first
            if path.stat().st_mtime < time.time() - KEPT_DAYS * 86400:
                path.unlink()

"""Which homes are writing to a ledger now. What a spare home ended there, the next replay would end in production."""

import fcntl
import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from sgm_site.installation.home import Home, SetupError, private


@contextmanager
def attending(home: Home, ledger: Path) -> Iterator[None]:
    """A home's workers share a lock, which ends with them however they end."""
    with ExitStack() as stack:
        with suppress(OSError):  # writing the ledger will fail too, and say why
            ledger.mkdir(mode=0o700, parents=True, exist_ok=True)
            fcntl.flock(stack.enter_context(open(_lock_of(home, ledger), "a+b", opener=private)), fcntl.LOCK_SH)
        yield


def refuse_anothers_ledger(home: Home) -> None:
    """For a home with a database of its own."""
    for lock in set(home.ledger.glob("worker-*")) - {_lock_of(home, home.ledger)}:
        if _is_held(lock):
            raise SetupError(
                f"another SGM writes to the ledger in {home.ledger}, and a replay would do to it whatever is erased "
                "or revoked here. Set SGM_LEDGER to a folder of this home's own, or stop the other first."
            )


def _is_held(lock: Path) -> bool:
    try:
        with lock.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _lock_of(home: Home, ledger: Path) -> Path:
    return ledger / f"worker-{hashlib.sha256(bytes(home.path.resolve())).hexdigest()[:12]}"

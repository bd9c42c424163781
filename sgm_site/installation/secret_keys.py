"""Where the secret keys come from: the environment, or else the home, where they can change under a running process."""

import hmac
import os
import secrets
import threading
from typing import Any, NamedTuple

import environ
from filelock import FileLock

from sgm_site.installation.home import Home, SetupError

CURRENT, OLD = "secret", "secret-old"  # files in the home's keys/


class SecretKeys(NamedTuple):
    current: str
    old: list[str]  # newest first
    next: list[str]  # one that other servers may already sign with

    def as_settings(self) -> dict[str, Any]:
        """In an order that leaves no key out while a running process takes them on."""
        oldest = [self.current, *self.old][-1]
        # Browsers share cookies between ports, so two homes on one host need different names.
        suffix = hmac.digest(oldest.encode(), b"cookie names", "sha256").hex()[:8]
        return {
            "SECRET_KEY_FALLBACKS": [*self.next, *self.old],
            "SECRET_KEY": self.current,
            "SGM_OLDEST_SECRET_KEY": oldest,
            "SESSION_COOKIE_NAME": f"sgm_session_{suffix}",
            "CSRF_COOKIE_NAME": f"sgm_csrf_{suffix}",
        }


def are_in_environment() -> bool:
    # SGM_SECRET_KEY: The secret key, of at least 32 characters. By default, one is generated into keys/secret.
    return bool(os.environ.get("SGM_SECRET_KEY"))


def read(home: Home) -> SecretKeys:
    # SGM_OLD_SECRET_KEYS: Earlier keys, which only verify. Give the newest first, with commas between.
    # SGM_NEXT_SECRET_KEY: The key that will sign next. It only verifies, so that servers can change over in turn.
    given = {name: os.environ.get(name, "") for name in ("SGM_OLD_SECRET_KEYS", "SGM_NEXT_SECRET_KEY")}
    if not are_in_environment():
        if stray := [name for name, value in given.items() if value]:
            raise SetupError(f"{stray[0]} needs SGM_SECRET_KEY. Without that, the keys are the home's.")
        return _in_home(home)
    current = environ.Env().str("SGM_SECRET_KEY", "") or home.key(CURRENT)
    old, following = ([key for key in text.split(",") if key] for text in given.values())
    for name, keys in zip(("SGM_SECRET_KEY", *given), ([current], old, following), strict=True):
        if any(len(key) < 32 for key in keys):
            raise SetupError(f"{name} must have at least 32 characters. `openssl rand -hex 32` makes a good one.")
    return SecretKeys(current, _without(current, old), _without(current, following))


def new_key() -> str:
    return secrets.token_hex(32)


def rotate(home: Home) -> None:
    with _turn(home):
        keys = _in_home(home)
        write(home, new_key(), [keys.current, *keys.old])


def forget(home: Home, retired: list[str]) -> None:
    with _turn(home):
        keys = _in_home(home)
        write(home, keys.current, [key for key in keys.old if key not in retired])


def write(home: Home, current: str, old: list[str]) -> None:
    """The current key goes last, so a crash loses none, and processes need watch only its file."""
    home.replace_key(OLD, "\n".join(old))
    home.replace_key(CURRENT, current)


def held_in(home: Home) -> list[str]:
    """Without making one."""
    paths = (home.folder("keys") / name for name in (CURRENT, OLD))
    return [key for path in paths if path.exists() for key in path.read_text().strip().splitlines()]


def _turn(home: Home) -> FileLock:
    return FileLock(home.folder("run") / "keys.lock")


def _in_home(home: Home) -> SecretKeys:
    current, path = home.key(CURRENT), home.folder("keys") / OLD
    if len(current) < 32:
        raise SetupError(f"the key in {path.with_name(CURRENT)} must have at least 32 characters.")
    return SecretKeys(current, _without(current, path.read_text().splitlines() if path.exists() else []), [])


def _without(current: str, keys: list[str]) -> list[str]:
    return [key for key in dict.fromkeys(keys) if key not in (current, "")]


class Watcher:
    """Gives the settings anew once the home's keys have changed. Asking costs one `stat`."""

    def __init__(self, home: Home) -> None:
        self._home, self._path = home, home.path / "keys" / CURRENT
        self._is_fixed = are_in_environment()
        if not self._is_fixed:
            home.key(CURRENT)
        self._seen = self._stamp()
        self._lock = threading.Lock()

    def refresh(self, settings: Any) -> None:
        if self._stamp() in (self._seen, None):
            return
        with self._lock:
            stamp = self._stamp()
            for name, value in _in_home(self._home).as_settings().items():
                setattr(settings, name, value)
            self._seen = stamp

    def _stamp(self) -> tuple[int, int] | None:
        try:
            status = None if self._is_fixed else self._path.stat()
        except OSError:  # the keys that were read still hold
            return None
        return status and (status.st_ino, status.st_mtime_ns)

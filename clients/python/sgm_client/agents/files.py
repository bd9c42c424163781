"""An agent's settings file, which is changed whole or not at all, and can be put back as it was."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sgm_client.agents.documents import Document, Json, Keys, Toml

# What setup filled: the text of what was empty, and None for what was missing. It holds none of the user's values.
Found = dict[str, str | None]


class SettingsError(Exception):
    """Names the file and the cause."""


class SettingsFile:
    def __init__(self, path: Path, found: Found) -> None:
        self.path, self._target, self._found = path, Path(os.path.realpath(path)), found
        with self.explaining():
            self._original = self._target.read_bytes().decode() if self._target.exists() else None
            self.document: Document = (Toml if path.suffix == ".toml" else Json)(self._original or "")
        self._is_wanted = self._original is not None

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, RecursionError) as error:
            cause = "it is not UTF-8" if isinstance(error, UnicodeError) else getattr(error, "strerror", error)
            raise SettingsError(f"{self.path} cannot be edited, and was left as it is: {cause}.") from None

    def get(self, *keys: str | int) -> Any:
        return self.document.get(*keys)

    def put(self, keys: Keys, value: Any) -> None:
        if not self._is_wanted:
            self._found[self._name(())] = None
            self._found |= {str(above): None for above in self._target.parents if not above.exists()}
        if isinstance(self.document, Json):
            for above in (keys[:length] for length in range(not self._is_wanted, len(keys))):
                if not (held := self.get(*above)):
                    self._found[self._name(above)] = None if held is None else self.document.source(above)
        self._is_wanted = True
        with self.explaining():
            self.document.put(keys, value)

    def put_if_missing(self, key: str, value: Any) -> None:
        if self.get(key) is None:
            self.put((key,), value)
            self._found[self._name((key,))] = None

    def was_missing(self, *keys: str | int) -> bool:
        return self._found.get(self._name(keys), "") is None

    def remove(self, keys: Keys) -> None:
        """Whatever this leaves empty is put back as setup found it, unless it has gained a comment."""
        with self.explaining():
            self.document.remove(keys)
        above = keys[:-1]
        if not isinstance(self.document, Json):
            self._is_wanted = bool(self.document.text.strip()) or not self.was_missing()
        elif not self.get(*above) and self._name(above) in self._found:
            left, found = "".join(self.document.source(above).split()), self._found[self._name(above)]
            if found is not None:
                if left.removesuffix("{}") in ("", (squeezed := "".join(found.split()))) or left == squeezed:
                    self.document.replace(above, found)
            elif left in ("{}", "[]") and above:
                self.remove(above)
            elif left == "{}":
                self._is_wanted = False

    @property
    def is_changed(self) -> bool:
        return (self.document.text if self._is_wanted else None) != self._original

    def check_writable(self) -> None:
        folder = next(above for above in self._target.parents if above.exists())
        if not all(os.access(path, os.W_OK) for path in (folder, self._target) if path.exists()):
            raise SettingsError(f"{self.path} cannot be edited, and was left as it is: it is read-only.")

    def save(self) -> None:
        with self.explaining():
            if self._is_wanted:
                self._write()
                return
            self._target.unlink()
        for above in self._target.parents:
            if str(above) in self._found:
                with suppress(OSError):  # it holds something else
                    above.rmdir()

    def _write(self) -> None:
        self._target.parent.mkdir(parents=True, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(dir=self._target.parent)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(self.document.text.encode())
                file.flush()
                os.fsync(file)
            if self._original is not None:
                with suppress(PermissionError):
                    os.chown(draft, self._target.stat().st_uid, self._target.stat().st_gid)
                shutil.copymode(self._target, draft)
            Path(draft).replace(self._target)
        finally:
            Path(draft).unlink(missing_ok=True)

    def _name(self, keys: Keys) -> str:
        return f"{self._target}#{'.'.join(map(str, keys))}"

"""A tmpfs for one benchmark's home, which can be filled without harm to the machine's own disk."""

import contextlib
import errno
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

ROOMY_BYTES = 3 * 2**30  # only what is used takes memory
SLACK_BYTES = 40 * 2**20  # PostgreSQL may be writing while it shrinks

_ours: set[Path] = set()


@contextlib.contextmanager
def mounted(folder: Path) -> Iterator[bool]:
    """Says whether this account may mount one."""
    try:
        _run("mount", "-t", "tmpfs", "-o", f"size={ROOMY_BYTES},mode=700", "sgm-benchmark", folder)
        _ours.add(folder)
    except (FileNotFoundError, subprocess.CalledProcessError):
        pass
    try:
        yield folder in _ours
    finally:
        if folder in _ours:
            _ours.remove(folder)
            _run("umount", "--lazy", folder)


@contextlib.contextmanager
def filling(folder: Path) -> Iterator[Callable[[], None]]:
    """Gives a function that takes all the space that is free."""
    if folder not in _ours:
        raise RuntimeError("Only a file system that the benchmark mounted may be filled.")
    _run("mount", "-o", f"remount,size={shutil.disk_usage(folder).used + SLACK_BYTES}", folder)
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as ballast:
            yield lambda: _fill(ballast.fileno())
    finally:
        _run("mount", "-o", f"remount,size={ROOMY_BYTES}", folder)


def _fill(ballast: int) -> None:
    try:
        while os.write(ballast, bytes(2**20)):
            pass
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True, capture_output=True)

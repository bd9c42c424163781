"""Whether more than one tenant has used this server lately. Its processes share the processors, so they share this."""

import mmap
import os
import struct
from pathlib import Path

FILE_VARIABLE = "SGM_ACTIVITY_FILE"  # set by `sgm web` for its processes
LATELY_SECONDS = 10

_LATEST_TWO = struct.Struct("qdqd")  # for each, the tenant and when it was seen, by the monotonic clock
_ONE = struct.Struct("qd")


def share_between_processes(path: Path) -> None:
    path.write_bytes(bytes(_LATEST_TWO.size))
    os.environ[FILE_VARIABLE] = str(path)


class Activity:
    """It has no lock: a write that is lost to another is made again by the tenant's next request."""

    def __init__(self) -> None:
        if path := os.environ.get(FILE_VARIABLE):
            with Path(path).open("r+b") as file:
                self._memory = mmap.mmap(file.fileno(), _LATEST_TWO.size)
        else:
            self._memory = mmap.mmap(-1, _LATEST_TWO.size)

    def note(self, tenant_id: int, now: float) -> None:
        first, first_seen, second, second_seen = _LATEST_TWO.unpack_from(self._memory)
        place = 0 if tenant_id == first else 1 if tenant_id == second else int(second_seen < first_seen)
        self._memory[place * _ONE.size : (place + 1) * _ONE.size] = _ONE.pack(tenant_id, now)

    def is_alone(self, tenant_id: int, now: float) -> bool:
        first, first_seen, second, second_seen = _LATEST_TWO.unpack_from(self._memory)
        since = max(now - LATELY_SECONDS, 0)
        return (first == tenant_id or first_seen <= since) and (second == tenant_id or second_seen <= since)

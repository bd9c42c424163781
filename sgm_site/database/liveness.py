"""Tells a slow PostgreSQL from a frozen one.

A statement may take as long as it likes. Once one has waited half a second, a new connection asks `SELECT 1`. If
neither that nor any other connection of this process is answered for three seconds, the server counts as frozen: every
wait ends, and new ones fail at once, until the question is answered.
"""

import contextlib
import logging
import threading
import time
from typing import Any

import psycopg

from sgm_site.database.waiting import TICKS_A_SECOND, Silent, connect

logger = logging.getLogger(__name__)

SLOW_SECONDS = 0.5
SILENT_SECONDS = 3


class Liveness:
    """Listens to all of a process's connections to one server."""

    patient = False  # a patient process waits for a frozen server

    def __init__(self, parameters: dict[str, Any]) -> None:
        self.silent_ticks = 0
        self._parameters = parameters
        self._frozen = False
        self._checking = threading.Lock()

    def waited(self, ticks: int) -> None:
        if self._frozen:
            raise Silent
        if ticks >= SLOW_SECONDS * TICKS_A_SECOND and not self.patient and self._checking.acquire(blocking=False):
            threading.Thread(target=self._check, name="liveness", daemon=True).start()

    def heard(self) -> None:
        self.silent_ticks = 0

    def _check(self) -> None:
        try:
            if not self._answers():
                self._frozen = True
                logger.warning("PostgreSQL has stopped answering; refusing work until it does")
                while not self._answers():
                    pass
                logger.warning("PostgreSQL is no longer silent")
        finally:
            self._frozen = False
            time.sleep(SLOW_SECONDS)
            self._checking.release()

    def _answers(self) -> bool:
        self.silent_ticks = 0
        question = _Question(self)
        with contextlib.suppress(Silent):
            while not self._ask(question):
                time.sleep(1 / TICKS_A_SECOND)
                question.waited(1)
            return True
        return False

    def _ask(self, question: "_Question") -> bool:
        try:
            connection = connect(question, self._parameters | {"autocommit": True})
        except (Silent, psycopg.errors.ConnectionTimeout):
            return False
        except psycopg.OperationalError:
            return True  # a refusal, such as "too many clients", is no silence
        # A pooler lets a client in by itself, and makes its own errors. Only a result shows that PostgreSQL is there.
        with contextlib.closing(connection), contextlib.suppress(psycopg.Error):
            connection.execute("SELECT 1")
            return True
        return False


class _Question:
    """Listens to the connection that asks."""

    def __init__(self, liveness: Liveness) -> None:
        self._liveness = liveness

    def waited(self, ticks: int) -> None:
        self._liveness.silent_ticks += bool(ticks)
        if self._liveness.silent_ticks >= SILENT_SECONDS * TICKS_A_SECOND:
            raise Silent

    def heard(self) -> None:
        self._liveness.heard()

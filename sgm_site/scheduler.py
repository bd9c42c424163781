from typing import Any

from celery import beat

from orgtree.task_queue import is_waiting


class Scheduler(beat.Scheduler):
    """Every task is a sweep that is safe to repeat, so the schedule needs no file that a crash could corrupt."""

    def apply_entry(self, entry: beat.ScheduleEntry, producer: Any = None) -> None:
        if not is_waiting(entry.task):
            super().apply_entry(entry, producer)

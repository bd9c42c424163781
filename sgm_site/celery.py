"""Celery has one task, `sgm_site.sweeps.run_due`. Commits send it, and beat does for what they miss."""

import os
import sys
from typing import Any

from celery import Celery, beat
from celery.signals import setup_logging

from orgtree.workers import TASK, wake

os.environ["CELERY_SKIP_CHECKS"] = "1"  # Django's checks would load the whole web site into workers and beat
# Celery's Django support puts the current folder first on the import path, which web processes would inherit.
_import_path = sys.path.copy()
app = Celery("sgm")
sys.path[:] = _import_path
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()
app.conf.beat_schedule = {TASK: {"task": TASK, "schedule": 5}}


class Scheduler(beat.Scheduler):
    """Every sweep is safe to repeat, so the schedule needs no file that a crash could corrupt."""

    def apply_entry(self, entry: beat.ScheduleEntry, producer: Any = None) -> None:
        wake()


@setup_logging.connect
def keep_django_logging(**kwargs: Any) -> None:
    """With a receiver connected, Celery leaves the scrubbing formatter in place."""

import sys
from typing import Any

from celery import Celery
from celery.signals import setup_logging

# Celery's Django support puts the current folder first on the import path, which web processes would inherit.
_import_path = sys.path.copy()
app = Celery("sgm")
sys.path[:] = _import_path
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()
app.autodiscover_tasks()

SWEEP_SECONDS = {
    "orgtree.tasks.count_activity": 60,
    "memories.tasks.embed_pending": 5,
    "memories.tasks.erase_expired": 10,
    "memories.tasks.tend_health": 30,
    "memories.tasks.run_uploads": 5,
    "orgtree.tasks.seal_events": 10,
    "orgtree.tasks.drop_old_events": 60,
    "sgm_site.oauth.tasks.sweep": 60,
    "sgm_site.console.tasks.forget_submissions": 60,
}
app.conf.beat_schedule = {task: {"task": task, "schedule": seconds} for task, seconds in SWEEP_SECONDS.items()}


@setup_logging.connect
def keep_django_logging(**kwargs: Any) -> None:
    """With a receiver connected, Celery leaves the scrubbing formatter in place."""

"""A file's name, and what is chosen and reported about it, are users' text as much as its content is."""

from datetime import timedelta
from typing import Any

from django.db import models
from django.db.models.functions import Now
from django.utils import timezone

from orgtree.ids import new_id
from orgtree.models import ShardedRow

FILE_BYTES = 8_000_000  # leaves room for the rest of the form within a request's limit
NAME_CHARACTERS = 255
KEPT = timedelta(hours=1)  # with nothing happening to it


class State(models.TextChoices):
    WAITING = "waiting"  # for a worker
    WORKING = "working"
    CHECKED = "checked"  # its dry run is over, and a person decides
    ENDED = "ended"  # the file is gone, and the report remains


UNDER_WAY = (State.WAITING, State.WORKING)


class Upload(ShardedRow):
    id = models.UUIDField(primary_key=True, default=new_id)
    name = models.CharField(max_length=NAME_CHARACTERS)
    size = models.PositiveIntegerField()
    created_at = models.DateTimeField(default=timezone.now)

    # Of the latest run.
    state = models.CharField(max_length=7, choices=State)
    dry = models.BooleanField()
    choices = models.JSONField()
    person_id = models.BigIntegerField()  # no foreign key: an account goes with its last role, and the report stays
    person_name = models.CharField(max_length=200)
    home_id = models.BigIntegerField()  # the root for an admin, and the team for a lead
    attempts = models.PositiveSmallIntegerField()
    claim = models.UUIDField(null=True)  # of the one worker that may go on with it
    steps_done = models.PositiveIntegerField()
    steps = models.PositiveIntegerField()
    report = models.JSONField()
    due_at = models.DateTimeField()  # when a worker should next look at it: to run it, take it over or delete it

    class Meta:
        db_table = '"memory_plugin"."upload"'
        constraints = [models.UniqueConstraint(fields=["tenant", "id"], name="upload_in_tenant")]

    def __str__(self) -> str:
        return str(self.id)

    @property
    def is_under_way(self) -> bool:
        return self.state in UNDER_WAY

    @property
    def needs_worker(self) -> bool:
        return self.state == State.WAITING or (self.state == State.WORKING and self.due_at <= timezone.now())

    @property
    def awaits_decision(self) -> bool:
        return self.state == State.CHECKED


class UploadedFile(ShardedRow):
    upload = models.OneToOneField(Upload, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="+")
    content = models.BinaryField()

    class Meta:
        db_table = '"memory_plugin"."uploaded_file"'

    def __str__(self) -> str:
        return str(self.pk)


def from_now(time: timedelta) -> Any:
    """By the database's clock, which all servers and workers share."""
    return Now() + time

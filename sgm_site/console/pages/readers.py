from datetime import datetime
from typing import Any
from uuid import UUID

from memories.actions.readers import who_could_read
from sgm_site.console.forms import Form, optional_time
from sgm_site.console.page import FilterPage


class MomentForm(Form):
    at = optional_time(label="At", help_text="A date and time in UTC. A date alone is its start, and empty is now.")


class WhoCouldRead(FilterPage):
    template, title, section, form_class = "console/memory_readers.html", "Who could read it", "memories", MomentForm
    action = "access.explain"

    def admit(self) -> None:
        self.caller.require_oversight()

    def load(self, memory_id: UUID) -> None:
        self.memory_id = memory_id
        self.now = who_could_read(self.caller, memory_id)  # so that an unknown id is not found, whatever the form says

    def results(self, at: datetime | None = None) -> dict[str, Any]:
        readers = who_could_read(self.caller, self.memory_id, at) if at else self.now
        return {"readers": readers, "allowed": readers.tokens.items(), "back": self.url("memory", self.memory_id)}

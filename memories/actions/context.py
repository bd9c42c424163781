"""What is worth telling a model before it answers a prompt. Most often that is nothing."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from uuid import UUID

from memories import policy
from memories.actions.recalling.by_parts import bearing_on
from memories.actions.recalling.deciding import Wanted, decide
from memories.actions.recalling.loading import Hit
from memories.actions.recalling.telling import Told, tell, tell_briefing
from memories.actions.steps import record_about
from memories.places import MARKDOWN_KEY
from memories.storage.listing import newest
from memories.storage.records import Record
from memories.storage.selection import Selection
from orgtree.acting import audit
from orgtree.callers import Caller
from orgtree.tree.lookup import Tree

MOST_PINNED = 50
MOST_PAGES = 20  # of that many, since a rule file may have been imported as many pinned sections


@dataclass(frozen=True)
class Occasion(Wanted):
    prompt: str | None = None  # a new conversation has none
    budget: int = 2000
    exclude: Collection[UUID] = ()
    exclude_files: Collection[str] = ()

    def was_given(self, hit: Hit) -> bool:
        return any(memory_id in self.exclude for memory_id in (hit.record.uuid, *hit.copies))

    def was_read(self, hit: Hit) -> bool:
        """Whether it was imported from one of the files that the agent reads for itself."""
        return (hit.record.key or "").startswith(self._starts_of_keys)

    @cached_property
    def _starts_of_keys(self) -> tuple[str, ...]:
        return tuple(f"{MARKDOWN_KEY}{name}{'' if name.endswith('/') else '#'}" for name in self.exclude_files)


def give_context(caller: Caller, occasion: Occasion) -> Told:
    """The prompt is never kept, not even as a missed query."""
    with audit.acting(caller, "context"):
        is_briefing = occasion.prompt is None
        reach, selection = decide(caller, Tree(caller), occasion, listing=is_briefing)

        def new_and_readable(hits: Iterable[Hit]) -> Iterator[Hit]:
            shown = (hit for hit in hits if policy.may_show(caller, reach, hit.record.place, hit.record.pinned))
            return (hit for hit in shown if not (occasion.was_given(hit) or occasion.was_read(hit)))

        if occasion.prompt is None:
            pinned = list(islice(new_and_readable(map(Hit, _pinned(selection))), MOST_PINNED))
            told = tell_briefing(pinned, caller, occasion.budget, occasion.zone(caller))
        else:
            hits, gist = bearing_on(selection, occasion.prompt, occasion.was_read)
            told = tell(list(new_and_readable(hits)), gist, occasion.budget, occasion.zone(caller))
        record_about(
            caller,
            "context",
            [hit.record for hit in told.hits],
            at=reach.place,
            team=policy.parent_team(caller),
            project=reach.place.project or caller.default_project,
            **({"briefing": True} if is_briefing else {}),
        )
        return told


def _pinned(selection: Selection) -> Iterator[Record]:
    after = None
    for _ in range(MOST_PAGES):
        page, after = newest(selection, after, MOST_PINNED)
        yield from (record for record in page if record.pinned)
        if not (after and after.pinned):
            return

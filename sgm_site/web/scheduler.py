"""Decides whose request gets a thread next. It runs on the event loop; `Turn.give_way` alone runs on those threads.

Each party has a queue of its own, and the one that has held threads for the least time lately goes first. No party gets
the last threads. While other tenants are active, one starts its requests one at a time, since threads share the
interpreter's lock and the processors, and each that runs slows all the others. What has started
pauses for a quieter tenant's request at each query, each run of a model and each item of a batch.
"""

import asyncio
import math
import threading
from collections import deque
from collections.abc import Hashable
from time import monotonic

from sgm_site.web.activity import Activity

BRIEF_SECONDS = 0.1  # a request that has run for longer no longer keeps its party's next one from starting
MOST_IN_COMPANY = 3  # requests that a party may have running while others are active
QUEUE_LENGTH = 512
SENDER_QUEUE_LENGTH = 256
HALF_LIFE_SECONDS = 5  # of the time that a party has used
SLICE_SECONDS = 0.2  # for which one of a party's long requests computes while the others pause
PAUSE_RATIO = 2  # a party pauses for others at most this many times as long as it has worked
LONGEST_PAUSE_SECONDS = 0.1

REVOCATION, CHANGE = "revocation", "change"  # the kinds of urgent request

Name = int | str  # a tenant's id, or a name for requests that belong to none


class Party:
    def __init__(self, name: Name) -> None:
        self.name = name
        self.queues: dict[Hashable, deque[Turn]] = {}  # by sender, in the order in which they are served
        self.waiting = 0
        self.running: list[Turn] = []
        self.computing: tuple[Turn | None, float] = None, 0.0  # whose slice it is, and until when
        self.patience = LONGEST_PAUSE_SECONDS  # how long its requests would now pause for others
        self._used = self._used_at = 0.0

    def charge(self, seconds: float, now: float) -> None:
        self._used, self._used_at = self._faded(now) + seconds, now

    def used(self, now: float) -> float:
        return self._faded(now) + sum(now - turn.started for turn in self.running)

    def _faded(self, now: float) -> float:
        return self._used * math.exp2((self._used_at - now) / HALF_LIFE_SECONDS)


class Turn:
    """One request's place in a queue, and then its right to a thread."""

    def __init__(self, scheduler: "Scheduler", party: Party, sender: Hashable, large: bool, urgent: str) -> None:
        self.scheduler, self.party, self.sender, self.large, self.urgent = scheduler, party, sender, large, urgent
        self.started = 0.0
        self.granted: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.ended = threading.Event()
        self.abandoned = False
        self._resumed = 0.0

    def is_long(self, now: float) -> bool:
        return self.large or now - self.started >= BRIEF_SECONDS

    def yields_to(self, other: "Turn", now: float) -> bool:
        """A long request, or one with a queue behind it, yields to a quieter tenant's."""
        mine, theirs = self.party, other.party
        if theirs is mine or isinstance(theirs.name, str) or not (mine.waiting or self.is_long(now)):
            return False
        if mine.used(now) > 2 * theirs.used(now):
            return True
        if other.is_long(now):
            return False
        return not theirs.waiting or (self.is_long(now) and theirs.used(now) <= 2 * mine.used(now))

    def give_way(self) -> None:
        now, party = monotonic(), self.party
        if now - self._resumed < 0.001 or not (party.waiting or self.is_long(now)):
            return
        if self.urgent == REVOCATION or self.scheduler.is_alone(party, now):
            return
        worked = now - (self._resumed or self.started)
        party.patience = min(party.patience + PAUSE_RATIO * worked, LONGEST_PAUSE_SECONDS)
        if self.is_long(now):
            self._await_slice()
        self._await_others()
        self._resumed = monotonic()

    def _await_slice(self) -> None:
        """A slice ends by itself, so one whose request waits for a lock of this one's does no harm."""
        for _ in range(self.scheduler.threads):
            holder, until = self.party.computing
            if holder is None or holder.ended.is_set() or monotonic() >= until:
                break
            if holder is self:
                return
            holder.ended.wait(until - monotonic())
        if self.party.computing[0] is not self:
            self.party.computing = self, monotonic() + SLICE_SECONDS

    def _await_others(self) -> None:
        while (patience := self.party.patience) > 0:
            now = monotonic()
            other = next((turn for turn in self.scheduler.running if self.yields_to(turn, now)), None)
            if other is None:
                return
            other.ended.wait(patience)
            self.party.patience -= monotonic() - now


class Scheduler:
    def __init__(self, threads: int, activity: Activity) -> None:
        self.threads, self._activity = threads, activity
        self.running: tuple[Turn, ...] = ()  # replaced whole, since threads read it
        self._parties: dict[Name, Party] = {}
        self._queued: dict[Name, Party] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._forget_at = 0.0

    def is_alone(self, party: Party, now: float) -> bool:
        return (
            isinstance(party.name, int)
            and self._activity.is_alone(party.name, now)
            and all(turn.party is party or isinstance(turn.party.name, str) for turn in self.running)
        )

    def join(self, name: Name, sender: Hashable, large: bool = False, urgent: str = "") -> Turn | None:
        """None if the queue is full. Within a party, senders take turns. Whoever joins must `leave`.

        One request at a time of each `urgent` kind may run beyond its party's share.
        """
        now = monotonic()
        self._forget_idle(now)
        party = self._parties.get(name) or self._parties.setdefault(name, Party(name))
        if party.waiting >= QUEUE_LENGTH or len(party.queues.get(sender, ())) >= SENDER_QUEUE_LENGTH:
            return None
        if isinstance(name, int):
            self._activity.note(name, now)
        turn = Turn(self, party, sender, large, urgent)
        if (not party.waiting and self._has_room(party, now)) or self._has_room_for_urgent(turn):
            self._start(turn, now)
        else:
            party.queues.setdefault(sender, deque()).append(turn)
            party.waiting += 1
            self._queued[name] = party
            self._look_again_soon()
        return turn

    def leave(self, turn: Turn) -> None:
        if turn.ended.is_set():
            return
        turn.ended.set()
        if turn.started:
            now = monotonic()
            turn.party.running.remove(turn)
            turn.party.charge(now - turn.started, now)
            self.running = tuple(other for other in self.running if other is not turn)
            self._start_next()
        else:
            self._dequeue(turn)

    def _has_room(self, party: Party, now: float) -> bool:
        held = len(party.running)
        # The more a party holds, the more it must leave: of eight threads, one gets five, the next two, the third one.
        if self.threads - len(self.running) <= (held + 1) // 2:
            return False
        if not held or self.is_alone(party, now):
            return True
        return held < MOST_IN_COMPANY and now - party.running[-1].started >= BRIEF_SECONDS

    def _has_room_for_urgent(self, turn: Turn) -> bool:
        if not turn.urgent or self.threads - len(self.running) <= 1:
            return False
        return all(other.urgent != turn.urgent for other in turn.party.running)

    def _next_of(self, party: Party, now: float) -> Turn | None:
        firsts = (queue[0] for queue in party.queues.values())
        if self._has_room(party, now):
            return next(firsts)
        return next(filter(self._has_room_for_urgent, firsts), None)

    def _start_next(self) -> None:
        now = monotonic()
        while ready := [turn for party in self._queued.values() if (turn := self._next_of(party, now))]:
            turn = min(ready, key=lambda turn: turn.party.used(now))
            party = turn.party
            self._dequeue(turn)
            if turn.sender in party.queues:
                party.queues[turn.sender] = party.queues.pop(turn.sender)
            self._start(turn, now)

    def _start(self, turn: Turn, now: float) -> None:
        turn.started = now
        turn.party.running.append(turn)
        self.running += (turn,)
        turn.granted.set_result(None)

    def _dequeue(self, turn: Turn) -> None:
        party = turn.party
        party.queues[turn.sender].remove(turn)
        party.waiting -= 1
        if not party.queues[turn.sender]:
            del party.queues[turn.sender]
        if not party.waiting:
            del self._queued[party.name]

    def _look_again_soon(self) -> None:
        """Time alone makes room too: a request turns long, or the other tenants have gone quiet."""

        def look() -> None:
            self._timer = None
            self._start_next()
            self._look_again_soon()

        if self._queued and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(BRIEF_SECONDS / 4, look)

    def _forget_idle(self, now: float) -> None:
        if now >= self._forget_at:
            self._forget_at = now + 60
            self._parties = {
                name: party
                for name, party in self._parties.items()
                if party.waiting or party.running or party.used(now) > 0.001
            }

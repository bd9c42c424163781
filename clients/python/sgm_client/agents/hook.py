"""`sgm-client hook AGENT`. Whatever happens, it ends in time, with status 0 and nothing but the agent's answer."""

import json
import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from sgm_client.agents.conversation import Conversation
from sgm_client.agents.events import EVENTS, Answer, Event
from sgm_client.agents.state import State, note_failure
from sgm_client.transport import Failure

SECONDS = 1.5  # which leaves time for Python to start, within 2
SECONDS_TO_FINISH = 0.1  # of those, after the server's answer
LARGEST_EVENT = 64 * 2**20  # parsing more would keep the waiting thread from waking in time


def run(agent: str, folder: Path) -> NoReturn:
    with suppress(BaseException):
        if agent in EVENTS and (answer := answer_to(0, agent, folder)):
            os.write(1, json.dumps(answer).encode() + b"\n")
    os._exit(0)  # without waiting for a thread that hangs


def answer_to(descriptor: int, agent: str, folder: Path) -> Answer:
    """Reads an event and works in another thread, so that nothing that hangs can delay the answer."""
    deadline = time.monotonic() + SECONDS - SECONDS_TO_FINISH
    event: Event | None = None
    said: list[str] = []

    def work() -> None:
        nonlocal event
        try:
            if event := _read_event(descriptor, agent):
                with State(folder, agent, event.conversation) as state:
                    for text in Conversation(event, state, folder, deadline).follow():
                        said.append(text)  # each counts, even if the next comes too late
        except Failure as failure:
            note_failure(folder, agent, str(failure))
        except Exception as error:  # whose message could hold the user's text
            note_failure(folder, agent, f"The hook failed ({type(error).__name__}).")

    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    worker.join(SECONDS)
    if worker.is_alive():
        note_failure(folder, agent, "The hook ran out of time." if event else "The agent's event came too slowly.")
    return event.saying("\n\n".join(filter(None, said))) if event else {}


def _read_event(descriptor: int, agent: str) -> Event | None:
    try:
        fields = _read_json(descriptor)
        # Cursor also runs the hooks in Claude Code's settings.
        return None if agent != "cursor" and "cursor_version" in fields else Event(agent, fields)
    except (ValueError, LookupError, TypeError):
        raise Failure("The agent sent an event that this client does not understand.") from None


def _read_json(descriptor: int) -> Any:
    """Does not wait for the end of the input, which may never come."""
    received = bytearray()
    while len(received) < LARGEST_EVENT and (chunk := os.read(descriptor, 2**20)):
        received += chunk
        if chunk.rstrip().endswith(b"}"):
            with suppress(ValueError):
                return json.loads(received.decode("utf-8-sig", "replace"))
    raise ValueError

"""What a conversation is told, and when."""

import os
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sgm_client import repository, saved
from sgm_client.agents.events import COMPACTING, PROMPT, START, STOP, TOOL, Event
from sgm_client.agents.state import State, note_success
from sgm_client.transport import NOT_SGM, Failure

LONGEST_PROMPT = 1_000_000  # bytes
LONGEST_TEXT = 10_000  # far over the server's budget
MOST_GIVEN = 1000
MOST_RULE_FILES = 200
COMMANDS_OF_REAL_WORK = 8
RULE_FILES = (
    "AGENTS.md",
    "AGENTS.override.md",
    "CLAUDE.md",
    "GEMINI.md",
    ".claude/CLAUDE.md",
    ".claude/rules",
    ".clinerules",
    ".cursor/rules",
    ".cursorrules",
    ".github/copilot-instructions.md",
    ".github/instructions",
    ".windsurf/rules",
    ".windsurfrules",
)
QUESTION = (
    "Before you finish: did this work turn up something that a teammate would need and could not read from the code, "
    "such as the cause and fix of an error, a decision or a pitfall? If so, save it with commit_memory, with scope "
    "TEAM, as a short note that stands on its own and holds no secret. If not, commit nothing. You are asked only once."
)
# Cursor documents no way to add to a prompt, so some versions may drop what a prompt is given.
RECALL_ADVICE = "Before you start on a task or an error, call recall_memory with it."
# The model's line after a summary, as the transcript has it.
GEMINI_COMPACTED = b'"text":"Got it. Thanks for the additional context!"'


class Conversation:
    def __init__(self, event: Event, state: State, folder: Path, deadline: float) -> None:
        self.event, self.state, self.folder, self.deadline = event, state, folder, deadline
        self.cwd = Path(os.path.realpath(event.folder))
        self.checkout = repository.find(self.cwd)

    def follow(self) -> Iterator[str]:
        """Takes the event in, and yields texts for the model. Each is on record as given by then."""
        steps = {START: self._start, PROMPT: self._prompt, TOOL: self._tool, STOP: self._stop}
        if self.event.kind == COMPACTING:
            self._compact()
        else:
            yield from steps[self.event.kind]()

    def _start(self) -> Iterator[str]:
        source = self.event.text("source")
        if source in ("startup", "clear"):
            self.state.forget_work()
        if source in ("startup", "clear", "compact"):
            self.state.forget_what_was_given()
        if source == "fork":  # a new id for a history that has the briefing
            self.state.is_briefed = True
        self.state.save()
        # Gemini CLI would put the text before the first prompt, and drop both when the conversation is resumed.
        if self.event.agent != "gemini":
            yield from self._brief()

    def _prompt(self) -> Iterator[str]:
        if self.event.agent == "gemini":
            self._notice_compaction()
        yield from self._brief()
        if prompt := self.event.prompt.replace(QUESTION, "").strip():  # which some agents send back as a prompt
            yield self._context(prompt=_cut(prompt))

    def _tool(self) -> Iterator[str]:
        if self.event.is_commit:
            self.state.is_settled |= not self.event.has_failed
        elif self.event.is_edit:
            self.state.has_edited |= not self.event.has_failed
        else:
            self.state.commands += 1
        was_compacted, self.state.is_compacted = self.state.is_compacted, False
        self.state.save()
        if was_compacted:  # one try, or else a slow server would delay every tool
            yield from self._brief()

    def _compact(self) -> None:
        """This comes before the summary, and can add nothing to it. So the briefing waits for the next event."""
        # Gemini CLI announces an automatic one before every request to the model, and then most often does nothing.
        if self.event.agent != "gemini" or self.event.text("trigger") == "manual":
            self.state.forget_what_was_given()
            self.state.is_compacted = True
            self.state.save()

    def _stop(self) -> Iterator[str]:
        has_worked = self.state.has_edited or self.state.commands >= COMMANDS_OF_REAL_WORK
        is_due = has_worked and not self.state.is_settled and self.event.may_go_on
        if is_due and saved.load(self.folder).writes and self._may_ask():
            self._post({"prompt": "ok", "budget": 0})  # which fails unless the server is there to take a commit
            self.state.is_settled = True
            self.state.save()
            yield QUESTION

    def _may_ask(self) -> bool:
        # SGM_ASK: `0` stops a coding agent from being asked to commit after real work.
        if os.environ.get("SGM_ASK", "").strip().lower() in ("0", "false", "no", "off"):
            return False
        try:
            return repository.git_config(self.cwd, "--bool", "sgm.ask") != "false"
        except Failure:
            return True

    def _notice_compaction(self) -> None:
        """No event follows Gemini CLI's automatic compaction, so this looks in what its transcript has gained."""
        try:
            with Path(self.event.text("transcript_path")).open("rb") as transcript:
                transcript.seek(self.state.transcript_read)
                if GEMINI_COMPACTED in transcript.read():
                    self.state.forget_what_was_given()
                self.state.transcript_read = transcript.seek(0, os.SEEK_END)
        except OSError:
            return
        self.state.save()

    def _brief(self) -> Iterator[str]:
        if not self.state.is_briefed:
            yield self._context()
            if self.event.agent == "cursor":
                yield RECALL_ADVICE

    def _context(self, **prompt: str) -> str:
        text, notes = self._post(prompt | {"exclude": self.state.given, "exclude_files": self._rule_files()})
        if notes and self.checkout:
            from sgm_client.agents.missing import flags  # most prompts get no memory

            text = "\n".join([text, *flags(notes, self.checkout, self.deadline)])
        self.state.given = (*self.state.given, *notes)[-MOST_GIVEN:]
        self.state.is_briefed = True
        self.state.save()
        return text

    def _post(self, body: dict[str, Any]) -> tuple[str, dict[str, str]]:
        """The server's text, and the contents of its memories by id."""
        project, seconds = repository.project_of(self.checkout), self.deadline - time.monotonic()
        match saved.post(self.folder, "/api/v1/context", body, project=project, seconds=seconds):
            case {"text": str(text), "results": list(results)} if len(text) <= LONGEST_TEXT:
                if all(map(_is_memory, results)):
                    note_success(self.folder, self.event.agent)
                    return text, {result["id"]: result["content"] for result in results}
        raise Failure(f"{NOT_SGM}.")

    def _rule_files(self) -> list[str]:
        """By the names that the Markdown import gives them."""
        if not self.checkout:
            return []
        root = self.checkout.root
        folders = [folder for folder in reversed((self.cwd, *self.cwd.parents)) if folder.is_relative_to(root)]
        paths = [folder / name for folder in folders for name in RULE_FILES if os.path.lexists(folder / name)]
        names = (f"{self.checkout.name}/{path.relative_to(root)}{'/' * path.is_dir()}" for path in paths)
        return [name for name in names if name.isprintable() and len(name) <= 1000][:MOST_RULE_FILES]


def _is_memory(result: Any) -> bool:
    match result:
        case {"id": str(memory_id), "content": str()}:
            return bool(re.fullmatch(r"[0-9a-f-]{36}", memory_id))
    return False


def _cut(prompt: str) -> str:
    """The question is at the start or the end of a long paste, and so is the error."""
    encoded, half = prompt.encode(errors="replace"), LONGEST_PROMPT // 2
    if len(encoded) > LONGEST_PROMPT:
        encoded = encoded[: half - 1] + b"\n" + encoded[-half:]
    return encoded.decode(errors="ignore")

"""What each agent calls its events and tools, and the form of the answers that it takes."""

import re
from typing import Any

START, PROMPT, TOOL, COMPACTING, STOP = "start", "prompt", "tool", "compacting", "stop"

_CLAUDES = {"SessionStart": START, "UserPromptSubmit": PROMPT, "PostToolUse": TOOL, "Stop": STOP}
EVENTS = {
    "claude": _CLAUDES,
    "codex": _CLAUDES,
    "gemini": {
        "SessionStart": START,
        "BeforeAgent": PROMPT,
        "AfterTool": TOOL,
        "PreCompress": COMPACTING,
        "AfterAgent": STOP,
    },
    "cursor": {
        "sessionStart": START,
        "beforeSubmitPrompt": PROMPT,
        "postToolUse": TOOL,
        "preCompact": COMPACTING,
        "stop": STOP,
    },
}
EDITORS = {
    "claude": ("Edit", "MultiEdit", "NotebookEdit", "Write"),
    "codex": ("apply_patch",),
    "gemini": ("replace", "write_file"),
    "cursor": ("Delete", "Write"),
}
SHELLS = {"claude": "Bash", "codex": "Bash", "gemini": "run_shell_command", "cursor": "Shell"}
COMMIT_TOOL = "commit_memory"  # each agent puts its own prefix before it

Answer = dict[str, Any]


class Event:
    def __init__(self, agent: str, fields: Any) -> None:
        """Raises `LookupError` or `TypeError` unless it is an event that `EVENTS` names."""
        self.agent, self.fields, self.name = agent, fields, fields["hook_event_name"]
        self.kind = EVENTS[agent][self.name]
        session = self.text("conversation_id") or fields["session_id"]
        # A subagent's work counts for its parent, but what it is told stays with it.
        self.conversation = f"{session}{'' if self.kind == TOOL else self.text('agent_id')}"

    def text(self, name: str) -> str:
        value = self.fields.get(name)
        return value if isinstance(value, str) else ""

    @property
    def folder(self) -> str:
        roots = self.fields.get("workspace_roots")  # Cursor runs hooks in a folder of its own
        return str(roots[0]) if isinstance(roots, list) and roots else self.text("cwd")

    @property
    def prompt(self) -> str:
        """Without the text of other hooks, which Gemini CLI puts there."""
        first, *others = self.text("prompt").split("<hook_context>")
        return first + "".join(part.split("</hook_context>", 1)[-1] for part in others)

    @property
    def has_failed(self) -> bool:
        response = self.fields.get("tool_response")
        return isinstance(response, dict) and bool(response.get("error") or response.get("isError"))

    @property
    def is_edit(self) -> bool:
        return self.text("tool_name") in EDITORS[self.agent]

    @property
    def is_commit(self) -> bool:
        if self.text("tool_name") == SHELLS[self.agent]:
            return bool(re.search(r"\bsgm-client commit\b", str(self.fields.get("tool_input"))))
        return self.text("tool_name").endswith(COMMIT_TOOL)

    @property
    def may_go_on(self) -> bool:
        """Whether the turn ended by itself, and not after a hook had already prolonged it."""
        return not (
            self.fields.get("stop_hook_active")
            or self.fields.get("loop_count")
            or self.fields.get("status", "completed") != "completed"
            or self.text("prompt_response") == "[no response text]"  # Gemini CLI's only sign of an interruption
            or self.text("permission_mode") == "plan"
        )

    def saying(self, text: str) -> Answer:
        """The answer that gives the model this text, if there is any."""
        if self.agent == "cursor":
            passing: Answer = {"continue": True} if self.kind == PROMPT else {}
            return passing | ({"followup_message" if self.kind == STOP else "additional_context": text} if text else {})
        if not text:
            return {}
        if self.kind == STOP:
            return {"decision": "deny" if self.agent == "gemini" else "block", "reason": text}
        return {"hookSpecificOutput": {"hookEventName": self.name, "additionalContext": text}}

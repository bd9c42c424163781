"""Runs a tool call through the same actions as REST."""

from collections.abc import Mapping
from typing import Any

from mcp import MCPError, types

from memories.actions.amend import move, retract
from memories.actions.commit import commit
from memories.actions.drafts import Committed, Draft
from memories.actions.namespaces import brief
from memories.actions.read import read_memory
from memories.actions.recall import Question, recall
from memories.mcp import results, tools
from memories.mcp.arguments import CommitArguments, RecallArguments
from memories.places import NamedPlace
from memories.search.relevance import WEAK
from memories.serializers import requests
from memories.serializers.answers import PROPOSED, private_json, similar_json
from orgtree.api.errors import as_refusal
from orgtree.callers import Caller
from orgtree.errors import Invalid
from orgtree.tokens.authentication import with_context_headers

AWAITS_REVIEW = {"status": PROPOSED, "note": "Nothing has changed yet: it waits for a person's review. Do not resend."}
USUAL = (("limit", Question.limit), ("inherit", True), ("explain", False))  # saying these is as good as saying nothing


def call_tool(caller: Caller, headers: Mapping[str, str], name: str, arguments: dict[str, Any]) -> types.CallToolResult:
    if name not in (tools.COMMIT.name, tools.RECALL.name):
        raise MCPError(types.INVALID_PARAMS, f"No such tool. There are {tools.COMMIT.name} and {tools.RECALL.name}.")
    try:
        caller = with_context_headers(caller, headers)
        if name == tools.COMMIT.name:
            return _commit(caller, CommitArguments.read(arguments))
        return _recall(caller, RecallArguments.read(arguments))
    except Exception as error:
        return tools.tool_error(as_refusal(error).message)


def _commit(caller: Caller, given: dict[str, Any]) -> types.CallToolResult:
    if "retracts" in given:
        retracted = retract(caller, given["retracts"], given.get("content", ""), given["naming"])
        return _answer(caller, retracted, retracted=True)
    if "moves" in given:
        return _answer(caller, move(caller, given["moves"], given["naming"]), moved_from=str(given["moves"]))
    [committed] = commit(caller, [Draft(**given, similar=True)])
    return _answer(caller, committed)


def _answer(caller: Caller, committed: Committed, **more: Any) -> types.CallToolResult:
    record = committed.record
    answer = {
        "id": str(record.uuid),
        "namespace": record.place.namespace,
        "scope": record.place.scope(caller.organization),
        "created": committed.created,
        "redacted": committed.redacted,
        **({"pinned": True} if record.pinned else {}),
        **({"key": record.key} if record.key else {}),
        **(AWAITS_REVIEW if committed.proposal else more),
        **({} if "retracted" in more else private_json(caller, committed)),
        **similar_json(committed),
    }
    return types.CallToolResult(content=[types.TextContent(text=results.json_line(answer))], structured_content=answer)


def _recall(caller: Caller, given: dict[str, Any]) -> types.CallToolResult:
    memory_id, offset = given.pop("id", None), given.pop("offset", 0)
    if memory_id is not None:
        return results.page_result(read_memory(caller, memory_id), offset, caller)
    if offset:
        raise Invalid.field("offset", "An offset is for reading one memory. Give its id too.")
    if not given.get("query"):  # a model in strict mode must send a number
        given.pop("min_relevance", None)
    asked = [value for name, value in given.items() if (name, value) not in USUAL and name != "time_zone"]
    has_arguments = any(value not in ("", [], NamedPlace()) for value in asked)
    defaults = {"min_relevance": WEAK if given.get("query") else 0, "fold": True, "say_why_empty": True}
    question = requests.question_of(defaults | given | {"with_successors": given.get("min_relevance", WEAK) <= WEAK})
    recalled = recall(caller, question)
    briefing = None if has_arguments else brief(caller)
    return results.recalled_result(recalled, question, caller, briefing)

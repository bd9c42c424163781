"""Runs a tool call through the same input rules and actions as REST."""

import contextlib
import json
from collections.abc import Mapping
from typing import Any

from mcp import types
from rest_framework import serializers

from memories.actions.commit import Draft, commit
from memories.actions.read import read_memory
from memories.actions.recall import recall
from memories.api import shapes
from memories.mcp import results, tools
from orgtree.api.errors import as_refusal
from orgtree.api.fields import Id, Input
from orgtree.authentication import with_context_headers
from orgtree.callers import Caller
from orgtree.errors import Invalid


class CommitArguments(shapes.Commit):
    def get_fields(self) -> dict[str, serializers.Field]:
        return _offered(tools.COMMIT, super().get_fields())


class RecallArguments(shapes.Recall):
    id = Id(required=False)
    offset = serializers.IntegerField(required=False, min_value=0)

    def get_fields(self) -> dict[str, serializers.Field]:
        return _offered(tools.RECALL, super().get_fields())


def _offered(tool: types.Tool, fields: dict[str, serializers.Field]) -> dict[str, serializers.Field]:
    return {name: fields[name] for name in tool.input_schema["properties"]}


def call_tool(caller: Caller, headers: Mapping[str, str], name: str, arguments: dict[str, Any]) -> types.CallToolResult:
    try:
        caller = with_context_headers(caller, headers)
        if name == tools.COMMIT.name:
            return _commit(caller, _read(CommitArguments, arguments))
        if name == tools.RECALL.name:
            return _recall(caller, _read(RecallArguments, arguments))
        raise Invalid(f"No such tool. There are {tools.COMMIT.name} and {tools.RECALL.name}.")
    except Exception as error:
        return tools.tool_error(as_refusal(error).message)


def _read(shape: type[Input], arguments: dict[str, Any]) -> dict[str, Any]:
    """Models often send a list or object as a string of JSON. Only these two fields are read that way."""
    meant = dict(arguments)
    for name, opening in (("tags", "["), ("scope", "{")):
        value = meant.get(name)
        if isinstance(value, str) and value.lstrip().startswith(opening):
            with contextlib.suppress(ValueError, RecursionError):
                meant[name] = json.loads(value)
    return shape.read(meant)


def _commit(caller: Caller, given: dict[str, Any]) -> types.CallToolResult:
    [committed] = commit(caller, [Draft(**given)])
    place = committed.record.place
    answer = {
        "id": str(committed.record.uuid),
        "namespace": place.namespace,
        "scope": place.scope(caller.organization),
        "created": committed.created,
        "redacted": committed.redacted,
    }
    return types.CallToolResult(content=[types.TextContent(text=results.json_line(answer))], structured_content=answer)


def _recall(caller: Caller, given: dict[str, Any]) -> types.CallToolResult:
    memory_id, offset = given.pop("id", None), given.pop("offset", 0)
    if memory_id is not None:
        return results.page_result(read_memory(caller, memory_id), offset, caller.organization)
    if offset:
        raise Invalid.field("offset", "An offset is for reading one memory. Give its id too.")
    question = shapes.question_of(given)
    return results.recalled_result(recall(caller, question), question.query, caller.organization)

"""Reads a tool's arguments by REST's rules, allowing for how models write them."""

import contextlib
import json
from dataclasses import replace
from typing import Any

from mcp import types
from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from memories import limits
from memories.mcp import tools
from memories.serializers import requests
from orgtree.api.fields import Id, Text, Time
from orgtree.api.json_values import TOO_MANY, find_excess
from orgtree.errors import Invalid

CLIENTS_OWN = ("toolCallId", "tool_call_id")  # some clients add these to what the model wrote
_OF_A_PLACE = ("scope", "namespace", "all_projects", *tools.FLAT_LEVELS)
_OPENINGS = {"tags": "[", "scope": "{", "metadata": "{", "where": "{"}


class Arguments(requests.Placed):
    tool: types.Tool
    never_empty = ()

    # Unlike a level in a scope object, these may be null or "": some clients make a model send every argument.
    project = Text(required=False)
    session = Text(required=False)
    task = Text(required=False)

    @classmethod
    def read(cls, data: Any) -> dict[str, Any]:
        """Models often send a list or object as a string. `content` is never read that way."""
        meant = {name: value for name, value in data.items() if name not in CLIENTS_OWN}
        meant |= dict.fromkeys(_written_as_null(meant))
        for name, opening in _OPENINGS.items():
            value = meant.get(name)
            if isinstance(value, str) and value.lstrip().startswith(opening):
                if find_excess(value):
                    raise Invalid.field(name, TOO_MANY)
                with contextlib.suppress(ValueError, RecursionError):
                    meant[name] = json.loads(value)
            elif isinstance(value, str) and name == "tags":
                meant[name] = [tag.strip() for tag in value.split(",") if tag.strip()] or value
        return super().read(meant)

    def get_fields(self) -> dict[str, serializers.Field]:
        fields = super().get_fields()
        return {name: fields[name] for name in self.tool.input_schema["properties"]}

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        flat = {level: attrs.pop(level) for level in tools.FLAT_LEVELS if level in attrs}
        attrs = super().validate(attrs)
        naming = attrs["naming"]
        if naming.all_projects and "project" in flat:
            raise ValidationError({"all_projects": [requests.PROJECT_TOO]})
        for level, name in flat.items():
            if naming.levels.get(level, name) != name:
                raise ValidationError({level: [f"The scope names another {level}. Give it once."]})
        return attrs | {
            "naming": replace(naming, levels={**naming.levels, **flat}, only_path=bool(flat) and not naming)
        }


class CommitArguments(Arguments, requests.Commit):
    tool = tools.COMMIT
    # A model that corrects a note sends the new text alone, and cannot see all of these to send them again.
    kept_unless_given = ("tags", "metadata", "expires_at", "pinned")

    content = Text(limits.CONTENT, required=False)
    expires_at = Time(required=False)  # null leaves it out
    retracts = Id(required=False)
    moves = Id(required=False)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        # An empty list or a false flag asks for nothing, and each verb takes a place.
        asked = {name for name, value in attrs.items() if value and name not in _OF_A_PLACE}
        if "retracts" in asked:
            _refuse(asked - {"retracts", "content"}, "Not with retracts, which takes only content, as the reason.")
            if len(attrs.get("content", "")) > limits.REASON:
                _refuse({"content"}, f"As the reason for a retraction, it may have {limits.REASON} characters.")
        elif "moves" in asked:
            _refuse(asked - {"moves"}, "Not with moves, which takes only the new place. Supersede to edit.")
        elif "content" not in asked:
            _refuse({"content"}, "Give the note to save, or else an id as retracts or moves.")
        return super().validate(attrs)


class RecallArguments(Arguments, requests.Recall):
    tool = tools.RECALL

    id = Id(required=False)
    offset = serializers.IntegerField(required=False, min_value=0)  # in the text of the memory `id`


def _written_as_null(given: dict[str, Any]) -> set[str]:
    """Some models leave an argument out by writing "null". The word can also be a note, or what is searched for."""
    nulls = {name for name, value in given.items() if isinstance(value, str) and value.strip() == "null"}
    named = {name for name, value in given.items() if value} - nulls
    if not named & {"retracts", "moves"}:
        nulls.discard("content")
    return set() if nulls == {"query"} and not named & {"id", "key"} else nulls


def _refuse(names: set[str], problem: str) -> None:
    if names:
        raise ValidationError({name: [problem] for name in sorted(names)})

"""Write docs/reference/ from the code. With --check, fail if a page is out of date."""

import argparse
import ast
import contextlib
import io
import itertools
import os
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import django
from django.core.management import get_commands, load_command_class

from sgm_site import cli

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = ("sgm_site", "orgtree", "memories")
VARIABLE = r"(?:SGM_[A-Z_]+|DATABASE_URL|REDIS_URL)"
# Names that look like settings, but which only SGM itself sets.
INTERNAL = {"SGM_AS_OWNER", "SGM_OLDEST_SECRET_KEY", "SGM_SUPERVISED_IN"}
BOUNDS = {"minimum": "from {:,}", "maximum": "up to {:,}", "maxLength": "of up to {:,} characters"}

Schema = dict[str, Any]


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in (header, *rows))
    first, *others = (f"| {' | '.join(row)} |" for row in cells)
    return "\n".join([first, "|---" * len(header) + "|", *others]) if others else ""


class Types:
    """Puts JSON schemas in words, and remembers the named ones that it has linked to."""

    def __init__(self, named: dict[str, Schema]) -> None:
        self.named = named
        self.linked: list[str] = []

    def resolve(self, schema: Schema) -> Schema:
        return self.named[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema

    def name(self, schema: Schema) -> str:
        if reference := schema.get("$ref", "").rpartition("/")[2]:
            if reference not in self.linked:
                self.linked.append(reference)
            words = f"[{reference}](#{reference.lower()})"
        elif choices := schema.get("anyOf") or schema.get("allOf"):
            words = " or ".join(map(self.name, choices))
        elif "enum" in schema:
            words = ", ".join(f"`{value}`" for value in schema["enum"] if value is not None)
        elif "items" in schema:
            most = f" (at most {schema['maxItems']})" if "maxItems" in schema else ""
            words = f"list{most} of {self.name(schema['items'])}"
        elif 0 < len(schema.get("properties", ())) < 10:
            words = f"object with {', '.join(f'`{name}`' for name in schema['properties'])}"
        else:
            kind = schema.get("format") or schema.get("type", "any")
            words = " or ".join(kind) if isinstance(kind, list) else kind.replace("double", "number")
        bounds = [text.format(schema[bound]) for bound, text in BOUNDS.items() if bound in schema]
        return " ".join([words, *bounds]) + (", or null" if schema.get("nullable") else "")

    def fields(self, heading: str, schema: Schema, *, is_input: bool = True) -> str:
        required = schema.get("required", ()) if is_input else ()
        rows = (
            (f"`{name}`{' (required)' * (name in required)}", self.name(field), _meaning(field))
            for name, field in schema.get("properties", {}).items()
        )
        return table((heading, "Type", "Meaning"), rows)


def _meaning(field: Schema) -> str:
    """Without the list of choices that drf-spectacular appends."""
    return field.get("description", "").partition("* `")[0]


def routes() -> Iterator[str]:
    from drf_spectacular.generators import SchemaGenerator

    document = SchemaGenerator().get_schema(public=True)
    types = Types(document["components"]["schemas"])
    operations = {
        f"{method.upper()} {path.removeprefix('/api/v1')}": operation
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    }
    yield "All but the two probes are under `/api/v1`. [The guide](../guides/rest.md) covers tokens, paging and errors."
    yield table(
        ("Route", "Purpose"),
        (
            (f"[`{route}`](#{re.sub(r'[/{}]', '', route.lower()).replace(' ', '-')})", _first_sentence(operation))
            for route, operation in operations.items()
        ),
    )
    for route, operation in operations.items():
        yield f"## {route}"
        yield operation["description"]
        query = [parameter for parameter in operation.get("parameters", ()) if parameter["in"] == "query"]
        yield types.fields("In the URL", {"properties": {it["name"]: it["schema"] | it for it in query}})
        for body in operation.get("requestBody", {}).get("content", {}).values():
            yield types.fields("In the body", types.resolve(body["schema"]))
        answers = (
            " with ".join([status, *(types.name(body["schema"]) for body in answer.get("content", {}).values())])
            for status, answer in sorted(operation["responses"].items())
            if status.startswith("2")
        )
        yield f"Answers {'; '.join(answers)}."
    yield "## Objects"
    for name in types.linked:  # which grows as objects link to others
        yield f"### {name}"
        yield types.named[name].get("description", "")
        yield types.fields("Field", types.named[name], is_input=False)


def _first_sentence(operation: Schema) -> str:
    return re.split(r"(?<=\.)\s", operation["description"])[0]


def tools() -> Iterator[str]:
    from memories.mcp.tools import COMMIT, INSTRUCTIONS, RECALL

    types = Types({})
    yield "[Connect an agent](../guides/connect.md) shows how to reach these tools. The server tells a model:"
    yield f"> {INSTRUCTIONS}"
    for tool in (COMMIT, RECALL):
        yield f"## {tool.name}"
        yield f"> {tool.description}"
        yield types.fields("Argument", tool.input_schema)
        answer = tool.output_schema or {}
        yield types.fields("In the answer", answer, is_input=False)
        yield types.fields("In each result", answer["properties"].get("results", {}).get("items", {}), is_input=False)


def commands() -> Iterator[str]:
    parsers = {name: cli.process_parser(name) for name in cli.PROCESS_COMMANDS} | {
        name: load_command_class(app, name).create_parser("sgm", name)
        for name, app in get_commands().items()
        if app in PACKAGES
    }
    yield "In a checkout, write `./sgm` for `sgm`."
    yield f"```text\n{cli.overview()}\n```"
    for name, parser in sorted(parsers.items()):
        yield f"## sgm {name}"
        yield f"```text\n{parser.format_help()}```"
        for verbs in re.findall(r"\{([\w,]+)\}\s+\.\.\.", parser.format_usage()):
            for verb in verbs.split(","):
                # Asking for its help is argparse's only public way to a subcommand.
                with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.suppress(SystemExit):
                    parser.parse_args([verb, "--help"])
                yield f"```text\n{printed.getvalue()}```"


def settings() -> Iterator[str]:
    sources = [
        path.read_text(encoding="utf-8")
        for folder in (*PACKAGES, "clients/python/sgm_client")
        for path in sorted((ROOT / folder).rglob("*.py"))
    ]
    yield (
        "Settings are environment variables. Commands find a running `sgm up` through `SGM_HOME`, so give them the "
        "same value. Each tenant also has [settings of its own](routes.md#patch-settings)."
    )
    yield table(("Variable", "Default", "Meaning"), describe_variables(sources))


def describe_variables(sources: Iterable[str]) -> list[tuple[str, str, str]]:
    """Each variable that the code names needs a comment of the form `# NAME: What it does.`"""
    named: set[str] = set()
    meanings: dict[str, str] = {}
    defaults: dict[str, str] = {}
    for source in sources:
        named.update(re.findall(rf'"({VARIABLE})"', source))
        defaults |= _defaults(ast.parse(source))
        comment = rf"# ({VARIABLE}(?:, {VARIABLE})*): (.*(?:\n *# (?!{VARIABLE}[:,]).*)*)"
        for names, text in re.findall(comment, source):
            meanings |= dict.fromkeys(names.split(", "), re.sub(r"\n *#", "", text))
    if missing := named - INTERNAL - meanings.keys():
        sys.exit(f"Add a comment `# NAME: What it does.` where the code reads {', '.join(sorted(missing))}.")
    if unread := meanings.keys() - named:
        sys.exit(f"The code describes {', '.join(sorted(unread))}, but does not read it.")
    return [(f"`{name}`", defaults.get(name, ""), meaning) for name, meaning in sorted(meanings.items())]


def _defaults(module: ast.Module) -> dict[str, str]:
    """From `read("NAME", default)` and `read("NAME") or default`, where the default is a constant."""
    constants = {ast.unparse(node.targets[0]): node.value for node in module.body if isinstance(node, ast.Assign)}
    defaults = {}
    for node in ast.walk(module):
        match node:
            case ast.Call(args=[_, default]) | ast.BoolOp(op=ast.Or(), values=[_, default]):
                name = re.match(rf"(?:os\.environ\.get|env\.\w+|_whole_number)\('({VARIABLE})'", ast.unparse(node))
                value = constants.get(ast.unparse(default), default)
                if name and isinstance(value, ast.Constant) and value.value:
                    defaults[name[1]] = f"`{value.value!s}`"
    return defaults


def metrics() -> Iterator[str]:
    source = (ROOT / "sgm_site/monitoring/metrics.py").read_text(encoding="utf-8")
    found = re.findall(r'(\w+)\(\s*"(sgm_\w+)",\s*"(.*?)"(?:,\s*\[(.*?)\])?', source)
    yield "[Operate a server](../guides/operate.md#watch-it) shows how to read these, and which deserve an alert."
    yield table(
        ("Metric", "Labels", "Meaning"),
        (
            (f"`{name}{'_total' * (kind == 'Counter')}`", labels.replace('"', "`"), text)
            for kind, name, text, labels in found
        ),
    )


def events() -> Iterator[str]:
    from orgtree.trail.vocabulary import ACTIONS

    yield "An [audit event](../guides/audit.md) has one of these as its `action`. Some are recorded only when denied."
    subjects = itertools.groupby(ACTIONS, lambda action: action.partition(".")[0])
    yield "\n".join(f"- {', '.join(f'`{action}`' for action in actions)}" for _, actions in subjects)


PAGES = {
    "routes.md": ("REST routes", routes),
    "tools.md": ("MCP tools", tools),
    "commands.md": ("Commands", commands),
    "settings.md": ("Settings", settings),
    "metrics.md": ("Metrics", metrics),
    "events.md": ("Audit actions", events),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing")
    check = parser.parse_args().check
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(SGM_HOME=home, DJANGO_SETTINGS_MODULE="sgm_site.settings", COLUMNS="116", NO_COLOR="1")
        django.setup()
        for name, (title, blocks) in PAGES.items():
            notice = "*`docs/generate.py` generates this page from the code. To change it, change the code.*"
            text = "\n\n".join(filter(None, [f"# {title}", notice, *blocks()])) + "\n"
            path = ROOT / "docs" / "reference" / name
            if not check:
                path.write_text(text, encoding="utf-8")
            elif path.read_text(encoding="utf-8").split() != text.split():  # each Python wraps help in its own way
                sys.exit(f"docs/reference/{name} is out of date. Run: .venv/bin/python docs/generate.py")


if __name__ == "__main__":
    main()

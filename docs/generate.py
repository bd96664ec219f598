"""Writes the two generated pages, settings.md and reference.md, into the folder that is given. `make docs` runs it."""

import json
import os
import re
import sys
from argparse import SUPPRESS, ArgumentParser, _SubParsersAction
from collections.abc import Iterable, Iterator
from itertools import starmap
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import django
from django.core.management import get_commands, load_command_class

from seizu.config import MODEL_STAGES, Config, Effort
from seizu.core import telemetry
from seizu.core.storable import Json

_OPENING = """\
# Settings

Seizu reads its settings once, at start-up, from environment variables and from a `.env` file in the working folder.
A variable wins over the file, and an empty value counts as unset. A bad value stops start-up with the setting's name.
A name that looks like a setting and is none gets a warning on standard error, with the nearest real name.
A budget or limit of 0 is off, unless its description says that 0 derives it.

```dotenv
# .env
CHAT_LLM_MODEL=anthropic/claude-sonnet-4-6
NEO4J_URI=bolt://localhost:7687
NEO4J_PASSWORD='quote a value that holds a # or a space'
```
"""
_MAIN = {
    "Server": """SEIZU_DATA_DIR SEIZU_PUBLIC_URL SEIZU_TRUSTED_PROXIES SEIZU_SECRET_KEY DATABASE_URL REDIS_URL
        SEIZU_LOG_LEVEL SEIZU_LOG_FORMAT""",
    "Graph": """NEO4J_URI NEO4J_USER NEO4J_PASSWORD NEO4J_DATABASE QUERY_TIMEOUT_SECONDS
        QUERY_VALIDATOR_ALLOWED_PROCEDURES GRAPH_SETTLE_SECONDS GRAPH_SENSITIVE_PROPERTIES""",
    "Model and budget": """CHAT_LLM_MODEL CHAT_LLM_API_KEY CHAT_LLM_BASE_URL CHAT_LLM_BASE_MODEL CHAT_LLM_PRICES
        CHAT_LLM_CONTEXT_WINDOW_TOKENS CHAT_LLM_ECONOMY_MODEL CHAT_RUN_COST_BUDGET_USD CHAT_RUN_TOKEN_BUDGET""",
    "Chat": """CHAT_ENABLED CHAT_ORCHESTRATOR_ENABLED CHAT_TURN_TIMEOUT_SECONDS CHAT_SESSION_REAP_ENABLED
        CHAT_SESSION_REAP_IDLE_SECONDS""",
    "Sandbox and web": "SANDBOX_ENABLED SANDBOX_BACKEND SANDBOX_API_KEY SANDBOX_DIR WEB_SEARXNG_URL WEB_ALLOWED_HOSTS",
    "MCP": "MCP_ENABLED MCP_ENABLED_BUILTINS MCP_CONFIRMATION_ELICITATION_MODE MCP_EXTERNAL_PROXIES",
    "Findings": "FINDINGS_RULES FINDINGS_HISTORY_DAYS",
    "Schedules and delivery": "CHAT_SCHEDULES_ENABLED SCHEDULED_QUERIES_ENABLED SMTP_URL SMTP_FROM STATSD_HOST",
    "Single sign-on": """OIDC_ISSUER OIDC_CLIENT_ID OIDC_CLIENT_SECRET OIDC_REQUIRED_CLAIMS RBAC_ROLE_CLAIM
        RBAC_DEFAULT_ROLE""",
    "Command line": "SEIZU_API_URL SEIZU_TOKEN",
    "Telemetry": "TELEMETRY_OTLP_ENDPOINT TELEMETRY_OTLP_HEADERS TELEMETRY_RECORD_CONTENT",
}
_STAGES = """
## A model for each stage

Set `CHAT_LLM_<STAGE>_MODEL` or `CHAT_LLM_<STAGE>_REASONING_EFFORT` to give one stage of a turn its own model or
reasoning level ({levels}).
Otherwise `WORKER_SUMMARY` and `SANDBOX` follow `WORKER`, and the rest follow the turn. The router's level is `none`.

| Stage | What it does |
|---|---|
"""
_ADVANCED = """
## Advanced settings

Most installs leave these alone.

| Setting | Default | Meaning |
|---|---|---|
"""


def _default(name: str) -> str:
    if name == "SEIZU_DATA_DIR":
        return "`seizu` in the user's data folder"
    value = Config.model_fields[name].get_default(call_default_factory=True)
    if isinstance(value, tuple | dict):
        value = ",".join(map(str, value))
    return "" if value in (None, "") else f"`{str(value).lower() if isinstance(value, bool) else value}`"


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return [f"`{choice}`" for choice in get_args(annotation)]
    return [choice for part in get_args(annotation) for choice in _choices(part)]


def _described_row(name: str) -> str:
    field = Config.model_fields[name]
    meaning = " ".join((field.description or "").split())
    if choices := _choices(field.annotation):
        meaning += f" One of {', '.join(choices)}."
    return f"| `{name}` | {_default(name)} | {meaning} |\n"


def settings_page() -> str:
    text, shown = _OPENING, set()
    for title, names in _MAIN.items():
        text += f"\n## {title}\n\n| Setting | Default | Meaning |\n|---|---|---|\n"
        text += "".join(map(_described_row, names.split()))
        shown.update(names.split())
    text += _STAGES.format(levels=", ".join(_choices(Effort)))
    for stage, job in MODEL_STAGES.items():
        text += f"| `{stage.upper()}` | It {job}. |\n"
        shown.update(f"CHAT_LLM_{stage.upper()}_{suffix}" for suffix in ("MODEL", "REASONING_EFFORT"))
    return text + _ADVANCED + "".join(_described_row(name) for name in Config.model_fields if name not in shown)


_REFERENCE = """\
# Reference

`make docs` writes this page from the code. It lists the [routes](#routes) and the [objects](#objects) in their answers,
the fields of each [resource](#resources), a profile's [policy](#policy), the built-in [tools](#tools), the
[permissions](#permissions), the [commands](#commands), the [masked properties](#masked-properties) and the names in
[telemetry](#telemetry). A `?` marks what may be left out.

## Routes

All are under `/api/v1`. [REST and seed files](rest.md) has examples and the conventions.
"""
_RESOURCES = """
## Resources

A resource's name is its section in a [seed file](rest.md#seed-and-export), and with hyphens its route. Each has the
routes that are shown here for `spaces`. They need the permission `NAME:read`, `NAME:write` or `NAME:delete`.

There are two exceptions. `plugins` go by the permissions of `skills`. `schedules`, which are scheduled chats, are under
`/chat`, need `chat:schedule`, and are in no seed file. The fields below are those of REST; a seed file writes
[reports](reports.md) and [plugins](skills.md#packages) as their pages show.
"""
_TOOLS = """
## Tools

`GET /tools` describes each. In chat the model also has `find_tools`, `load_skill`, `start_plan`, `update_plan` and
`get_usage`. With the [sandbox](skills.md#the-sandbox) on, holders of `sandbox:delegate` get `sandbox__run_python`,
`sandbox__run_bash`, `sandbox__read_file`, `sandbox__write_file`, `sandbox__list_files` and `sandbox__delegate`.
"""
_TELEMETRY = """
## Telemetry

A request's span has `http.request.method`, `http.route` and `http.response.status_code`. The spans of turns, steps,
model calls and tool calls have those of the following attributes that apply. Times are in seconds. An attribute that
holds text from a user, a model or the graph is set only with `TELEMETRY_RECORD_CONTENT` or `TELEMETRY_RECORD_PROMPTS`.

{attributes}
"""
_RESOURCE_OPERATIONS = (
    "list",
    "create",
    "get",
    "replace",
    "update",
    "delete",
    "list_versions",
    "get_version",
    "restore",
)
_EXAMPLE_RESOURCE = "spaces"
_ROUTE_COLUMNS = ("Route", "Takes", "Gives", "Does")
_BOUNDS = {
    "minimum": "at least {:,}",
    "exclusiveMinimum": "over {:,}",
    "maximum": "at most {:,}",
    "exclusiveMaximum": "under {:,}",
    "maxLength": "up to {:,} characters",
    "maxItems": "up to {:,} items",
    "maxProperties": "up to {:,} entries",
}
_LONGEST_DEFAULT = 80


def _table(columns: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |\n"

    columns = list(columns)
    return "\n" + line(columns) + "|" + "---|" * len(columns) + "\n" + "".join(map(line, rows))


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _field_names(schema: Json) -> list[str]:
    return [name if name in schema.get("required", ()) else f"{name}?" for name in schema.get("properties", ())]


def _body(document: Json, message: Json) -> Json:
    """Return the schema of a request's or a response's JSON body."""
    schema = message.get("content", {}).get("application/json", {}).get("schema", {})
    return document["components"]["schemas"].get(schema.get("$ref", "").rpartition("/")[2], schema)


def _route(document: Json, method: str, path: str, operation: Json) -> list[str]:
    query = [each for each in operation.get("parameters", ()) if each["in"] == "query"]
    body = _body(document, operation.get("requestBody", {}))
    takes = [each["name"] if each.get("required") else f"{each['name']}?" for each in query] + _field_names(body)
    successes = {status: answer for status, answer in operation["responses"].items() if status.startswith("2")}
    gives = dict.fromkeys(name for each in successes.values() for name in _body(document, each).get("properties", ()))
    described = {each["name"]: each for each in query} | body.get("properties", {})
    # drf-spectacular ends the description of a choice with a list of its values.
    meanings = {
        name: re.sub(r"(?m)^\* (`.*?`) - .*", r"\1", each.get("description", "")) for name, each in described.items()
    }
    notes = [f"`{name}`: {meaning}" for name, meaning in meanings.items() if meaning]
    does = " ".join([operation.get("description", ""), *notes])
    route = f"`{method.upper()} {path.removeprefix('/api/v1')}`"
    answer = "and the resource" if "updated_by" in gives else _names(gives)
    return [route, _names(takes), f"{', '.join(sorted(successes))} {answer}", does]


def _kind(field: Json) -> str:
    """Say in a few words which values a field takes."""
    if choices := field.get("anyOf") or field.get("oneOf"):
        return " or ".join(_kind(choice) for choice in choices if choice.get("type") != "null")
    if "$ref" in field:
        return f"*{field['$ref'].rpartition('/')[2]}*"
    if "enum" in field or "const" in field:
        return _names(field.get("enum") or [field["const"]])
    kind = field.get("type", "any")
    inner = field.get("items") or field.get("additionalProperties")
    if isinstance(inner, dict):
        kind = f"{'list' if kind == 'array' else 'map'} of {_kind(inner)}"
    bounds = [wording.format(field[key]) for key, wording in _BOUNDS.items() if key in field]
    return ", ".join([kind, *bounds])


def _fields(schema: Json) -> str:
    def row(name: str, field: Json) -> list[str]:
        value = field.get("default")
        default = "" if value in (None, "", []) or isinstance(value, dict) else json.dumps(value)
        shown = "Built in" if len(default) > _LONGEST_DEFAULT else default and f"`{default}`"
        return [f"`{name}`", _kind(field), shown, field.get("description", "")]

    rows = map(row, _field_names(schema), schema["properties"].values())
    return _table(("Field", "Type", "Default", "Meaning"), rows)


def _fields_with_parts(schema: Json) -> Iterator[str]:
    yield _fields(schema)
    for name, part in schema.get("$defs", {}).items():
        if "properties" in part:
            yield f"\n*{name}* has these fields.\n{_fields(part)}"


def _referred_to(document: Json, part: Any, found: Json) -> Json:
    """Add to `found` every named schema that this part of the document refers to, at any depth."""
    for name in re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(part)):
        if name not in found:
            found[name] = document["components"]["schemas"][name]
            _referred_to(document, found[name], found)
    return found


def _objects(document: Json, operations: Iterable[Json]) -> str:
    """List the objects inside these routes' answers, and the answers that have a field with a fixed set of values."""
    answers = [_body(document, answer) for each in operations for answer in each["responses"].values()]
    nested = _referred_to(
        document, [answer for answer in answers if "updated_by" not in answer.get("properties", ())], {}
    )
    answers_by_name = {name: each for name, each in document["components"]["schemas"].items() if each in answers}

    def values(field: Json) -> list[str]:
        name = field.get("$ref", "").rpartition("/")[2]
        return list(nested.get(name, {}).get("enum", ()))

    def described(name: str, field: Json) -> str:
        return f"`{name}` ({_names(values(field))})" if values(field) else f"`{name}`"

    with_choices = {
        name: each for name, each in answers_by_name.items() if any(map(values, each.get("properties", {}).values()))
    }
    rows = (
        [name.removesuffix("Shape"), ", ".join(starmap(described, schema["properties"].items()))]
        for name, schema in sorted((nested | with_choices).items())
        if "properties" in schema
    )
    return _table(("Object", "Fields"), rows)


def _command_rows(command: str, about: str, parser: ArgumentParser) -> Iterator[list[str]]:
    arguments = []
    for action in parser._actions:
        if isinstance(action, _SubParsersAction):
            for choice in action._choices_actions:
                yield from _command_rows(f"{command} {choice.dest}", choice.help or "", action.choices[choice.dest])
            return
        if action.help != SUPPRESS and action.dest != "help":
            name = action.option_strings[-1] if action.option_strings else action.dest.upper()
            meaning = " ".join(filter(None, [action.help, action.choices and f"({_names(action.choices)})"]))
            arguments.append(f"`{name}`: {meaning.removesuffix('.')}" if meaning else f"`{name}`")
    yield [f"`{command}`", about[:1].upper() + about[1:], "<br>".join(arguments)]


def _commands() -> str:
    from seizu.core.commands import SeizuCommand

    rows: list[list[str]] = []
    for name, app in sorted(get_commands().items()):
        if app.startswith(("seizu", "chat", "plugins", "profiles")):
            command = load_command_class(app, name)
            if isinstance(command, SeizuCommand):
                rows += _command_rows(f"seizu {name}", command.help, command.create_parser("seizu", name))
    return _table(("Command", "Does", "Takes"), rows)


def _telemetry() -> str:
    names = [value for name, value in vars(telemetry).items() if name.isupper()]
    attributes = sorted(name for name in names if isinstance(name, str) and "." in name)
    metrics = ([f"`{each.name}`", each.description] for each in names if isinstance(each, telemetry.Metric))
    return _TELEMETRY.format(attributes=_names(attributes)) + _table(("Metric", "Measures"), metrics)


def reference_page() -> str:
    # These need Django to be set up.
    from drf_spectacular.generators import SchemaGenerator

    from chat.schedules.chats import SCHEDULED_CHATS
    from plugins import registry
    from profiles.policy import Policy
    from seizu.accounts.roles import BUILT_IN_ROLES, PERMISSIONS
    from seizu.graph.masking import sensitive
    from seizu.resources.registry import resources

    document = SchemaGenerator().get_schema(public=True)
    routes = {
        operation["operationId"]: _route(document, method, path, operation)
        for path, operations in document["paths"].items()
        for method, operation in operations.items()
    }
    example = [routes[f"{_EXAMPLE_RESOURCE}_{name}"] for name in _RESOURCE_OPERATIONS]
    shared = {f"{each.name}_{name}" for each in resources() if each.has_routes for name in _RESOURCE_OPERATIONS}
    text = [_REFERENCE, _table(_ROUTE_COLUMNS, (route for name, route in routes.items() if name not in shared))]

    own = [each for path in document["paths"].values() for each in path.values() if each["operationId"] not in shared]
    text += [
        "\n## Objects\n\nThe answers above hold these objects. `GET /schema` gives their types.\n",
        _objects(document, own),
    ]

    text += [_RESOURCES, _table(_ROUTE_COLUMNS, example)]
    for resource in sorted([*resources(), SCHEDULED_CHATS], key=lambda each: each.name):
        facts = _names([resource.id_field, *resource.fact_types])
        text += [f"\n### {resource.name}\n\nBesides these fields, a `GET` gives {facts}.\n"]
        text += _fields_with_parts(resource.spec.model_json_schema())

    policy = Policy.model_json_schema()
    for name, value in Policy().model_dump().items():
        policy["properties"][name]["default"] = value
    text += ["\n## Policy\n\nThese are the keys of a model profile's `policy`. A limit of 0 is off.\n", _fields(policy)]

    tools = (
        [
            f"`{tool.name}`",
            _names(_field_names(tool.input_schema)),
            f"`{tool.permission}`",
            "Yes" if tool.may_ask else "",
        ]
        for tool in sorted(registry.built_in(), key=lambda tool: tool.name)
    )
    text += [_TOOLS, _table(("Tool", "Arguments", "Needs", "May ask"), tools)]

    granted: set[str] = set()
    roles = []
    for role, held in {**BUILT_IN_ROLES, "A superuser": PERMISSIONS}.items():
        roles.append([role, _names(sorted(held - granted))])
        granted |= held
    text += ["\n## Permissions\n\nEach role starts with those of the one before.\n", _table(("Role", "Adds"), roles)]
    text += ["\n## Commands\n\nDjango's own, such as `seizu changepassword`, work too.\n", _commands()]

    scoped = [f"{label}.{key}" for key, labels in sensitive().labels_by_key.items() for label in labels]
    masked = _names(sorted([*sensitive().everywhere, *scoped]))
    text += [f"\n## Masked properties\n\nIn `GRAPH_SENSITIVE_PROPERTIES`, `defaults` stands for {masked}.\n"]
    text += [_telemetry()]
    return "".join(text)


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "seizu.settings"
    django.setup()
    folder = Path(sys.argv[1])
    (folder / "settings.md").write_text(settings_page(), encoding="utf-8")
    (folder / "reference.md").write_text(reference_page(), encoding="utf-8")

"""Where the tools for reports differ from those that the resource's description gives."""

from dataclasses import replace

from plugins import registry
from plugins.builtin.resources import tools_of
from plugins.tool import Caller, Tool, arguments_schema
from seizu.core.db import in_db
from seizu.core.storable import Json
from seizu.reports.resource import REPORTS
from seizu.reports.running import run_panel

_FORMAT = """\
Create a report, private unless filed in a space, and give the user its url. config:
{rows: [{name, panels: [{type, caption, cypher, w?: 1-12, params?: [{name, value}], details_cypher?, threshold?}]}], \
queries?: {key: cypher}, inputs?: [{input_id, label, type: text|autocomplete, default?, cypher (autocomplete; returns \
value)}]}
A panel's cypher is read-only Cypher or a key of queries; $x is the param or input x. By type it returns: count, one \
row of total; progress, one row of numerator, denominator; bar and pie, rows of id, value; time, rows of time and \
numbers; table and vertical-table, any columns; graph, paths. Type markdown has `markdown` text instead. A count or \
table may have `rule`, an id from rules__search, instead of cypher. For exposure, readers, paths and admins give a \
count, table or graph `access` instead: an access__ tool's name without that prefix, with params as arguments. For the \
team's findings give a count or table `findings: list`. Check panels with reports__run_panel."""

_TEXT, _CONFIG = {"type": "string"}, {"type": "object"}
_CONTENT = {"config": _CONFIG, "comment": _TEXT}


async def _run_panel(caller: Caller, arguments: Json) -> Json:
    who = await in_db(caller.who)
    return await run_panel(who, limits=caller.limits, **arguments)


_derived = {tool.name: tool for tool in tools_of(REPORTS)}

# The first two replace the derived tools. Prose teaches the format in a fraction of its schema's tokens, and sharing
# has tools of its own.
registry.register(
    # It asks only when it files into a space. See `Reports.unasked_because`.
    replace(
        _derived["reports__create"],
        description=_FORMAT,
        input_schema=arguments_schema({"name": _TEXT}, _CONTENT | {"space_id": {"type": ["string", "null"]}}),
    ),
    replace(
        _derived["reports__create_version"],
        description="Save a new version of a report. A config, as in reports__create, replaces the whole old one.",
        input_schema=arguments_schema({"report_id": _TEXT}, {"name": _TEXT} | _CONTENT),
    ),
    Tool(
        "reports__run_panel",
        "Run the stored query of one panel of a report, and return the rows that it draws.",
        arguments_schema(
            {
                "report_id": _TEXT,
                "row": {"type": "integer", "description": "Counted from 0, as is `panel`."},
                "panel": {"type": "integer"},
            },
            {
                "inputs": {"type": "object", "description": "Values by input_id."},
                "details": {
                    "type": "boolean",
                    "description": "Run the panel's details_cypher instead.",
                    "default": False,
                },
            },
        ),
        "reports:read",
        _run_panel,
        read_only=True,
    ),
)

"""Who may use each route and tool. It is written out, and not read from the code that it checks.

`{name}` stands for the id of something that the owner has made; see `things.py`.
"""

from dataclasses import dataclass, replace
from enum import IntEnum

from tests.access.things import NEW


class Rank(IntEnum):
    ANYONE = 0
    SIGNED_IN = 1
    VIEWER = 2
    EDITOR = 3
    ADMIN = 4
    GRANTED = 5
    """It needs a permission that no built-in role has."""


ANYONE, SIGNED_IN, VIEWER, EDITOR, ADMIN, GRANTED = Rank
RUNS, ASKS = "runs", "asks"


@dataclass(frozen=True)
class Row:
    least: Rank
    """Below this, a route answers 401 or 403 and a tool `permission_denied`."""
    answer: int | str = 200
    body: dict | None = None
    private: bool = False
    """To anyone but the owner, an admin included, it is not found."""
    outsider: int | None = None
    """What an admin who is not the owner gets, if that differs."""


CYPHER = {"query": "RETURN 1"}
COUNT, EMPTY_REPORT = {"type": "count", "cypher": "RETURN 1"}, {"name": "Empty", "config": {}}
PANEL = {"row": 0, "panel": 0}
REPORT, SHARED_REPORT = {"report_id": "{report}"}, {"report_id": "{shared_report}"}
PLUGIN, SKILL = {"plugin_id": "{plugin}"}, {"plugin_id": "{plugin}", "skill_id": "{skill}"}
RENAMED = {"name": "Renamed {fresh}"}


def managed_routes(path, noun, *, read, write, private=False):
    one, new = f"{path}/{{{noun}}}", NEW[noun]
    return {
        f"GET {path}": Row(read),
        f"POST {path}": Row(write, 201, new),
        f"GET {one}": Row(read, private=private),
        f"PUT {one}": Row(write, 200, {name: value for name, value in new.items() if name != f"{noun}_id"}, private),
        f"PATCH {one}": Row(write, 200, RENAMED, private),
        f"DELETE {one}": Row(write, 204, private=private),
        f"GET {one}/versions": Row(read, private=private),
        f"GET {one}/versions/{{first}}": Row(read, private=private),
        f"POST {one}/versions/{{first}}/restore": Row(write, 200, {}, private),
    }


def schedule_routes():
    """An admin reads everyone's, and changes none."""
    one = "/chat/schedules/{scheduled_chat}"
    routes = managed_routes("/chat/schedules", "scheduled_chat", read=EDITOR, write=EDITOR) | {
        "POST /chat/schedules/preview": Row(EDITOR, 200, {"schedule": NEW["scheduled_chat"]["schedule"]}),
        "GET /chat/schedules/scans": Row(EDITOR),
        f"GET {one}/runs": Row(EDITOR),
        f"GET {one}/sessions": Row(EDITOR),
        f"POST {one}/run": Row(EDITOR, 202, {}),
    }
    changes = {route for route in routes if one in route and not route.startswith("GET")}
    return {route: replace(row, outsider=403) if route in changes else row for route, row in routes.items()}


def managed_tools(prefix, noun, *, write, private=False, update="update"):
    one = {f"{noun}_id": f"{{{noun}}}"}
    return {
        f"{prefix}__list": Row(VIEWER, RUNS),
        f"{prefix}__get": Row(VIEWER, RUNS, one, private),
        f"{prefix}__create": Row(write, ASKS, NEW[noun]),
        f"{prefix}__{update}": Row(write, ASKS, one | RENAMED, private),
        f"{prefix}__restore": Row(write, ASKS, one | {"version": 1}, private),
        f"{prefix}__delete": Row(write, ASKS, one, private),
    }


ROUTES = {
    "GET /config": Row(ANYONE),
    "GET /healthz": Row(ANYONE),
    "GET /readyz": Row(ANYONE),
    "GET /schema": Row(SIGNED_IN),
    "POST /mcp": Row(SIGNED_IN, 200, {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}),
    "GET /tools": Row(SIGNED_IN),
    "POST /tools/{toolset_tool}/call": Row(VIEWER, 200, {"arguments": {}}),
    "POST /query": Row(EDITOR, 200, CYPHER),
    "POST /query/validate": Row(EDITOR, 200, CYPHER),
    "GET /graph/names": Row(EDITOR),
    "GET /query-history": Row(EDITOR),
    "POST /query-history": Row(EDITOR, 204, CYPHER),
    "DELETE /query-history/{past_query}": Row(EDITOR, 204, private=True),
    "DELETE /query-history": Row(EDITOR, 204),
    "POST /graph/synced": Row(ADMIN, 200),
    "GET /confirmations": Row(SIGNED_IN),
    "GET /confirmations/{confirmation}": Row(SIGNED_IN, private=True),
    "POST /confirmations/{confirmation}/decision": Row(SIGNED_IN, 200, {"decision": "approved"}, private=True),
    "GET /chat/sessions": Row(VIEWER),
    "POST /chat/sessions": Row(VIEWER, 201, {}),
    "GET /chat/sessions/{thread}": Row(VIEWER, private=True),
    "PATCH /chat/sessions/{thread}": Row(VIEWER, 200, {"title": "Renamed"}, private=True),
    "DELETE /chat/sessions/{thread}": Row(VIEWER, 204, private=True),
    "PUT /chat/sessions/{answered_thread}/branch": Row(VIEWER, 204, {"turn_id": "{ended_turn}"}, private=True),
    "POST /chat/sessions/{thread}/copy": Row(VIEWER, 201, private=True),
    "GET /chat/sessions/{thread}/export": Row(VIEWER, private=True),
    "GET /chat/sessions/{thread}/share": Row(VIEWER, private=True),
    "PUT /chat/sessions/{answered_thread}/share": Row(VIEWER, 200, {"groups": ["seizu-admin"]}, private=True),
    "DELETE /chat/sessions/{thread}/share": Row(VIEWER, 204, private=True),
    "GET /chat/shares": Row(VIEWER),
    "GET /chat/shares/{share}": Row(VIEWER, private=True),
    "GET /chat/shares/{share}/history": Row(VIEWER, private=True),
    "GET /chat/suggestions": Row(VIEWER),
    "PUT /chat/turns/{ended_turn}/feedback": Row(VIEWER, 200, {"rating": "up"}, private=True),
    "DELETE /chat/turns/{ended_turn}/feedback": Row(VIEWER, 204, private=True),
    "GET /chat/watches": Row(VIEWER),
    "GET /chat/turns/{watched_turn}/watch": Row(VIEWER, private=True),
    "PUT /chat/turns/{watched_turn}/watch": Row(VIEWER, private=True),
    "DELETE /chat/turns/{watched_turn}/watch": Row(VIEWER, 204, private=True),
    "GET /chat/history?thread_id={thread}": Row(VIEWER, private=True),
    "GET /chat/threads/{thread}/turns/active": Row(VIEWER, 204, private=True),
    "POST /chat/threads/{thread}/compact": Row(VIEWER, private=True),
    "POST /chat/threads/{thread}/turns": Row(VIEWER, 201, {"idempotency_key": "{fresh}", "message": "Hi"}, True),
    "GET /chat/turns/{ended_turn}": Row(VIEWER, private=True),
    "GET /chat/turns/{ended_turn}/stream": Row(VIEWER, private=True),
    "POST /chat/turns/{ended_turn}/cancel": Row(VIEWER, 204, private=True),
    "POST /chat/turns/{ended_turn}/steer": Row(VIEWER, 409, {"message": "Hi"}, private=True),
    "POST /chat/files?name=a.json": Row(VIEWER, 201, {"a": 1}),
    "GET /chat/files/{file}": Row(VIEWER, private=True),
    "DELETE /chat/files/{file}": Row(VIEWER, 204, private=True),
    **schedule_routes(),
    "GET /connections": Row(VIEWER),
    "POST /connections/{proxy_name}/check": Row(VIEWER),
    "POST /connections/{proxy_name}/disconnect": Row(VIEWER),
    "GET /connections/{proxy_name}/tools": Row(VIEWER),
    "GET /elicitations": Row(VIEWER),
    "GET /elicitations/{elicitation}": Row(VIEWER, private=True),
    "POST /elicitations/{elicitation}/response": Row(VIEWER, 200, {"action": "decline"}, private=True),
    **managed_routes("/external-proxies", "external_proxy", read=ADMIN, write=ADMIN),
    "PATCH /external-proxies/{external_proxy}": Row(ADMIN, 200, {"description": "Changed"}),
    "GET /users": Row(VIEWER),
    "GET /model-choices": Row(VIEWER),
    "GET /skills": Row(VIEWER),
    "GET /plugins": Row(VIEWER),
    "POST /plugins": Row(ADMIN, 400, {"not": "an archive"}),
    "GET /plugins/{plugin}": Row(VIEWER),
    "PUT /plugins/{plugin}": Row(ADMIN, 400, {"digest": "of no package"}),
    "PATCH /plugins/{plugin}": Row(ADMIN, 200, {"enabled": False}),
    "DELETE /plugins/{plugin}": Row(ADMIN, 204),
    "GET /plugins/{plugin}/versions": Row(VIEWER),
    "GET /plugins/{plugin}/versions/{first}": Row(VIEWER),
    "GET /plugins/{plugin}/versions/{first}/download": Row(VIEWER),
    "POST /plugins/{plugin}/versions/{first}/restore": Row(ADMIN, 200, {}),
    "POST /plugins/{plugin}/purge": Row(ADMIN),
    "POST /seed": Row(ADMIN, 200, {"yaml": "spaces: []"}),
    "GET /export": Row(ADMIN),
    "GET /plugins/{plugin}/skills/{skill}": Row(VIEWER),
    "PUT /plugins/{plugin}/skills/{skill}": Row(ADMIN, 200, {"enabled": False}),
    **managed_routes("/roles", "role", read=VIEWER, write=ADMIN),
    **managed_routes("/graph-notes", "graph_note", read=VIEWER, write=ADMIN),
    **managed_routes("/query-examples", "query_example", read=VIEWER, write=ADMIN),
    "POST /query-example-proposals": Row(EDITOR, 201, RENAMED | {"cypher": "RETURN 1"}),
    **managed_routes("/toolsets", "toolset", read=VIEWER, write=ADMIN),
    **managed_routes("/scheduled-queries", "scheduled_query", read=VIEWER, write=ADMIN),
    **managed_routes("/destinations", "destination", read=EDITOR, write=ADMIN),
    "POST /destinations/{destination}/test": Row(ADMIN, 202, {}),
    "POST /scheduled-queries/{scheduled_query}/run": Row(ADMIN, 202, {}),
    "GET /scheduled-queries/{scheduled_query}/runs": Row(ADMIN),
    "GET /scheduled-queries/{scheduled_query}/runs/{query_run}": Row(ADMIN),
    "GET /scheduled-queries/{scheduled_query}/findings": Row(ADMIN),
    **managed_routes("/workflows", "workflow", read=VIEWER, write=ADMIN),
    "POST /workflows/{workflow}/run": Row(ADMIN, 202, {}),
    "GET /workflows/{workflow}/runs": Row(EDITOR),
    "GET /workflows/{workflow}/runs/{workflow_run}": Row(EDITOR),
    "GET /deliveries/failed": Row(EDITOR),
    "POST /deliveries/{failed_delivery}/retry": Row(EDITOR, 202),
    "POST /deliveries/{failed_delivery}/dismiss": Row(EDITOR, 204),
    "GET /spaces/{space}/subspaces": Row(VIEWER),
    "GET /findings": Row(EDITOR),
    "PATCH /findings": Row(EDITOR, 200, {"matching": {"q": "nothing"}, "note": "Seen."}),
    "GET /findings/fixes": Row(EDITOR),
    "GET /findings/trend": Row(EDITOR),
    "GET /findings/export": Row(EDITOR),
    "GET /findings/{finding}": Row(EDITOR),
    "PATCH /findings/{finding}": Row(EDITOR, 200, {"note": "Seen."}),
    **managed_routes("/model-profiles", "model_profile", read=ADMIN, write=ADMIN),
    "POST /model-profiles/{model_profile}/test": Row(ADMIN, 200, {}),
    **managed_routes("/spaces", "space", read=VIEWER, write=EDITOR),
    **managed_routes("/reports", "report", read=VIEWER, write=EDITOR, private=True),
    "POST /reports/check": Row(EDITOR, 200, {"yaml": "rows: []"}),
    "POST /reports/preview": Row(EDITOR, 200, {"config": {"rows": [{"panels": [COUNT]}]}}),
    "POST /reports/{report}/join": Row(EDITOR, 200, {"base": EMPTY_REPORT, "mine": EMPTY_REPORT}, private=True),
    "GET /reports/{shared_report}": Row(VIEWER),
    "POST /reports/{shared_report}/run_panel": Row(VIEWER, 200, PANEL),
    "POST /reports/{shared_report}/set_dashboard": Row(EDITOR, 200, {}),
    "POST /reports/{report}/run_panel": Row(VIEWER, 200, PANEL, private=True),
    "POST /reports/{report}/options": Row(VIEWER, 200, {"input_id": "word"}, private=True),
    "POST /reports/{report}/clone": Row(EDITOR, 201, {}, private=True),
    "POST /reports/{report}/publish": Row(EDITOR, 200, {}, private=True),
    "POST /reports/{report}/pin": Row(EDITOR, 200, {}, private=True),
    "POST /reports/{report}/move": Row(EDITOR, 200, {"space_id": "{space}"}, private=True),
}

TOOLS = {
    "graph__query": Row(EDITOR, RUNS, CYPHER),
    "graph__explain": Row(EDITOR, RUNS, CYPHER),
    "graph__validate_query": Row(EDITOR, RUNS, CYPHER),
    "graph__schema": Row(EDITOR, RUNS),
    "graph__coverage": Row(EDITOR, RUNS),
    "graph__changes": Row(EDITOR, RUNS),
    "findings__list": Row(EDITOR, RUNS),
    "findings__get": Row(EDITOR, RUNS, {"finding_id": "{finding}"}),
    "findings__update": Row(EDITOR, ASKS, {"finding_id": "{finding}", "note": "Seen."}),
    "web__search": Row(GRANTED, RUNS),
    "web__fetch": Row(GRANTED, ASKS),
    "access__exposed": Row(EDITOR, RUNS),
    "access__who_can": Row(EDITOR, RUNS, {"resource": "tidewater-production-customer-records"}),
    "access__reach": Row(EDITOR, RUNS, {"source": "internet"}),
    "access__admins": Row(EDITOR, RUNS),
    "access__paths": Row(EDITOR, RUNS),
    "access__fixes": Row(EDITOR, RUNS),
    "rules__search": Row(EDITOR, RUNS, {"query": "{rule}"}),
    "rules__run": Row(EDITOR, RUNS, {"rule_id": "{rule}"}),
    "users__list": Row(VIEWER, RUNS),
    "{toolset_tool}": Row(VIEWER, RUNS),
    "skills__list": Row(VIEWER, RUNS),
    "skills__get": Row(VIEWER, RUNS, SKILL),
    "skills__preview": Row(VIEWER, RUNS, SKILL),
    "skills__compare": Row(VIEWER, RUNS, PLUGIN | {"since": 1}),
    "skills__create": Row(ADMIN, ASKS, PLUGIN | {"name": "new", "description": "New.", "body": "New."}),
    "skills__update": Row(ADMIN, ASKS, SKILL | {"body": "Changed."}),
    "skills__set_enabled": Row(ADMIN, ASKS, SKILL | {"enabled": False}),
    "skills__restore": Row(ADMIN, ASKS, PLUGIN | {"revision": 1}),
    "skills__delete": Row(ADMIN, ASKS, SKILL),
    **managed_tools("roles", "role", write=ADMIN),
    **managed_tools("toolsets", "toolset", write=ADMIN),
    **managed_tools("scheduled_queries", "scheduled_query", write=ADMIN),
    **managed_tools("destinations", "destination", write=ADMIN),
    "destinations__list": Row(EDITOR, RUNS),
    "destinations__get": Row(EDITOR, RUNS, {"destination_id": "{destination}"}),
    "destinations__test": Row(ADMIN, ASKS, {"destination_id": "{destination}"}),
    "scheduled_queries__run": Row(ADMIN, ASKS, {"scheduled_query_id": "{scheduled_query}"}),
    **managed_tools("spaces", "space", write=EDITOR),
    **managed_tools("reports", "report", write=EDITOR, private=True, update="create_version"),
    "reports__create": Row(EDITOR, RUNS, NEW["report"]),
    "reports__create in a space": Row(EDITOR, ASKS, NEW["report"] | {"space_id": "{space}"}),
    "reports__run_panel": Row(VIEWER, RUNS, REPORT | PANEL, private=True),
    "reports__clone": Row(EDITOR, ASKS, REPORT, private=True),
    "reports__publish": Row(EDITOR, ASKS, REPORT, private=True),
    "reports__pin": Row(EDITOR, ASKS, REPORT, private=True),
    "reports__move": Row(EDITOR, ASKS, REPORT | {"space_id": "{space}"}, private=True),
    "reports__set_dashboard": Row(EDITOR, ASKS, SHARED_REPORT),
}

# These work only in a chat turn, on its own files, and are never offered over MCP.
CHAT_TOOLS = {"attachments__read": Row(VIEWER, "chat_only")}

# These exist only while the sandbox is on, and never over MCP.
SANDBOX_TOOLS = {
    "sandbox__write_file": Row(EDITOR, RUNS, {"path": "a", "content": "a"}),
    "sandbox__read_file": Row(EDITOR, RUNS, {"path": "a"}),
    "sandbox__list_files": Row(EDITOR, RUNS),
    "sandbox__run_python": Row(EDITOR, RUNS, {"code": "1"}),
    "sandbox__run_bash": Row(EDITOR, RUNS, {"command": "true"}),
    "sandbox__delegate": Row(EDITOR, "chat_only", {"task": "Count"}),
}

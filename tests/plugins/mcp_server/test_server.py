import asyncio
import json
import subprocess
import sys

import httpx
import pytest

from seizu.accounts.audit import OPERATOR
from seizu.accounts.models import ApiToken, AuditEvent
from seizu.accounts.tokens import revoke_token
from tests.support.client import Person, error_of
from tests.support.mcp import LEGACY, MODERN, McpClient, code_of
from tests.support.settings import CLEAN_ENVIRONMENT

either_protocol = pytest.mark.parametrize("protocol", [MODERN, LEGACY])
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


def ping(person, **headers):
    return person.post("/mcp", json=PING, headers={"Accept": "application/json, text/event-stream", **headers})


@pytest.mark.parametrize(("protocol", "agreed"), [("auto", MODERN), (MODERN, MODERN), (LEGACY, "2025-11-25")])
def test_a_client_queries_the_graph_and_is_audited(alice, protocol, agreed):
    async def query(client):
        return client.protocol_version, await client.call_tool("graph__query", {"query": "RETURN 1 AS one"})

    client = McpClient(alice, protocol)
    version, result = client.use(query)
    assert (version, result.is_error, result.structured_content["rows"]) == (agreed, False, [{"one": 1}])
    assert json.loads(result.content[0].text) == result.structured_content
    row = AuditEvent.objects.get(action="tool.call")
    assert (row.username, row.source, row.target, row.outcome) == ("alice", "mcp", "graph__query", "ok")
    assert (row.session_id, row.details["arguments"]) == (f"token:{client.token[:12]}", {"query": "RETURN 1 AS one"})


@either_protocol
def test_each_caller_sees_only_their_tools_and_hiding_is_not_the_check(alice, viewer, probes, protocol):
    tools, client = McpClient(alice, protocol).tools(), McpClient(viewer, protocol)
    assert list(tools) == sorted(tools)
    hints = [tools[name].annotations for name in ("graph__query", "probe__guarded")]
    assert [(hint.read_only_hint, hint.destructive_hint) for hint in hints] == [(True, False), (False, True)]
    assert "graph__query" not in client.tools()
    assert code_of(client.call("graph__query", query="RETURN 1")) == "permission_denied"


@either_protocol
def test_mistakes_come_back_as_results_that_say_what_to_fix(alice, protocol):
    client = McpClient(alice, protocol)
    assert code_of(client.call("nothing")) == "unknown_tool"
    wrong = client.call("graph__query", query=1)
    assert code_of(wrong) == "invalid_arguments"
    assert "query: 1 is not of type 'string'" in wrong.content[0].text
    assert client.call("graph__query", query="CREATE (n)").is_error


@either_protocol
def test_a_result_of_several_megabytes_arrives_whole(alice, protocol):
    query = "UNWIND range(1, 300) AS n RETURN n, $text AS text"
    result = McpClient(alice, protocol).call("graph__query", query=query, params={"text": "x" * 10_000})
    assert len(result.structured_content["rows"]) == 300


def test_concurrent_callers_keep_their_identities(alice, viewer):
    def burst(client):
        return asyncio.gather(*(client.call_tool("graph__query", {"query": "RETURN 1"}) for _ in range(10)))

    async def both(client):
        return await asyncio.gather(burst(client), asyncio.to_thread(other.use, burst))

    other = McpClient(viewer)
    editors, viewers = McpClient(alice).use(both)
    assert [result.is_error for result in editors + viewers] == [False] * 10 + [True] * 10


def test_a_call_is_held_to_the_request_time_limit(alice, probes, model, configure):
    configure(API_REQUEST_TIMEOUT=0.000001)
    assert code_of(McpClient(alice).call("probe__read", key="a")) == "request_timeout"


def test_it_needs_a_live_token(alice, site):
    assert ping(alice).json() == {"jsonrpc": "2.0", "id": 1, "result": {}}
    with Person(site) as nobody:
        refused = ping(nobody)
    assert (refused.status_code, refused.headers["WWW-Authenticate"].split()[0]) == (401, "Bearer")
    revoke_token(OPERATOR, ApiToken.objects.get(user=alice.user))
    assert ping(alice).status_code == 401


def test_other_origins_and_hosts_are_refused(alice, site):
    assert ping(alice, Origin=site).status_code == 200
    for origin in ("https://elsewhere.example", "http://127.0.0.1:1", "null"):
        assert error_of(ping(alice, Origin=origin)) == (403, "bad_origin")
    assert error_of(ping(alice, Host="elsewhere.example", Origin="http://elsewhere.example")) == (421, "bad_host")


def test_the_connection_is_kept_between_requests(alice):
    def local_address(response: httpx.Response):
        return response.extensions["network_stream"].get_extra_info("client_addr")

    assert len({local_address(ping(alice)) for _ in range(3)}) == 1


def test_starting_the_server_does_not_import_the_sdk(tmp_path):
    program = "import sys, seizu.asgi; sys.exit('mcp' in sys.modules)"
    environment = CLEAN_ENVIRONMENT | {"SEIZU_DATA_DIR": str(tmp_path)}
    assert subprocess.run([sys.executable, "-c", program], env=environment, cwd=tmp_path).returncode == 0

"""A pytest plugin for a second pass in cluster mode: it keeps only the tests that the mode could change.

Those are the ones that use the test process's database, and those marked `follows_mode`. The tests listed here use
the database only to get in. So do those on Neo4j, and tests/chat/test_processes.py runs it with a cluster.
"""

_RUN_ONCE = (
    "tests/browser/",
    "tests/docs/",
    "tests/seizu/graph/",
    "tests/chat/agent/test_history.py",
    "tests/chat/agent/test_context.py",
    "tests/chat/checks/test_answers.py",
    "tests/chat/web/test_ai_sdk.py",
    "tests/plugins/external/test_client.py",
    "tests/plugins/mcp_server/test_conformance.py",
    "tests/plugins/sandbox/test_choosing.py",
    "tests/plugins/sandbox/test_every_backend.py",
    "tests/plugins/sandbox/test_isolation.py",
    "tests/profiles/test_client.py",
    "tests/profiles/test_stream.py",
    "tests/profiles/test_request.py",
)
# These do use the database, but they are slow, and a neighbour that does run makes the same kinds of query.
_LEFT_TO_A_NEIGHBOUR = (
    *(
        f"tests/access/test_table.py::test_{door}[{who}"
        for door in ("routes", "tools")
        for who in ("no ", "mcp", "viewer", "editor")
    ),
    "tests/chat/agent/plan/test_planner.py",
    "tests/chat/agent/test_compaction.py::test_200_turns",
    "tests/chat/evaluation/",
    "tests/plugins/external/test_identity.py",
    "tests/plugins/external/test_tools.py",
    "tests/seizu/exposure/test_answers.py",
    "tests/seizu/exposure/test_estates.py",
    "tests/seizu/exposure/test_tables.py",
    "tests/seizu/findings/test_evidence.py",
)


def _depends_on_the_mode(item):
    if "neo4j" in item.fixturenames or "[neo4j" in item.nodeid:
        return False
    uses_database = "_database" in item.fixturenames and not item.nodeid.startswith(_RUN_ONCE + _LEFT_TO_A_NEIGHBOUR)
    return uses_database or item.get_closest_marker("follows_mode") is not None


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not _depends_on_the_mode(item)])
    items[:] = filter(_depends_on_the_mode, items)

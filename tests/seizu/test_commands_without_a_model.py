"""LiteLLM takes seconds to import, so a command that asks no model must not load it, whatever model is set."""

import json
import subprocess
import sys

from django.core.management import get_commands

from tests.support.cartography import install_in
from tests.support.graph import as_export, node
from tests.support.packages import plugin, written
from tests.support.settings import CLEAN_ENVIRONMENT

ASK_A_MODEL = {"ask", "eval", "plan", "worker"}
NEVER_END = {"serve", "beat"}  # tests/browser/test_deployed.py holds these to it.
NEEDS_A_SERVER = {"login"}
COMMANDS = [
    "adduser dana --role seizu-admin",
    "token dana",
    "signin dana",
    "graph import graph.json",
    "cartography import --python cartography",
    *("plugin validate acme", "plugin install acme", "plugin list", "plugin disable acme", "plugin enable acme"),
    "seed seed.yaml",
    "export",
    "logout --api-url http://127.0.0.1:8000",  # With no login, it sends nothing.
    "backup backup.tar.gz",
    "restore --help",  # It needs an empty data folder.
    "audit",
    "archive",
    "retention --dry-run",
    "doctor database redis worker beat graph sandbox proxies oidc",
    *("check", "migrate", "help"),
]
PROGRAM = """
import json, sys
from seizu.cli import main

for command in json.loads(sys.argv[1]):
    sys.argv[1:] = command.split()
    try:
        main()
    except SystemExit as end:
        assert end.code == 0, end.code
    assert "litellm" not in sys.modules, command
print("all ran")
"""
SEED = """
model_profiles:
  fast:
    name: Fast
    model: anthropic/claude-haiku-4-5
"""


def test_no_command_that_needs_no_model_imports_litellm(tmp_path):
    ours = {
        name for name, app in get_commands().items() if app.split(".")[0] in ("seizu", "chat", "plugins", "profiles")
    }
    assert ours - {command.split()[0] for command in COMMANDS} == ASK_A_MODEL | NEVER_END | NEEDS_A_SERVER
    install_in(tmp_path / "cartography")
    written(tmp_path / "acme", plugin())
    written(tmp_path, {"graph.json": as_export(node(1, "AWSAccount", id="own")), "seed.yaml": SEED})
    settings = {"SEIZU_DATA_DIR": str(tmp_path / "data"), "CHAT_LLM_MODEL": "anthropic/claude-sonnet-4-6"}
    settings |= {"SEIZU_REQUEST_ARCHIVE_SECONDS": "60", "XDG_CONFIG_HOME": str(tmp_path / "config")}

    command = [sys.executable, "-c", PROGRAM, json.dumps(COMMANDS)]
    ran = subprocess.run(command, env=CLEAN_ENVIRONMENT | settings, cwd=tmp_path, capture_output=True, text=True)

    assert ran.stdout.endswith("all ran\n"), ran.stderr

"""The wheel, in empty environments outside the checkout. `make test-wheel` runs this; `make test` does not."""

import ast
import importlib.metadata
import os
import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.deployment import ROOT, Deployment
from tests.support.model import call, say, text_of
from tests.support.visitor import signed_in_by_the_printed_link

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGES = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
# Those that come with a declared package, as its extra or its own part.
PARTS = {"psycopg-pool": "psycopg", "pydantic-monty-client": "pydantic-monty"}


def uv(*arguments):
    ran = subprocess.run([sys.executable, "-m", "uv", "--system-certs", *arguments], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout.strip()


def find_python(wanted):
    """uv looks among its own and on PATH, where pyenv's shims work only for the selected version."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    path = os.pathsep.join([*map(str, sorted(pyenv.glob("versions/3.1*/bin"), reverse=True)), os.environ["PATH"]])
    command = [sys.executable, "-m", "uv", "python", "find", "--system", "--no-project", wanted]
    found = subprocess.run(command, env=os.environ | {"PATH": path}, capture_output=True, text=True).stdout.strip()
    return found or pytest.fail(f"needs Python {wanted} on PATH, from pyenv, or from `uv python install`")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the sdist, which is thus shown to be whole."""
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--python", sys.executable, "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def test_it_holds_every_file_of_the_product_and_no_other(wheel):
    places = {name: name for name in PACKAGES} | {"templates": "seizu/templates", "static": "seizu/static"}
    expected = {
        f"{place}/{file.relative_to(ROOT / source).as_posix()}"
        for source, place in places.items()
        for file in (ROOT / source).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


def imported_by(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module


def test_every_package_that_it_imports_is_declared(wheel):
    with zipfile.ZipFile(wheel) as archive:
        sources = [archive.read(name) for name in archive.namelist() if name.endswith(".py")]
    modules = {name.partition(".")[0] for source in sources for name in imported_by(source)}
    required = PROJECT["project"]["dependencies"] + PROJECT["project"]["optional-dependencies"]["e2b"]
    declared = {canonicalize_name(Requirement(each).name) for each in required}
    providers = importlib.metadata.packages_distributions()
    assert [
        module
        for module in modules - sys.stdlib_module_names - set(PACKAGES)
        if not declared & {PARTS.get(name, name) for name in map(canonicalize_name, providers[module])}
    ] == []


def assets_of(page):
    found = re.findall(r'(?:src|href)="(/static/[^"]+)"', page.text)
    assert found, page.text
    return found


@pytest.mark.parametrize("python", ["3.11", ">=3.12"])
def test_it_serves_pages_and_answers_from_the_demo_graph_with_a_shipped_skill(wheel, python, tmp_path, model):
    environment = tmp_path / "environment"
    uv("venv", "--python", find_python(python), environment)
    uv("pip", "install", "--python", environment, "--constraint", ROOT / "constraints.txt", wheel)

    with Deployment(tmp_path, model=model, program=environment / "bin/seizu", PYTHONPATH="") as seizu:
        admin, first = signed_in_by_the_printed_link(seizu.start())
        pages = [first, *map(admin.open, ["/app/chat", "/app/reports", "/admin/accounts/user/"])]
        assets = {path for page in pages for path in assets_of(page.raise_for_status())}
        assert "/static/admin/css/base.css" in assets
        assert {path for path in assets if admin.open(path).status_code != 200} == set()

        model.script(
            call("load_skill", name="internet-exposure"),
            call("graph__query", query="MATCH (n:AWSAccount {inscope: true}) RETURN count(n) AS accounts"),
            say("Four."),
        )
        answer = admin.ask("How many accounts are there?")
        _, rows = answer.of("tool-output-available")
        assert "access__exposed" in text_of(model.requests[1]["messages"][-1])
        assert (answer.text, answer.finish["outcome"]) == ("Four.", "success")
        assert rows["output"]["rows"] == [{"accounts": 4}]
        assert "Traceback" not in seizu.web.output()

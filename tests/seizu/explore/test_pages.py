import re
from urllib.parse import parse_qs, urlsplit

import pytest

from seizu.accounts.models import AuditEvent
from tests.support.aws_graph import WORLD, Graph, reading
from tests.support.graph import node
from tests.support.visitor import Visitor

ODD = '<img src=x> (a+b) "é"'


@pytest.fixture
def visit(site):
    with Visitor(site) as visitor:

        def as_user(person):
            visitor.sign_in_as(person.user)
            visitor.headers["X-CSRFToken"] = visitor.cookies["csrftoken"]
            return visitor

        yield as_user


@pytest.fixture
def estate(import_graph):
    """`web` has two open ports, and its role reads `records` both itself and through `spare`."""
    prod = Graph().account("prod", "111111111111")
    prod.bucket("records")
    role = prod.role("app", "ec2", reading("records"))
    prod.role("spare", role, reading("records"))
    prod.instance("web", (22, WORLD), (8080, WORLD), role=role)
    import_graph([*prod.graph.entries, node("team", "GitHubTeam", id=7, name=ODD, env_vars="hunter2")])


def test_a_fix_cuts_a_step_only_with_its_other_causes_and_says_what_way_remains(estate, visit, alice):
    visitor = visit(alice)
    (row,) = alice.post("/tools/access__paths/call", json={"arguments": {}}).json()["result"]["rows"]
    ids = ["internet", *(step["to_id"] for step in row["steps"])]
    path = [[ids[n], step["how"], step["to_id"]] for n, step in enumerate(row["steps"])]

    def tried(*without, paths=(path,)):
        return visitor.post(f"{visitor.address}/app/explore/fixes", json={"paths": paths, "without": without})

    def fix(words):
        return next(it["id"] for it in tried().json()["fixes"] if words in it["change"])

    def outcome(*without, **more):
        answer = tried(*without, **more).json()
        return answer["cut"], answer["other_ways"]

    assert outcome(fix("tcp/22")) == ([], [])
    assert outcome(fix("tcp/22"), fix("tcp/8080")) == ([path[0]], [])
    remains = "A likely way to records would remain: internet → web → app → spare → records."
    assert outcome(row["steps"][-1]["fix"]) == ([path[-1]], [remains])
    assert outcome(fix("tcp/22"), paths=[[["internet", "connects", "i-gone"], ["i-gone", "reads", "x"]]]) == ([], [])
    assert [tried(paths=paths).status_code for paths in ([[]], [path] * 201, "text")] == [400] * 3


def test_a_search_finds_assets_and_other_nodes_and_keeps_text_as_text(estate, visit, alice, viewer):
    visitor = visit(alice)

    def found(text):
        return parse_qs(urlsplit(visitor.open("/app/explore", params={"q": text}).headers["location"]).query)["id"]

    role = "arn:aws:iam::111111111111:role/spare"
    assert [found(text) for text in (" SPARE ", role, "s3://records/", ODD)] == [[role], [role], ["records"], ["7"]]
    assert re.findall(r"label=(\w+)", visitor.open("/app/explore", params={"q": '(A+b) "'}).text) == ["GitHubTeam"]
    assert "Nothing in the graph is called that" in visitor.open("/app/explore", params={"q": "no\0such.*"}).text
    assert visitor.open("/app/explore", params={"q": "x" * 2049}).status_code == 400

    team = visitor.open("/app/explore/asset?id=7").text
    assert ("&lt;img src=x&gt;" in team, "<img src=x" in team, "hunter2" in team) == (True, False, False)
    assert "the internet has a path to it" in visitor.open("/app/explore/asset?id=records").text
    assert "web is open to the internet" in visitor.open("/app/explore/asset?id=111111111111").text
    assert visitor.open("/app/explore/asset", params={"id": "7", "label": "a`) RETURN 1"}).status_code == 404
    assert AuditEvent.objects.filter(username="alice", action="graph.explore", target="records").count() == 1

    visitor.cookies.clear()
    visit(viewer)
    pages = [visitor.open(f"/app/explore{rest}") for rest in ("", "/asset?id=records")]
    pages += [visitor.post(f"{visitor.address}/app/explore/{name}", json={}) for name in ("steps", "fixes")]
    assert [page.status_code for page in pages] == [403] * 4

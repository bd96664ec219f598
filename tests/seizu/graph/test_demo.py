"""The demo graph: its likeness to one that Cartography wrote, and a query for each finding that is planted in it."""

import hashlib
import json
import re

import pytest

from plugins.skills.package import SHIPPED_FOLDER
from seizu.graph.demo.company import demo_graph
from tests.support import estate
from tests.support.graph import column, query, records_in

FINDINGS = {
    "a GitHub admin without 2FA": (
        "MATCH (u:GitHubUser {has_2fa_enabled: false})-[:ADMIN_OF]->() RETURN u.username",
        [["tidewater-release-bot"]],
    ),
    "a critical CVE in several repositories": (
        "MATCH (:CVEMetadata {base_severity: 'CRITICAL', is_kev: true})-[:ENRICHES]->"
        "(a:GitHubDependabotAlert {state: 'open'})-[:FOUND_IN]->(r) RETURN a.cve_id, r.name",
        [["CVE-2021-44228", f"{service}-api"] for service in ("billing", "booking", "customs", "partner")],
    ),
    "a repository that can assume a production role": (
        "MATCH (r:GitHubRepository)-[:ASSUMED_ROLE_WITH_WEB_IDENTITY]->(role)<-[:RESOURCE]-"
        "(:AWSAccount {name: 'production'}) RETURN r.name, r.private, role.name",
        [["deploy-scripts", False, "github-deploy"]],
    ),
    "people who reach a database through Okta and a chain of roles": (
        "MATCH (u:OktaUser)-[:CAN_ASSUME_IDENTITY]->()<-[:ALLOWED_BY]-()-[:STS_ASSUMEROLE_ALLOW]->(r)"
        "-[grant:CAN_ADMINISTER]->(d) RETURN u.login, r.name, grant.has_condition, d.db_instance_identifier",
        [["ops-01@tidewater.example", "ledger-admin", True, "ledger-db"]],
    ),
    "running containers with a critical CVE": (
        "MATCH (:TrivyImageFinding {cve_id: 'CVE-2021-44228'})-[:AFFECTS]->(:Image)<-[:RESOLVED_IMAGE]-(c:Container) "
        "WHERE c.last_status = 'RUNNING' OR c.status_state = 'running' RETURN c.name",
        [["billing"], ["notify"]],
    ),
}


@pytest.mark.parametrize("finding", FINDINGS)
def test_a_query_finds_the_planted_finding_and_no_more(alice, backend, finding):
    cypher, expected = FINDINGS[finding]
    result = query(alice, cypher)
    assert sorted([row[name] for name in result["columns"]] for row in result["rows"]) == expected
    assert result["warnings"] == []


# The estate of the real graph has nothing that would show these. Each is in Cartography's models.
NOT_IN_THE_ESTATE = {
    "AWSAccountAccessKey.lastuseddate_dt",
    "AWSECSContainer.image_digest",
    "AWSPolicyStatement.condition",
    "AWSUser.passwordlastused_dt",
    "CAN_ADMINISTER.conditions",
}
QUIRKS = {
    "a policy that is public leaves no anonymous_access": (
        "(n:AWSS3Bucket {_ont_public: true, restrict_public_buckets: false}) WHERE n.anonymous_access IS NULL"
    ),
    "an ACL that is public leaves _ont_public false": "(n:AWSS3Bucket {anonymous_access: true, _ont_public: false})",
    "a bucket that is blocked is _ont_public": "(n:AWSS3Bucket {_ont_public: true, restrict_public_buckets: true})",
    "an instance without a route is exposed_internet": (
        "(n:AWSEC2Instance {exposed_internet_type: ['direct']})-[:PART_OF_SUBNET]->(s) "
        "WHERE NOT ()-[:ASSOCIATED_SUBNET]->(s)"
    ),
    "an IPv6 rule has no source": (
        "(n:AWSIpPermissionInbound)-->(g) WHERE NOT (:AWSIpRange)-->(n) AND NOT (g)-[:ALLOWS_TRAFFIC_FROM]->()"
    ),
    "a role has no trust link": "(n:AWSRole) WHERE NOT (n)-[:TRUSTS_AWS_PRINCIPAL]->()",
    "a trust of :root draws no edge": (
        "(n:AWSRole)-->(:AWSRootPrincipal), (s:AWSPolicyStatement) "
        "WHERE n.arn IN s.resource AND NOT ()-[:STS_ASSUMEROLE_ALLOW]->(n)"
    ),
    "an outside account has no name": "(n:AWSAccount {foreign: true}) WHERE n.name IS NULL",
    "a key that was never used has a date": "(n:AWSAccountAccessKey {lastuseddate: 'None'})",
    "an instance's name is its id": "(n:AWSEC2Instance)-[:TAGGED]->({key: 'Name'}) WHERE n._ont_name = n.id",
}


def shapes_of(records):
    """The AWS kinds by their labels in order, and the types of their properties, and their links."""

    def kind(node):
        return max((it for it in node.labels if it.startswith("AWS")), key=lambda it: it not in GENERAL, default="")

    aws = [node for node in records.nodes if kind(node)]
    links = [it for it in records.relationships if kind(it.start) and kind(it.end)]
    properties = {(kind(it), key, type(value)) for it in aws for key, value in it.properties.items()}
    properties |= {(it.type, key, type(value)) for it in links for key, value in it.properties.items()}
    return {(kind(it), it.labels) for it in aws}, properties, {(kind(it.start), it.type, kind(it.end)) for it in links}


GENERAL = {"AWSPrincipal", "AWSPolicy", "AWSIpRule"}


def test_it_has_the_labels_properties_and_links_of_a_real_graph(tmp_path):
    labels, properties, links = shapes_of(demo_graph())
    real_labels, real_properties, real_links = shapes_of(records_in(estate.export_file(tmp_path)))
    shared = {name for name, _ in labels} & {name for name, _ in real_labels}
    assert len(shared) > 40
    assert {it for it in labels if it[0] in shared} == {it for it in real_labels if it[0] in shared}
    known = shared | {kind for _, kind, _ in real_links}
    assert {f"{name}.{key}" for name, key, _ in properties - real_properties if name in known} == NOT_IN_THE_ESTATE

    def among_shared(each):
        """Who holds a permission is a matter of the estate."""
        return {(start.replace("User", "Role"), kind, end) for start, kind, end in each if {start, end} <= shared}

    assert among_shared(links) == among_shared(real_links)


def test_it_misleads_as_a_real_graph_does(alice, import_graph):
    def missing():
        return [quirk for quirk, match in QUIRKS.items() if column(alice, f"MATCH {match} RETURN count(n)") == [0]]

    assert missing() == []
    import_graph(estate.entries())
    assert missing() == []


def test_it_is_the_same_graph_in_every_process():
    graph = demo_graph()
    nodes = [(node.labels, node.properties) for node in graph.nodes]
    links = [(link.start.properties["id"], link.type, link.end.properties["id"]) for link in graph.relationships]
    assert (len(nodes), len(links)) == (3499, 10526)
    # A change to the generator changes this, and the figures in docs/graph.md.
    assert hashlib.sha256(json.dumps([nodes, links], default=str).encode()).hexdigest()[:16] == "19d959ab535d8162"


@pytest.mark.parametrize(("skill", "name"), [("database-access", "ledger-db"), ("cve-containers", "log4shell")])
def test_a_skill_finds_the_same_on_neo4j(alice, request, skill, name):
    resolve, *later = re.findall(
        r"```cypher\n(.*?)```", (SHIPPED_FOLDER / f"skills/{skill}/SKILL.md").read_text(), re.DOTALL
    )

    def found():
        (target,) = query(alice, resolve, name=name)["rows"]
        rows = [row for cypher in later for row in query(alice, cypher, id=target["id"], package="log4j")["rows"]]
        return sorted(json.dumps([sorted(it) if isinstance(it, list) else it for it in row.values()]) for row in rows)

    embedded = found()
    request.getfixturevalue("neo4j")
    assert found() == embedded

"""One suite for the embedded engine and Neo4j, each holding the demo graph."""

import json

import psutil
import pytest

from seizu.core import runtime
from seizu.explore.assets import matching_nodes, record_of
from seizu.exposure.estate import Estate
from seizu.exposure.facts import Facts
from seizu.graph.backend import Limits, QueryError
from seizu.graph.queries import graph
from tests.support.graph import column, query, refusal, tool
from tests.support.model import call, say
from tests.support.programs import eventually

ENDLESS = (
    "UNWIND range(1, 100000) AS a "
    "WITH reduce(t = a, b IN range(1, 100000) | t + b % 7) AS total RETURN max(total) AS endless"
)
COMPARED = [
    "MATCH (n) UNWIND labels(n) AS label RETURN label, count(*) AS nodes",
    "MATCH ()-[r]->() RETURN type(r) AS type, count(*) AS links",
    "MATCH (n) RETURN n",
    "MATCH (n) RETURN DISTINCT reduce(text = '', label IN labels(n) | text + ':' + label) AS in_order",
    "MATCH p = (:AWSAccount {name: 'production'})-[r:RESOURCE]->(:AWSVpc) RETURN p, r",
    "MATCH (n:EC2Instance {exposed_internet: true}) RETURN coalesce(n.name, n.title, n.id) AS name",
    "MATCH (n:CVE {cve_id: 'CVE-2021-44228'}) RETURN n.state AS state",
    "MATCH (n:AWSUser&AWSPrincipal) /* both */ WHERE n.name =~ '(?i)OPS.*' RETURN n.arn AS arn",
    "MATCH (n:AWSUser|AWSRole) WHERE NOT n:UserAccount RETURN count(n) AS roles",
    "MATCH (u:AWSUser) OPTIONAL MATCH (u)-[:POLICY]->(p:AWSManagedPolicy {colour: 1}) RETURN count(u), count(p)",
    "MATCH (u:AWSUser) WHERE NOT EXISTS { (u)-[:MFA_DEVICE]->() } RETURN u.arn AS arn",
    "MATCH (a:AWSAccount) CALL (a) { MATCH (a)-->(b:S3Bucket) RETURN count(b) AS n } RETURN a.name AS name, n",
    "MATCH (:AWSAccount)-[*1..2]->(b:AWSS3Bucket) RETURN count(*) AS paths",
    "MATCH (s:AWSPolicyStatement) WHERE any(a IN s.action WHERE a = '*') RETURN s.id AS id, s.resource AS resource",
    "MATCH (a:Tenant) RETURN datetime({epochSeconds: a.lastupdated}) AS a, datetime({epochMillis: a.firstseen}) AS b",
    "MATCH (k:APIKey) WHERE date(left(k.createdate, 10)) < date('2026-01-01') - duration({days: 90}) "
    "RETURN k.status AS status, count(*) AS keys",
]


def comparable(value):
    """Without what a back end is free to choose: the order of rows and the ids of elements."""
    if isinstance(value, list):
        return sorted(map(comparable, value), key=lambda item: json.dumps(item, sort_keys=True))
    if not isinstance(value, dict):
        return value
    own = ("id", "start", "end") if "properties" in value else ()
    return {key: comparable(item) for key, item in value.items() if key not in own}


@pytest.mark.parametrize("cypher", COMPARED)
def test_both_give_the_same_answer(alice, neo4j, configure, cypher):
    expected = query(alice, cypher)
    configure(NEO4J_URI="")
    assert expected["rows"]
    assert comparable(query(alice, cypher)) == comparable(expected)


EXPOSED = "(u:EC2Instance {publicipaddress: '203.0.113.24'})"
TO_ITS_ROLE = f"MATCH p = shortestPath({EXPOSED}-[*..4]-(:AWSRole {{name: 'legacy-portal'}}))"
RECORDS = "(b:S3Bucket {name: 'tidewater-production-customer-records'})"
ANSWERS = {
    f"{TO_ITS_ROLE} WHERE length(p) > 1 RETURN length(p)": [2],
    f"{TO_ITS_ROLE} WHERE none(r IN relationships(p) WHERE type(r) = 'STS_ASSUMEROLE_ALLOW') RETURN length(p)": [1],
    f"MATCH p = shortestPath({EXPOSED}-[rs*..4]->{RECORDS}) RETURN size(rs)": [2],
    f"MATCH {EXPOSED}, {RECORDS}, p = shortestPath((u)-[*..5]->(b)) RETURN length(p)": [2],
    f"MATCH {EXPOSED}, {RECORDS} RETURN length(shortestPath((u)-[*]->(b)))": [2],
    f"MATCH p = SHORTEST 1 {EXPOSED}-[:!RESOURCE]->+{RECORDS} RETURN length(p)": [2],
    f"MATCH {EXPOSED}-[:STS_ASSUMEROLE_ALLOW]->{{1,3}}(r:AWSPrincipal&!AWSUser) RETURN r.name": ["legacy-portal"],
    f"MATCH {EXPOSED} OPTIONAL CALL (u) {{ MATCH (u)-->(x:Absent) RETURN x }} RETURN x": [None],
    "RETURN duration.between(date('2023-01-15'), date('2026-03-20')).years": [3],
    "MATCH (n:AWSPrincipal) WHERE n.type IS NULL RETURN count(n)": [283],
    "MATCH (n:AWSVpc) UNWIND keys(n) AS key WITH key WHERE key IN ['title', 'type', 'label'] RETURN key": [],
    "CALL db.labels() YIELD label WHERE label = 'Tenant' RETURN label": ["Tenant"],
    "MATCH (b:S3Bucket WHERE b.anonymous_access) RETURN count(b)": [2],
    "MATCH (n:AWSAccount) WHERE n:AWSUser|Tenant AND EXISTS { WITH n MATCH (n)-->() } RETURN count(n)": [4],
    "RETURN [20 <= 22 <= 21, isEmpty([]), 'ab' =~ '(?!b).*', timestamp() > 0]": [[False, True, True, True]],
    "RETURN CASE 'HIGH' WHEN 'CRITICAL', 'HIGH' THEN datetime.fromepochmillis(1790000000000).year END": [2026],
    "UNWIND ['prod', 'production', 'Prod'] AS name RETURN name =~ 'prod'": [True, False, False],
    "UNWIND [2, null, 'a', true, [1], 1.5, {}] AS it RETURN it ORDER BY it": [{}, [1], "a", True, 1.5, 2, None],
    "UNWIND [1, 2, 3, 4] AS n RETURN percentileCont(n, 0.5)": [2.5],
}


def test_everyday_forms_have_their_right_answers(alice, backend):
    assert {cypher: column(alice, cypher) for cypher in ANSWERS} == ANSWERS


def test_what_the_embedded_engine_lacks_is_refused_by_name_with_a_form_that_works(alice):
    for cypher, name, instead in [
        ("MATCH (a:AWSRole) ((b)-->(c)){1,2} (d) RETURN d", "path patterns in brackets", "-[:R]->{1,3}"),
        ("MATCH p = SHORTEST 1 (a)-->+(b)-->(c) RETURN p", "SHORTEST or ANY", "MATCH of their own"),
        ("MATCH (n:$('AWSRole')) RETURN n", "dynamic labels", "IN labels(n)"),
        ("MATCH (n:AWSRole) USING INDEX n:AWSRole(id) RETURN n", "USING", "Leave the hint out"),
        ("RETURN valueType(1)", "valuetype()", "IS ::"),
        ("RETURN 'a' =~ '[a-z&&[^b]]'", "&& within [ ]", "[a-z]"),
        ("RETURN date('2026-W05-1')", "2026-W05-1", "2026-01-31"),
        ("CALL db.schema.visualization()", "db.schema.visualization", "graph__schema"),
    ]:
        status, code, message = refusal(alice, cypher)
        assert (status, code, message[:36]) == (400, "query_failed", "The embedded engine does not support")
        assert name in message
        assert instead in message


def test_a_limit_ends_the_search_of_the_embedded_engine(alice):
    assert len(column(alice, "MATCH (a), (b), (c), (d) RETURN d.id LIMIT 3")) == 3
    assert column(alice, "MATCH (:AWSAccount {name: 'data'})-[*]-(n:AWSAccount) RETURN count(DISTINCT n)") == [5]
    assert "nested too deeply" in refusal(alice, f"RETURN {'[' * 2000}{']' * 2000}")[2]


def test_the_embedded_engine_starts_from_the_selective_end(alice):
    cypher = "MATCH (a:AWSAccount)-[:RESOURCE]->(b:S3Bucket) WHERE b.name = $name RETURN a.id"
    steps = [step["operation"] for step in tool(alice, "explain", query=cypher)["plan"]]
    assert steps == ["Seek by name (b)", "Expand from (b) to (a)", "Project"]


def test_both_give_the_same_schema(alice, neo4j, configure):
    asked = [{}, {"search": "buckets"}, {"labels": ["AWSRole", "CVE", "EC2Instance", "GitHubRepository", "Bucket"]}]
    expected = [tool(alice, "schema", **arguments) for arguments in asked]
    configure(NEO4J_URI="")
    assert [tool(alice, "schema", **arguments) for arguments in asked] == expected
    assert expected[1]["labels"].keys() == {"AWSS3Bucket"}
    role = expected[2]["labels"]["AWSRole"]
    assert role["properties"]["arn"] == "string"
    assert "(:AWSRole)-[:CAN_READ]->(:AWSS3Bucket)" in role["relationships"]
    assert expected[2]["note"].startswith("For Bucket, use the label S3Bucket or AWSS3Bucket.")


def test_values_become_json(alice, backend):
    expected = {
        "date('2024-02-29')": "2024-02-29",
        "datetime('2024-02-29T10:11:12.5+02:00')": "2024-02-29T10:11:12.500000+02:00",
        "localtime('10:11:12')": "10:11:12",
        "duration('P1M2DT3.5S')": {"months": 1, "days": 2, "seconds": 3, "nanoseconds": 500_000_000},
        "point({latitude: 1.5, longitude: 2.5})": {"latitude": 1.5, "longitude": 2.5},
        "[{a: [date('2024-02-29'), null]}]": [{"a": ["2024-02-29", None]}],
        "{id: 1, labels: [], properties: {}}": {"id": 1, "labels": [], "properties": {}},
        "9223372036854775807": 2**63 - 1,
        "[0.0 / 0.0, -1.0 / 0.0]": ["NaN", "-Infinity"],
        r"'a\u0000b'": "a\ufffdb",
        r"'\uD83D\uDE00'": "😀",
        r"'a\uD800b'": "a?b" if backend else "a\ufffdb",
    }
    assert {value: column(alice, f"RETURN {value} AS v")[0] for value in expected} == expected
    assert refusal(alice, "RETURN date('+10000-01-01') AS v")[:2] == (400, "query_failed")


def test_a_path_holds_its_nodes_and_the_relationships_that_join_them(alice, backend):
    (path,) = column(alice, "MATCH p = (:AWSVpc)<-[:RESOURCE]-(:AWSAccount {name: $name}) RETURN p", name="data")
    (vpc, account), (link,) = path["nodes"], path["relationships"]
    assert (account["labels"], account["properties"]["name"]) == (["AWSAccount", "Tenant"], "data")
    assert (link["start"], link["type"], link["end"]) == (account["id"], "RESOURCE", vpc["id"])


def test_parameters_stay_values(alice, backend):
    text = "x'}) DELETE n //"
    assert column(alice, "RETURN $text AS text", text=text) == [text]
    assert refusal(alice, "RETURN $absent AS v")[:2] == (400, "query_failed")


@pytest.mark.parametrize(("count", "cut"), [(5, False), (6, True)])
def test_a_cut_result_says_so(alice, model, backend, configure, count, cut):
    configure(CHAT_TOOL_RESULT_MAX_ROWS=5)
    model.script(call("graph__query", query=f"UNWIND range(1, {count}) AS n RETURN n"))
    output = alice.ask("Count.").of("tool-output-available")[0]["output"]
    assert (len(output["rows"]), output["truncated"]) == (5, cut)
    assert ("cut at 5 rows" in model.results()[0]) == cut


def test_a_result_is_cut_at_its_bytes(backend):
    rows = runtime.run(graph().run("MATCH (n) RETURN n", {}, Limits(bytes=2000)))
    assert 1000 < len(json.dumps(rows.rows, separators=(",", ":"))) <= 2001
    assert rows.truncated
    assert "cut at 2,000 bytes" in rows.warnings[0]


def test_a_failed_query_goes_back_to_the_model_to_fix(alice, model, backend):
    model.script(call("graph__query", query="MATCH (n:AWSAcount) RETURN m"), say("I will fix it."))
    assert alice.ask("Which accounts?").finish["status"] == "completed"
    assert "variable" in model.results()[0].lower()
    assert "Did you mean AWSAccount" in model.results()[0]


def running(backend):
    """The endless queries that are at work in the back end itself."""
    if backend:
        return [text for text in backend.running_queries() if "endless" in text]
    return [child for child in psutil.Process().children() if is_busy_engine(child)]


def is_busy_engine(process):
    try:
        return "seizu.graph.cypher.engine" in process.cmdline() and process.cpu_percent(0.1) > 0
    except psutil.Error:
        return False


def test_a_query_ends_at_the_time_limit(alice, backend, configure):
    query(alice, "MATCH (n) RETURN n.id LIMIT 1")
    configure(QUERY_TIMEOUT_SECONDS=0.5)
    status, code, message = refusal(alice, ENDLESS)
    assert (status, code) == (400, "query_timeout")
    assert "limit of 0.5 s" in message
    configure(QUERY_TIMEOUT_SECONDS=30)
    eventually(lambda: not running(backend))


def test_stop_ends_a_running_query(alice, model, backend, configure):
    configure(QUERY_TIMEOUT_SECONDS=0)
    query(alice, "RETURN 1")
    eventually(lambda: not running(backend))
    model.script(call("graph__query", query=ENDLESS))
    turn_id = alice.begin(alice.new_session(), "Think hard.")
    eventually(lambda: running(backend))
    alice.stop(turn_id)
    assert alice.read(turn_id).finish["status"] == "canceled"
    eventually(lambda: not running(backend), 20)
    assert column(alice, "RETURN 1 AS one") == [1]


def test_the_back_end_itself_refuses_a_write(alice, backend):
    with pytest.raises(QueryError):
        runtime.run(graph()._backend.run("CREATE (:Written)", {}, Limits()))
    assert column(alice, "MATCH (n:Written) RETURN count(n)") == [0]


def test_explain_plans_without_running(alice, backend):
    plan = tool(alice, "explain", query=f"{ENDLESS}, $unset AS other")["plan"]
    assert plan
    assert all(step["operation"] for step in plan)


def test_validation_tells_a_fault_from_what_the_embedded_engine_lacks(alice, backend):
    def validate(cypher):
        return alice.post("/query/validate", json={"query": cypher}).raise_for_status().json()

    assert validate("MATCH (n:AWSUser {name: $name}) RETURN n") == {"valid": True, "errors": [], "warnings": []}
    lacking = validate("MATCH (a:AWSRole) ((b)-->(c)){1,2} (d) RETURN d")
    assert (lacking["valid"], bool(lacking["warnings"])) == (True, not backend)
    faulty = validate("MATCH (n) RETURN m")
    assert "variable" in faulty["errors" if backend else "warnings"][0].lower()
    assert not validate("MATCH (n) DELETE n")["valid"]


def test_the_explorers_search_runs(backend):
    def found(text):
        return list(matching_nodes(Estate(Facts()), text))

    best = found("CVE-2021-44228")[0]
    assert (best.is_exact, record_of(best.label, best.id)["properties"]["id"]) == (True, best.id)
    assert "CVE-2021-44228" in [it.id for it in found("cve-2021-442")]
    assert found("(é .* \\ \n[") == []

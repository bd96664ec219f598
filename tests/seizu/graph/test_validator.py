"""What the validator refuses and accepts. Neo4j confirms both lists by planning each query, which runs nothing."""

import random

import pytest
from neo4j.exceptions import ClientError

from seizu.graph.validator import MAX_QUERY_CHARS, refusals

WRITES = {
    "CREATE (:A)": "CREATE",
    "insert (:A)": "INSERT",
    "MERGE (n:A) RETURN n": "MERGE",
    "MATCH (n) SET n.x = 1": "SET",
    "MATCH (n) REMOVE n:A RETURN n": "REMOVE",
    "MATCH (n) dEtAcH dElEtE n": "DETACH",
    "MATCH (n) FOREACH (x IN [1] | SET n.x = x)": "FOREACH",
    "MATCH (n) CALL (n) { SET n.x = 1 } RETURN n": "SET",
    "RETURN 1 AS x UNION CREATE (n) RETURN 2 AS x": "CREATE",
    "CYPHER runtime=slotted CREATE (:A)": "CREATE",
    "MATCH (n)/* RETURN */DELETE/**/n": "DELETE",
    "MATCH (n) // RETURN n\nDELETE n": "DELETE",
    "MATCH (n) // RETURN n\rDELETE n": "DELETE",
    r"MATCH (n) // RETURN n \u000a DELETE n": "DELETE",
    r"MATCH (n) \u0044ELETE n": "DELETE",
    r"MATCH (n) WHERE n.a = 'x\u0027 DELETE n RETURN \u0027'": "DELETE",
    r"MATCH (n) WHERE n.a = 'x\\' DELETE n RETURN ''": "DELETE",
    r"MATCH (n:`A\u0060) DELETE n RETURN 1 AS \u0060x`": "DELETE",
    "MATCH (n)\u00a0DELETE\u3000n": "DELETE",
    # Each of these puts the write where a name could stand.
    "MATCH (n) WITH * DELETE n": "DELETE",
    "MATCH (n) WHERE n:% SET n.x = 1 RETURN n": "SET",
    "MATCH (n) WHERE n.a IS :: LIST<INT> SET n.x = 1 RETURN n": "SET",
    "MATCH (n), (with) WITH DISTINCT n, with SET n.x = 1 RETURN n": "SET",
    "MATCH (a$) WITH a$ DELETE a$ RETURN 1": "DELETE",
    "MATCH (n) WHERE $1with SET n.x = 1 RETURN n": "SET",
    "MATCH (n) WHERE $1.with SET n.x = 1 RETURN n": "SET",
    "MATCH (n), (x€with) WITH n, x€with SET n.x = 1 RETURN n": "SET",
    "MATCH (n), (x\u0301with) WITH n, x\u0301with SET n.x = 1 RETURN n": "SET",
    "MATCH (n), (x\u200bwith) WITH n, x\u200bwith SET n.x = 1 RETURN n": "U+200B",
    "MATCH (`in`), (delete) WITH * DELETE in RETURN 1": "DELETE",
}
OTHER_REFUSALS = {
    "SELECT count(*) FROM s3_bucket": "That is SQL",
    "LOAD CSV FROM 'file:///a.csv' AS row RETURN row": "LOAD CSV",
    "WITH 1 AS x load/**/csv WITH HEADERS FROM 'file:///a.csv' AS row RETURN row": "LOAD CSV",
    r"WITH 1 AS x L\u004fAD CSV FROM 'file:///a.csv' AS row RETURN row": "LOAD CSV",
    "USE system RETURN 1": "USE",
    "CALL { USE other MATCH (n) RETURN n } RETURN n": "USE",
    "SHOW USERS": "SHOW",
    "EXPLAIN SHOW SETTINGS YIELD name RETURN name": "SHOW",
    "TERMINATE TRANSACTIONS 'neo4j-transaction-1'": "TERMINATE",
    "DROP DATABASE neo4j": "DROP",
    "CREATE INDEX FOR (n:A) ON n.x": "CREATE",
    "GRANT ROLE admin TO eve": "not with GRANT",
    "ALTER USER eve RENAME TO x": "not with ALTER",
    "STOP DATABASE neo4j": "not with STOP",
    "RETURN 1; RETURN 2": "one statement",
    "CALL { RETURN 1 AS x } IN TRANSACTIONS RETURN x": "IN TRANSACTIONS",
    "CALL { RETURN 1 AS x } IN 2 CONCURRENT TRANSACTIONS RETURN x": "IN TRANSACTIONS",
    "CALL dbms.components()": "dbms.components",
    "CALL dbms.components": "dbms.components",
    "CALL `dbms`/**/. `components` ()": "dbms.components",
    "CALL `dbms.components`()": "dbms.components",
    r"\u0043ALL dbms\u002ecomponents()": "dbms.components",
    "MATCH (n) WHERE n IS % CALL dbms.components() YIELD name RETURN name": "dbms.components",
    "MATCH (n) OPTIONAL CALL dbms.components() YIELD name RETURN name": "dbms.components",
    "CALL db.labels.other()": "db.labels.other",
    "RETURN apoc.text.join(['a'], '')": "apoc.text.join",
    "RETURN CASE WHEN true THEN {a: [`apoc`.text . join(['a'], '')]} END": "apoc.text.join",
    "RETURN [1][0..apoc.math.maxInt()]": "apoc.math.maxInt",
    "MATCH (n) WITH n LIMIT 1SET n.x = 1 RETURN n": "1SET",
    "RETURN coll.other([1])": "coll.other",
    "LET x = 1 CREATE (:A) RETURN x": "CREATE",
    "WHEN true THEN CREATE (:A) RETURN 1 AS x": "CREATE",
    "WHEN false THEN RETURN 1 AS x ELSE INSERT (:A) RETURN 2 AS x": "INSERT",
    "{ CREATE (:A) RETURN 1 AS x }": "CREATE",
    "MATCH (n) RETURN * NEXT SET n.x = 1 RETURN n": "SET",
    "": "empty",
    "// nothing": "empty",
    "Which buckets are public?": "not with Which",
    "MATCH (n)": "no RETURN",
    "MATCH (n RETURN n": "closing )",
    "RETURN [1)": "closes nothing",
    "RETURN 1,\n'a": "string that opens on line 2",
    r"RETURN 'a\u0027": "never closed",
    "RETURN 1 /* a": "comment that opens",
}
READS = [
    "MATCH (n) RETURN n;",
    "match (n) return n // CREATE (m)",
    "/* DELETE; */ MATCH (n) RETURN n",
    """RETURN 'CREATE (n); LOAD CSV' AS a, "it's \\"SET\\"" AS b, 'a//b/*' AS c""",
    "MATCH (n:Create&Set)-[:DELETE|MERGE*1..2]->(m:Use|Show) RETURN n.set, m.call, n.load AS csv",
    "MATCH (n:!Set&(Remove|%)) WHERE n:!Create AND n IS Drop RETURN n",
    "MATCH (n {create: 1, call: $delete}) RETURN n {.remove, merge: n.drop}, {set: 1}.set AS use",
    "MATCH (`DELETE n`:`A``) DELETE (`) RETURN `DELETE n`.`CALL apoc.x()`",
    "MATCH (set)-[delete]->(use) WHERE NOT set.a AND use.a IN delete.b RETURN DISTINCT set, use ORDER BY use.a",
    "MATCH (größe:नाम) WHERE größe.a$b = $1 RETURN größe",
    "RETURN 1.5e-3, .5, 0x1F, 0o17, 1_000, 7 % 2, [1, 2][0..1], 2 * -1",
    r"RETURN '\u00e9\\u0027' AS text",
    "MATCH (n) WHERE EXISTS { (n)-->() } AND COUNT { MATCH (n)<--() } > 1 RETURN COLLECT { MATCH (m) RETURN m }",
    "MATCH (n) CALL (n) { MATCH (n)-->(m) RETURN count(m) AS c } OPTIONAL CALL (*) { RETURN 1 AS d } RETURN c, d",
    "MATCH p = SHORTEST 1 (a)((x)-[r WHERE r.a > 1]->(y)){1,3}(b)-->+(c) RETURN p",
    "MATCH (n) WHERE n.a IS :: LIST<STRING NOT NULL> OR n.b IS NORMALIZED RETURN n.a || n.b",
    "MATCH (n) RETURN [(n)-->(m) | m.a], [x IN n.a WHERE x > 1 | x], reduce(t = 0, x IN n.a | t + x)",
    "UNWIND [1] AS x RETURN CASE x WHEN > 1, 0 THEN 'a' ELSE 'b' END AS y UNION ALL RETURN 'c' AS y",
    "MATCH (n) ORDER BY n.a OFFSET 1 LIMIT 2 FINISH",
    "LIMIT 1 RETURN 1",
    "CYPHER 5 runtime=slotted MATCH (n:A) USING SCAN n:A RETURN n",
    "CALL db.labels",
    "CALL db.schema.nodeTypeProperties() YIELD nodeType RETURN nodeType",
    "RETURN duration.inDays(date(), date.truncate('year')), datetime.fromepoch(1, 0), datetime({epochSeconds: 1})",
    "RETURN point.distance(point({x: 0, y: 0}), point({x: 1, y: 1}))",
]
# The tests' Neo4j is older than these.
CYPHER_25_READS = [
    "CYPHER 25 LET x = [2, 1] RETURN coll.sort(x), coll.remove(x, 0), coll.insert(x, 0, 3), coll.indexOf(x, 1)",
    "WHEN true THEN { MATCH (n) RETURN n AS x } ELSE { RETURN 2 AS x }",
    "{ RETURN 1 AS x UNION RETURN 2 AS x } UNION ALL RETURN 3 AS x",
    "FOR x IN coll.distinct([1, 1]) RETURN x",
    "FILTER true RETURN string.join(['a', 'b'], '') AS x",
]


def query_type(neo4j, query):
    """`r` for a read; None if Neo4j finds the query invalid."""
    try:
        with neo4j.driver.session() as session:
            return session.run(f"EXPLAIN {query}").consume().query_type
    except ClientError:
        return None


@pytest.mark.parametrize(("query", "reason"), [*WRITES.items(), *OTHER_REFUSALS.items()])
def test_it_refuses_and_names_the_cause(query, reason):
    assert reason in " ".join(refusals(query))


@pytest.mark.parametrize("query", READS + CYPHER_25_READS)
def test_it_accepts_reads(query):
    assert refusals(query) == []


def test_the_embedded_graph_refuses_cypher_25(alice):
    responses = [alice.post("/query", json={"query": query}) for query in CYPHER_25_READS]
    assert {response.status_code for response in responses} == {400}


def test_it_refuses_a_query_past_the_length_limit():
    assert "100,000 characters" in refusals("RETURN 1" + " " * MAX_QUERY_CHARS)[0]


def test_a_setting_allows_more_procedures_and_functions(configure):
    configure(QUERY_VALIDATOR_ALLOWED_PROCEDURES=("apoc.coll.*", "dbms.components"))
    assert refusals("CALL dbms.components() YIELD name RETURN apoc.coll.sort([name])") == []
    assert refusals("RETURN apoc.collect.x()")
    assert refusals("CALL dbms.componentsAndMore()")


def test_neo4j_agrees_that_the_reads_are_valid_reads(neo4j):
    assert [query for query in READS if query_type(neo4j, query) != "r"] == []


def test_neo4j_agrees_that_the_writes_are_writes(neo4j):
    assert [query for query in WRITES if query_type(neo4j, query) not in ("w", "rw")] == []


def test_no_write_passes_for_a_name_among_variables_named_like_keywords(neo4j):
    keywords = ["with", "in", "is", "not", "and", "end", "as", "by", "limit", "return", "case", "set", "delete", "call"]
    tests = ["{a}", "n.{a}", "n:{a}", "n:!{a}", "${a}", "NOT {a}", "1 > {a}", "2 * {a}", "{a} IN {b}", "{a} IS NULL"]
    clauses = ["WITH *", "WITH DISTINCT n, {a}, {b}", *(f"WITH * WHERE {test}" for test in tests)]
    writes = ["SET {b}.x = 1", "DELETE {b}", "DELETE {a}.x", "CREATE {b} = (:A)", "CALL dbms.info() YIELD id"]
    chance, let_through = random.Random(1), set()
    for _ in range(3000):
        shape = " ".join(["MATCH (n) WITH n, $a AS `{a}`, $b AS {b}", chance.choice(clauses), chance.choice(writes)])
        query = shape.format(**dict(zip("ab", chance.sample(keywords, 2), strict=True))) + " RETURN 1"
        if not refusals(query):
            let_through.add(query)
    assert [query for query in let_through if query_type(neo4j, query) not in ("r", None)] == []

"""Random queries over a given graph. Their patterns follow walks through it, so that most of them find something.

Each has only one right answer: none cuts or picks among rows or paths whose order Cypher leaves open.
"""

import json
import random
from collections import defaultdict
from datetime import datetime
from itertools import pairwise

from seizu.graph import embedded_backend
from seizu.graph.backend import GraphRecords, Node, Relationship
from seizu.graph.demo.company import demo_graph
from seizu.graph.embedded_backend import EmbeddedBackend
from seizu.graph.neo4j_backend import Neo4jBackend
from seizu.graph.tokens import quoted
from tests.support import estate
from tests.support.differential import AT_ONCE, Case, export
from tests.support.differential.expressions import FORMS, TYPES, Expressions, choices
from tests.support.graph import records_in

_TYPE_OF = {int: "int", float: "float", str: "text", bool: "bool", datetime: "datetime"}
_AGGREGATES = """
    count(*) ; count(<any>) ; count(DISTINCT <any>) ; min(<any>) ; max(<text>) ; min(<datetime>) ; max(<int>)
    sum(<int>) ; sum(DISTINCT <int>) ; avg(<int>) ; percentileCont(<int>, 0.3) ; percentileDisc(<int>, 0.5)
    stDev(<int> % 100) ; stDevP(<int> % 100) ; sum(<duration>) ; count(*) * 2 + size(collect(<text>))
"""
_OVER_MIXED_VALUES = """
    x + y ; x - y ; x * y ; x / y ; x % y ; x = y ; x <> y ; x < y ; x >= y ; x IN y ; x[y] ; x AND y ; x OR y ; NOT x
    x STARTS WITH y ; x =~ y ; x.a ; -x ; x[0..y] ; size(x) ; toString(x) ; toInteger(x) ; toFloat(x) ; toBoolean(x)
    head(x) ; last(x) ; tail(x) ; reverse(x) ; toLower(x) ; trim(x) ; split(x, y) ; left(x, y) ; abs(x) ; round(x)
    keys(x) ; isEmpty(x) ; date(x) ; datetime(x) ; duration(x) ; any(i IN x WHERE i = y) ; [i IN x | i] ; x || y
    CASE WHEN x THEN 1 ELSE 2 END ; CASE x WHEN y THEN 1 ELSE 2 END ; x {.a, b: y} ; x {.*} ; labels(x) ; x:Knot
    replace(x, y, 'z') ; duration.between(x, y) ; toStringList(x) ; reduce(t = 0, i IN x | t + 1) ; substring(x, y)
"""


def tangle():
    """Make a small graph with all that trips an engine: rings, loops, twins, shared ids, gaps and mixed types."""
    chance = random.Random(5)
    mixed = [1, 1.0, "1", True, ["a", "b"], 2.5, "", None, 0, [1, 2]]
    nodes = []
    for number in range(14):
        labels = [("Knot",), ("Knot", "Red"), ("Knot", "Blue"), ("Knot", "Red", "Blue")][number % 4]
        properties = {
            "n": number,
            "id": f"k{number % 11}",
            "mixed": mixed[number % 10],
            "name": chance.choice(["a", "b", "Prod", None]),
            "type": chance.choice(["x", None, None]),
            "open": chance.choice([True, False, None]),
        }
        nodes.append(Node(labels, {key: value for key, value in properties.items() if value is not None}))
    ends = [(chance.randrange(12), chance.randrange(12)) for _ in range(17)] + [(0, 0), (1, 2), (1, 2), (2, 1)]
    links = [
        Relationship(nodes[start], chance.choice(["TIES", "TIES", "PULLS"]), nodes[end], {"n": number})
        for number, (start, end) in enumerate(ends)
    ]
    for link in links[::2] + links[::3]:
        link.properties["open"] = chance.random() < 0.7
    chain = [Node(("Bead",), {"n": number}) for number in range(16)]
    links += [Relationship(a, "STRUNG", b, {"n": a.properties["n"]}) for a, b in pairwise(chain)]
    return GraphRecords(nodes + chain, links)


def hold_the_same_graph(server, folder):
    """Fill an empty Neo4j with the demo graph, Cartography's and the tangle, and import its export.

    Return the records, and the two back ends.
    """
    for records in (demo_graph(), records_in(estate.export_file(folder)), tangle()):
        server.load(records)
    records = records_in(export(server, folder / "export.json"))
    embedded_backend.replace_graph(records)
    return records, (EmbeddedBackend(), Neo4jBackend(server.settings["NEO4J_URI"], "", server.password, "", AT_ONCE))


def _literal(value):
    return f"datetime('{value.isoformat()}')" if isinstance(value, datetime) else json.dumps(value, ensure_ascii=False)


class Queries:
    def __init__(self, records, seed):
        self.random = random.Random(seed)
        self.pick, self.expressions = self.random.choice, Expressions(self.random)
        self.fill = self.expressions.fill
        self.around, self.by_labels = defaultdict(list), defaultdict(list)
        for link in records.relationships:
            self.around[link.start].append(link)
            self.around[link.end].append(link)
        for node in records.nodes:
            self.by_labels[node.labels].append(node)
        self.knots = [node for node in records.nodes if "Knot" in node.labels]
        self.labels = sorted({label for labels in self.by_labels for label in labels})

    def __iter__(self):
        makers = [self.values] * 5 + [self.mixed_values, self.rows_of_values] * 2 + [self.graph_query] * 7
        makers += [self.tangled, self.shortest] * 2 + [self.faulty]
        while True:
            self.expressions.leaves, self.scope, self.params, self.count = defaultdict(list), {}, {}, 0
            self.is_old_style = self.random.random() < 0.3
            yield self.pick(makers)()

    def maybe(self, text, chance=0.5):
        return text if self.random.random() < chance else ""

    def values(self):
        """Neo4j works out constants while it plans, with other code, so some of the values come from a row."""
        given = {f"v{number}": self.pick(TYPES[:-1]) for number in range(self.pick([0, 3, 6]))}
        items = ", ".join(f"{name}: {self.expressions.of(kind, 0)}" for name, kind in given.items())
        for name, kind in given.items():
            self.expressions.leaves[kind].append(f"row.{name}")
        kinds = self.random.choices([*TYPES, "bool", "text", "inexact"], k=3)
        columns = ", ".join(f"{self.fill(self.pick(choices(FORMS[it])), 1)} AS c{n}" for n, it in enumerate(kinds))
        return Case(f"UNWIND [{{{items}}}] AS row RETURN {columns}")

    def mixed_values(self):
        x, y = (self.expressions.of("any", 0) for _ in range(2))
        form = self.pick(choices(_OVER_MIXED_VALUES))
        return Case(f"UNWIND [{{x: {x}, y: {y}}}] AS row WITH row.x AS x, row.y AS y RETURN {form}")

    def rows_of_values(self):
        kind = self.pick(["any", "any", "int", "text", "datetime", "duration", "list", "bool"])
        items = ", ".join(self.expressions.of(kind, 0) for _ in range(self.pick([0, 4, 9])))
        endings = [
            f"RETURN x ORDER BY x{self.maybe(' DESC')}, i{self.paging()}",
            "WITH x ORDER BY x, i RETURN collect(x) AS sorted, count(x) AS n, count(DISTINCT x) AS different",
            "WITH x, count(*) AS n, min(i) AS first RETURN n, first ORDER BY first",
            "RETURN min(x), max(x)",
            "WITH DISTINCT x RETURN count(*)",
            "UNWIND x AS y RETURN i, y",
            f"WITH x, i ORDER BY i DESC{self.paging()} WHERE i % 2 = 0 RETURN *",
        ]
        start = f"WITH [{items}] AS xs UNWIND range(0, size(xs) - 1) AS i WITH i, xs[i] AS x"
        return Case(f"{start} {self.pick(endings)}", ordered=True)

    def paging(self):
        return self.maybe(f" SKIP {self.pick([0, 1, 3])}", 0.3) + self.maybe(f" LIMIT {self.pick([1, 2, 5, 50])}")

    def name(self, prefix, element):
        """Name a node or relationship, and offer its properties to expressions."""
        self.count += 1
        name = f"{prefix}{self.count}"
        self.scope[name] = element
        for key, value in sorted(element.properties.items()):
            kind = "texts" if isinstance(value, list) and value and isinstance(value[0], str) else None
            if key != "mixed" and (kind := kind or _TYPE_OF.get(type(value))):
                self.expressions.leaves[kind].append(f"{name}.{quoted(key)}")
        self.expressions.leaves["text"] += [f"{name}.{self.pick(['name', 'type', 'title', 'label'])}"]
        self.expressions.leaves["text"] += [f"labels({name})[0]" if prefix == "n" else f"type({name})"]
        return name

    def value(self, value):
        if isinstance(value, datetime) or self.random.random() < 0.8:
            return _literal(value)
        self.params[name := f"p{len(self.params)}"] = value
        return f"${name}"

    def label_test(self, node):
        own, other = self.pick(node.labels), self.pick(self.labels)
        forms = ["&".join(node.labels), f"{own}|{other}", f"{own}&!{other}", f"({other}|{own})&%"]
        return f":{self.pick([own] * 6 + ([':'.join(node.labels)] * 2 if self.is_old_style else forms))}"

    def test(self, name):
        """Write a condition that cannot raise an error, since Cypher does not say on which rows it is tried."""
        element = self.scope[name]
        key, value = self.pick(sorted(element.properties.items()) or [("n", 1)])
        read, given = f"{name}.{quoted(key)}", self.value(value)
        forms = [f"{read} = {given}", f"{read} {self.fill('<ORDER>')} {given}", f"{read} IN [{given}, 'x', 1]"]
        forms += [f"{read} IS NOT NULL", f"{name}.{self.pick(['name', 'type', 'open', 'id'])} IS NULL"]
        if isinstance(value, str):
            forms += [f"{read} STARTS WITH {_literal(value[:3])}", f"{read} CONTAINS {_literal(value[2:5])}"]
        if isinstance(value, bool) and key != "mixed":
            forms += [read, f"NOT {read}", f"coalesce({read}, false) = false"] * 2
        if isinstance(value, list) and value and key != "mixed":
            forms += [f"{_literal(value[0])} IN {read}", f"any(x IN {read} WHERE x = {_literal(value[-1])})"] * 2
        if isinstance(element, Node):
            forms += [f"{name}{self.label_test(element)}"]
        other = self.pick(sorted(self.scope))
        return self.pick([*forms, f"{name} <> {other}", f"{read} = {other}.{quoted(key)}"])

    def condition(self, depth=1):
        name, chance = self.pick(sorted(self.scope)), self.random.random()
        if depth and chance < 0.35:
            left, right = self.condition(depth - 1), self.condition(depth - 1)
            return self.pick([f"{left} AND {right}", f"({left} OR {right})", f"NOT ({left})", f"({left} XOR {right})"])
        if depth and chance < 0.55 and isinstance(self.scope[name], Node):
            bare = self.inside(lambda: self.chain(name, 1, names=False))
            full = self.inside(lambda: self.chain(name, self.pick([1, 2])) + self.where(0))
            forms = [bare, f"exists({bare})", f"EXISTS {{ {full} }}", f"COUNT {{ {full} }} > 1"]
            forms += [f"EXISTS {{ MATCH {full} WITH count(*) AS found WHERE found = 1 RETURN found }}"]
            return self.maybe("NOT ") + self.pick(forms)
        return self.test(name)

    def where(self, depth=1):
        return f" WHERE {self.condition(depth)}" if self.random.random() < 0.55 else ""

    def inside(self, write):
        """Write something whose variables end with it."""
        scope, leaves = dict(self.scope), {kind: list(it) for kind, it in self.expressions.leaves.items()}
        text = write()
        self.scope, self.expressions.leaves = scope, defaultdict(list, leaves)
        return text

    def node(self, node, names=True, labelled=0.8):
        known = [name for name, element in self.scope.items() if element is node]
        if known and self.random.random() < 0.5:
            return f"({self.pick(known)})"
        name = self.name("n", node) if names and (not self.scope or self.random.random() < 0.8) else ""
        key = self.pick(sorted(node.properties))
        key = self.pick([key, *(it for it in ("id", "arn", "name") if it in node.properties)])
        inner = self.maybe(f" {{{quoted(key)}: {self.value(node.properties[key])}}}", 0.2)
        if name and not inner and self.random.random() < 0.1:
            inner = f" WHERE {name}.{quoted(key)} >= {self.value(node.properties[key])}"
        return f"({name}{self.label_test(node) if self.random.random() < labelled else ''}{inner})"

    def chain(self, start, hops, names=True):
        node = self.scope[start] if isinstance(start, str) else start
        text = f"({start})" if isinstance(start, str) else self.node(node, labelled=1)
        for _ in range(hops):
            # Accounts have so many relationships that going through them makes millions of rows.
            links = [it for it in self.around[node] if it.type != "RESOURCE"] or self.around[node]
            if not links:
                return f"{text}-[:TIES]-()"
            link = self.pick(links)
            types = self.pick([f":{link.type}"] * 5 + [f":{link.type}|TIES"])
            length = self.maybe(self.pick(["*1..2", "*0..1", "*..2", "*1"]), 0.15 if link.type != "RESOURCE" else 0)
            name = self.name("r", link) if names and not length and self.random.random() < 0.3 else ""
            if not length and link.type != "RESOURCE" and not self.is_old_style and self.random.random() < 0.15:
                types = ":!RESOURCE"
            arrows = ("-", "->") if link.start is node else ("<-", "-")
            left, right = ("-", "-") if self.random.random() < 0.2 else arrows
            node = link.end if link.start is node else link.start
            text += f"{left}[{name}{types}{length}]{right}{self.node(node, names)}"
            if link.type == "RESOURCE":
                break
        return text

    def some_node(self):
        return self.pick(self.knots if self.random.random() < 0.3 else self.pick(list(self.by_labels.values())))

    def bound_node(self):
        return self.pick(sorted(name for name, element in self.scope.items() if isinstance(element, Node)))

    def reading_clause(self):
        name, hops = self.bound_node(), self.pick([1, 1, 2])
        self.count += 1
        column, form = f"x{self.count}", self.random.randrange(8)
        if form < 3:
            return f"{'OPTIONAL ' if form else ''}MATCH {self.chain(name, hops)}{self.where()}"
        if form == 3:
            return f"WITH {self.maybe('DISTINCT ')}*{self.where()}"
        if form == 4:
            clause = f"UNWIND keys({name}) AS {column} WITH * WHERE {column} < 'b'"
            self.expressions.leaves["text"].append(column)
            return clause
        opening = self.pick([f"CALL ({name}) {{", f"CALL {{ WITH {name}", f"OPTIONAL CALL ({name}) {{", "CALL (*) {"])

        def body():
            self.scope, self.expressions.leaves = {name: self.scope[name]}, defaultdict(list)
            match = f"MATCH {self.chain(name, hops)}{self.where()}"
            read = f"size(keys({self.pick(sorted(self.scope))}))"
            results = [f"count(*) AS {column}", f"{read} AS {column} ORDER BY {column} DESC LIMIT 2"]
            # In a subquery, Neo4j 5.26 can repeat values of `RETURN DISTINCT f(n)` after a path of variable length.
            distinct = f"UNWIND [{read}] AS {column} RETURN DISTINCT {column}"
            return f"{match} {self.pick([*(f'RETURN {it}' for it in results), distinct])}"

        clause = f"{opening} {self.inside(body)} }}"
        self.expressions.leaves["int"] += [column] * 5
        return clause

    def column(self):
        name = self.pick(sorted(self.scope))
        read = self.pick([it for kind in sorted(self.expressions.leaves) for it in self.expressions.leaves[kind]])
        forms = [read, read, read, self.expressions.of(self.pick(TYPES), 1), f"{name}['id']", name]
        return self.pick([*forms, f"{name} {{.id, .name, extra: {read}}}", f"properties({name})", f"{name} {{.*}}"])

    def ending(self):
        form, name = self.random.randrange(7), self.bound_node()
        if form == 0:
            inner = self.inside(lambda: self.chain(name, 1) + self.where(0) + f" | {self.pick(sorted(self.scope))}.id")
            collected = "MATCH " + " RETURN ".join(inner.rsplit(" | ", 1))
            return f"RETURN {name}.id, [{inner}] AS bag_a, COLLECT {{ {collected} }} AS bag_b", False
        if form < 3:
            keys = "".join(f"{self.column()} AS k{number}, " for number in range(self.pick([0, 1, 2])))
            total = self.fill(self.pick(choices(_AGGREGATES)), 0)
            bag = f"collect({self.maybe('DISTINCT ')}{self.expressions.of('text', 0)}) AS bag_c"
            having = f"WITH {keys}{total} AS total, count(*) AS n WHERE n > 1 RETURN *"
            return self.pick([f"RETURN {keys}{total} AS total, {bag}", having]), False
        if form < 5:
            return f"RETURN {self.maybe('DISTINCT ')}{self.column()} AS a, {self.column()} AS b", False
        a, b = (self.expressions.of(self.pick(["text", "int", "bool"]), 0) for _ in range(2))
        order = f"ORDER BY a{self.maybe(' DESC')}, b{self.maybe(' DESC')}{self.paging()}"
        return f"RETURN {self.maybe('DISTINCT ')}{a} AS a, {b} AS b {order}", True

    def graph_query(self):
        clauses = [f"MATCH {self.chain(self.some_node(), self.pick([0, 1, 1, 2, 3]))}"]
        if self.random.random() < 0.15:
            clauses[0] += f", {self.chain(self.bound_node(), 1)}"
        clauses[0] += self.where()
        clauses += [self.reading_clause() for _ in range(self.pick([0, 0, 1, 1, 2]))]
        ending, ordered = self.ending()
        if ending.endswith(" AS b") and self.random.random() < 0.3:
            ending += f" UNION {self.maybe('ALL ')}MATCH (k:Knot) RETURN k.name AS a, k.type AS b"
        return Case(" ".join([*clauses, ending]), self.params, ordered)

    def knot(self, name):
        return f"({name}{self.pick([':Knot', ':Red', ':Blue', f':Knot {{n: {self.random.randrange(14)}}}'])})"

    def arrow(self, inside, quantifier=""):
        left, right = self.pick([("-", "->"), ("-", "->"), ("<-", "-"), ("-", "-")])
        return f"{left}[{inside}]{right}{quantifier}"

    def tangled(self):
        """Ask for trails in the tangle, where it shows if a relationship is used twice or a ring is missed."""
        types, name = self.pick(["", ":TIES", ":TIES|PULLS", ":PULLS"]), self.maybe("rs")
        star = self.pick(["*..3", "*2", "*0..2", "*2..4", "*1..1", "*0", "*..4"] + ["*", "*0.."] * (types == ":PULLS"))
        quantifier = self.pick(["{1,3}", "{2}", "{,2}"] + ["+", "*"] * (types == ":PULLS"))
        first = self.pick(
            [
                self.arrow(f"{name}{types}{star}{self.maybe(' {open: true}', 0.2)}"),
                self.arrow(f"{name}{types}{self.maybe(' WHERE rs.n % 3 > 0') if name else ''}", quantifier),
            ]
        )
        pattern = f"{self.knot('a')}{first}{self.pick([self.knot('b'), '(b)'])}"
        pattern += self.maybe(
            self.arrow(self.pick([":TIES", "", "*1..2" if "*" in first[:-1] else ""]))
            + self.pick(["(a)", "()", "(:Red)"]),
            0.4,
        )
        beads = f"(a:Bead {{n: 1}}){self.arrow(name + self.pick(['*', '*11..', '*..12']))}(b)"
        pattern = self.pick([pattern] * 9 + [beads])
        endings = ["RETURN a.n, b.n, count(*)", "RETURN DISTINCT a.n, b.n", "RETURN a.n, count(DISTINCT b)"]
        endings += ["RETURN a.n, [r IN rs | r.n], size(rs)", "WHERE all(r IN rs WHERE r.open) RETURN b.n"] * bool(name)
        with_path = ["RETURN [n IN nodes(p) | n.n], [r IN relationships(p) | [startNode(r).n, endNode(r).n]]"]
        with_path += [f"WHERE {self.path_test()} RETURN a.n, b.n, length(p)", "WHERE a.n < 2 RETURN p"]
        again = f"MATCH {self.knot('a')}{self.arrow('r')}(b) WITH r, a MATCH (c){self.arrow('r' + types)}(d)"
        return Case(
            self.pick(
                [
                    *[f"MATCH {pattern} {self.pick(endings)}"] * 3,
                    *[f"MATCH p = {pattern} {self.pick(with_path)}"] * 2,
                    f"MATCH (a:Knot) RETURN a.n, EXISTS {{ {pattern} }} AS found, COUNT {{ {pattern} }} AS n",
                    f"MATCH (b:Knot) OPTIONAL MATCH {pattern} RETURN a.n, b.n",
                    f"{again} RETURN a.n, c.n, d.n",
                    f"MATCH {self.knot('a')}, {self.knot('b')} WHERE {self.join()} RETURN a.n, b.n",
                    f"MATCH ({self.maybe(':Red')}){self.arrow('r' + types)}({self.maybe(':Knot')}) RETURN count(r)",
                ]
            )
        )

    def join(self):
        forms = ["a.mixed = b.mixed", "a.id = b.id", "b.name = a.name", "b.mixed IN [a.n, a.open]", "id(a) < id(b)"]
        return self.pick([*forms, "elementId(b) = elementId(a)", "id(b) = id(a)", "a.mixed < b.mixed", "a < b"])

    def path_test(self):
        forms = ["length(p) > 1", "length(p) % 2 = 1", "none(r IN relationships(p) WHERE type(r) = 'PULLS')"]
        forms += ["all(r IN relationships(p) WHERE r.open)", "all(n IN nodes(p) WHERE n.n <> 2)"]
        forms += ["any(n IN nodes(p) WHERE n:Blue)", "none(n IN nodes(p)[1..-1] WHERE n.open)"]
        return self.pick([*forms, "all(r IN relationships(p) WHERE r.n > a.n)", "none(n IN nodes(p) WHERE n.open)"])

    def shortest(self):
        types = self.pick(["", ":TIES", ":TIES|PULLS"])
        ends = f"MATCH {self.knot('a')}, {self.knot('b')} WHERE a <> b"
        link = self.arrow(f"rs{types}{self.pick(['*..4', '*..2', '*0..5', '*1..6'])}")
        where = self.maybe(f" WHERE {self.path_test()}", 0.7)
        every = "RETURN a.n, b.n, [r IN relationships(p) | r.n]"
        repeated = self.arrow(f"r{types}{self.maybe(' WHERE r.n % 4 > 0')}", self.pick(["{1,4}", "{2,5}", "{,3}"]))
        selected = f"{self.knot('a')}{repeated}{self.knot('b')}"
        far = self.pick(self.pick(list(self.by_labels.values())))
        to_far = f"MATCH (a{self.label_test(far)} {{id: {_literal(far.properties.get('id', 0))}}}), (b:AWSAccount)"
        forms = [
            f"{ends} {self.maybe('OPTIONAL ')}MATCH p = shortestPath((a){link}(b)){where} RETURN a.n, b.n, size(rs)",
            f"{ends} MATCH p = allShortestPaths((a){link}(b)){where} {every}",
            f"{ends} RETURN a.n, b.n, length(shortestPath((a){self.arrow(types + '*')}(b))) AS hops",
            f"MATCH (a:Red), (b:Knot&!Red), p = shortestPath((a){link}(b)){where} RETURN a.n, b.n, length(p)",
            f"MATCH p = {self.pick(['SHORTEST 1', 'SHORTEST 3', 'ANY SHORTEST'])} {selected} RETURN a.n, b.n, size(r)",
            f"MATCH p = {self.pick(['ALL SHORTEST', 'SHORTEST 2 GROUPS'])} {selected}{where} {every}",
            f"MATCH p = ANY {selected} RETURN a.n, b.n",
            f"{to_far} WHERE a <> b MATCH p = allShortestPaths((a)-[*..4]-(b)) RETURN b.id, length(p), count(*)",
        ]
        return Case(self.pick(forms))

    def faulty(self):
        """Spoil a query, so that an error on Neo4j is seen to be one here."""
        case = self.graph_query()
        query, name = case.query, self.pick(sorted(self.scope))
        start = (
            query[: query.rindex(" RETURN ")] if " UNION " not in query and "COLLECT" not in query else "WITH 1 AS a"
        )
        endings = [
            "RETURN absent",
            f"RETURN {name}.id, {name}.id",
            f"WITH {name}.id RETURN 1",
            "RETURN count(count(*))",
        ]
        endings += [f"RETURN {name}.n + count(*)", f"RETURN DISTINCT {name}.id ORDER BY {name}.arn", "RETURN $unset"]
        endings += ["RETURN 1 LIMIT -1", f"WITH 1 AS one RETURN {name}", "RETURN 1 AS a UNION RETURN 1 AS b"]
        endings += [f"WITH * WHERE count({name}) > 1 RETURN 1", f"UNWIND [1] AS {name} RETURN 1", "RETURN size(1)"]
        endings += [
            f"RETURN exists({name}.id)",
            f"RETURN toLower({name})",
            f"RETURN {name}.id != 1",
            "RETURN left('a')",
        ]
        return Case(f"{start} {self.pick(endings)}", case.params)

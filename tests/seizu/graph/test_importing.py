import errno
import gzip
import json
import os
import shutil
import tracemalloc
from pathlib import Path

import pytest

from seizu.core.errors import Problem
from seizu.graph import embedded_backend, importing
from seizu.graph.queries import is_demo
from tests.support import estate
from tests.support.commands import mistake, run_command
from tests.support.graph import as_export, column, link, node, query, records_in, refusal, tool

VALUES = {
    "id": "007",
    "name": 'Zoë\'s "bucket" \\ \u2028 😀',
    "created": "2024-01-02T03:04:05Z",
    "size": 2**53 + 1,
    "share": 0.5,
    "open": False,
    "ports": [80, 443],
    "empty": "",
    "odd `key`": "1",
}
EXPORT = as_export(link(2, "OWNS", 1, since=2020), node(1, "Bucket:Storage", **VALUES), node(2, "Account", id="a"))
OLD = Path(__file__).with_name("imported_by_0.1.0")
OWNED = "MATCH (:Account)-[:OWNS {since: 2020}]->(b:Storage) RETURN b"


@pytest.fixture
def load(own_graph, tmp_path):
    def run(content):
        (tmp_path / "graph.json").write_bytes(content.encode() if isinstance(content, str) else content)
        return run_command("graph", "import", tmp_path / "graph.json")

    return run


def test_it_replaces_the_demo_graph_and_demo_brings_that_back(alice, load):
    assert is_demo()
    assert load(EXPORT).stdout == "The embedded graph now has 2 nodes and 1 relationships.\n"
    assert (is_demo(), tool(alice, "schema")["labels"]) == (False, {"Account": 1, "Bucket": 1, "Storage": 1})
    assert column(alice, "MATCH (n) RETURN count(n)") == [2]
    run_command("graph", "demo")
    assert (is_demo(), column(alice, "MATCH (n:AWSAccount) RETURN count(n)")) == (True, [5])


@pytest.mark.parametrize(
    "content",
    [
        EXPORT.encode(),
        EXPORT.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        EXPORT.replace("\n", "\r").rstrip().encode(),
        EXPORT.encode("utf-16"),
        ("[\n" + EXPORT.strip().replace("\n", ",\n") + "\n]").encode(),
    ],
    ids=["plain", "windows", "old-mac", "utf-16", "array"],
)
def test_values_come_back_as_they_went_in_however_the_file_was_saved(alice, load, content):
    assert load(content).returncode == 0
    assert [bucket["properties"] for bucket in column(alice, OWNED)] == [VALUES]


def test_names_in_the_file_stay_names(alice, load):
    odd = "A`) DELETE n //"
    assert load(as_export(node(1, odd, id=1), node(2, "Match"), link(1, odd, 2))).returncode == 0
    assert query(alice, "MATCH (a)-[r]->(b) RETURN labels(a) + type(r) + labels(b) AS names")["rows"] == [
        {"names": [odd, odd, "Match"]}
    ]


def test_one_property_may_hold_values_of_several_types(alice, load):
    values = [1, "1", 1.5, True, ["a"]]
    load(as_export(*(node(number, "Thing", id=number, value=value) for number, value in enumerate(values))))
    assert repr(column(alice, "MATCH (n:Thing) RETURN n.value ORDER BY n.id")) == repr(values)


def test_nodes_that_share_an_id_are_all_found(alice, load):
    result = load(as_export(node(1, "Tag", id="x", n=1), node(2, "Tag", id="x", n=2), link(1, "LIKE", 2)))
    assert result.stderr == ""
    assert column(alice, "MATCH (a:Tag {id: 'x'}) RETURN a.n") == [1, 2]
    assert column(alice, "MATCH (a:Tag)-->(b:Tag) RETURN [a.n, b.n]") == [[1, 2]]


def test_a_bad_file_names_its_fault_and_leaves_the_graph_whole(alice, load, tmp_path):
    load(EXPORT)
    faults = {
        "": "holds no nodes",
        EXPORT[:-10]: "line 3 is not one whole JSON object",
        "id,name\n1,a\n": "line 1 is not one whole JSON object",
        "[" * 100_000: "nested too deeply",
        '{"nodes": []}': '"node" or "relationship"',
        EXPORT + as_export(node(1, "Again")): "line 4: the node id 1 was already used",
        EXPORT + as_export(link(1, "TO", 9)): "line 4: the relationship joins the node 9",
        as_export(node(1, "A") | {"labels": "A"}): '"labels" must be a list',
        '{"type": "node", "labels": ["A"]}': 'needs an "id"',
        gzip.compress(EXPORT.encode()): "not UTF-8",
    }
    for content, fault in faults.items():
        assert fault in mistake(load(content))
    assert "No such file" in mistake(run_command("graph", "import", tmp_path / "absent.json"))
    assert len(column(alice, OWNED)) == 1


@pytest.mark.parametrize("pattern", ["current.json", "*.graph"])
def test_a_damaged_graph_says_so_and_an_import_mends_it(alice, load, tmp_path, pattern):
    load(EXPORT)
    (file,) = (tmp_path / "data" / "graph").glob(pattern)
    file.write_bytes(file.read_bytes()[:20])
    status, code, message = refusal(alice, OWNED)
    assert (status, code, "seizu graph import" in message, is_demo()) == (503, "graph_unavailable", True, False)
    assert load(EXPORT).returncode == 0
    assert len(column(alice, OWNED)) == 1


def test_it_is_refused_while_neo4j_is_the_graph(load, configure):
    configure(NEO4J_URI="bolt://127.0.0.1:1")
    assert "NEO4J_URI is set" in mistake(load(EXPORT))


def test_a_path_is_followed_to_its_end(alice, load):
    load(as_export(*(node(n, "Role", id=n) for n in range(40)), *(link(n, "ASSUMES", n + 1) for n in range(39))))
    assert column(alice, "MATCH p = (:Role {id: 0})-[*]->() RETURN max(length(p))") == [39]


def test_cartographys_datetimes_are_dates_and_its_text_stays_text(alice, load):
    load(estate.export_text())
    kinds = embedded_backend.stored_manifest().survey.kinds
    assert sorted({key for kind in kinds for key, held in kind.properties.items() if held == "datetime"}) == [
        *("_ont_created_at", "attach_time", "created", "createdate", "createdate_dt", "createtime"),
        *("creation_date_time", "enabledate_dt", "launchtime"),
    ]
    access_keys = "MATCH (k:AccountAccessKey) RETURN DISTINCT"
    assert column(alice, f"{access_keys} [k.createdate_dt.year, k.createdate IS :: STRING]") == [[2026, True]]
    assert "replace(text, ' ', 'T')" in refusal(alice, f"{access_keys} datetime(k.createdate)")[2]
    assert column(alice, "MATCH (p:AWSPrincipal) WHERE p.type IS NULL RETURN count(p)") == [33]
    assert column(alice, "MATCH (p:AWSRole) RETURN DISTINCT labels(p)[0]") == ["AWSPrincipal"]


def test_a_property_is_read_as_dates_only_on_evidence(alice, load):
    plain = "2021-03-04T05:06:07Z"
    cases = {
        "by its name": ("Key", "", "used_dt", [plain], True),
        "by a named zone": ("Zoned", "", "at", [plain, "2026-12-21T05:06:07Z[UTC]"], True),
        "by Java's short form": ("Short", "", "at", [plain, "2026-12-21T05:06Z"], True),
        "by its module": ("AWSEC2Instance", "aws", "launchtime", [plain], True),
        "text in that module": ("AWSGuardDutyDetector", "aws", "createdat", [plain], False),
        "a day in that module": ("AWSS3PolicyStatement", "aws", "policy_version", ["2012-10-17"], False),
        "not as Java writes": ("AWSThing", "aws", "at", [plain, "2021-03-04T05:06:07.000Z"], False),
        "no such day": ("Odd", "", "at_dt", ["2021-02-30T05:06:07Z"], False),
        "undecided": ("GitHubRepository", "github", "createdat", [plain], False),
    }
    load(
        as_export(
            *(
                node(f"{case}{value}", label, case=case, _module_name=f"cartography:{module}", **{key: value})
                for case, (label, module, key, values, _) in cases.items()
                for value in values
            )
        )
    )
    read = "MATCH (n {case: $case}) RETURN DISTINCT n[$key] IS :: ZONED DATETIME"
    found = {case: column(alice, read, case=case, key=key) for case, (_, _, key, _, _) in cases.items()}
    assert found == {case: [is_date] for case, (*_, is_date) in cases.items()}
    old = "MATCH (r:GitHubRepository) WHERE {} < datetime() RETURN count(r)"
    assert "Put datetime() or date() around the text" in refusal(alice, old.format("r.createdat"))[2]
    assert column(alice, old.format("datetime(r.createdat)")) == [1]


@pytest.fixture
def old_graph(own_graph, tmp_path):
    """The files that Seizu 0.1.0 wrote when it imported the export that lies beside them."""
    return shutil.copytree(OLD / "graph", tmp_path / "data" / "graph")


def test_a_graph_that_the_first_release_imported_opens_whole(alice, old_graph):
    imported_at = embedded_backend.stored_manifest().survey.read_at
    entries = [json.loads(line) for line in (OLD / "export.jsonl").read_text().splitlines()]
    expected = [[it["labels"], it["properties"]] for it in entries if it["type"] == "node"]
    expected[0][1]["createdate_dt"] = "2021-03-04T05:06:07+00:00"
    # Another Tag really has this type, and other Issues have numbers as ids, so these two cannot be told from real.
    expected[2][1]["type"], expected[7][1]["id"] = "Tag", 9
    nodes = column(alice, "MATCH (n) RETURN [labels(n), properties(n)]")
    assert sorted(nodes, key=lambda it: expected.index(it)) == expected
    links = (
        "MATCH (a)-[r]->(b) RETURN [coalesce(a.arn, a.n, a.note), type(r), b.n, r.type, r.since.year] AS r ORDER BY r"
    )
    assert column(alice, links) == [
        ["bare", "SELF", None, None, None],
        ["r1", "TRUSTS", None, None, None],
        [1, "LIKE", 2.0, "twin", None],
        [1, "LIKE", 2.0, None, 2020],
    ]
    assert tool(alice, "schema", labels=["AWSRole"])["labels"]["AWSRole"]["properties"]["createdate_dt"] == "datetime"
    assert (is_demo(), embedded_backend.stored_manifest().survey.read_at) == (False, imported_at)
    assert sorted(file.suffix for file in old_graph.iterdir()) == [".graph", ".json", ".kgl"]


def test_an_old_graph_that_cannot_be_converted_is_left_as_it_is(alice, old_graph):
    (file,) = old_graph.glob("*.kgl")
    whole = file.read_bytes()
    file.write_bytes(whole[:100])
    assert refusal(alice, "MATCH (n) RETURN count(n)")[:2] == (503, "graph_unavailable")
    file.write_bytes(whole)
    assert column(alice, "MATCH (n) RETURN count(n)") == [8]


@pytest.mark.parametrize("piece", [1, 7, 50])
def test_an_array_reads_the_same_wherever_its_pieces_end(own_graph, tmp_path, monkeypatch, piece):
    def read(text):
        (tmp_path / "graph.json").write_text(text)
        records = records_in(tmp_path / "graph.json")
        return list(records.each_node()), list(records.each_relationship())

    expected, entries = read(EXPORT), [json.loads(line) for line in EXPORT.split("\n") if line]
    monkeypatch.setattr(importing, "_PIECE_CHARS", piece)
    assert read(EXPORT) == read(json.dumps(entries)) == read(json.dumps(entries, indent=2) + "\n") == expected
    whole = json.dumps(entries)
    faults = {whole[:-1]: "Expecting ','", whole[:-9]: "no whole JSON array", whole + "]": "Extra", "[ ]": "no nodes"}
    for text, fault in faults.items():
        with pytest.raises(Problem, match=fault):
            read(text)


@pytest.mark.parametrize("is_array", [False, True])
def test_an_import_holds_less_than_its_file_and_shows_progress(db, load, monkeypatch, tmp_path, is_array):
    entries = [node(n, "Thing", id=f"thing-{n}", note="x" * 2000) for n in range(1000)]
    entries += [link(n, "NEXT", n + 1, note="x" * 2000) for n in range(999)]
    load(EXPORT)
    (tmp_path / "graph.json").write_text(json.dumps(entries) if is_array else as_export(*entries))
    monkeypatch.setattr(importing, "PROGRESS_EVERY", 1500)
    tracemalloc.start()
    try:
        said = run_command("graph", "import", tmp_path / "graph.json").stdout.splitlines()
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < (tmp_path / "graph.json").stat().st_size
    assert [line[:20] for line in said] == ["Read 1,500 nodes and", "Wrote 1,500 of 1,999", "The embedded graph n"]


@pytest.mark.parametrize(
    ("lack", "said"),
    [(MemoryError(), "not enough memory"), (OSError(errno.ENOSPC, "No space left on device"), "No space left")],
)
def test_a_lack_of_memory_or_disk_is_one_sentence_and_leaves_the_graph(alice, load, tmp_path, monkeypatch, lack, said):
    def fail(descriptor):
        raise lack

    load(EXPORT)
    with monkeypatch.context() as lacking:
        lacking.setattr(os, "fsync", fail)
        assert said in mistake(load(as_export(node(1, "Other"))))
    assert (len(column(alice, OWNED)), len(list((tmp_path / "data/graph").glob("*.graph")))) == (1, 1)

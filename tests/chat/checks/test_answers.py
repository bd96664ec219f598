"""The checks on the set of right answers, and on forms that it has few of."""

import pytest

from tests.support.answers import Chat, score


@pytest.mark.parametrize(("name", "marked", "share"), [("tuning", 0, 0.96), ("further", 7, 0.88)])
def test_right_answers_pass_and_their_corruptions_are_caught(alice, name, marked, share):
    result = score(alice.user, name)
    assert len(result.false_alarms) <= marked, result.false_alarms
    assert result.caught.total() >= share * result.tried.total()


ROWS = [
    {"id": f"i-0{number}", "name": name, "kind": "instance", "grade": grade, "steps": []}
    for number, (name, grade) in enumerate([("web-one", "likely"), ("web-two", "possible"), ("web-six", "conditional")])
]


def exposed(rows):
    output = {"rows": rows, "ruled_out": [], "not_checked": ["IPv6 rules."], "as_of": "2026-12-29T11:53:00+00:00"}
    return [{"toolName": "access__exposed", "input": {}, "output": output | {"truncated": False, "total": len(rows)}}]


def test_weak_grades_and_blind_spots_are_shown_whatever_the_answer_says(alice):
    chat = Chat(alice.user, {"ask": "What is exposed?"})
    verdict = chat.check("`web-one`, `web-two` and `web-six` are certainly exposed.", exposed(ROWS))
    assert [(each["kind"], each["message"].rpartition(": ")[2]) for each in verdict.caveats] == [
        ("conditional", "instance web-six."),
        ("possible", "instance web-two."),
        ("not_checked", "IPv6 rules."),
    ]
    nothing = chat.check("Nothing is exposed.", exposed([]))
    assert (nothing.faults, nothing.grounds[0]["as_of"], len(nothing.caveats)) == ([], "2026-12-29T11:53:00+00:00", 1)


@pytest.mark.parametrize(
    "output", [None, 3, "text", [1, [2]], {"rows": [1]}, {"rows": [{"a": [{"b": None}], "": 1e308}]}]
)
def test_a_result_of_any_shape_is_checked(alice, output):
    call = {"toolName": "ext__up__get", "input": {}, "output": output}
    verdict = Chat(alice.user, {"ask": "Which?"}).check("No. 12,345 of `a-b`:\n\n- a\n\n|a|\n|-|\n|50%|", [call])
    assert {fault.text for fault in verdict.faults} >= {"a-b", "12,345"}
    assert verdict.caveats == []


@pytest.mark.parametrize(
    ("said", "marked"),
    [
        ("119 of 179 buckets (66%) are versioned.", []),
        ("179 of 119 buckets are versioned.", ["179"]),
        ("119 of 179 buckets (34%) are versioned.", ["34"]),
        ("| Buckets | Versioned |\n|---|---|\n| 179 | 120 |", ["120"]),
    ],
)
def test_figures_that_follow_from_the_rows_must_also_fit_together(alice, said, marked):
    query = {"query": "MATCH (b:AWSS3Bucket) RETURN count(b) AS buckets, count(b.versioning_status) AS versioned"}
    call = {"toolName": "graph__query", "input": query, "output": {"rows": [{"buckets": 179, "versioned": 119}]}}
    verdict = Chat(alice.user, {"ask": "How many of our buckets are versioned?"}).check(said, [call])
    assert [fault.text for fault in verdict.faults] == marked

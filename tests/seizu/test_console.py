from seizu.console.models import MOST_KEPT, remember


def test_a_history_is_ones_own_and_keeps_the_latest_of_each_query_once(alice, admin):
    for number in range(MOST_KEPT + 1):
        remember(alice.user.pk, "RETURN $n", {"n": number})
    alice.post("/query-history", json={"query": "RETURN $n", "params": {"n": 5}}).raise_for_status()
    assert admin.get("/query-history").json() == {"queries": []}
    admin.delete("/query-history").raise_for_status()
    kept = [each["params"]["n"] for each in alice.get("/query-history").json()["queries"]]
    assert kept == [5, *(number for number in range(MOST_KEPT, 0, -1) if number != 5)]

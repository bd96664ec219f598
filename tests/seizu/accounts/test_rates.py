from seizu.accounts import rates
from seizu.accounts.audit import OPERATOR
from seizu.accounts.tokens import create_token
from tests.support.client import Person, error_of
from tests.support.model import Hold, say
from tests.support.visitor import Visitor


def statuses(person, times):
    return [person.get("/chat/sessions").status_code for _ in range(times)]


def test_a_token_over_its_rate_is_told_to_wait_and_can_still_stop_a_turn(alice, bob, model, configure):
    model.script(say(Hold()))
    turn_id = alice.begin(alice.new_session(), "Think.")
    rates._spent_until.clear()
    configure(API_TOKEN_REQUESTS_PER_MINUTE=2)
    assert statuses(alice, 3) == [200, 200, 429]
    for refused in (alice.get("/reports"), alice.post("/mcp", json={})):
        assert error_of(refused) == (429, "rate_limited")
        assert 0 < int(refused.headers["Retry-After"]) <= 30
    alice.stop(turn_id)
    assert statuses(bob, 1) == [200]
    for caller in rates._spent_until:
        rates._spent_until[caller] -= int(refused.headers["Retry-After"])
    assert statuses(alice, 2) == [200, 429]
    configure(API_TOKEN_REQUESTS_PER_MINUTE=0)
    assert statuses(alice, 1) == [200]


def test_a_users_tokens_and_pages_count_together_and_refusals_do_not(alice, site, configure):
    configure(API_TOKEN_REQUESTS_PER_MINUTE=1, API_USER_REQUESTS_PER_MINUTE=4)
    assert statuses(alice, 4) == [200, 429, 429, 429]
    with Person(site, create_token(OPERATOR, alice.user)) as second, Visitor(site) as browser:
        assert statuses(second, 1) == [200]
        browser.sign_in_as(alice.user)  # That makes one request too.
        assert [browser.get(f"{site}/api/v1/chat/sessions").status_code for _ in range(2)] == [200, 429]

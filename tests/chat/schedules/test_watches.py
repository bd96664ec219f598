import pytest

from chat.models import Session, Watch
from chat.schedules import watches
from seizu.accounts.models import AuditEvent, User
from seizu.core import runtime
from seizu.core.coordination import holding_lock
from seizu.graph.queries import graph
from tests.support import estate
from tests.support.client import error_of
from tests.support.gate import take_away
from tests.support.graph import node
from tests.support.model import call, say, text_of
from tests.support.programs import eventually
from tests.support.receivers import text_of as text_of_mail

OPEN_HOSTS = "MATCH (h:Host) WHERE h.open RETURN h.name AS name"
SSH = """MATCH (i:EC2Instance)-[:MEMBER_OF_EC2_SECURITY_GROUP]->(:EC2SecurityGroup)<-[:MEMBER_OF_EC2_SECURITY_GROUP]-
(r:IpPermissionInbound {fromport: 22})<-[:MEMBER_OF_IP_RULE]-(:IpRange {id: '0.0.0.0/0'})
MATCH (i)-[:TAGGED]->(t:AWSTag {key: 'Name'}) RETURN DISTINCT t.value AS name, i.id AS id, i.lastupdated AS seen"""


@pytest.fixture
def sync(import_graph):
    """Import hosts, each open or not, as a new sync."""
    tags = iter(range(1_700_000_000, 1_800_000_000, 3600))

    def load(label="Host", **hosts):
        tag = next(tags)
        import_graph([node(name, label, name=name, open=is_open, lastupdated=tag) for name, is_open in hosts.items()])

    return load


class Watched:
    def __init__(self, owner, answer):
        self.owner, self.thread_id, self.turn_id = owner, answer.thread_id, answer.turn_id
        self.route = f"/chat/turns/{answer.turn_id}/watch"
        assert owner.put(self.route).json()["watching"]
        self._wait(None)

    def _wait(self, checked_at):
        eventually(Watch.objects.filter(pk=self.turn_id, claimed_at=None).exclude(checked_at=checked_at).exists)

    def get(self):
        return self.owner.get(self.route).json()

    def after_poll(self):
        before = Watch.objects.get(pk=self.turn_id).checked_at
        watches.offer_due()
        self._wait(before)
        return self.get()


def ask(person, model, cypher=OPEN_HOSTS, answer="Nothing is open.", **body):
    model.script(call("graph__query", query=cypher), say(answer))
    return person.ask("What is open?", **body)


def test_the_next_real_sync_outdates_an_answer_and_tells_its_owner_once(alice, model, import_graph, mailbox):
    User.objects.filter(pk=alice.user.pk).update(email="alice@example.com")
    import_graph(estate.entries())
    exposed = Watched(alice, ask(alice, model, SSH, "Some are."))
    accounts = Watched(alice, ask(alice, model, "MATCH (a:AWSAccount) RETURN a", "Five."))
    assert (exposed.get()["status"], len(model.requests)) == ("current", 4)

    import_graph(estate.entries(estate.NEXT))
    checked_at = Watch.objects.get(pk=accounts.turn_id).checked_at
    (difference,) = exposed.after_poll()["differences"]
    accounts._wait(checked_at)
    assert (exposed.get()["status"], accounts.get()["status"], len(model.requests)) == ("outdated", "current", 4)
    assert [row.split()[0] for row in difference["added"]] == ["notebook"]
    assert "support-jump" in [row.split()[0] for row in difference["removed"]]
    assert difference["changed"] == []
    newest = alice.get("/chat/sessions").json()["sessions"]
    assert [(each["thread_id"], each["withdrawn"]) for each in newest] == [
        (exposed.thread_id, True),
        (accounts.thread_id, False),
    ]
    assert set(AuditEvent.objects.filter(details__call_id="watch").values_list("username", flat=True)) == {"alice"}

    import_graph(estate.entries(estate.NEXT))
    exposed.after_poll()
    (mail,) = mailbox.messages
    assert (mail.recipients, mail["Subject"]) == (["alice@example.com"], "[Seizu] Outdated: What is open?")
    assert "notebook" in text_of_mail(mail)


def test_an_answer_from_the_access_model_waits_for_the_new_snapshot(alice, model, import_graph, configure):
    import_graph(estate.entries())
    model.script(call("access__exposed", port=22), say("Some are."))
    watched = Watched(alice, alice.ask("What takes SSH from the internet?"))
    first = watched.get()
    assert (first["status"], first["unwatched"]) == ("current", [])

    with holding_lock("exposure-snapshot", wait_seconds=30):  # As while another process reads a large estate.
        import_graph(estate.entries(estate.NEXT))
        runtime.run(graph().settle())  # On a busy machine, opening the new graph would outlast the limit below.
        configure(QUERY_TIMEOUT_SECONDS=1)
        watches.check(watched.turn_id)
        assert watched.get() == first
    configure(QUERY_TIMEOUT_SECONDS=60)
    (difference,) = watched.after_poll()["differences"]
    names = {kind: {row.split()[0] for row in difference[kind]} for kind in ("added", "removed", "changed")}
    assert names == {"added": {"notebook"}, "removed": {"support-jump", "load-test"}, "changed": set()}


def test_the_mark_goes_wherever_the_answer_does(alice, bob, viewer, model, sync):
    sync(web=False)
    watched = Watched(alice, ask(alice, model))
    session = f"/chat/sessions/{watched.thread_id}"
    readers = {"users": ["bob", "vera"], "disclose_to_users": ["vera"]}
    share = f"/chat/shares/{alice.put(f'{session}/share', json=readers).json()['share']['share_id']}/history"
    sync(web=True)
    mark = watched.after_poll()
    assert (mark["status"], mark["differences"][0]["added"]) == ("outdated", ["web"])

    markdown = alice.get(f"{session}/export").text
    assert markdown.index("> Outdated") < markdown.index("> Added: web") < markdown.index("Nothing is open.")
    assert alice.get(f"{session}/export", params={"format": "json"}).json()["watches"] == [mark]
    assert bob.get(share).json()["watches"] == [mark]
    assert viewer.get(share).json()["watches"] == [mark | {"differences": []}]
    copy = alice.post(f"{session}/copy", json={}).json()["thread_id"]
    (copied,) = alice.get("/chat/history", params={"thread_id": copy}).json()["watches"]
    assert (copied["status"], copied["watching"]) == ("outdated", False)

    model.script(say("Let me look again."))
    alice.ask("So we are safe?", watched.thread_id)
    assert "Do not rely on them" in "".join(map(text_of, model.requests[-1]["messages"]))

    assert [each["thread_id"] for each in alice.get("/chat/watches").json()["watches"]] == [watched.thread_id]
    alice.delete(watched.route)
    assert watched.get() == mark | {"watching": False}
    assert alice.delete(session).status_code == 204
    assert not Session.objects.filter(pk=watched.thread_id).exists()


def test_it_compares_with_what_the_answer_saw_and_stands_again_if_that_returns(alice, model, sync):
    sync(web=False)
    answer = ask(alice, model)
    sync(web=True)
    watched = Watched(alice, answer)
    assert watched.get()["status"] == "outdated"
    sync(web=False)
    assert (watched.after_poll()["status"], watched.get()["differences"]) == ("current", [])
    alice.delete(watched.route)
    assert alice.get(watched.route).status_code == 404


def test_an_empty_result_does_not_stand_once_the_graph_could_not_have_filled_it(alice, model, sync):
    sync(web=False)
    watched = Watched(alice, ask(alice, model))
    sync("Server", web=True)
    mark = watched.after_poll()
    assert mark["status"] == "unverified"
    assert "Host" in mark["doubts"][0]


def test_a_call_that_fails_or_is_no_longer_allowed_withdraws_the_answer(alice, model, sync):
    sync(web=False)
    failing = Watched(alice, ask(alice, model, "MATCH (h:Host) RETURN 1 / CASE WHEN h.open THEN 0 ELSE 1 END AS n"))
    sync(web=True)
    assert (failing.after_poll()["status"], failing.get()["doubts"][0][:36]) == (
        "unverified",
        "graph__query could not be run again.",
    )
    alice.delete(failing.route)

    watched = Watched(alice, ask(alice, model))
    take_away(alice, "query:execute")
    sync(web=True, secret=True)
    mark = watched.after_poll()
    assert (mark["status"], mark["differences"]) == ("unverified", [])
    assert "needs the permission query:execute" in mark["doubts"][0]


def test_a_change_past_the_rows_that_the_model_saw_counts(alice, model, sync, configure):
    configure(CHAT_TOOL_RESULT_MAX_ROWS=1)
    sync(a=True, b=True)
    early, late = (ask(alice, model, f"{OPEN_HOSTS} ORDER BY name", "Several.") for _ in range(2))
    watched = Watched(alice, early)
    assert watched.get()["status"] == "current"
    sync(a=True, b=True, c=True)
    assert watched.after_poll()["differences"][0]["added"] == ["c"]
    assert "saw only part of the result" in Watched(alice, late).get()["doubts"][0]


def test_a_follow_up_rests_on_the_calls_before_it_and_no_effect_is_repeated(alice, model, sync, probes):
    sync(web=False)
    model.script(say("Hello."))
    greeting = alice.ask("Hello")
    assert error_of(alice.put(f"/chat/turns/{greeting.turn_id}/watch")) == (409, "nothing_to_watch")
    model.script(call("probe__act", key="once"), call("graph__query", query=OPEN_HOSTS), say("Done."), say("None."))
    alice.ask("Look", greeting.thread_id, bypass_confirmations=True)
    watched = Watched(alice, alice.ask("So is any open?", greeting.thread_id))
    sync(web=True)
    mark = watched.after_poll()
    assert (mark["status"], mark["unwatched"], list(model.probed)) == ("outdated", ["probe__act"], ["once"])

"""What the table's requests act on, made on demand."""

import re
import secrets

from chat.models import Watch
from chat.runs import Run
from confirmations import inputs
from confirmations.inputs import InputNeeded, Question
from confirmations.models import Continuation
from seizu.accounts.audit import OPERATOR, Actor
from seizu.accounts.models import User
from seizu.delivery.models import Delivery, Notice
from seizu.graph.rules.models import Contents, replace_snapshot
from tests.support.files import attach
from tests.support.gate import park
from tests.support.packages import install, manifest, plugin

_NAMED = {"name": "Thing {fresh}"}
_CONFIG = {
    "inputs": [{"input_id": "word", "label": "Word", "type": "autocomplete", "cypher": "RETURN 'a' AS value"}],
    "rows": [{"name": "Row", "panels": [{"type": "count", "caption": "One", "cypher": "RETURN 1 AS total"}]}],
}
NEW = {
    "space": _NAMED,
    "report": _NAMED | {"config": _CONFIG},
    "role": _NAMED,
    "graph_note": _NAMED | {"text": "A fact."},
    "query_example": _NAMED | {"cypher": "RETURN 1", "approved": True},
    "toolset": _NAMED | {"toolset_id": "t{fresh}", "tools": {"one": {"description": "One.", "cypher": "RETURN 1"}}},
    "scheduled_chat": _NAMED | {"prompt": "Hello", "schedule": {"type": "hourly", "interval_hours": 1}},
    "scheduled_query": _NAMED | {"cypher": "RETURN 1", "schedule": {"type": "hourly", "interval_hours": 1}},
    "workflow": _NAMED | {"stages": [{"activities": [{"type": "log"}]}]},
    # The users have no identity for its headers, so no request is made.
    "external_proxy": {"name": "p{fresh}", "url": "{model_url}", "auth_mode": "trusted_headers"},
    "destination": _NAMED | {"type": "slack", "url_env": "SEIZU_CREDENTIAL_UNSET"},
    "model_profile": _NAMED | {"model": "openai/scripted", "base_url": "{model_url}"},
}


class Things:
    """The owner is a superuser while making one, so that every role has something of its own to act on."""

    def __init__(self, owner, model):
        self._owner, self._model = owner, model
        self._made = {}

    def fill(self, value):
        if isinstance(value, dict):
            return {name: self.fill(item) for name, item in value.items()}
        return re.sub(r"\{(\w+)\}", lambda name: self._id(name[1]), value) if isinstance(value, str) else value

    def forget(self):
        """They may have been changed or deleted."""
        self._made.clear()

    def _id(self, name):
        plain = {"fresh": secrets.token_hex(6), "first": "1", "model_url": self._model.url}
        if name not in plain and name not in self._made:
            account = User.objects.filter(pk=self._owner.user.pk)
            was_promoted = account.filter(is_superuser=False).update(is_superuser=True)
            self._made[name] = getattr(self, name)() if hasattr(self, name) else self._create(name)
            account.update(is_superuser=not was_promoted)
        return plain.get(name) or self._made[name]

    def _create(self, noun):
        path = "/" + noun.replace("_", "-").replace("d-query", "d-querie").replace("proxy", "proxie") + "s"
        response = self._owner.post(path, json=self.fill(NEW[noun]))
        assert response.status_code == 201, response.text
        return response.json()[f"{noun}_id"]

    def model_profile(self):
        self._create("model_profile")  # The first is the default, which cannot be deleted.
        return self._create("model_profile")

    def scheduled_chat(self):
        return self._owner.post("/chat/schedules", json=self.fill(NEW["scheduled_chat"])).json()["scheduled_chat_id"]

    def shared_report(self):
        report_id = self._create("report")
        self._owner.post(f"/reports/{report_id}/publish", json={}).raise_for_status()
        return report_id

    def plugin(self):
        return install(self._owner, plugin(files={"plugin.json": manifest(self.fill("p{fresh}"))}))["plugin_id"]

    def past_query(self):
        self._owner.post("/query-history", json=self.fill({"query": "RETURN '{fresh}'"})).raise_for_status()
        return self._owner.get("/query-history").json()["queries"][0]["query_id"]

    def query_run(self):
        query_id = self.fill("{scheduled_query}")
        return Run.objects.create(kind="query", schedule_id=query_id, cause="clock", status="skipped").pk

    def workflow_run(self):
        return Run.objects.create(kind="workflow", schedule_id=self._id("workflow"), cause="clock", status="skipped").pk

    def failed_delivery(self):
        run = Run.objects.create(kind="chat", schedule_id=self._id("scheduled_chat"), cause="clock", status="success")
        notice = Notice(event="test", title="Test").model_dump_json()
        failed = {"status": "failed", "error": "No.", "last_attempt": 0, "notice_json": notice}
        return Delivery.objects.create(source=run.source, destination_name="Gone", **failed).pk

    def watched_turn(self):
        return Watch.objects.create(turn_id=self._id("ended_turn"), is_on=True).pk

    def finding(self):
        return self._owner.get("/findings").json()["findings"][0]["finding_id"]

    def rule(self):
        rule = {"id": "one", "name": "One", "description": "", "tags": [], "frameworks": [], "checks": []}
        replace_snapshot(OPERATOR, Contents(version="1", rules=[rule], labels={}, properties={}))
        return "one"

    def skill(self):
        return "triage"

    def toolset_tool(self):
        return self.fill("{toolset}__one")

    def confirmation(self):
        return park(self._owner, "roles__create", **self.fill(_NAMED))

    def proxy_name(self):
        return self._owner.get(self.fill("/external-proxies/{external_proxy}")).json()["name"]

    def elicitation(self):
        needed = InputNeeded("proxy", "", [Question("key", "Which?", {"properties": {}, "required": []})], None)
        return inputs.park(Actor.of(self._owner.user, "chat"), Continuation(owner=self._owner.user), needed)[0]

    def thread(self):
        return self._owner.new_session()

    def answered_thread(self):
        return self._owner.turn(self._id("ended_turn"))["thread_id"]

    def share(self):
        route = self.fill("/chat/sessions/{answered_thread}/share")
        return self._owner.put(route, json={"users": [self._owner.name]}).json()["share"]["share_id"]

    def file(self):
        return attach(self._owner, "a.txt", b"text")

    def ended_turn(self):
        return self._owner.ask("Hello").turn_id

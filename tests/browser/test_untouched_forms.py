"""Opening a form and saving it changes nothing, whatever is stored. A real browser reads and sends each form."""

import json
import random

from django.forms.models import model_to_dict

from profiles.models import SpendCap
from seizu.accounts.models import Identity, User
from tests.seizu.resources.test_forms import FORMS
from tests.support.packages import install, plugin

ROUNDS = 4
LOOKALIKES = ["123", "007", "1.10", "1e3", "1,500", "+5", "true", "no", "null", "~", "[]", "{a: 1}", "2024-01-02"]
SIGNS = ["a,b", ", ", '"', "'", "“a”", "- x", "a #b", "a: b", "<<", "*a", "|", "...", "\\", "<b>&amp;</textarea>"]
WORDS = [*LOOKALIKES, *SIGNS, " ", "\t", "\xa0", "é", "e\u0301", "ﬁ", "😀"]
BREAKS = ["\n", "\r\n", "\r", "\n\n", "\x85", "\u2028", "\x0b", "\x1b"]
SAVE = """async ([path, edits]) => {
    const read = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");
    const form = (await read(await fetch(path))).querySelector("main form");
    for (const [name, more] of Object.entries(edits)) form.elements[name].value += more;
    const answer = await fetch(path, { method: "POST", body: new FormData(form), redirect: "manual" });
    if (answer.type === "opaqueredirect") return "saved";
    return (await read(answer)).querySelector(".errorlist, .conflict").textContent;
}"""


class Values(random.Random):
    def line(self):
        return "".join(self.choices(WORDS, k=self.randint(1, 3)))

    def text(self):
        return "".join(self.choices(WORDS + BREAKS * 2, k=self.randint(0, 5)))

    def name(self):
        return f"{self.line()}{self.randrange(10**6)}"

    def scalar(self):
        return self.choice([self.text(), self.choice(WORDS), 0, -7, 2**62, 0.0, 1e-7, 1e21, 1.5, True, False, None])

    def data(self, depth=2):
        inner = self.data if depth else lambda _: self.scalar()
        shapes = [[inner(depth - 1) for _ in range(self.randrange(3))], {self.line(): inner(depth - 1)}, {}]
        return self.choice([self.scalar(), self.scalar(), *shapes])

    def parameters(self):
        defaults = {"string": self.text(), "integer": 0, "float": 1e-7, "boolean": False}
        return [
            {"name": kind, "type": kind, "description": self.text(), "default": self.choice([default, default, None])}
            for kind, default in defaults.items()
        ]

    def resources(self):
        """The fields of each managed resource, by its page in the admin and its route."""
        about = {"name": self.name(), "description": self.text()}
        tool = {"cypher": "RETURN $string,\r\n$integer, $float,\r$boolean", "name": self.text()}
        tools = {f"t{n}": tool | {"parameters": self.parameters()} for n in range(self.choice([1, 2, 16]))}
        query = {"cypher": "RETURN 1", "params": {self.line(): self.data() for _ in range(3)}}
        scans = {"watch_scans": [{}, {"groupid": self.text()}], "actions": [{"type": "log"}]}
        mappings = self.choice([None, {}, {"email": "X-Email"}])
        panels = [{"type": "markdown", "markdown": f"{self.text()}x{self.text()}", "caption": self.line()}]
        return {
            ("resources/role", "roles"): about | {"permissions": ["chat:use"]},
            ("reports/space", "spaces"): about,
            ("reports/report", "reports"): {"name": self.name(), "config": {"rows": [{"panels": panels}]}},
            ("plugins/toolset", "toolsets"): about | {"toolset_id": f"t{self.randrange(10**6)}", "tools": tools},
            ("knowledge/graphnote", "graph-notes"): {"name": self.name(), "text": f"a{self.text()}b"},
            ("knowledge/queryexample", "query-examples"): {"name": self.name(), **query},
            ("scheduled_queries/scheduledquery", "scheduled-queries"): (
                about | query | scans | {"cypher": "WITH 1 AS n RETURN *", "key_columns": [self.name(), self.name()]}
            ),
            ("schedules/workflow", "workflows"): {
                "name": self.name(),
                "stages": [{"activities": [{"type": "log", "parameters": {"message": f"a{self.text()}b"}}]}],
            },
            ("delivery/destination", "destinations"): about | {"type": "email", "recipients": ['"a,b"@example.com']},
            ("profiles/modelprofile", "model-profiles"): (
                about | {"model": "a/b", "prices": {"input": 0, "output": 1e-7}, "fallbacks": [{"model": "a/c"}]}
            ),
            ("external/externalproxy", "external-proxies"): (
                about
                | {"name": f"p{self.randrange(10**6)}", "url": "https://mcp.example", "enabled": False}
                | {"header_mappings": mappings, "timeout_seconds": 0.1}
            ),
        }


def exactly(value):
    """Python takes 0, 0.0 and False for equal."""
    return json.dumps(value, sort_keys=True, default=str)


def test_saving_any_form_untouched_changes_nothing(browse, admin):
    User.objects.filter(pk=admin.user.pk).update(is_superuser=True)
    values, page, tried = Values(19), browse(admin), set()
    page.goto("/admin/")

    def save(path, **edits):
        assert page.evaluate(SAVE, [path, edits]) == "saved", path
        tried.add("/".join(path.split("/")[2:4]))

    for number in range(ROUNDS):
        for (model, route), fields in values.resources().items():
            response = admin.post(f"/{route}", json=fields)
            assert response.status_code == 201, response.text
            row_id = next(iter(response.json().values()))
            before = admin.get(f"/{route}/{row_id}").json()
            save(f"/admin/{model}/{row_id}/change/")
            if route == "reports":
                page.goto(f"/app/reports/{row_id}/edit")
                page.get_by_role("button", name="Save", exact=True).click()
                page.wait_for_url(f"**/app/reports/{row_id}")
            assert exactly(admin.get(f"/{route}/{row_id}").json()) == exactly(before)
            if route == "scheduled-queries":
                save(f"/admin/{model}/{row_id}/change/", params="added: 1", key_columns=", added")
                after = admin.get(f"/{route}/{row_id}").json()
                assert exactly(after["params"]) == exactly(before["params"] | {"added": 1})
                assert after["key_columns"] == [*before["key_columns"], "added"]

        names = {"first_name": values.text(), "last_name": f" {values.line()}", "email": "A@EXAMPLE.com"}
        user = User.objects.create(username=f"ﬁ{number}", **names)
        identity = Identity.objects.create(user=user, issuer=f"{values.text()}i", subject=f"s{values.text()} ")
        for row in (user, identity, SpendCap.objects.create(user=user, limit_usd="0.10")):
            row.refresh_from_db()
            before = model_to_dict(row)
            save(f"/admin/{row._meta.label_lower.replace('.', '/')}/{row.pk}/change/")
            row.refresh_from_db()
            assert model_to_dict(row) == before

        extras = {"title": values.text(), "triggers": [values.text(), "a\nb"], "parameters": values.parameters()}
        install(admin, plugin(f"{values.text()}x{values.text()}", "Read graph__query", **extras))
        before = admin.get("/plugins/acme").json()
        save("/admin/skills/plugin/acme/change/")
        save("/admin/skills/plugin/acme/skills/triage/")
        assert admin.get("/plugins/acme").json() == before
    assert tried >= FORMS.keys()

"""Destinations, and deliveries that do not go through at once."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from urllib.parse import parse_qsl

import pytest
from django.db import transaction
from django.template.loader import render_to_string
from django.utils import timezone
from pydantic import ValidationError

from seizu.accounts.models import AuditEvent
from seizu.config import Config
from seizu.delivery import outbox, senders
from seizu.delivery.models import Delivery, Notice
from tests.support.gate import call, decide, park
from tests.support.manual import settings_under
from tests.support.programs import eventually
from tests.support.tls import self_signed
from tests.support.visitor import Visitor

NOTICE = Notice(event="scheduled_chat.run", title="Digest", text="A private answer.")


def define(admin, body):
    return f"/destinations/{admin.post('/destinations', json=body).raise_for_status().json()['destination_id']}"


def try_out(admin, route):
    assert admin.post(f"{route}/test").status_code == 202
    eventually(lambda: not Delivery.objects.filter(status="pending").exists())
    return admin.get(route).json()["last_test"]


def shown():
    (delivery,) = outbox.deliveries_of(["run"])["run"]
    return delivery


def attempt_now():
    Delivery.objects.update(next_attempt_at=timezone.now())
    senders.attempt(shown()["delivery_id"])


def test_a_destination_is_checked_and_never_takes_a_secret(admin):
    variable = "SEIZU_CREDENTIAL_X"
    for fields, path, advice in [
        ({"type": "slack", "url": "https://chat.example/s3cret"}, "url", "is a secret"),
        ({"type": "teams", "url_env": "https://chat.example/s3cret"}, "url_env", "never the secret"),
        ({"type": "slack", "url_env": "DATABASE_URL"}, "url_env", "SEIZU_CREDENTIAL_"),
        ({"type": "slack"}, "url_env", "needs this"),
        ({"type": "webhook", "url": "https://hook.example"}, "secret_env", "needs this"),
        ({"type": "webhook", "url": "https://a:s3cret@hook.example", "secret_env": variable}, "url", "password"),
        ({"type": "webhook", "url": "ftp://hook.example", "secret_env": variable}, "url", "https://"),
        ({"type": "email", "recipients": ["a@example.com\nBcc: b@example.com"]}, "recipients[0]", "one address"),
        ({"type": "email", "recipients": ["a@example.com"], "url_env": variable}, "url_env", "remove it"),
    ]:
        refused = admin.post("/destinations", json={"name": "Team", **fields})
        assert advice in refused.json()["error"]["fields"][path][0]
        assert "s3cret" not in refused.text


def test_a_failure_is_shown_and_retried_under_one_id_until_it_arrives(admin, webhook):
    define(admin, webhook.destination())
    webhook.answers += [(429, {"Retry-After": 120}, "rate_limited"), (500, {}, "Cannot POST /services/private-path")]
    outbox.queue("run", ["Hook"], NOTICE)
    assert eventually(lambda: shown()["error"]) == "It answered 429 (rate_limited)."
    assert shown()["next_attempt_at"] > Delivery.objects.get().created_at + timedelta(seconds=120)
    senders.attempt(shown()["delivery_id"])
    assert len(webhook.posts) == 1
    attempt_now()
    assert (shown()["status"], shown()["error"]) == ("pending", "It answered 500.")
    Delivery.objects.update(next_attempt_at=timezone.now())
    outbox.sweep()
    eventually(lambda: shown()["status"] == "sent")
    assert (shown()["attempts"], shown()["error"], Delivery.objects.get().notice_json) == (3, "", "")
    assert len({(post.headers["webhook-id"], post.body) for post in webhook.posts}) == 1
    assert AuditEvent.objects.get(action="delivery.send").outcome == "ok"
    outbox.sweep(timezone.now() + timedelta(days=91))
    assert not Delivery.objects.exists()


def test_it_is_given_up_after_eight_attempts_and_an_admin_can_try_again(admin, webhook, site):
    define(admin, webhook.destination())
    webhook.answers += [(503, {}, "")] * 8
    outbox.queue("run", ["Hook"], NOTICE)
    eventually(lambda: shown()["error"])
    for _ in range(8):
        attempt_now()
    assert (shown()["status"], len(webhook.posts)) == ("failed", 8)
    with Visitor(site) as visitor:
        visitor.sign_in_as(admin.user)
        listed, one = "/admin/delivery/delivery/", f"/admin/delivery/delivery/{shown()['delivery_id']}/change/"
        for page in (visitor.open(listed).text, visitor.open(one).text):
            assert "It answered 503." in page
            assert "private answer" not in page
        visitor.submit(listed, action="retry", index=0, _selected_action=shown()["delivery_id"])
    eventually(lambda: shown()["status"] == "sent")


def test_it_goes_once_and_only_with_its_transaction(admin, webhook):
    define(admin, webhook.destination())
    with transaction.atomic():
        outbox.queue("taken back", ["Hook"], NOTICE)
        transaction.set_rollback(True)
    webhook.answering.clear()
    outbox.queue("run", ["Hook", "Hook"], NOTICE)
    outbox.queue("run", ["Hook"], NOTICE)
    eventually(lambda: webhook.posts)
    with ThreadPoolExecutor(2) as others:
        list(others.map(senders.attempt, [shown()["delivery_id"]] * 2))
    webhook.answering.set()
    eventually(lambda: shown()["status"] == "sent")
    assert (len(webhook.posts), Delivery.objects.count()) == (1, 1)


def test_an_attempt_whose_worker_died_is_made_again_unless_it_was_the_last(admin, webhook):
    destination_id = define(admin, webhook.destination()).rpartition("/")[2]
    lost = {
        "destination_id": destination_id,
        "notice_json": NOTICE.model_dump_json(),
        "next_attempt_at": timezone.now(),
    }
    for count in (1, 8):
        Delivery.objects.create(source=count, attempts=count, last_attempt=8, **lost)
    outbox.sweep()
    eventually(lambda: not Delivery.objects.filter(status="pending").exists())
    assert (dict(Delivery.objects.values_list("source", "status")), len(webhook.posts)) == (
        {"1": "sent", "8": "failed"},
        1,
    )


def test_a_test_names_what_is_wrong_with_a_webhook(admin, webhook, monkeypatch, configure):
    route = define(admin, webhook.destination())
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for variable, value, advice in [
            ("URL", "", "SEIZU_CREDENTIAL_HOOK_URL is not set"),
            ("URL", "s3cret", "must hold an http"),
            ("URL", f"http://127.0.0.1:{deaf.getsockname()[1]}/s3cret", "did not take the connection"),
            ("KEY", "s3cret", "24 bytes"),
        ]:
            with monkeypatch.context() as patch:
                patch.setenv(f"SEIZU_CREDENTIAL_HOOK_{variable}", value)
                test = try_out(admin, route)
            assert (test["status"], advice in test["error"], "s3cret" in test["error"]) == ("failed", True, False)
    webhook.answers.append((307, {"Location": f"{webhook.url}/elsewhere"}, ""))
    assert "Redirects are not followed" in try_out(admin, route)["error"]

    monkeypatch.setenv("SEIZU_CREDENTIAL_HOOK_URL", f"{webhook.url}/invoke?sp=%2Ftriggers%2Frun\n")
    monkeypatch.setenv("SEIZU_CREDENTIAL_HOOK_KEY", f"whsec_{'A' * 32} whsec_{'B' * 32}")
    assert try_out(admin, route)["status"] == "sent"
    assert [post.path for post in webhook.posts] == ["/services/private-path", "/invoke?sp=%2Ftriggers%2Frun"]
    assert webhook.posts[1].headers["webhook-signature"].count("v1,") == 2
    configure(DELIVERY_TIMEOUT_SECONDS=0.05)
    webhook.answering.clear()
    assert "did not answer" in try_out(admin, route)["error"]
    admin.patch(route, json={"enabled": False})
    assert "disabled" in try_out(admin, route)["error"]


def test_the_tool_sends_a_test_only_after_approval(admin, webhook):
    destination = {"destination_id": define(admin, webhook.destination()).rpartition("/")[2]}
    confirmation_id = park(admin, "destinations__test", **destination)
    assert not Delivery.objects.exists()
    decide(admin, confirmation_id)
    call(admin, "destinations__test", **destination).raise_for_status()
    assert eventually(lambda: webhook.posts)[0].json["type"] == "destination.test"


def test_a_test_names_what_is_wrong_with_email(admin, mailbox, configure):
    route = define(admin, mailbox.destination(recipients=["a@example.com", "gone@example.com"]))
    for settings, refusals, advice in [
        ({"SMTP_URL": ""}, {}, "Set SMTP_URL"),
        ({"SMTP_FROM": "Seizu"}, {}, "not an address"),
        ({"SMTP_URL": f"smtp://me:pw@127.0.0.1:{mailbox.port}"}, {}, "no STARTTLS"),
        ({"SMTP_URL": f"smtp+plain://me:pw@127.0.0.1:{mailbox.port}"}, {}, "only over TLS"),
        ({}, {"seizu@": "451 try later"}, "451 try later"),
        ({}, {"gone@": "550 unknown", "a@": "550 unknown"}, "refused a@example.com (550 unknown); gone@"),
        ({}, {"gone@": "550 unknown"}, "refused gone@example.com"),
    ]:
        configure(**mailbox.environment | settings)
        mailbox.refusals = refusals
        assert advice in (test := try_out(admin, route))["error"]
    assert (test["status"], [mail.recipients for mail in mailbox.messages]) == ("partly_sent", [["a@example.com"]])
    assert mailbox.logins == []


def test_a_password_goes_only_to_a_mail_server_whose_certificate_is_trusted(
    admin, mailbox, configure, monkeypatch, tmp_path
):
    mailbox.tls, certificate = self_signed(tmp_path)
    configure(SMTP_URL=f"smtp://me%40example.com:p%2Fw@127.0.0.1:{mailbox.port}")
    route = define(admin, mailbox.destination())
    assert ("CERTIFICATE_VERIFY_FAILED" in try_out(admin, route)["error"], mailbox.logins) == (True, [])
    monkeypatch.setenv("SSL_CERT_FILE", certificate)
    assert (try_out(admin, route)["status"], mailbox.logins) == ("sent", [("me@example.com", "p/w")])


def test_microsoft_365_is_signed_in_to_by_the_manuals_settings(
    admin, mailbox, webhook, configure, monkeypatch, tmp_path
):
    mailbox.tls, certificate = self_signed(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", certificate)
    route, mailbox.tokens = define(admin, mailbox.destination()), {"seizu@example.com": "t0ken"}
    mailbox.refusals = {"AUTH PLAIN": "535 5.7.139 Authentication unsuccessful, basic authentication is disabled."}
    configure(SMTP_URL=f"smtp://me:pw@127.0.0.1:{mailbox.port}")
    assert "set SMTP_OAUTH_TOKEN_URL" in try_out(admin, route)["error"]

    settings = settings_under("reports.md#microsoft-365")
    local = settings["SMTP_URL"].replace("smtp.office365.com", f"127.0.0.1:{mailbox.port}")
    configure(**settings | {"SMTP_URL": local, "SMTP_OAUTH_TOKEN_URL": webhook.url})
    refused = {"error": "invalid_client", "error_description": "AADSTS7000215: its-secret is wrong"}
    for status, answer, advice in [
        (401, refused, "given (HTTP 401, invalid_client, AADSTS7000215). Check"),
        (200, [], "given (HTTP 200). Check"),
        (200, {"access_token": "other"}, "535 5.7.3"),
    ]:
        webhook.answers = [(status, {}, json.dumps(answer))]
        assert advice in try_out(admin, route)["error"]
    webhook.answers = [(200, {}, json.dumps({"access_token": "t0ken"}))]
    assert (try_out(admin, route)["status"], len(mailbox.messages)) == ("sent", 1)
    assert dict(parse_qsl(webhook.posts[-1].body.decode())) == {
        "grant_type": "client_credentials",
        "scope": "https://outlook.office365.com/.default",
        "client_id": "its-application-id",
        "client_secret": "its-secret",
    }

    webhook.answers = [(200, {}, json.dumps({"access_token": "other"}))]
    outbox.queue("run", ["Mail"], NOTICE)
    waiting = Delivery.objects.filter(source="run").exclude(error="")
    assert eventually(waiting.first).status == "pending"


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"SMTP_OAUTH_CLIENT_SECRET": ""}, "SMTP_OAUTH_CLIENT_SECRET: signing in by OAuth needs it"),
        ({"SMTP_OAUTH_TOKEN_URL": "http://login.example/token"}, "must start with https"),
        ({"SMTP_URL": "smtp://mail.example"}, "names a mailbox"),
    ],
)
def test_half_a_set_up_of_oauth_is_refused(change, advice):
    with pytest.raises(ValidationError, match=advice):
        Config(**settings_under("reports.md#microsoft-365") | change)


def test_an_email_that_some_refuse_is_partly_sent_and_goes_to_nobody_twice(site, admin, mailbox):
    define(admin, mailbox.destination(recipients=["a@example.com", "full@example.com", "gone@example.com"]))
    mailbox.refusals = {"full@": "452 over quota", "gone@": "550 unknown"}
    outbox.queue("run", ["Mail"], NOTICE)
    eventually(lambda: shown()["error"])
    assert (shown()["status"], shown()["sent_to"]) == ("pending", ["a@example.com"])
    assert "Partly sent; the next" in render_to_string("delivery/status.html", {"delivery": shown()})

    mailbox.refusals = {"seizu@": "451 try later"}
    attempt_now()
    assert shown()["error"].startswith("It has not reached full@example.com, gone@example.com. ")

    mailbox.refusals = {"gone@": "550 unknown"}
    attempt_now()
    assert (shown()["status"], shown()["sent_to"]) == ("partly_sent", ["a@example.com", "full@example.com"])
    page = render_to_string("delivery/status.html", {"delivery": shown()})
    assert "Partly sent. It has not reached gone@example.com." in page
    assert AuditEvent.objects.get(action="delivery.send").outcome == "partly_sent"

    mailbox.refusals = {}
    with Visitor(site) as visitor:
        visitor.sign_in_as(admin.user)
        assert '"field-status">Partly sent<' in visitor.open("/admin/delivery/delivery/").text
        visitor.submit("/admin/delivery/delivery/", action="retry", _selected_action=shown()["delivery_id"])
    eventually(lambda: shown()["status"] == "sent")
    assert [mail.recipients for mail in mailbox.messages] == [[f"{name}@example.com"] for name in ("a", "full", "gone")]
    assert (shown()["error"], Delivery.objects.get().notice_json) == ("", "")

"""A worker's attempt at a delivery: claiming it, sending it over HTTP or SMTP, and recording what came of that."""

import asyncio
import hmac
import json
import logging
import os
import re
import smtplib
import ssl
import time
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from email.errors import MessageError
from email.headerregistry import Address
from email.utils import parseaddr
from typing import Any
from urllib.parse import unquote, urlsplit

import aiohttp
from celery import shared_task
from django.core.mail.backends.smtp import EmailBackend
from django.db import transaction
from django.db.models import F
from django.utils import timezone
from yarl import URL

from seizu.accounts.audit import SYSTEM, audit
from seizu.config import config
from seizu.core import http, runtime
from seizu.core.coordination import background_work
from seizu.core.db import release_connection, single_write
from seizu.core.lanes import Lane
from seizu.core.storable import Json, storable_text
from seizu.delivery import formats
from seizu.delivery.destinations import is_web_address
from seizu.delivery.models import Delivery, Notice, Status
from seizu.delivery.outbox import WAITS_SECONDS

_LONGEST_WAIT_SECONDS = 3600
_SHORTEST_KEY = 24
_SMTP_PORTS = {"smtp": 587, "smtps": 465, "smtp+plain": 25}
# Slack answers with a code alone, and Teams with one in JSON. Anything more might repeat the URL.
_ERROR_CODE = re.compile(r'\A([a-z]+(?:_[a-z]+)+)\Z|"code": ?"([A-Za-z]{1,60})"')
_lane = Lane(lambda: 16)
_TOKEN_ERROR = re.compile(r"\b(?:invalid|unauthorized|unsupported)_[a-z_]+|AADSTS\d+")
_MAX_TOKEN_BYTES = 65_536
logger = logging.getLogger(__name__)


@dataclass(eq=False)
class NotDelivered(Exception):
    message: str
    """Whoever owns the schedule reads it, so it holds no secret and no URL."""
    is_final: bool = False
    wait_seconds: float = 0
    sent_to: Sequence[str] = ()
    """The recipients who got it even so."""


@shared_task(name="delivery.attempt")
@background_work()
def attempt(delivery_id: str) -> None:
    """Destinations take turns, so that one which has stopped answering does not hold up the others."""
    destination = Delivery.objects.filter(pk=delivery_id).values_list("destination_name", flat=True).first()
    _lane.run(delivery_id, lambda: _attempt(delivery_id), destination)


@background_work()
def _attempt(delivery_id: str) -> None:
    if not (delivery := _claim(delivery_id)):
        return
    release_connection()
    try:
        _send(delivery)
    except NotDelivered as failure:
        _record_failure(delivery, failure)
    except Exception:
        logger.exception("Could not send delivery %s", delivery.pk)
        _record_failure(delivery, NotDelivered("Seizu could not send it. The worker's log has the cause."))
    else:
        _record(delivery, Status.SENT, "", sent_at=timezone.now(), notice_json="", sent_to=[])


def _claim(delivery_id: str) -> Delivery | None:
    """Count an attempt, and set when the next is due should this one never report."""
    now = timezone.now()
    due = Delivery.objects.filter(pk=delivery_id, status=Status.PENDING, next_attempt_at__lte=now)
    if not (delivery := due.select_related("destination").first()):
        return None
    if delivery.attempts >= delivery.last_attempt:
        lost = NotDelivered("The worker stopped during the attempt, so it may have arrived.", is_final=True)
        _record_failure(delivery, lost)
        return None
    # The time limit holds for each of the steps of SMTP.
    lost_at = now + timedelta(seconds=60 + 8 * config.DELIVERY_TIMEOUT_SECONDS)
    unclaimed = due.filter(attempts=delivery.attempts)
    with single_write():  # Without an error, it can be neither tried again nor dismissed while it is being sent.
        claimed = unclaimed.update(attempts=F("attempts") + 1, next_attempt_at=lost_at, error="")
    delivery.attempts += 1
    return delivery if claimed else None


def _record_failure(delivery: Delivery, failure: NotDelivered) -> None:
    logger.warning("Attempt %s at %s failed: %s", delivery.attempts, delivery, failure.message)
    delivery.sent_to += failure.sent_to
    status, error = Status.FAILED, failure.message
    if delivery.sent_to:
        lacking = ", ".join(delivery.waiting_recipients()) or "every recipient"
        status, error = Status.PARTLY_SENT, f"It has not reached {lacking}. {error}"
    left = delivery.last_attempt - delivery.attempts
    if failure.is_final or not left:
        _record(delivery, status, error, sent_to=delivery.sent_to)
        return
    wait = timedelta(seconds=max(WAITS_SECONDS[-left], failure.wait_seconds))
    with single_write():
        claimed = Delivery.objects.filter(pk=delivery.pk, status=Status.PENDING, attempts=delivery.attempts)
        claimed.update(error=error, sent_to=delivery.sent_to, next_attempt_at=timezone.now() + wait)


@transaction.atomic
def _record(delivery: Delivery, status: Status, error: str, **changes: Any) -> None:
    """End the delivery, unless a later attempt has claimed it."""
    claimed = Delivery.objects.filter(pk=delivery.pk, status=Status.PENDING, attempts=delivery.attempts)
    if claimed.update(status=status, error=error, next_attempt_at=None, **changes):
        details: Json = {"id": delivery.pk, "run": delivery.source, "attempts": delivery.attempts}
        outcome = "ok" if status == Status.SENT else status.value
        audit(SYSTEM, "delivery.send", delivery.destination_name, outcome=outcome, error=error, **details)


def _send(delivery: Delivery) -> None:
    if not (destination := delivery.destination):
        raise NotDelivered("This destination has been deleted.", is_final=True)
    if not destination.enabled:
        raise NotDelivered("This destination is disabled.", is_final=True)
    notice, headers = Notice.model_validate_json(delivery.notice_json), {}
    match destination.type:
        case "email":
            send_email(notice, delivery.pk, destination.recipients, delivery.waiting_recipients())
            return
        case "slack":
            body = formats.slack_body(notice)
        case "teams":
            body = formats.teams_body(notice)
        case _:
            body = formats.webhook_body(notice, delivery.created_at)
            headers = _signature_headers(delivery.pk, body, _signing_keys(destination.secret_env))
    if not is_web_address(url := destination.url or _secret(destination.url_env)):
        advice = "must hold an http:// or https:// URL in ASCII, with no space or quotes."
        raise NotDelivered(f"{destination.url_env} {advice}")
    runtime.run(_post(url, body, headers))


# HTTP


def _secret(variable: str) -> str:
    if secret := os.environ.get(variable, "").strip():
        return secret
    raise NotDelivered(f"{variable} is not set. Set it where Seizu's workers run.")


def _signing_keys(variable: str) -> list[bytes]:
    """Read a webhook's keys. There are two while one replaces the other."""
    with suppress(ValueError):
        keys = [b64decode(secret.removeprefix("whsec_"), validate=True) for secret in _secret(variable).split()]
        if min(map(len, keys)) >= _SHORTEST_KEY:
            return keys
    advice = "Make one with `echo whsec_$(openssl rand -base64 32)`."
    raise NotDelivered(f"{variable} must hold a key of 24 bytes or more, in base64. {advice}")


def _signature_headers(delivery_id: str, body: bytes, keys: list[bytes]) -> dict[str, str]:
    """Sign a body as Standard Webhooks specifies."""
    now = str(int(time.time()))
    digests = (hmac.digest(key, f"{delivery_id}.{now}.".encode() + body, "sha256") for key in keys)
    signatures = " ".join(f"v1,{b64encode(digest).decode()}" for digest in digests)
    return {"webhook-id": delivery_id, "webhook-timestamp": now, "webhook-signature": signatures}


async def _post(address: str, body: bytes, headers: dict[str, str]) -> None:
    # A workflow's URL is signed, so its escapes must stay as they are.
    url, seconds = URL(address, encoded=True), config.DELIVERY_TIMEOUT_SECONDS
    headers = {"Content-Type": "application/json", **headers}
    try:
        async with asyncio.timeout(seconds), http.request("POST", url, data=body, headers=headers) as reply:
            if not 200 <= reply.status < 300:
                raise _http_refusal(reply, (await reply.content.read(300)).decode(errors="replace"))
    except TimeoutError:
        raise NotDelivered(f"It did not answer within {seconds:g} s.") from None
    except aiohttp.ClientSSLError:
        raise NotDelivered("TLS failed. If its certificate is from a private authority, set SSL_CERT_FILE.") from None
    except aiohttp.ClientConnectorDNSError:
        raise NotDelivered("Its host was not found. Check the URL.") from None
    except aiohttp.ClientConnectorError:
        raise NotDelivered("It did not take the connection. Check the URL, and that the receiver runs.") from None
    except aiohttp.ClientError as error:
        raise NotDelivered(f"The request broke off ({type(error).__name__}).") from None


def _http_refusal(reply: aiohttp.ClientResponse, text: str) -> NotDelivered:
    code = f" ({found[1] or found[2]})" if (found := _ERROR_CODE.search(text.strip())) else ""
    advice = " Redirects are not followed, so give the final URL." if 300 <= reply.status < 400 else ""
    seconds = min(http.retry_after(reply.headers.get("Retry-After", "")) or 0, _LONGEST_WAIT_SECONDS)
    message = f"It answered {reply.status}{code}.{advice}"
    return NotDelivered(message, is_final=reply.status == 410, wait_seconds=seconds)


# Email


class _MailServer(EmailBackend):
    """The server that SMTP_URL names."""

    def __init__(self) -> None:
        url = urlsplit(config.SMTP_URL)
        if url.username and url.scheme == "smtp+plain":
            raise NotDelivered("A password or token is sent only over TLS. Use smtp:// or smtps:// in SMTP_URL.")
        super().__init__(
            url.hostname,
            url.port or _SMTP_PORTS[url.scheme],
            unquote(url.username or ""),
            unquote(url.password or ""),
            use_tls=url.scheme == "smtp",
            use_ssl=url.scheme == "smtps",
            timeout=config.DELIVERY_TIMEOUT_SECONDS,
        )

    @property
    def connection_class(self) -> Any:
        """Greet with the sender's domain. Django gives the machine's name, and servers may refuse a container's."""
        connect = super().connection_class
        return lambda *address, **options: connect(*address, **options | {"local_hostname": _sender().domain})

    def open(self) -> bool | None:
        if not config.SMTP_OAUTH_TOKEN_URL:
            return super().open()
        sign_in = f"user={self.username}\x01auth=Bearer {runtime.run(_mail_token())}\x01\x01"
        is_new = super().open()
        assert self.connection
        self.connection.ehlo_or_helo_if_needed()
        # A challenge here only describes a failure, and an empty answer gets its status.
        self.connection.auth("XOAUTH2", lambda challenge=None: sign_in if challenge is None else "")
        return is_new


async def _mail_token() -> str:
    """Get a token by the client credentials grant. Mail is rare enough for each message to get its own."""
    client = {"client_id": config.SMTP_OAUTH_CLIENT_ID, "client_secret": config.SMTP_OAUTH_CLIENT_SECRET}
    form = {"grant_type": "client_credentials", "scope": config.SMTP_OAUTH_SCOPE, **client}
    url, seconds = URL(config.SMTP_OAUTH_TOKEN_URL), config.DELIVERY_TIMEOUT_SECONDS
    try:
        async with asyncio.timeout(seconds), http.request("POST", url, data=form) as reply:
            body, _ = await http.read_at_most(reply, _MAX_TOKEN_BYTES)
    except (TimeoutError, aiohttp.ClientError) as error:
        raise NotDelivered(f"SMTP_OAUTH_TOKEN_URL could not be reached ({type(error).__name__}).") from None
    with suppress(ValueError, TypeError, KeyError):
        if reply.status == 200 and re.fullmatch("[!-~]+", token := json.loads(body)["access_token"]):
            return str(token)
    codes = "".join(f", {code}" for code in dict.fromkeys(_TOKEN_ERROR.findall(body.decode(errors="replace"))))
    raise NotDelivered(f"No token for mail was given (HTTP {reply.status}{codes[:80]}). Check the OAuth settings.")


def send_email(notice: Notice, message_id: str, addressees: list[str], recipients: list[str]) -> None:
    """Mail a notice to `recipients`, who are some of `addressees`. Raise `NotDelivered` unless all are accepted."""
    sender = _sender()
    if not recipients:
        return
    message, server = formats.email_message(notice, message_id, sender, addressees), _MailServer()
    try:
        server.open()
        assert server.connection
        # The back end's own `send_messages` does not say which recipients were refused.
        refused = server.connection.send_message(message, sender.addr_spec, recipients)
    except (OSError, UnicodeError) as error:
        raise _smtp_failure(error) from None
    finally:
        with suppress(OSError):
            server.close()
    if refused:
        raise _refused_recipients(refused, [name for name in recipients if name not in refused])


def _sender() -> Address:
    if not (urlsplit(config.SMTP_URL).hostname and config.SMTP_FROM):
        raise NotDelivered("Email is not set up. Set SMTP_URL and SMTP_FROM where Seizu's workers run.")
    name, address = parseaddr(config.SMTP_FROM)
    with suppress(ValueError, IndexError, MessageError):
        if address.isascii() and (found := Address(name, addr_spec=address)).domain:
            return found
    raise NotDelivered("SMTP_FROM is not an address. Write it like Seizu <seizu@example.com>.")


def _smtp_failure(error: OSError | UnicodeError) -> NotDelivered:
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        return _refused_recipients(error.recipients, [])
    if isinstance(error, smtplib.SMTPResponseException):
        reply = _smtp_reply(error.smtp_code, error.smtp_error)
        if "basic authentication" in reply.lower():
            reply += " To sign in by OAuth, set SMTP_OAUTH_TOKEN_URL."
        # A refused sign-in says nothing against the message, which should go out once that is mended.
        is_final = error.smtp_code >= 500 and not isinstance(error, smtplib.SMTPAuthenticationError)
        return NotDelivered(f"The mail server answered {reply}", is_final=is_final)
    if isinstance(error, smtplib.SMTPNotSupportedError) and "STARTTLS" in str(error):
        return NotDelivered("The mail server offers no STARTTLS. To send in the clear, use smtp+plain:// in SMTP_URL.")
    if isinstance(error, ssl.SSLError):
        return NotDelivered(f"TLS with the mail server failed ({error.reason}). Check SMTP_URL.")
    cause = "SMTP_URL must be in ASCII" if isinstance(error, UnicodeError) else error.strerror or error
    return NotDelivered(f"The mail server was not reached, or broke off: {cause}")


def _refused_recipients(refusals: Mapping[str, tuple[int, bytes]], sent_to: list[str]) -> NotDelivered:
    refused = "; ".join(f"{name} ({_smtp_reply(*reply)})" for name, reply in refusals.items())
    is_final = all(code >= 500 for code, _ in refusals.values())
    return NotDelivered(f"The mail server refused {refused}", is_final=is_final, sent_to=sent_to)


def _smtp_reply(code: int, text: bytes | str) -> str:
    words = text.decode(errors="replace") if isinstance(text, bytes) else text
    return storable_text(" ".join([str(code), *words.split()])[:200])

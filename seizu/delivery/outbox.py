"""Queueing notices, offering them to the workers until they are sent, and reading how they fared."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import partial

from celery import shared_task
from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from seizu.accounts.audit import Actor, audit
from seizu.core.coordination import background_work, offer_task
from seizu.core.db import single_write
from seizu.core.storable import Json, storable, to_json
from seizu.delivery.models import Delivery, Destination, Notice, Status

WAITS_SECONDS = (10, 60, 300, 1800, 2 * 3600, 5 * 3600, 10 * 3600)
_ATTEMPTS = len(WAITS_SECONDS) + 1
_KEPT = timedelta(days=90)
_OFFERS_A_SWEEP = 100

HOLD_PENDING = """UPDATE delivery_delivery SET status = 'failed', next_attempt_at = NULL,
error = 'It was waiting when a backup was made, and may have been sent since. Try again if it never arrived.'
WHERE status = 'pending'"""
"""For a backup's database, which may be of any release and is not Django's connection."""

_offer = partial(offer_task, "delivery.attempt")


@transaction.atomic(savepoint=False)
def queue(source: str, destination_names: Iterable[str], notice: Notice, *, attempts: int = _ATTEMPTS) -> None:
    """Queue a notice, in the transaction that ends a run. `source` names the run: a second call adds nothing."""
    if not (names := list(dict.fromkeys(destination_names))):
        return
    found = dict(Destination.objects.filter(name__in=names).values_list("name", "pk"))
    shared = {"notice_json": to_json(storable(notice.model_dump())), "next_attempt_at": timezone.now()}
    deliveries = [
        Delivery(source=source, destination_id=found.get(name), destination_name=name, last_attempt=attempts, **shared)
        for name in names
    ]
    for delivery in Delivery.objects.bulk_create(deliveries, ignore_conflicts=True):
        transaction.on_commit(partial(_offer, delivery.pk))


def failed() -> QuerySet[Delivery]:
    """Select the deliveries whose last attempt failed, and that nobody has dismissed. A test is seen as it fails."""
    unsent = Delivery.objects.filter(status__in=[Status.PENDING, Status.FAILED, Status.PARTLY_SENT])
    return unsent.filter(is_dismissed=False).exclude(error="").exclude(source__startswith="test:")


@transaction.atomic
def retry(actor: Actor, delivery: Delivery) -> bool:
    """Give a delivery that failed a new round of attempts, for the recipients who lack it."""
    again = Delivery.objects.filter(pk=delivery.pk, is_dismissed=False).exclude(error="").exclude(notice_json="")
    now, last = timezone.now(), F("attempts") + _ATTEMPTS
    if not again.update(status=Status.PENDING, error="", next_attempt_at=now, last_attempt=last):
        return False
    audit(actor, "delivery.retry", delivery.destination_name, id=delivery.pk)
    transaction.on_commit(partial(_offer, delivery.pk))
    return True


@transaction.atomic
def dismiss(actor: Actor, delivery: Delivery) -> None:
    """Give a delivery up for good, and erase what it was to send."""
    status = Status.PARTLY_SENT if delivery.sent_to else Status.FAILED
    if failed().filter(pk=delivery.pk).update(status=status, is_dismissed=True, notice_json="", next_attempt_at=None):
        audit(actor, "delivery.dismiss", delivery.destination_name, id=delivery.pk)


@shared_task(name="delivery.sweep")
@background_work()
def sweep(now: datetime | None = None) -> None:
    """Offer the deliveries that are due, and delete the old ones."""
    now = now or timezone.now()
    due = Delivery.objects.filter(status=Status.PENDING, next_attempt_at__lte=now).order_by("next_attempt_at")
    for delivery_id in list(due.values_list("pk", flat=True)[:_OFFERS_A_SWEEP]):
        _offer(delivery_id)
    old = Delivery.objects.filter(created_at__lt=now - _KEPT).exclude(status=Status.PENDING)
    if old.exists():
        with single_write():
            old.delete()


def forget(sources: Iterable[str]) -> None:
    """Delete the deliveries of runs that are being deleted. What has not been sent never will be."""
    Delivery.objects.filter(source__in=list(sources)).delete()


def as_json(delivery: Delivery) -> Json:
    return {
        "delivery_id": delivery.pk,
        "destination": delivery.destination_name,
        "status": delivery.status,
        "attempts": delivery.attempts,
        "error": delivery.error,
        "sent_to": delivery.sent_to,
        "next_attempt_at": delivery.next_attempt_at,
        "sent_at": delivery.sent_at,
        "can_retry": bool(delivery.error) and not delivery.is_dismissed,
    }


def deliveries_of(sources: Iterable[str]) -> dict[str, list[Json]]:
    """List the deliveries of each source, in one query."""
    found: dict[str, list[Json]] = {source: [] for source in sources}
    for delivery in Delivery.objects.filter(source__in=found).defer("notice_json").order_by("destination_name"):
        found[delivery.source].append(as_json(delivery))
    return found

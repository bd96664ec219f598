"""The upkeep of accounts: following the identity provider, mailing those whose access lapses, and sweeping OAuth."""

import logging

from celery import shared_task
from django.core.cache import cache
from django.db.models import Q
from django.urls import reverse

from chat.runs import ScheduledChat
from chat.schedules.models import ScheduledQuery, Workflow
from seizu.accounts import lapse, oauth, oidc, tokens
from seizu.accounts.models import Identity, User
from seizu.config import config
from seizu.core.coordination import background_work
from seizu.core.db import single_write
from seizu.core.ids import new_id
from seizu.delivery.models import Notice
from seizu.delivery.senders import NotDelivered, send_email

_RETRY_MAIL_SECONDS = 600
logger = logging.getLogger(__name__)


@shared_task(name="accounts.recheck")
def recheck() -> None:
    with background_work():
        if config.OIDC_ISSUER:
            lapse.start_clocks()
            oidc.withdraw_former_default()
            oidc.recheck_due()
        lapse.end_overdue()
        if config.SMTP_URL:
            _mail_owners()


@shared_task(name="accounts.sweep_oauth")
def sweep_oauth() -> None:
    with background_work():
        oauth.sweep()


def _mail_owners() -> None:
    unwarned = Q(lapses_at__lte=lapse.warning_horizon(), mailed="")
    untold = ~Q(lapse_cause="") & ~Q(mailed=Identity.LastMail.LAPSED)
    for identity in Identity.objects.filter(unwarned | untold, user__is_active=True).select_related("user"):
        mail = Identity.LastMail.LAPSED if identity.lapse_cause else Identity.LastMail.WARNING
        # The key keeps other workers off, and spaces the attempts.
        key = f"lapse-mail:{identity.pk}:{mail}"
        if cache.add(key, True, _RETRY_MAIL_SECONDS) and _send(identity):
            with single_write():
                Identity.objects.filter(pk=identity.pk, lapses_at=identity.lapses_at).update(mailed=mail)


def _send(identity: Identity) -> bool:
    """Mail the user if they have something to lose. Return False if it is worth trying again."""
    user = identity.user
    if not identity.lapses_at or not user.email or not (at_stake := _at_stake(user)):
        return True
    if identity.lapse_cause:
        title, news = "Your access has lapsed", f"{lapse.explain(user.pk)} Paused until then: {at_stake}."
    else:
        title = "Sign in to keep your tokens and schedules"
        news = (
            f"Sign in to Seizu through single sign-on before {lapse.format_time(identity.lapses_at)}, or the access "
            f"of {user} lapses. That would pause: {at_stake}."
        )
    notice = Notice(event="user.lapse", title=title, summary=news, path=reverse("oidc_start"))
    try:
        send_email(notice, new_id(), [user.email], [user.email])
    except NotDelivered as failure:
        logger.warning("%s was not told that their access lapses. %s", user, failure.message)
        return failure.is_final
    return True


def _at_stake(user: User) -> str:
    counts = {
        "API tokens": user.tokens.filter(tokens.working()).count(),
        "scheduled chats": ScheduledChat.objects.filter(created_by=user, enabled=True).count(),
        "scheduled queries": ScheduledQuery.objects.filter(updated_by=user, enabled=True).count(),
        "workflows": Workflow.objects.filter(updated_by=user, enabled=True).count(),
    }
    return ", ".join(f"{name} ({count})" for name, count in counts.items() if count)

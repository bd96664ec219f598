"""Each person's own history of the queries that they ran in the console."""

import hashlib

from django.conf import settings
from django.db import models, transaction
from django.utils import timezone

from seizu.core.db import advisory_lock
from seizu.core.storable import Json, to_json

MOST_KEPT = 100


class PastQuery(models.Model):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, help_text="Of the query and its parameters.")
    query = models.TextField()
    # Text, because PostgreSQL's JSON type rewrites numbers.
    params_json = models.TextField()
    ran_at = models.DateTimeField()

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["user", "digest"], name="one_past_query")]

    def __str__(self) -> str:
        return self.digest


def history_of(user_id: int) -> models.QuerySet[PastQuery]:
    return PastQuery.objects.filter(user=user_id).order_by("-ran_at", "-pk")


@transaction.atomic
def remember(user_id: int, query: str, params: Json) -> None:
    """Put a query first in the history, once however often it is run."""
    advisory_lock(f"query history of {user_id}")
    digest = hashlib.sha256(to_json([query, params]).encode()).hexdigest()
    fields = {"query": query, "params_json": to_json(params), "ran_at": timezone.now()}
    PastQuery.objects.update_or_create(user_id=user_id, digest=digest, defaults=fields)
    PastQuery.objects.filter(pk__in=list(history_of(user_id).values_list("pk", flat=True)[MOST_KEPT:])).delete()

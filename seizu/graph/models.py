from django.db import models
from django.utils import timezone

from seizu.core.db import single_write


class Activity(models.Model):
    """What Seizu has seen of the writes to one Neo4j database. Times are by Seizu's database's clock."""

    graph = models.CharField(primary_key=True, max_length=64)
    version = models.CharField(max_length=64, help_text="It changes with every write.")
    looked_at = models.DateTimeField()
    written_at = models.DateTimeField(help_text="When this version was first seen.")
    syncing_since = models.DateTimeField(null=True, help_text="The first write that was seen since it last settled.")
    settled_version = models.CharField(max_length=64, blank=True)
    as_of = models.DateTimeField(null=True, help_text="When the settled version was first seen.")
    vouched_at = models.DateTimeField(null=True, help_text="When a sync's own job last said that it had ended.")

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.graph


class Import(models.Model):
    """Its one row says that a graph was imported, to the processes that cannot see that graph's files."""

    imported_at = models.DateTimeField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.imported_at:%Y-%m-%d %H:%M} UTC"

    @classmethod
    def record(cls) -> None:
        with single_write():
            cls.objects.update_or_create(pk=1, defaults={"imported_at": timezone.now()})


class SharedGraph(models.Model):
    """Its one row is a cluster's embedded graph."""

    file = models.CharField(primary_key=True, max_length=64)
    size = models.PositiveBigIntegerField()
    is_demo = models.BooleanField()
    manifest_json = models.TextField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.file


class SharedGraphPart(models.Model):
    graph = models.ForeignKey(SharedGraph, models.CASCADE, related_name="+", db_index=False)
    position = models.PositiveIntegerField()
    content = models.BinaryField(help_text="Compressed.")

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["graph", "position"], name="graph_parts_in_order")]

    def __str__(self) -> str:
        return f"{self.graph_id}, part {self.position}"

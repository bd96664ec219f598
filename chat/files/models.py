"""A file of a chat, the quota that bounds a user's files, and what becomes of them when a chat is copied or shared."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence

import orjson
from django.db import models
from django.db.models.functions import Greatest
from django.utils import timezone

from chat.models import Session
from seizu.accounts.models import User
from seizu.config import config
from seizu.core.errors import Problem
from seizu.core.ids import new_id
from seizu.core.storable import Json, to_json

PNG = "image/png"


class ChatFile(models.Model):
    """A file that a user attached or the sandbox made. It is in the database so that every process has it."""

    id = models.CharField(primary_key=True, max_length=32, default=new_id)
    owner = models.ForeignKey(User, models.CASCADE, related_name="+")
    session = models.ForeignKey(Session, models.CASCADE, null=True, related_name="+")
    """Null until a message names it."""
    turn_id = models.CharField(max_length=32, blank=True)
    """The turn that made it; empty for an attachment."""
    name = models.TextField()
    path = models.TextField(blank=True)
    """Its place in the sandbox."""
    media_type = models.CharField(max_length=32)
    size = models.PositiveIntegerField()
    summary = models.TextField(blank=True)
    notes = models.JSONField(default=list)
    """What was guessed or changed in reading it."""
    characters = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)
    text = models.TextField(blank=True)
    """An attachment as the model and the sandbox get it."""
    content = models.BinaryField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.id

    @property
    def handle(self) -> str:
        """The name by which tools know an attachment. No two in a session share it."""
        return self.path.rpartition("/")[2]

    def shown(self) -> Json:
        """Describe the file with the names of the AI SDK's file part."""
        named = {"filename": self.name, "mediaType": self.media_type, "url": f"/api/v1/chat/files/{self.pk}"}
        return {"file_id": self.pk, **named, "bytes": self.size, "summary": self.summary, "notes": self.notes}

    def check_quota(self, without: Sequence[str] = ()) -> None:
        """Refuse a file that its owner has no room for. Requests that race can each pass."""
        if limit := config.CHAT_USER_MAX_FILE_BYTES:
            others = ChatFile.objects.filter(owner_id=self.owner_id).exclude(pk__in=[self.pk, *without])
            # A workbook is compressed, and is stored with its text.
            taken = others.aggregate(total=models.Sum(Greatest("size", "characters"), default=0))["total"]
            if max(self.size, self.characters) + taken > limit:
                advice = "Deleting chats that have files makes room."
                raise Problem(
                    f"One user's files may take {limit:,} bytes in all. {advice}", code="file_quota", status=413
                )


def plain_name(name: str) -> str:
    """Remove folders, and the control and direction marks that can disguise a suffix."""
    last = unicodedata.normalize("NFC", re.split(r"[/\\]", name)[-1])
    kept = "".join(char for char in last if unicodedata.category(char)[0] != "C").strip(" .")
    return (kept if len(kept) <= 120 else f"{kept[:100]}…{kept[-19:]}") or "file.txt"


def derived_id(scope_id: str, name: str) -> str:
    """Make an id that is the same each time, so that a file which is stored again replaces itself."""
    return hashlib.sha256(f"{scope_id} {name}".encode()).hexdigest()[:32]


def with_own_files(parts: str, session_id: str) -> str:
    """Copy a message's files for a copy of its session, so that either can be deleted. `parts` is its stored JSON."""
    for file_id in {file["file_id"] for file in _files_in(orjson.loads(parts))}:
        for file in ChatFile.objects.filter(pk=file_id):
            file.pk, file.session_id = derived_id(session_id, file_id), session_id
            file.check_quota()
            file.save()
            parts = parts.replace(file_id, file.pk)
    return parts


def with_names_only(parts: str) -> str:
    """Leave only the names of a message's files: a share's reader cannot download, and notes may quote a file."""
    if files := _files_in(shown := orjson.loads(parts)):
        for file in files:
            for name in ("file_id", "url", "notes"):
                del file[name]
    return to_json(shown) if files else parts


def _files_in(parts: list[Json]) -> list[Json]:
    return [part.get("data", part) for part in parts if part["type"] in ("file", "data-file")]

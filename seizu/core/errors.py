"""Errors that a person can act on. The API renders them as JSON and the command line as one line."""

import shutil
from contextlib import suppress
from typing import Any

from seizu.config import config

_LEAST_FREE_BYTES = 2**20


class Problem(Exception):
    status = 400
    code = "invalid"

    def __init__(
        self,
        message: str,
        *,
        code: str | None = None,
        status: int | None = None,
        fields: dict[str, Any] | None = None,
        headers: dict[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.code = code or self.code
        self.status = status or self.status
        self.fields = fields
        self.headers = headers or {}

    def as_json(self) -> dict[str, Any]:
        fields = {"fields": self.fields} if self.fields else {}
        return {"error": {"code": self.code, "message": self.message, **fields}}


class Unauthenticated(Problem):
    status = 401
    code = "not_authenticated"

    def __init__(self, message: str = "Sign in, or send `Authorization: Bearer TOKEN`.") -> None:
        super().__init__(message, headers={"WWW-Authenticate": "Bearer"})


class Forbidden(Problem):
    status = 403
    code = "permission_denied"


class NotFound(Problem):
    status = 404
    code = "not_found"


class Conflict(Problem):
    status = 409
    code = "conflict"


class TooLarge(Problem):
    status = 413
    code = "too_large"

    def __init__(self, limit: int) -> None:
        super().__init__(f"The request body is larger than the limit of {limit:,} bytes.")


class OverLimit(Problem):
    status = 429
    code = "over_limit"


class Unavailable(Problem):
    status = 503
    code = "unavailable"


def full_disk() -> str:
    """Say so if the data folder's disk is full."""
    with suppress(OSError):
        if shutil.disk_usage(config.SEIZU_DATA_DIR).free < _LEAST_FREE_BYTES:
            return "The disk that holds Seizu's data folder is full."
    return ""


def database_unavailable() -> Unavailable:
    message = "The database did not answer, so the request may or may not have taken effect."
    if not config.is_cluster and (cause := full_disk()):
        message = f"{cause} {message}"
    return Unavailable(
        f"{message} Send the same request again.", code="database_unavailable", headers={"Retry-After": "2"}
    )

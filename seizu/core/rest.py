"""What every REST route shares: JSON in and out, one error shape, and pages. Also answering under bare ASGI."""

import base64
from collections.abc import Awaitable, Callable, Iterable, Mapping
from datetime import UTC, datetime
from typing import IO, Any

import orjson
from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.db.models import DateTimeField, Field, IntegerField, Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponseBase, JsonResponse
from rest_framework import exceptions, serializers
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.pagination import BasePagination
from rest_framework.parsers import BaseParser
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request
from rest_framework.response import Response

from seizu.core import errors
from seizu.core.db import OUTAGE
from seizu.core.errors import Problem

Scope = dict[str, Any]
Receive = Callable[[], Awaitable[Mapping[str, Any]]]
Send = Callable[[Mapping[str, Any]], Awaitable[None]]
Responder = Callable[[HttpRequest], HttpResponseBase]

MAX_JSON_DEPTH = 32
PAGE_SIZE = 100
MAX_PAGE = 500
_CURSOR_TIME = "%Y-%m-%dT%H:%M:%S.%f"
_LARGEST_NUMBER = 2**31 - 1


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_JSON_DEPTH):
        children = (item.values() if isinstance(item, dict) else item for item in level)
        level = [child for items in children for child in items if isinstance(child, dict | list)]
    return bool(level)


def parse_json_object(body: bytes | str) -> dict[str, Any]:
    too_deep = Problem(f"The JSON is nested more than {MAX_JSON_DEPTH} levels deep.", code="too_deep")
    try:
        value = orjson.loads(body.removeprefix(b"\xef\xbb\xbf") if isinstance(body, bytes) else body)
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg or "recursion" in error.msg:
            raise too_deep from None
        raise Problem(f"The body is not valid JSON: {error}.", code="parse_error") from None
    if not isinstance(value, dict):
        raise Problem("The body must be a JSON object.", code="parse_error")
    if _is_too_deep(value):
        raise too_deep
    return value


class BoundedJSONParser(BaseParser):
    media_type = "application/json"

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        path = parser_context["request"].path if parser_context else ""
        limit = settings.UPLOAD_LIMITS.get(path, settings.DATA_UPLOAD_MAX_MEMORY_SIZE)
        body = stream.read(limit + 1)
        if len(body) > limit:
            raise errors.TooLarge(limit)
        return parse_json_object(body)


class AlwaysJSON(DefaultContentNegotiation):
    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type


def _sentences(detail: Any, path: str = "") -> Iterable[str]:
    if isinstance(detail, dict):
        for key, item in detail.items():
            yield from _sentences(item, path if key == "non_field_errors" else f"{path}.{key}".lstrip("."))
    elif isinstance(detail, list):
        for item in detail:
            yield from _sentences(item, path)
    else:
        yield f"{path}: {detail}" if path else str(detail)


def _as_problem(error: Exception) -> Problem | None:
    match error:
        case Problem():
            return error
        case exceptions.ValidationError():
            fields: Any = error.detail if isinstance(error.detail, dict) else None
            return Problem(" ".join(_sentences(error.detail)), fields=fields)
        case exceptions.NotAuthenticated():
            return errors.Unauthenticated()
        case exceptions.UnsupportedMediaType():
            return Problem("Send JSON, with `Content-Type: application/json`.", code=error.default_code, status=415)
        case exceptions.APIException():
            return Problem(str(error.detail), code=error.default_code, status=error.status_code)
        case Http404():
            return errors.NotFound("There is nothing here.")
        case PermissionDenied():
            return errors.Forbidden("You may not do this.")
    return errors.database_unavailable() if isinstance(error, OUTAGE) else None


def problem_response(problem: Problem) -> JsonResponse:
    return JsonResponse(problem.as_json(), status=problem.status, headers=problem.headers)


def handle_exception(error: Exception, context: Any) -> JsonResponse | None:
    problem = _as_problem(error)
    return problem_response(problem) if problem else None


class Shape(serializers.Serializer[Any]):
    """The fields of a request or response that is not a model."""

    @classmethod
    def read(cls, data: Any) -> dict[str, Any]:
        shape = cls(data=data)
        shape.is_valid(raise_exception=True)
        return dict(shape.validated_data)


class Text(serializers.CharField):
    """A string, and not a number that DRF would quietly turn into one."""

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            self.fail("invalid")
        return super().to_internal_value(data)


class PageQuery(Shape):
    limit = serializers.IntegerField(min_value=1, max_value=MAX_PAGE, required=False)
    cursor = Text(max_length=200, required=False)


class Pagination(BasePagination):
    """Pages as `{name: [...], "next_cursor": ...}`.

    A query set is paged by the fields of its `order_by`. A list, which is made whole for each request, is paged by
    position, and without a `limit` gives all that is left.
    """

    def __init__(self, name: str, page_size: int = PAGE_SIZE) -> None:
        self.name, self.page_size = name, page_size
        self.next_cursor: str | None = None

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        query = PageQuery.read(request.query_params)
        if isinstance(queryset, QuerySet):
            page, self.next_cursor = page_of(queryset, query.get("limit", self.page_size), query.get("cursor"))
            return page
        start = _number(decode_cursor(query["cursor"], 1)[0]) if "cursor" in query else 0
        end = start + query.get("limit", len(queryset))
        self.next_cursor = encode_cursor(str(end)) if end < len(queryset) else None
        return list(queryset[start:end])

    def get_paginated_response(self, data: Any) -> Response:
        return Response({self.name: data, "next_cursor": self.next_cursor})


def page_of(rows: QuerySet[Any], limit: int, cursor: str | None = None) -> tuple[list[Any], str | None]:
    """Return a page of ordered rows and the cursor of the next. The last field of the order must be unique."""
    assert rows.query.order_by, "A cursor is made of the fields in `order_by`."
    found = list(after_cursor(rows, cursor)[: limit + 1])
    if len(found) <= limit:
        return found, None
    last = [getattr(found[limit - 1], str(name).removeprefix("-")) for name in rows.query.order_by]
    position = (value.strftime(_CURSOR_TIME) if isinstance(value, datetime) else str(value) for value in last)
    return found[:limit], encode_cursor(*position)


def after_cursor(rows: QuerySet[Any], cursor: str | None) -> QuerySet[Any]:
    """Keep the rows that come after the cursor in their order."""
    if not cursor:
        return rows
    order, after = rows.query.order_by, Q()
    for ordering, text in reversed(list(zip(map(str, order), decode_cursor(cursor, len(order)), strict=True))):
        name, lookup = ordering.removeprefix("-"), "lt" if ordering.startswith("-") else "gt"
        value = _cursor_value(rows.model._meta.pk if name == "pk" else rows.model._meta.get_field(name), text)
        beyond = Q(**{f"{name}__{lookup}": value})
        # Written as a range on the first field, so that an index serves it.
        after = Q(**{f"{name}__{lookup}e": value}) & (beyond | after) if after else beyond
    return rows.filter(after)


def _cursor_value(field: "Field[Any, Any]", text: str) -> object:
    if isinstance(field, DateTimeField):
        try:
            return datetime.strptime(text, _CURSOR_TIME).replace(tzinfo=UTC)
        except ValueError:
            raise bad_cursor() from None
    return _number(text) if isinstance(field, IntegerField) else text


def _number(text: str) -> int:
    if not text.isdecimal() or int(text) > _LARGEST_NUMBER:
        raise bad_cursor()
    return int(text)


def encode_cursor(*position: str) -> str:
    return base64.urlsafe_b64encode(" ".join(position).encode()).decode().rstrip("=")


def decode_cursor(cursor: str, length: int) -> list[str]:
    try:
        position = base64.urlsafe_b64decode(cursor + "==").decode("ascii")
    except ValueError:
        raise bad_cursor() from None
    if not position.isprintable() or len(position.split(" ")) != length:
        raise bad_cursor()
    return position.split(" ")


def bad_cursor() -> Problem:
    message = "Pass a `next_cursor` from the previous page, unchanged."
    return Problem(f"cursor: {message}", fields={"cursor": [message]})


def header(scope: Mapping[str, Any], name: str) -> str:
    wanted = name.encode()
    return next((value.decode("latin-1") for key, value in scope["headers"] if key == wanted), "")


async def send_json(send: Send, status: int, body: Any, headers: Mapping[str, str] | None = None) -> None:
    content = orjson.dumps(body)
    fields = {"content-type": "application/json", "content-length": str(len(content)), **(headers or {})}
    encoded = [(name.encode(), value.encode()) for name, value in fields.items()]
    await send({"type": "http.response.start", "status": status, "headers": encoded})
    await send({"type": "http.response.body", "body": content})


async def send_problem(send: Send, problem: Problem) -> None:
    await send_json(send, problem.status, problem.as_json(), problem.headers)


def assume_https(respond: Responder) -> Responder:
    """Take a request for HTTPS unless the proxy says otherwise. Behind a silent one, redirects would never end."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        request.META.setdefault("HTTP_X_FORWARDED_PROTO", "https")
        return respond(request)

    return middleware

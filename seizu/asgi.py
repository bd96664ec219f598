"""The ASGI application: Django, and beside it the probes, MCP and the chat streams."""

# ruff: noqa: E402  Django must be set up before anything that uses a model is imported.
import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "seizu.settings")
django.setup(set_prefix=False)

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO, Any

from channels.routing import ProtocolTypeRouter, URLRouter
from django.core import signals
from django.core.exceptions import RequestAborted
from django.core.handlers.asgi import ASGIHandler
from django.http import HttpResponseBase, StreamingHttpResponse
from django.urls import path, re_path
from redis import RedisError

from chat.turns.leases import has_live_worker
from chat.web.streams import ChatSocket, event_stream
from plugins.mcp_server.endpoint import endpoint as mcp
from seizu.celery import worker_ready
from seizu.config import config
from seizu.core import telemetry
from seizu.core.coordination import redis_client
from seizu.core.db import OUTAGE, in_db, in_thread, queue_on
from seizu.core.errors import Unavailable, full_disk
from seizu.core.rest import Receive, Scope, Send, header, send_json, send_problem
from seizu.core.threads import RequestThreads, client_gone

_THREADS = 48
_PANEL_THREADS = 6
_AT_A_TIME = 4
_STALL_SECONDS = 1
_PROBE_SECONDS = 3


class PooledHandler(ASGIHandler):
    """Runs each request whole on one thread of a pool, within the request time limit.

    Django's own handler starts a thread for every request, crosses to it twice for each middleware, and holds a
    streamed export in memory. Creating a chat session cost 17 ms of CPU with it, and 8 to 11 ms with this.
    """

    def __init__(self, threads: int = _THREADS) -> None:
        self._threads = RequestThreads(threads)
        self.load_middleware(is_async=False)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            body = await self.read_body(receive)
        except RequestAborted:
            return
        # Once the body has been read, all that can still arrive is the news that the client has hung up.
        gone, hanging_up = Future[None](), asyncio.ensure_future(receive())
        hanging_up.add_done_callback(lambda _: gone.set_result(None))
        client_gone.set(gone)
        try:
            await self._answer(scope, body, send)
        finally:
            hanging_up.cancel()

    async def _answer(self, scope: Scope, body: IO[bytes], send: Any) -> None:
        try:
            async with asyncio.timeout(config.API_REQUEST_TIMEOUT or None):
                response = await self._response(scope, body)
        except TimeoutError:
            message = f"The request took over {config.API_REQUEST_TIMEOUT:g} s. It may still take effect."
            await send_problem(send, Unavailable(message, code="request_timeout"))
            return
        try:
            await self.send_response(response, send)
        finally:
            if response.streaming:
                await in_thread(self._threads, response.close)

    async def _response(self, scope: Scope, body: IO[bytes]) -> HttpResponseBase:
        return await in_thread(self._threads, self._respond, scope, body)

    def _respond(self, scope: Scope, body: IO[bytes]) -> HttpResponseBase:
        signals.request_started.send(sender=type(self), scope=scope)
        with body:
            request, refusal = self.create_request(_with_length(scope, body), body)
            response = self.get_response(request) if request else refusal
        assert response is not None
        if isinstance(response, StreamingHttpResponse):
            response.streaming_content = self._off_the_loop(iter(response))
        else:
            response.close()
        return response

    async def _off_the_loop(self, chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
        while (chunk := await in_thread(self._threads, lambda: next(chunks, None))) is not None:
            yield chunk


class OrderlyHandler(PooledHandler):
    """Lets in a few requests at a time, so that a burst is served in order. Let in together, all would finish last.

    In a burst of 50, that took the median wait from 0.55 s to 0.3 s. When those few are stuck, on one user's lock or a
    silent service, the others go round them.
    """

    def __init__(self) -> None:
        super().__init__()
        self._queue = ThreadPoolExecutor(_AT_A_TIME, thread_name_prefix="queue")
        self._queue_moved_at = time.monotonic()

    async def _response(self, scope: Scope, body: IO[bytes]) -> HttpResponseBase:
        place = queue_on(self._queue, self._respond_in_turn, scope, body)
        response = asyncio.wrap_future(place)
        try:
            while not response.done():
                await asyncio.wait([response], timeout=_STALL_SECONDS)
                # A request that has begun cannot be cancelled, so none runs twice.
                if time.monotonic() - self._queue_moved_at >= _STALL_SECONDS and place.cancel():
                    return await super()._response(scope, body)
            return response.result()
        finally:
            response.cancel()

    def _respond_in_turn(self, scope: Scope, body: IO[bytes]) -> HttpResponseBase:
        self._queue_moved_at = time.monotonic()
        return self._respond(scope, body)


def _with_length(scope: Scope, body: IO[bytes]) -> Scope:
    """Give a chunked request a length, without which DRF takes its body for empty."""
    if not header(scope, "transfer-encoding"):
        return scope
    length = body.seek(0, 2)
    body.seek(0)
    return scope | {"headers": [*scope["headers"], (b"content-length", b"%d" % length)]}


async def healthz(scope: Scope, receive: Receive, send: Send) -> None:
    """Say that the process serves. The probes bypass Django, so they answer at any Host and while it is busy."""
    await send_json(send, 200, {"status": "ok"})


async def readyz(scope: Scope, receive: Receive, send: Send) -> None:
    try:
        obstacle = await asyncio.wait_for(in_db(_obstacle), _PROBE_SECONDS)
    except TimeoutError:
        obstacle = "The database does not answer."
    if obstacle:
        await send_problem(send, Unavailable(obstacle, code="not_ready"))
    else:
        await send_json(send, 200, {"status": "ready"})


def _obstacle() -> str | None:
    if cause := full_disk():
        return cause
    if not config.is_cluster and not worker_ready.is_set():
        return "The worker is starting or shutting down."
    try:
        if config.is_cluster:
            with redis_client() as redis:
                redis.ping()
        return None if has_live_worker() or not config.CHAT_ENABLED else "No worker is running: start `seizu worker`."
    except OUTAGE:
        return "The database does not answer."
    except RedisError:
        return "Redis does not answer."


async def refuse_socket(scope: Scope, receive: Receive, send: Send) -> None:
    await receive()
    await send({"type": "websocket.close"})


def _routes() -> ProtocolTypeRouter:
    http: list[Any] = [("healthz", healthz), ("readyz", readyz)]
    http += [(f"api/v1/{route}", application) for route, application in http]
    http += [("api/v1/mcp", mcp), ("api/v1/mcp/", mcp)]
    # A report's readers send hundreds of requests at once, and no other request should be in line behind those.
    http.append(("api/v1/reports/<str:row_id>/run_panel", PooledHandler(_PANEL_THREADS)))
    sockets: list[Any] = []
    if config.CHAT_ENABLED:
        http.append(("api/v1/chat/turns/<str:turn_id>/stream", event_stream))
        http.append(("api/v1/chat/threads/<str:thread_id>/turns", OrderlyHandler()))
        sockets.append(("ws/chat", ChatSocket.as_asgi()))

    def router(routes: list[Any], otherwise: Any) -> Any:
        patterns: list[Any] = [*(path(*route) for route in routes), re_path("", otherwise)]
        return URLRouter(patterns)

    return ProtocolTypeRouter({"http": router(http, PooledHandler()), "websocket": router(sockets, refuse_socket)})


telemetry.trace_requests()
application = _routes()

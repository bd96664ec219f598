"""How often a user and a token may call the REST API and MCP. Each web process counts for itself, in memory.

Django REST framework's own throttles keep every request's time in the cache, which here would be a write to the
database for each request.
"""

import math
import threading
import time
from collections.abc import Hashable
from typing import TYPE_CHECKING

from rest_framework.throttling import BaseThrottle

from seizu.config import config
from seizu.core.errors import OverLimit

if TYPE_CHECKING:  # The views' module loads this one.
    from rest_framework.request import Request
    from rest_framework.views import APIView

_MINUTE = 60
_MOST_REMEMBERED = 10_000

_spent_until: dict[tuple[str, Hashable], float] = {}
"""Each request spends its share of a minute. A caller may be up to a minute ahead of the clock."""
_lock = threading.Lock()


def count_request(user_id: int, token_id: Hashable) -> None:
    """Count a request, or refuse it. One that is refused is not counted, so a token cannot use up its user's rate."""
    rates: dict[tuple[str, Hashable], int] = {("user", user_id): config.API_USER_REQUESTS_PER_MINUTE}
    if token_id is not None:
        rates["token", token_id] = config.API_TOKEN_REQUESTS_PER_MINUTE
    with _lock:
        now, spent = time.monotonic(), {}
        for caller, rate in rates.items():
            if rate:
                start = max(_spent_until.get(caller, 0), now)
                if (wait := (start - now) + _MINUTE / rate - _MINUTE) > 0:
                    message = f"One {caller[0]} may make {rate:,} requests a minute. Wait, and send it again."
                    raise OverLimit(message, code="rate_limited", headers={"Retry-After": str(math.ceil(wait))})
                spent[caller] = start + _MINUTE / rate
        if len(_spent_until) > _MOST_REMEMBERED:
            spent = {caller: until for caller, until in _spent_until.items() if until > now} | spent
            _spent_until.clear()
        _spent_until.update(spent)


class CallerThrottle(BaseThrottle):
    def allow_request(self, request: "Request", view: "APIView") -> bool:
        if request.user.pk is not None:
            count_request(request.user.pk, getattr(request.auth, "pk", None))
        return True

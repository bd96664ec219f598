"""Keeping unattended work to a share of a worker's threads, so that there is always one for a person's turn."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Hashable
from typing import ClassVar

logger = logging.getLogger(__name__)


class Lane:
    """Runs a few tasks of one kind at a time. The rest wait in a list, and not on threads.

    That list is lost with the process, so a lane is only for work that a sweep offers again.
    """

    worker_threads: ClassVar[int] = 256
    """The worker sets it as it starts."""

    def __init__(self, most: Callable[[], int], *, one_in: int = 8) -> None:
        """Use `most` threads at once, and no more than one in `one_in` of the worker's."""
        self._most, self._one_in = most, one_in
        self._waiting: dict[Hashable, dict[str, Callable[[], None]]] = {}
        """By owner, the one who was served longest ago first."""
        self._running = Counter[Hashable]()
        self._lock = threading.Lock()

    def run(self, key: str, work: Callable[[], None], owner: Hashable = None) -> None:
        """Do the work on this thread if there is room, and else leave it to one that is at work. Owners take turns."""
        with self._lock:
            self._waiting.setdefault(owner, {}).setdefault(key, work)
        while taken := self._take():
            served, work = taken
            try:
                work()
            except Exception:
                logger.exception("A background task failed")
            finally:
                with self._lock:
                    self._running -= Counter([served])

    def _take(self) -> tuple[Hashable, Callable[[], None]] | None:
        room = max(min(self._most(), self.worker_threads // self._one_in), 1)
        with self._lock:
            if not self._waiting or self._running.total() >= room:
                return None
            owner = min(self._waiting, key=lambda each: self._running[each])
            tasks = self._waiting.pop(owner)
            work = tasks.pop(next(iter(tasks)))
            if tasks:
                self._waiting[owner] = tasks
            self._running[owner] += 1
            return owner, work

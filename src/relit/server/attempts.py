"""The limit on failed attempts for each name, enrolled or not.

A request is one attempt, however many frames it brings. A match wipes no failure out, or each
visit by the true person would give an impostor new guesses.
"""

import asyncio
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from cachetools import TTLCache

from relit.server.problems import Refusal


class Attempts:
    """Allows a name `most` failures in any `seconds`. Use it from the event loop only."""

    def __init__(
        self, most: int, seconds: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._most, self._seconds, self._clock = most, seconds, clock
        # With a largest size, a flood of names could push one out. Each entry costs a whole
        # comparison, so there are never many.
        self._failures: TTLCache[str, list[float]] = TTLCache(math.inf, seconds, clock)
        self._running: Counter[str] = Counter()
        self._finished = asyncio.Condition()

    @asynccontextmanager
    async def turn(self, subject: str) -> AsyncIterator[None]:
        """Wait until this attempt would be within the limit even if all running ones failed."""
        async with self._finished:
            await self._finished.wait_for(lambda: self._left(subject) > self._running[subject])
            self._running[subject] += 1
        try:
            yield
        finally:
            async with self._finished:
                self._running -= Counter([subject])
                self._finished.notify_all()

    def fail(self, subject: str) -> None:
        self._failures[subject] = [*self._recent(subject), self._clock()]

    def _recent(self, subject: str) -> list[float]:
        since = self._clock() - self._seconds
        return [moment for moment in self._failures.get(subject, []) if moment > since]

    def _left(self, subject: str) -> int:
        recent = self._recent(subject)
        if len(recent) < self._most:
            return self._most - len(recent)
        wait = max(math.ceil(recent[0] + self._seconds - self._clock()), 1)
        detail = f"Too many failed attempts for this name. Try again in {wait} s."
        raise Refusal("too_many_attempts", detail, headers={"Retry-After": str(wait)})

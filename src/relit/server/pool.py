"""The service's worker processes, as something to await."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Concatenate

from loky import BrokenProcessPool

from relit.errors import RelitError
from relit.gallery.gallery import Gallery
from relit.server.jobs import warm_up
from relit.workflows.processes import DIED, GalleryOrder, start_processes, with_gallery


class Pool:
    """Calls `job(gallery, ...)` in one of `size` processes. Uploads reach them through a pipe."""

    def __init__(self, gallery: Gallery, size: int) -> None:
        self.gallery, self.size, self._order = gallery, size, GalleryOrder.of(gallery)
        self._executor = self._started()
        self.in_hand = 0

    async def run[**Arguments, Result](
        self,
        job: Callable[Concatenate[Gallery, Arguments], Result],
        /,
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        task = partial(with_gallery, self._order, job, *arguments, **keywords)
        try:
            future = self._executor.submit(task)
        except BrokenProcessPool:
            self._executor = self._started()
            future = self._executor.submit(task)
        self.in_hand += 1
        try:
            return await asyncio.wrap_future(future)
        except BrokenProcessPool as error:
            raise RelitError(DIED) from error
        finally:
            self.in_hand -= 1

    def close(self) -> None:
        self._executor.shutdown()
        self.gallery.log.tidy()  # Of what the workers decided last.

    def _started(self) -> Any:
        executor = start_processes(self.size, partial(_warm_up, self._order))
        executor.submit(os.getpid)  # The first task starts the processes.
        return executor


def _warm_up(order: GalleryOrder) -> None:
    with suppress(RelitError):  # The first request meets the same error, and can report it.
        with_gallery(order, warm_up)

"""Worker processes, each with its own `Gallery`.

Threads would take turns at the interpreter's lock, and fall together if a decoder crashed.
"""

import asyncio
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from relit.errors import RelitError
from relit.gallery.gallery import Gallery
from relit.gallery.models import models_in_use
from relit.networks.manifest import MANIFEST, checked_path
from relit.server.jobs import warm_up

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_DIED = "A worker died, perhaps for lack of memory. Send the request again, or use fewer --jobs."
_gallery: Gallery


class Pool:
    """Calls `job(gallery, ...)` in one of `size` processes. Uploads reach them through a pipe."""

    def __init__(self, gallery: Gallery, size: int) -> None:
        self.gallery, self.size = gallery, size
        # Fetch and check the models here, or every worker would at once.
        for model in MANIFEST:
            if model.required:
                checked_path(model)
        models_in_use()
        self._start()

    async def run(
        self,
        job: Callable[Concatenate[Gallery, _Arguments], _Result],
        /,
        *arguments: _Arguments.args,
        **keywords: _Arguments.kwargs,
    ) -> _Result:
        try:
            return await asyncio.wrap_future(self._submit(job, arguments, keywords))
        except BrokenProcessPool as error:
            raise RelitError(_DIED) from error

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)

    def _submit(self, *task: Any) -> Future[Any]:
        try:
            return self._executor.submit(_call, *task)
        except BrokenProcessPool:
            self._start()
            return self._executor.submit(_call, *task)

    def _start(self) -> None:
        context, gallery = multiprocessing.get_context("spawn"), self.gallery
        self._executor = ProcessPoolExecutor(
            self.size, context, _start_worker, (gallery.path.absolute(), gallery.key)
        )
        for _ in range(self.size):  # Each task starts a process.
            self._executor.submit(os.getpid)


def _start_worker(path: Path, key: bytes | None) -> None:
    global _gallery
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent finishes its requests, then stops us.
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    logging.getLogger("relit").setLevel(logging.ERROR)  # The parent has given the same notices.
    _gallery = Gallery(path, key=key)
    with suppress(RelitError):  # The first request meets the same error, and can report it.
        warm_up(_gallery)


def _leave_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _call(job: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    return job(_gallery, *arguments, **keywords)

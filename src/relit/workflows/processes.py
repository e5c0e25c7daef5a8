"""Worker processes for batches and for the service, and the gallery that each keeps open.

Threads would take turns at the interpreter's lock, and fall together if a decoder crashed.
"""

import os
import signal
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import cv2
import loky
from threadpoolctl import threadpool_limits

from relit.gallery.gallery import Gallery
from relit.matching.engine.engine import EngineOrder
from relit.networks.manifest import ModelFolder

DIED = "A worker died, perhaps for lack of memory. Try again, or with fewer --jobs."


@dataclass(frozen=True)
class GalleryOrder:
    """What a worker needs to open a gallery with the very same engine."""

    path: Path
    key: bytes | None = field(repr=False)
    engine: EngineOrder

    @classmethod
    def of(cls, gallery: Gallery) -> GalleryOrder:
        """Fetches any absent models now, or every worker would at once."""
        ModelFolder.from_environment().fetch_required()
        return cls(gallery.path.absolute(), gallery.key, gallery.engine.order)


def with_gallery(order: GalleryOrder, job: Callable[..., Any], /, *args: Any, **more: Any) -> Any:
    """In a worker, call `job(gallery, ...)`."""
    return job(_opened(order), *args, **more)


@lru_cache(maxsize=1)
def _opened(order: GalleryOrder) -> Gallery:
    return Gallery(order.path, key=order.key, engine=order.engine.fill())


def forget_gallery() -> None:
    """A cluster's workers outlive a job, and must keep neither its faces nor its key."""
    _opened.cache_clear()


def start_processes(count: int, prepare: Callable[[], object] = lambda: None) -> Any:
    """An executor whose processes first call `prepare`, and never outlive this one."""
    # A worker grows as it loads models and decodes people, which loky would take for a leak.
    unlimited = {"LOKY_MAX_MEMORY_LEAK_SIZE": str(10**12)}
    return loky.ProcessPoolExecutor(
        count, initializer=_start, initargs=(os.getpid(), prepare), env=unlimited
    )


@cache
def use_one_thread() -> None:
    threadpool_limits(1)
    cv2.setNumThreads(1)


def _start(parent: int, prepare: Callable[[], object]) -> None:
    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what is finished first.
    threading.Thread(target=leave_with_parent, daemon=True).start()
    use_one_thread()
    prepare()

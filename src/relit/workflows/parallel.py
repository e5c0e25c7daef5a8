"""One ordered map, on this machine's cores or on a Dask cluster."""

import ipaddress
import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar
from urllib.parse import urlsplit

import cv2
import loky
from threadpoolctl import threadpool_limits

from relit.errors import InputError, ModelError, RelitError
from relit.gallery.models import models_in_use
from relit.networks.manifest import MANIFEST, checked_path

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_TASKS_A_WORKER = 3
_CONNECT_SECONDS = 15


@dataclass(frozen=True)
class Workers:
    """Where work runs: in `jobs` processes (one a core), or on the Dask `scheduler`'s workers."""

    jobs: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"--jobs is 1 or more, not {self.jobs}.")
        if self.scheduler is not None:
            check_scheduler(self.scheduler)

    def map(
        self, function: Callable[[_Item], _Result], items: Sequence[_Item]
    ) -> Generator[_Result, None, None]:
        """Yield `function(item)` in order, with only a few results waiting at any time.

        `function` must be picklable, and may run twice if a cluster loses a worker.
        """
        # Fetch and check the models here, or every worker would at once.
        for model in MANIFEST:
            if model.required:
                checked_path(model)
        models = models_in_use()
        jobs = min(self.jobs or loky.cpu_count(), len(items))
        if self.scheduler is None and jobs <= 1:
            with threadpool_limits(1):
                yield from map(function, items)
            return
        with _cluster(self.scheduler) if self.scheduler else _processes(jobs) as (pool, width):
            waiting: deque[Any] = deque()
            for item in items:
                waiting.append(pool.submit(_run, function, item, models))
                while len(waiting) >= _TASKS_A_WORKER * width():
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()


ALL_CORES = Workers()


def check_scheduler(address: str) -> None:
    """Refuse an address over which faces would leave this machine unencrypted."""
    try:
        parts = urlsplit(address if "://" in address else f"tcp://{address}")
        if not parts.hostname or not parts.port or "@" in parts.netloc or parts.path.strip("/"):
            raise ValueError
    except ValueError:
        raise InputError(f"The scheduler {address!r} is not like tls://HOST:8786.") from None
    if parts.scheme != "tls" and not (parts.scheme == "tcp" and _is_loopback(parts.hostname)):
        raise InputError(
            f"The scheduler {address} is not on this machine, so it needs TLS: give a tls:// "
            "address, and the certificates in Dask's configuration."
        )


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@contextmanager
def _processes(jobs: int) -> Iterator[tuple[Any, Callable[[], int]]]:
    pool = loky.ProcessPoolExecutor(jobs, initializer=_start_process, initargs=(os.getpid(),))
    try:
        yield pool, lambda: jobs
    except loky.BrokenProcessPool as error:
        raise RelitError("A worker died, perhaps for lack of memory. Try fewer --jobs.") from error
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def _cluster(address: str) -> Iterator[tuple[Any, Callable[[], int]]]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs Dask: install relit with its `cluster` extra."
        ) from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, TypeError) as error:
        raise InputError(f"Cannot reach the Dask scheduler at {address}: {error}") from error
    with client:
        if not client.nthreads():
            logging.getLogger("relit").warning("Waiting for a worker to join %s", address)
        yield client.get_executor(pure=False), lambda: max(sum(client.nthreads().values()), 1)


def _start_process(parent: int) -> None:
    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()
    logging.getLogger("relit").setLevel(logging.ERROR)  # The parent has given the same notices.


def _run(function: Callable[[_Item], _Result], item: _Item, models: dict[str, str]) -> _Result:
    _use_one_thread()
    if different := models.items() ^ models_in_use().items():
        names = ", ".join(sorted({name for _, name in different}))
        raise ModelError(f"A worker's models differ ({names}). Install the same relit and models.")
    return function(item)


@cache
def _use_one_thread() -> None:
    threadpool_limits(1)
    cv2.setNumThreads(1)

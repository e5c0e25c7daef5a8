"""One ordered map, on this machine's cores or on a Dask cluster."""

import ipaddress
import logging
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import loky

from relit.errors import InputError, RelitError
from relit.gallery.gallery import Gallery
from relit.threads import one_thread
from relit.workflows.processes import (
    DIED,
    GalleryOrder,
    forget_gallery,
    start_processes,
    use_one_thread,
    with_gallery,
)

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

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Generator[Result]:
        """Yield `function(item)` in order, with only a few results waiting at any time.

        `function` must be picklable, and may run twice if a cluster loses a worker.
        """
        if self._stays_here(items):
            yield from map(one_thread()(function), items)
            return
        jobs = min(self.jobs or loky.cpu_count(), len(items))
        with _cluster(self.scheduler) if self.scheduler else _processes(jobs) as (pool, width):
            waiting: deque[Any] = deque()
            for item in items:
                waiting.append(pool.submit(_run, function, item))
                while len(waiting) >= _TASKS_A_WORKER * width():
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()

    def map_gallery[Item, Result](
        self,
        function: Callable[[Gallery, Item], Result],
        gallery: Gallery,
        items: Sequence[Item],
    ) -> Generator[Result]:
        """Yield `function(gallery, item)`. A worker whose engine differs refuses to work."""
        if self._stays_here(items):
            return self.map(partial(function, gallery), items)
        return self.map(partial(with_gallery, GalleryOrder.of(gallery), function), items)

    def _stays_here(self, items: Sequence[object]) -> bool:
        return self.scheduler is None and min(self.jobs or loky.cpu_count(), len(items)) <= 1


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
    pool = start_processes(jobs)
    try:
        yield pool, lambda: jobs
    except loky.BrokenProcessPool as error:
        raise RelitError(DIED) from error
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def _cluster(address: str) -> Iterator[tuple[Any, Callable[[], int]]]:
    try:
        from distributed import Client, KilledWorker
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
        try:
            yield client.get_executor(pure=False), lambda: max(sum(client.nthreads().values()), 1)
        except KilledWorker as error:
            raise RelitError(DIED) from error
        except (OSError, CancelledError, RuntimeError) as error:
            if isinstance(error, RuntimeError) and client.status == "running":
                raise
            raise RelitError(
                f"Lost the Dask scheduler at {address}. Start it again, and then this command."
            ) from error
        finally:
            if client.status == "running":
                with suppress(OSError):
                    client.run(forget_gallery, on_error="ignore")


def _run[Item, Result](function: Callable[[Item], Result], item: Item) -> Result:
    use_one_thread()
    return function(item)

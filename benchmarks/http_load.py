"""Compare the rate of `POST /v1/verify` with that of `Gallery.verify` on the same cores.

    python benchmarks/http_load.py [--seconds 60] [--clients 16] [--jobs N]

The baseline is one process a core, each calling `Gallery.verify` on the same JPEG bytes, for a
quarter of the time before the load and again after it. The clients share the service's cores.
Processor time is given too, since other work on the machine changes it far less than the rates.
The probes are the demo's two portraits and synthetic renders of them, each tried as both people.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from http.client import HTTPConnection
from itertools import cycle
from multiprocessing import get_context
from pathlib import Path

import cv2
import httpx
import loky
import numpy as np
import psutil

from relit import Gallery
from relit.workflows.demo import portraits, side_lit

MEMORY_SAMPLES = 6
THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


@dataclass(frozen=True)
class Trial:
    subject: str
    photo: bytes
    score: float | None


@dataclass
class Tally:
    latencies: list[float] = field(default_factory=list)
    errors: int = 0
    different: int = 0
    seconds: float = 0
    processor: float = 0


def build(path: Path) -> list[Trial]:
    """Enrol both portraits, and score each trial once, one at a time."""
    with Gallery(path) as gallery:
        names = [gallery.enroll(name, photo).subject for name, photo in portraits().items()]
        renders = [side_lit(gallery.person(n).face, yaw=yaw) for n in names for yaw in (-25, 15)]
        pictures = [*portraits().values(), *renders]
        photos = [cv2.imencode(".jpg", each[..., ::-1])[1].tobytes() for each in pictures]
        return [Trial(n, each, gallery.verify(n, each).score) for each in photos for n in names]


def repeat(score: Callable[[Trial], float | None], trials: list[Trial], seconds: float) -> Tally:
    tally, start, processor = Tally(), time.perf_counter(), time.thread_time()
    for trial in cycle(trials):
        sent = time.perf_counter()
        try:
            tally.different += score(trial) != trial.score
            tally.latencies.append(time.perf_counter() - sent)
        except OSError:
            tally.errors += 1
        if (elapsed := time.perf_counter() - start) >= seconds:
            break
    tally.seconds, tally.processor = elapsed, time.thread_time() - processor
    return tally


@cache
def opened(path: Path) -> Gallery:
    return Gallery(path)


def in_process(path: Path, trials: list[Trial], seconds: float) -> Tally:
    def score(trial: Trial) -> float | None:
        return opened(path).verify(trial.subject, trial.photo).score

    for trial in trials[:2]:
        score(trial)
    before = time.process_time()
    tally = repeat(score, trials, seconds)
    tally.processor = time.process_time() - before
    return tally


def over_http(port: int, token: str, trials: list[Trial], seconds: float) -> Tally:
    def encoded(trial: Trial) -> tuple[bytes, dict[str, str]]:
        form = {"data": {"subject": trial.subject}, "files": {"photo": trial.photo}}
        request = httpx.Request("POST", "/", **form)
        kind = request.headers["content-type"]
        return request.read(), {"Content-Type": kind, "Authorization": f"Bearer {token}"}

    def score(trial: Trial) -> float | None:
        connection.request("POST", "/v1/verify", *requests[trial])
        answer = connection.getresponse()
        fields = json.load(answer)
        if answer.status != 200:
            raise OSError(fields["detail"])
        return fields["score"]

    requests = {trial: encoded(trial) for trial in trials}
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        return repeat(score, trials, seconds)


@contextmanager
def serving(path: Path, jobs: int) -> Iterator[tuple[list[psutil.Process], int]]:
    """The service's processes, the front one first, and its port."""
    command = [sys.executable, "-m", "relit", "serve", path, "--port", "0", "--jobs", str(jobs)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            line = next(line for line in process.stdout if line.startswith("Serving"))
            front = psutil.Process(process.pid)
            yield [front, *front.children()], int(line.rpartition(":")[2])
        finally:
            process.terminate()


def processor_seconds(processes: list[psutil.Process]) -> np.ndarray:
    return np.array([sum(each.cpu_times()[:2]) for each in processes])


def rate(tallies: list[Tally]) -> float:
    return sum(len(each.latencies) / each.seconds for each in tallies)


def count(tallies: list[Tally]) -> int:
    return sum(len(each.latencies) for each in tallies)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--jobs", type=int, default=loky.cpu_count())
    options = parser.parse_args()
    os.environ.update(dict.fromkeys(THREAD_SETTINGS, "1"))  # As the command line does.
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(options.jobs, get_context("spawn")) as processes,
        ThreadPoolExecutor(options.clients) as threads,
    ):
        path = Path(folder) / "gallery.db"
        trials = processes.submit(build, path).result()

        def baseline(seconds: float) -> list[Tally]:
            return list(processes.map(partial(in_process, path, trials), [seconds] * options.jobs))

        with serving(path, options.jobs) as (service, port):
            token = Path(f"{path}.admin-token").read_text().strip()
            client = partial(over_http, port, token, trials)
            baseline(1)
            list(threads.map(client, [2] * options.clients))
            before = baseline(options.seconds / 4)
            spent, memory = processor_seconds(service), []
            running = [threads.submit(client, options.seconds) for _ in range(options.clients)]
            for _ in range(MEMORY_SAMPLES):
                wait(running, options.seconds / MEMORY_SAMPLES)
                memory.append(sum(each.memory_info().rss for each in service) / 1e6)
            served = [each.result() for each in running]
            spent = processor_seconds(service) - spent
            after = baseline(options.seconds / 4)
    report(before, served, after, spent)
    print("memory of the service, MB:", ", ".join(f"{each:.0f}" for each in memory))


def report(before: list[Tally], served: list[Tally], after: list[Tally], spent: np.ndarray) -> None:
    direct = 1000 * sum(each.processor for each in before + after) / count(before + after)
    clients = sum(each.processor for each in served)
    front, workers, sending = 1000 * np.array([spent[0], spent[1:].sum(), clients]) / count(served)
    waits = 1000 * np.percentile(np.concatenate([each.latencies for each in served]), [50, 99])
    print(f"in process: {rate(before):.1f}/s before, {rate(after):.1f}/s after")
    print(f"over HTTP: {rate(served):.1f}/s, {2 * rate(served) / rate(before + after):.0%} of that")
    print(f"  latency: median {waits[0]:.0f} ms, 99th percentile {waits[1]:.0f} ms")
    print(f"processor time in process: {direct:.1f} ms a request")
    print(f"  over HTTP: {workers:.1f} in workers, {front:.1f} in front, {sending:.1f} in clients")
    print(f"  which allows {direct / (workers + front + sending):.0%} of the in-process rate")
    errors, different = sum(t.errors for t in served), sum(t.different for t in served)
    print(f"{count(served):,} answers, {errors} errors, {different} scores that differ")


if __name__ == "__main__":
    main()

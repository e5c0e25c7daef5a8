"""Compare the rate of `POST /v1/verify` with that of `Gallery.verify` on the same cores.

    python benchmarks/http_load.py [--seconds 60] [--clients 16] [--jobs N]

The baseline is one process a core, each calling `Gallery.verify` on the same JPEG bytes, for a
quarter of the time before the load and again after it. The clients share the service's cores.
Processor time is given too, since other work on the machine changes it far less than the rates.
The probes are the demo's two portraits and synthetic renders of them, each tried as both people.
The clients send a named token, each decision is logged, and the metrics are read now and then.
Last, one client sends a synthetic 10-second 720p H.264 clip of a turning head, as a door would.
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
from io import BytesIO
from itertools import cycle
from multiprocessing import get_context
from pathlib import Path

import av
import cv2
import httpx
import loky
import numpy as np
import psutil

from relit import Gallery
from relit.io.colour import to_integers
from relit.shape.landmarks import View
from relit.shape.picture import render
from relit.shape.pose import Pose
from relit.workflows.demo import portraits, side_lit

MEMORY_SAMPLES, CLIP_TRIES = 6, 5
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


def turning_head(path: Path, subject: str) -> bytes:
    """300 noisy frames at 4 Mbit/s, in which the head turns 25 degrees to each side."""
    face = opened(path).person(subject).face
    noises = cycle(np.random.default_rng(0).normal(0, 0.015, (7, 720, 1280, 1)).astype(np.float32))

    @cache
    def drawn(yaw: int) -> np.ndarray:
        view = View(Pose.looking(480, yaw=yaw, side_mm=300))
        head = render(face, view, (480, 480), backdrop=0.4)
        return np.pad(head, [(120, 120), (400, 400), (0, 0)], constant_values=0.4)

    with av.open(file := BytesIO(), "w", "mp4") as container:
        options = {"preset": "veryfast", "b": "4M"}
        stream = container.add_stream("h264", 30, options, width=1280, height=720)
        for yaw in np.rint(25 * np.sin(np.linspace(0, 2 * np.pi, 300))).astype(int):
            frame = to_integers(drawn(yaw) + next(noises))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode(None))
    return file.getvalue()


def time_clip(
    client: httpx.Client, service: list[psutil.Process], subject: str, clip: bytes, live: bool
) -> str:
    form = {"data": {"subject": subject, "live": live}, "files": {"photo": clip}}
    client.post("/v1/verify", **form)
    start, spent = time.perf_counter(), processor_seconds(service)
    answers = [client.post("/v1/verify", **form).json() for _ in range(CLIP_TRIES)]
    wall = 1000 * (time.perf_counter() - start) / CLIP_TRIES
    front, *workers = 1000 * (processor_seconds(service) - spent) / CLIP_TRIES
    return (
        f"clip of {len(clip) / 1e6:.1f} MB, {live=}: {answers[0]['decision']} in {wall:.0f} ms; "
        f"processor time {sum(workers):.0f} ms in workers, {front:.0f} in front"
    )


def repeat(score: Callable[[Trial], float | None], trials: list[Trial], seconds: float) -> Tally:
    """In whole rounds, since a hard photo costs several times what a clear one does."""
    tally, start, processor = Tally(), time.perf_counter(), time.thread_time()
    while (elapsed := time.perf_counter() - start) < seconds:
        for trial in trials:
            sent = time.perf_counter()
            try:
                tally.different += score(trial) != trial.score
                tally.latencies.append(time.perf_counter() - sent)
            except OSError:
                tally.errors += 1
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
    return count(tallies) / max(each.seconds for each in tallies)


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
        clip = processes.submit(turning_head, path, trials[0].subject).result()
        with Gallery(path) as gallery:
            token = gallery.tokens.add("load", "administer")  # Only such a token is told scores.

        def baseline(seconds: float) -> list[Tally]:
            return list(processes.map(partial(in_process, path, trials), [seconds] * options.jobs))

        with serving(path, options.jobs) as (service, port):
            headers = {"Authorization": f"Bearer {token}"}
            single = httpx.Client(
                base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=60, trust_env=False
            )
            client = partial(over_http, port, token, trials)
            baseline(1)
            list(threads.map(client, [1] * 2 * options.jobs))
            before = baseline(options.seconds / 4)
            spent, memory = processor_seconds(service), []
            running = [threads.submit(client, options.seconds) for _ in range(options.clients)]
            for _ in range(MEMORY_SAMPLES):
                wait(running, options.seconds / MEMORY_SAMPLES)
                single.get("/metrics").raise_for_status()
                memory.append(sum(each.memory_info().rss for each in service) / 1e6)
            served = [each.result() for each in running]
            spent = processor_seconds(service) - spent
            after = baseline(options.seconds / 4)
            clips = [time_clip(single, service, trials[0].subject, clip, x) for x in (False, True)]
    report(before, served, after, spent)
    print("memory of the service, MB:", ", ".join(f"{each:.0f}" for each in memory))
    print(*clips, sep="\n")


def report(before: list[Tally], served: list[Tally], after: list[Tally], spent: np.ndarray) -> None:
    direct = 1000 * sum(each.processor for each in before + after) / count(before + after)
    clients = sum(each.processor for each in served)
    front, workers, sending = 1000 * np.array([spent[0], spent[1:].sum(), clients]) / count(served)
    waits = 1000 * np.percentile(np.concatenate([each.latencies for each in served]), [50, 99])
    print(f"in process: {rate(before):.1f}/s before, {rate(after):.1f}/s after")
    share = 2 * rate(served) / (rate(before) + rate(after))
    print(f"over HTTP: {rate(served):.1f}/s, {share:.0%} of that")
    print(f"  latency: median {waits[0]:.0f} ms, 99th percentile {waits[1]:.0f} ms")
    print(f"processor time in process: {direct:.1f} ms a request")
    print(f"  over HTTP: {workers:.1f} in workers, {front:.1f} in front, {sending:.1f} in clients")
    print(f"  which allows {direct / (workers + front + sending):.0%} of the in-process rate")
    errors, different = sum(t.errors for t in served), sum(t.different for t in served)
    print(f"{count(served):,} answers, {errors} errors, {different} scores that differ")


if __name__ == "__main__":
    main()

"""Misses and false matches of whole attempts, and how long a video takes.

    python benchmarks/clips.py [bursts] [long] [mixed] [speed] [--gallery muct.db] [--every 3]

All the damage is synthetic. The videos are H.264 renders, made in memory.
"""

import argparse
import csv
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import BytesIO
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
from folders import DEFAULT_DATA
from staged import Stage, picture_of
from tables import Rows, print_table

from relit import Gallery
from relit.arrays import Array
from relit.errors import NotAcquiredError
from relit.io.colour import to_integers
from relit.lighting.poor_camera import photograph, smooth_noise
from relit.matching.attempts.attempt import Attempt
from relit.matching.thresholds import DEFAULT_FMR
from relit.shape.grid import CONTROL_SIZE, grid_triangles, grid_uv
from relit.workflows.enrolling import enroll_list

PARTS = ("bursts", "long", "mixed", "speed")


def listed(path: Path) -> list[dict[str, str]]:
    with path.open() as file:
        return list(csv.DictReader(file))


def rates(gallery: Gallery, attempts: Iterable[tuple[str, str, object]]) -> Rows:
    """Each (row, subject, footage) is one attempt, claimed in turn as everyone enrolled."""
    judge = gallery.judge()
    threshold = judge.threshold(judge.scale(textured=True), DEFAULT_FMR)
    people = {each.subject: gallery.person(each.subject) for each in gallery.list()}
    counts: dict[str, list[tuple[float, ...]]] = {}
    for row, subject, footage in attempts:
        take, passed = Attempt([footage]).take(gallery.engine), set()
        for name, person in people.items() if take.probe else ():
            with suppress(NotAcquiredError):
                if judge.score(judge.pair(take.probe, person)) >= threshold:
                    passed.add(name)
        others = len(passed - {subject}) / (len(people) - 1) if take.probe else np.nan
        for each in row.split("+"):
            counts.setdefault(each, []).append((subject not in passed, others, take.frames))
    rows: Rows = {}
    for row, seen in sorted(counts.items()):
        missed, false, frames = np.nanmean(seen, 0)
        rows[row] = {"Attempts": str(len(seen)), "Frames used": f"{frames:.1f}", "FNMR": missed}
        rows[row]["False matches in 1,000"] = f"{1000 * false:.2f}"
    return rows


def bursts(gallery: Gallery, muct: Path, shown: list[str]) -> Rows:
    rows = [row for row in listed(muct / "probes-bursts.csv") if row["subject"] in shown]
    return rates(gallery, ((f"all+{x['condition']}", x["subject"], muct / x["path"]) for x in rows))


def long_clips(gallery: Gallery, muct: Path, shown: list[str]) -> Rows:
    """Each frame has a damage of its own, which gives an impostor the most different tries."""

    def frames(subject: str, count: int) -> Iterator[Array]:
        pictures = [picture_of(x) for x in sorted((muct / subject).glob("??.jpg"))[5:]]
        for index in range(count):
            small = cv2.resize(pictures[index % 5], (128, 128), interpolation=cv2.INTER_AREA)
            random = np.random.default_rng([int(subject), index])
            yield to_integers(photograph(small, random, pixel_mm=2.3, harshness=1)[0])

    def attempts() -> Iterator[tuple[str, str, object]]:
        for subject in shown:
            first = list(frames(subject, 1))
            yield "1 frame", subject, first
            yield "1 frame, 100 times", subject, first * 100
            yield "300 frames", subject, frames(subject, 300)

    return rates(gallery, attempts())


def mixed(gallery: Gallery, muct: Path, shown: list[str]) -> Rows:
    """Three frames of one person and two of another, by turns. Is either of the two used?"""
    photos: dict[str, dict[str, list[Path]]] = {"clear": {}}
    for row in listed(muct / "probes.csv"):
        photos["clear"].setdefault(row["subject"], []).append(muct / row["path"])
    for row in listed(muct / "probes-bursts.csv"):
        photos.setdefault(row["condition"], {})[row["subject"]] = sorted(
            (muct / row["path"]).iterdir()
        )
    rows: Rows = {}
    for kind, of in photos.items():
        seen = []
        for one, other in islice(zip(list(of)[::2], list(of)[1::2], strict=False), len(shown) // 3):
            frames = [of[other if index % 2 else one][index] for index in range(5)]
            views = getattr(Attempt(frames).take(gallery.engine).probe, "views", [])
            seen.append(len({Path(x.photo.name).relative_to(muct).parts[0] for x in views}) > 1)
        rows[kind] = {"Attempts": str(len(seen)), "Two people pooled": np.mean(seen)}
    return rows


def video(gallery: Gallery, subject: str, *, turn: float, light: float, seconds: int = 10) -> bytes:
    """720p at 30 frames a second and 4 Mbit/s. With no `light`, nobody is there."""
    random, face = np.random.default_rng(0), gallery.person(subject).face
    stage = Stage.draw(random, turn, 30)
    normals = face.surface.normals(CONTROL_SIZE)
    mesh = face.shape, grid_triangles(CONTROL_SIZE), grid_uv(CONTROL_SIZE), normals
    heads = [stage.film(random, pose, mesh, face.colours(), 0.5) for pose in stage.poses]
    wall = np.dstack([100 + 20 * smooth_noise(random, 40, 1280)[:720]] * 3)
    grain = random.normal(0, 4, (784, 1344, 1)).astype(np.float32)
    with av.open(file := BytesIO(), "w", "mp4") as container:
        stream = container.add_stream("libx264", 30, {"preset": "veryfast", "b": "4M"})
        stream.codec_context.width, stream.codec_context.height = 1280, 720
        for index in range(30 * seconds):
            scene, (down, across) = wall.copy(), random.integers(64, size=2)
            if light:
                head = heads[abs((index // 2 + 29) % 58 - 29)]
                scene[200 : 200 + stage.side, 500 : 500 + stage.side] = head
            scene = scene * (light or 1) + grain[down : down + 720, across : across + 1280]
            frame = av.VideoFrame.from_ndarray(scene.clip(0, 255).astype(np.uint8))
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file.getvalue()


def speed(gallery: Gallery, *_: object) -> Rows:
    subject, stranger = (each.subject for each in gallery.list()[:2])
    clips = {"clear": (50, 1), "clear and still": (1, 1), "dark": (50, 0.08), "nobody": (1, 0)}
    rows: Rows = {}
    for name, (turn, light) in clips.items():
        content, rows[name] = video(gallery, subject, turn=turn, light=light), {}
        ways = {"True person": (subject, False), "Stranger": (stranger, False)}
        for way, (claimed, live) in (ways | {"True person, live": (subject, True)}).items():
            times = []
            for _ in range(3):
                start = time.process_time()
                result = gallery.verify(claimed, content, live=live)
                times.append(time.process_time() - start)
            rows[name][way] = f"{min(times):.2f} s, {result.decision}"
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA)
    parser.add_argument("--gallery", type=Path, help="MUCT, enrolled already")
    parser.add_argument("--every", type=int, default=1, help="show one person in so many")
    given = parser.parse_args()
    muct, measures = (
        given.data / "muct",
        zip(PARTS, (bursts, long_clips, mixed, speed), strict=True),
    )
    with tempfile.TemporaryDirectory() as folder:
        gallery = Gallery(given.gallery or Path(folder) / "muct.db")
        if not given.gallery:
            enroll_list(gallery, muct / "enroll.csv")
        with gallery, gallery.log.paused():
            shown = [each.subject for each in gallery.list()][:: given.every]
            for name, measure in measures:
                if name in given.parts:
                    print_table(name, measure(gallery, muct, shown))


if __name__ == "__main__":
    main()

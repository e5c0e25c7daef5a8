"""How many pictures pass `--live` (APCER), and how many real turns are refused (BPCER).

    python benchmarks/liveness.py [--half 0|1] [--each 100]

Every attack is synthetic. The check's constants were chosen on half 0 of the people.
"""

import argparse
import csv
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from folders import DEFAULT_DATA
from staged import SHEETS, Stage, degraded, held_up, picture_of
from tables import print_table

from relit import Engine
from relit.gallery.enrolment import person_from_photos
from relit.matching.attempts.attempt import Attempt
from relit.shape.grid import CONTROL_SIZE, grid_triangles, grid_uv

Clips = Iterator[tuple[str, object]]


def people(data: Path, name: str, half: int) -> list[Path]:
    return sorted(each for each in (data / name).iterdir() if each.is_dir())[half::2]


def real_turns(data: Path, half: int) -> Clips:
    with (data / "pointing/probes.csv").open() as file:
        rows = list(csv.DictReader(file))
    for person in people(data, "pointing", half):
        own = (row for row in rows if row["subject"] == person.name)
        photos = {(int(x["tilt"]), int(x["pan"])): data / "pointing" / x["path"] for x in own}
        for tilt in (-15, 0, 15):
            for first, last in ((0, 30), (0, -30), (-15, 15), (0, 45), (0, -45), (-30, 30)):
                pans = np.linspace(first, last, abs(last - first) // 15 + 1).astype(int)
                yield f"Pointing'04, {abs(last - first)} degrees", [photos[tilt, x] for x in pans]
        yield "Pointing'04, a nod of 60", [photos[tilt, 0] for tilt in (-30, -15, 0, 15, 30)]
    for person in people(data, "muct", half):
        yield "MUCT's five cameras", sorted(person.glob("??.jpg"))[5:]


def rendered_turns(data: Path, half: int, count: int, engine: Engine) -> Clips:
    for index, person in enumerate(people(data, "london", half)[:count]):
        photos = sorted([*person.glob("neutral_front.jpg"), *person.glob("neutral_*3quarter.jpg")])
        face = person_from_photos(photos, engine).face
        normals = face.surface.normals(CONTROL_SIZE)
        mesh = face.shape, grid_triangles(CONTROL_SIZE), grid_uv(CONTROL_SIZE), normals
        for turn in (30, 45, 60):
            random = np.random.default_rng([half, index, turn])
            stage = Stage.draw(random, turn, turn // 4)
            frames = (stage.film(random, x, mesh, face.colours(), 0.5) for x in stage.poses)
            yield f"Rendered, {turn} degrees", frames


def attacks(data: Path, half: int, count: int) -> Clips:
    victims = people(data, "muct", half)
    for index in range(count):
        front, side = (
            picture_of(min(victims[index % len(victims)].glob(f"?{camera}.jpg"))) for camera in "ab"
        )
        for number, kind in enumerate(SHEETS):
            random = np.random.default_rng([half, index, number])
            yield kind.capitalize(), held_up([side if index % 4 == 3 else front], kind, random)
        random = np.random.default_rng([half, index, len(SHEETS) + 1])
        frames = held_up([front], SHEETS[2 + index % 2], random)
        yield "Bent or folded, poor camera", degraded(frames, random)
        random = np.random.default_rng([half, index, len(SHEETS)])
        yield "Two pictures", held_up([front, side], SHEETS[index % len(SHEETS)], random)


def tally(title: str, clips: Clips, engine: Engine) -> None:
    answers: dict[str, Counter] = {}
    for kind, frames in clips:
        answers.setdefault(kind, Counter())[Attempt([frames], live=True).take(engine).live] += 1
    names = {"Live": True, "A picture": False, "Not acquired": None}
    rows = {
        kind: {"Clips": str(seen.total())} | {x: seen[names[x]] / seen.total() for x in names}
        for kind, seen in answers.items()
    }
    print_table(title, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA)
    parser.add_argument("--half", type=int, choices=(0, 1), default=1)
    parser.add_argument("--each", type=int, default=100, help="clips of each kind of attack")
    given, engine = parser.parse_args(), Engine.from_environment()
    tally("Real turns", real_turns(given.data, given.half), engine)
    tally("Synthetic turns", rendered_turns(given.data, given.half, given.each, engine), engine)
    tally("Synthetic attacks", attacks(given.data, given.half, given.each), engine)


if __name__ == "__main__":
    main()

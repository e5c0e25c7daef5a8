"""How often a bare scan or a depth image enrols with its owner's photos, and with a stranger's.

    python benchmarks/mixed_people.py [DATA]

Each person is paired with themselves and with the next person. Yale has no turned photos, so its
three views are synthetic: drawings of the textured scan.
"""

import sys
from collections.abc import Callable
from pathlib import Path

from folders import DEFAULT_DATA

from relit.errors import InputError
from relit.gallery.enrolment import person_from_depth, person_from_scan
from relit.io.colour import to_integers
from relit.io.depth import read_depth
from relit.io.lists import EnrolmentRow, read_enrolment_list
from relit.io.scan import read_scan
from relit.matching.engine.engine import Engine
from relit.matching.engine.person import Person
from relit.shape.landmarks import View
from relit.shape.picture import render
from relit.shape.pose import Pose
from relit.shape.scanfit import fit_scan

SIDE = 400


def report(name: str, shapes: list, photos: list, enrol: Callable) -> None:
    def enrolled(photos: list) -> int:
        count = 0
        for shape, own in zip(shapes, photos, strict=True):
            try:
                enrol(shape, own)
            except InputError:
                continue
            count += 1
        return count

    counts = enrolled(photos), enrolled(photos[1:] + photos[:1])
    print(f"| {name} | {len(shapes)} | {counts[0]} | {counts[1]} |", flush=True)


def three_views(scan: Path) -> list:
    face = fit_scan(read_scan(scan)).face
    views = (View(Pose.looking(SIDE, yaw=yaw, side_mm=260)) for yaw in (0, 35, -35))
    return [to_integers(render(face, view, (SIDE, SIDE))) for view in views]


def main(data: Path) -> None:
    engine = Engine.from_environment()

    def with_depth(row: EnrolmentRow, photo: Path) -> Person:
        return person_from_depth(read_depth(row.depth), row.camera, engine, photo)

    def with_scan(folder: Path, photos: list) -> Person:
        return person_from_scan(read_scan(folder / "shape.ply"), engine, photos)

    print("| Pair | People | Own photos enrol | A stranger's enrol |\n|---|---|---|---|")
    frames = read_enrolment_list(data / "kinect" / "enroll.csv")
    report("Kinect depth, one photo", frames, [row.path for row in frames], with_depth)
    yale = sorted(each for each in (data / "yale").iterdir() if each.is_dir())
    report("Yale shape, one photo", yale, [[each / "front.png"] for each in yale], with_scan)
    views = [three_views(each / "scan.glb") for each in yale]
    report("Yale shape, three drawn views", yale, views, with_scan)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else DEFAULT_DATA)

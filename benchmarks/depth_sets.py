"""The faces on which depth and its matchers are measured, each enrolled once and kept on disk."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from folders import RESULTS

from relit import Engine
from relit.arrays import Array, unit
from relit.errors import InputError
from relit.gallery.enrolment import person_from_depth
from relit.io.colour import to_integers
from relit.io.depth import read_depth
from relit.io.lists import read_enrolment_list, read_probe_list
from relit.io.photo import PhotoLike
from relit.io.scan import Scan, read_scan
from relit.matching.engine.person import Person
from relit.shape.grid import sample_uv
from relit.shape.mesh import cleaned, moved, range_image
from relit.shape.pose import Pose
from relit.shape.range import face_range, scan_range
from relit.shape.raster import light_reaches, rasterise, vertex_normals
from relit.shape.scanfit import fit_scan
from relit.shape.template import template
from relit.training.depth.renders import against_backdrop, head_range
from relit.training.heads import Heads
from relit.training.portraits import SIDE_MM, SIZE, Character, Studio
from relit.training.real_faces import HEAD_MARGIN, RealFaces
from relit.training.unwrap import uv_of

KEPT = RESULTS / "depth"
HEADS, PHOTOS_A_HEAD = 100, 3
_SEED = 2017


@dataclass(frozen=True)
class FaceSet:
    """By subject, the enrolled shape (None if refused) and the true range image; and the photos."""

    people: dict[str, Person | None]
    truths: dict[str, Array]
    probes: list[tuple[str, PhotoLike]]


def enrolled(makers: dict[str, Callable[[], Scan | Person]], name: str) -> tuple[dict, dict]:
    people, truths = {}, {}
    for subject, make in makers.items():
        if not (path := KEPT / name / f"{subject}.npz").exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                np.savez(path, **_fitted(make()))
            except InputError as error:
                print(f"{name} {subject}: {error}", file=sys.stderr)
                np.savez(path)
        with np.load(path) as kept:
            people[subject] = Person.from_bytes(kept["person"].tobytes()) if kept else None
            truths.update({subject: kept["truth"]} if kept else {})
    return people, truths


def _fitted(source: Scan | Person) -> dict[str, Array]:
    """A scan is its own truth. Kinect's depth is too coarse for that, so its fit stands in."""
    if isinstance(source, Person):
        return {"person": np.frombuffer(source.to_bytes(), "B"), "truth": face_range(source.face)}
    fit = fit_scan(source)
    truth = scan_range(moved(source, fit.to_face), fit.face.landmarks("dense"))
    return _fitted(Person.of(fit.face, Engine([])).bare()) | {
        "truth": truth,
        "to_face": fit.to_face,
    }


def yale(data: Path) -> FaceSet:
    rows = read_enrolment_list(data / "yale/enroll-shape.csv")
    shapes = enrolled({row.subject: partial(read_scan, row.path) for row in rows}, "yale")
    return FaceSet(*shapes, _listed(data / "yale/probes.csv"))


def yale_front(data: Path) -> FaceSet:
    return replace(yale(data), probes=_listed(data / "yale/enroll-photo.csv"))


def kinect(data: Path) -> FaceSet:
    people = {
        row.subject: lambda row=row: person_from_depth(
            read_depth(row.depth), row.camera, Engine([])
        )
        for row in read_enrolment_list(data / "kinect/enroll-depth.csv")
    }
    return FaceSet(*enrolled(people, "kinect"), _listed(data / "kinect/probes.csv"))


def kinect_front(data: Path) -> FaceSet:
    return replace(kinect(data), probes=_listed(data / "kinect/enroll-photo.csv"))


def scans(data: Path) -> FaceSet:
    """The two real scans have no photos, so their own textures are drawn from five sides."""
    lee = data / "scans/lee"
    readers = {
        "lee": partial(read_scan, lee / "LeePerrySmith.glb", texture=lee / "color.jpg"),
        "james": partial(read_scan, data / "scans/james/james.obj"),
    }
    people, truths = enrolled(readers, "scans")
    probes = []
    for subject in truths:
        with np.load(KEPT / "scans" / f"{subject}.npz") as kept:
            scan = moved(cleaned(readers[subject]()), kept["to_face"])
        for yaw in (-30, -15, 0, 15, 30):
            picture = range_image(scan, Pose.looking(400, yaw=yaw, side_mm=320), 400)
            probes.append((subject, to_integers(picture.colours)))
    return FaceSet(people, truths, probes)


def heads(data: Path, *, varied: bool = False, tuning: bool = False) -> FaceSet:
    """New heads in the textures of the people whom no network saw, turned up to 30 degrees.

    Plain photos show a bare head at rest under one lamp. Varied ones are as in training, with
    expressions, hair, beards, glasses, flat light and light from behind. `tuning` gives other
    heads, with a photo each and no gallery.
    """
    studio = Studio(Heads.load(data / "heads/ict.npz"), _unseen_faces(data))
    kit, random = studio.heads, np.random.default_rng(_SEED + tuning)
    identities = dict(enumerate(random.normal(size=(HEADS, template().identity.shape[2]))))
    shapes = {f"{i}": partial(Scan, kit.vertices(w), kit.triangles) for i, w in identities.items()}
    people = {} if tuning else enrolled(shapes, "heads")[0]
    truths = {f"{i}": head_range(kit, weights) for i, weights in identities.items()}

    def photos(identity: Array) -> Iterator[Array]:
        who = studio.character(random)
        while not varied and abs(who.expression[0]) > 0.2:
            who = studio.character(random)
        for _ in range(1 if tuning else PHOTOS_A_HEAD):
            turn = {"yaw": random.uniform(-30, 30), "pitch": random.uniform(-10, 10)}
            if varied:
                pose = Pose.looking(SIZE, side_mm=SIDE_MM, **turn)
                drawn = studio.render(replace(who, identity=identity), pose, random, bare=False)
                image = against_backdrop(drawn, random)
            else:
                image = _plain(kit, replace(who, identity=identity), turn, random)
            yield to_integers(image + random.normal(0, 0.005, image.shape))

    probes = [(f"{i}", photo) for i, weights in identities.items() for photo in photos(weights)]
    return FaceSet(people, truths, probes)


SETS = {
    "heads-plain": heads,
    "heads-varied": partial(heads, varied=True),
    "yale": yale,
    "yale-front": yale_front,
    "scans": scans,
    "kinect": kinect,
    "kinect-front": kinect_front,
}


def _listed(path: Path) -> list[tuple[str, PhotoLike]]:
    return [(row.subject, row.path) for row in read_probe_list(path)]


def _plain(kit: Heads, who: Character, turn: dict, random: np.random.Generator) -> Array:
    vertices, size = kit.vertices(who.identity), 320
    pose = Pose.looking(size, side_mm=300, **turn)
    raster = rasterise(pose.project(vertices), kit.triangles, (size, size))
    lamp = unit(np.append(random.uniform(-0.9, 0.9, 2), 1)).astype(np.float32)
    normals = unit(raster.interpolate(vertex_normals(vertices, kit.triangles)))
    lifted = raster.interpolate(vertices) + 2 * normals
    reached = np.float32(light_reaches(lifted, vertices, kit.triangles, lamp))
    shading = 0.15 + 0.95 * np.maximum(normals @ lamp, 0) * cv2.GaussianBlur(reached, (0, 0), 2)
    uv = (raster.interpolate(uv_of(kit.mean)) + HEAD_MARGIN) / (1 + 2 * HEAD_MARGIN)
    image = sample_uv(who.texture, uv) * shading[..., None] ** (1 / 2.2)
    image[~raster.covered] = random.random()
    return cv2.GaussianBlur(image, (0, 0), 0.6)


def _unseen_faces(data: Path) -> RealFaces:
    """From the quarter of the London people that no network has seen."""
    if not (folder := KEPT / "library").exists():
        with TemporaryDirectory() as scratch:
            links = Path(scratch)
            (links / "heads").symlink_to(data.resolve() / "heads")
            (links / "pointing").mkdir()
            (links / "london").mkdir()
            for person in sorted(p for p in (data / "london").iterdir() if p.is_dir())[3::4]:
                (links / "london" / person.name).symlink_to(person.resolve())
            command = [sys.executable, "-m", "relit.training.real_faces", links, folder]
            subprocess.run(command, check=True)
    return RealFaces.load(folder)

"""From a scan, an RGB-D frame or photos to a person. Nothing here touches the store."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from relit.arrays import Array, unit
from relit.errors import InputError, NotAcquiredError
from relit.io.depth import Camera, check_frame
from relit.io.photo import PhotoLike, read_photo
from relit.io.scan import Scan
from relit.matching.engine.engine import Engine
from relit.matching.engine.pair import Pair
from relit.matching.engine.person import Person
from relit.matching.engine.probe import Probe, acquire
from relit.matching.engine.quality import MOST_TURN_DEGREES, Quality
from relit.matching.engine.relief import relief_likeness
from relit.matching.shapes import fineness, shape_correlation
from relit.shape.depthfit import fit_depth
from relit.shape.face import Face
from relit.shape.photofit import Shot, fit_photos, paint
from relit.shape.scanfit import ScanFit, fit_scan

MOST_PHOTOS = 32
# The default matcher's score below which two files are taken to show two people.
_LEAST_SCORE = 2.5
_SAME_POSE = np.cos(np.radians(15))
_SAME_SIDE = np.cos(np.radians(25))
# Limits that nearly all true pairs clear; see benchmarks/mixed_people.py.
_TELLING_PIXELS_PER_MM, _TELLING_ANGLE = 0.9, np.cos(np.radians(35))
_FINE_FROM_MM = 0.5
_LEAST_CORRELATION, _LEAST_COARSE_CORRELATION = 0.5, 0.2
_LEAST_RELIEF, _LEAST_COARSE_RELIEF = 0.12, -0.1
_MOST_FEATURE_GAP_MM, _ANOTHER_HEAD_MM = 12.0, 100.0
_FEATURES = np.s_[17:68]


def person_from_scan(scan: Scan, engine: Engine, photos: Sequence[PhotoLike] = ()) -> Person:
    """Enrol a scan. `photos` of the same person give the texture, in place of the scan's own."""
    fit = fit_scan(scan)
    person = Person.of(fit.face, engine, size=fit.size)
    if not photos:
        if person.defect:
            raise InputError(f"the face in {scan.name} is {person.defect}")
        return person
    probes = _one_person(photos, engine)
    if person.textured:
        _check_same(person, scan.name, probes[0])
    else:
        _check_shape(fit.face, scan.name, probes, is_fine=fineness(fit.face) > _FINE_FROM_MM)
    return Person.of(paint(fit.face, _shots(probes))[0], engine, probes, size=fit.size)


def person_from_depth(
    depth: Array,
    camera: Camera | None,
    engine: Engine,
    *photos: PhotoLike,
    name: str = "the depth image",
) -> Person:
    """Enrol (H, W) millimetres of depth. The first of any photos is registered to it."""
    own = read_photo(photos[0]) if photos else None
    if own and photos[1:] and own.pixels.shape[:2] != depth.shape:
        own = None  # They all come from another camera, as a scan's photos do.
    fit = fit_depth(depth, camera, own, name=name)
    if not photos:
        return Person.of(fit.face, engine, size=fit.size)
    probes = _one_person([own or photos[0], *photos[1:]], engine)
    if own:
        (shown,) = (probe for probe in probes if probe.photo is own)
        if not _lines_up(shown, fit, depth, camera):
            raise InputError(
                f"the faces in {name} and {own.name} do not line up; give the photo that was "
                "taken with the depth image, aligned to it"
            )
    else:
        _check_shape(fit.face, name, probes, is_fine=False)
    return Person.of(paint(fit.face, _shots(probes))[0], engine, probes, size=fit.size)


def person_from_photos(
    photos: Sequence[PhotoLike], engine: Engine, *, face: int | None = None
) -> Person:
    """Enrol one or more photos. A front and two three-quarter views give the best shape."""
    probes = _one_person(photos, engine, face)
    return Person.of(fit_photos(_shots(probes))[0], engine, probes)


def _shots(probes: Sequence[Probe]) -> list[Shot]:
    return [each.once(Shot, partial(Shot.of, each.photo.pixels, each.found)) for each in probes]


def usable_probes(
    photos: Sequence[PhotoLike], engine: Engine, face: int | None = None
) -> list[Probe]:
    """The face in each photo. Raises `InputError` if one is too poor to be part of a record."""
    if not 0 < len(photos) <= MOST_PHOTOS:
        raise InputError(f"enrol from 1 to {MOST_PHOTOS} photos, not {len(photos)}")
    try:
        probes = [acquire(photo, engine, face=face) for photo in photos]
    except NotAcquiredError as error:
        raise InputError(error.message) from error
    for probe in probes:
        if defect := Quality.of(probe.photo.pixels, probe.found).defect:
            raise InputError(f"the face in {probe.photo.name} is {defect}")
    return probes


def _one_person(
    photos: Sequence[PhotoLike], engine: Engine, face: int | None = None
) -> list[Probe]:
    probes = usable_probes(photos, engine, face)
    first, *others = probes = sorted(probes, key=lambda probe: probe.found.view.pose.turn)
    if first.found.view.pose.turn > MOST_TURN_DEGREES:
        raise InputError(
            f"the face in {first.photo.name} is turned too far; add a photo from the front"
        )
    # Without an embedding, one photo says too little of how a face looks from elsewhere.
    others = [x for x in others if engine.embedders or first.to_camera @ x.to_camera > _SAME_SIDE]
    if others:
        person = Person.of(fit_photos(_shots([first]))[0], engine, [first])
        facing = [each for each in others if not each.is_turned]
        for other in facing:
            _check_same(person, first.photo.name, other)
        if 0 < len(facing) < len(others):
            # A profile shows a cheek that the first photo does not.
            known = [first, *facing]
            person = Person.of(paint(person.face, _shots(known))[0], engine, known)
        for other in others[len(facing) :]:
            _check_same(person, first.photo.name, other)
    return probes


def _check_same(person: Person, source: str, probe: Probe) -> None:
    if not Pair(probe, person).score > _LEAST_SCORE:
        raise _two_people(source, probe)


def _two_people(source: str, probe: Probe) -> InputError:
    return InputError(
        f"{source} and {probe.photo.name} do not seem to show the same person; "
        "enrol each person under their own name, from clear photos"
    )


def _check_shape(face: Face, source: str, probes: Sequence[Probe], *, is_fine: bool) -> None:
    """Refuse photos that a bare shape does not bear out. A coarse one can tell far less."""
    large = [each for each in probes if each.found.view.pose.scale > _TELLING_PIXELS_PER_MM]
    directions = np.array([each.to_camera for each in large])
    if large and (directions @ directions.T).min() < _TELLING_ANGLE:
        least = _LEAST_CORRELATION if is_fine else _LEAST_COARSE_CORRELATION
        if shape_correlation(fit_photos(_shots(large))[0], face) < least:
            raise _two_people(source, probes[0])
        return
    least = _LEAST_RELIEF if is_fine and large else _LEAST_COARSE_RELIEF
    if np.mean([relief_likeness(each, face) for each in large or probes]) < least:
        raise InputError(
            f"{source} and {probes[0].photo.name} do not seem to show the same person; if they do, "
            "add photos from both sides, or enrol from the photos alone"
        )


def _lines_up(shown: Probe, fit: ScanFit, depth: Array, camera: Camera | None) -> bool:
    """Whether a photo has its face in the pose and the place that the depth alone gives it."""
    # The depth camera stands at the scan's origin.
    if shown.to_camera @ unit(fit.to_face[:3, 3]) < _SAME_POSE:
        return False
    camera = check_frame(depth, camera, shown.photo)
    try:
        alone = fit_depth(depth, camera)
    except InputError:
        return True
    points, with_photo = (x.in_scan(x.face.landmarks("dense")[_FEATURES]) for x in (alone, fit))
    if np.linalg.norm((points - with_photo).mean(0)) > _ANOTHER_HEAD_MM:
        return True
    rays = (shown.found.landmarks.points[_FEATURES] - (camera.cx, camera.cy)) / (
        camera.fx,
        camera.fy,
    )
    gaps = rays * points[:, 2:] - points[:, :2]
    return bool(np.sqrt((gaps**2).sum(1).mean()) < _MOST_FEATURE_GAP_MM)

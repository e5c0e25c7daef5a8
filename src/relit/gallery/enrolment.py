"""From a scan, an RGB-D frame or photos to a person. Nothing here touches the store."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from relit.arrays import Array, floats
from relit.errors import InputError, NotAcquiredError
from relit.io.depth import Camera, scan_from_depth
from relit.io.photo import Photo, PhotoLike, read_photo
from relit.io.scan import Scan
from relit.matching.engine.engine import Engine
from relit.matching.engine.fusion import fuse
from relit.matching.engine.pair import Pair
from relit.matching.engine.person import Person
from relit.matching.engine.probe import Probe, acquire
from relit.shape.photofit import Shot, fit_photos, paint
from relit.shape.scanfit import fit_scan

MOST_PHOTOS = 32
_COARSEST_STEP_MM = 20
_EVEN_ODDS = 0.0
_SAME_SIDE = np.cos(np.radians(25))


def person_from_scan(
    scan: Scan, engine: Engine, photos: Sequence[PhotoLike] = (), *, noise_mm: float = 0
) -> Person:
    """Enrol a scan. `photos` of the same person give the texture, in place of the scan's own."""
    face = fit_scan(scan, noise_mm=noise_mm).face
    if not photos:
        return Person.of(face, engine)
    probes = _one_person(photos, engine)
    return Person.of(paint(face, _shots(probes))[0], engine, probes)


def person_from_depth(
    depth: Array,
    camera: Camera | None,
    engine: Engine,
    photo: PhotoLike | None = None,
    *,
    name: str = "the depth image",
) -> Person:
    """Enrol (H, W) millimetres of depth, with the photo that is registered to it, if any."""
    read: Photo | None = None if photo is None else read_photo(photo)
    # A coarse sensor draws a face as terraces, which look smooth from near by.
    levels = np.unique(depth[depth > 0])
    step = float(np.median(np.diff(levels))) if len(levels) > 1 else 0.0
    if 1 < step < _COARSEST_STEP_MM:
        depth = cv2.bilateralFilter(floats(depth), 5, 2.5 * step, 1.2) * (depth > 0)
    scan = replace(scan_from_depth(depth, camera, read), name=name)
    return person_from_scan(scan, engine, [read] if read else [], noise_mm=0.6 * step)


def person_from_photos(
    photos: Sequence[PhotoLike], engine: Engine, *, face: int | None = None
) -> Person:
    """Enrol one or more photos. A front and two three-quarter views give the best shape."""
    probes = _one_person(photos, engine, face)
    return Person.of(fit_photos(_shots(probes))[0], engine, probes)


def _shots(probes: Sequence[Probe]) -> list[Shot]:
    return [Shot.of(probe.photo.pixels, probe.found) for probe in probes]


def _one_person(
    photos: Sequence[PhotoLike], engine: Engine, face: int | None = None
) -> list[Probe]:
    if not 0 < len(photos) <= MOST_PHOTOS:
        raise InputError(f"enrol from 1 to {MOST_PHOTOS} photos, not {len(photos)}")
    try:
        probes = [acquire(photo, engine, face=face) for photo in photos]
    except NotAcquiredError as error:
        raise InputError(error.message) from error
    first, *others = sorted(probes, key=lambda probe: probe.found.view.pose.turn)
    if others:
        person = Person.of(fit_photos(_shots([first]))[0], engine, [first])
        for other in others:
            alike = first.found.view.pose.to_camera @ other.found.view.pose.to_camera > _SAME_SIDE
            # Without the embedding, one photo says too little of how a face looks from elsewhere.
            if (person.embeddings or alike) and not fuse(Pair(other, person)) > _EVEN_ODDS:
                raise InputError(
                    f"{first.photo.name} and {other.photo.name} do not seem to show the same "
                    "person; enrol each person under their own name, from clear photos"
                )
    return probes

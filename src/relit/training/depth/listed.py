"""Examples from a user's list of scans, RGB-D frames and photos."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial

from relit.arrays import Array
from relit.errors import InputError, NotAcquiredError
from relit.io.depth import read_depth, scan_from_depth
from relit.io.lists import EnrolmentRow
from relit.io.photo import read_photo
from relit.io.scan import is_scan, read_scan
from relit.matching.engine.probe import acquire
from relit.networks.depth import Crop
from relit.networks.manifest import ModelFolder
from relit.shape.frontal import frontal_photo, frontal_render
from relit.shape.mesh import moved
from relit.shape.range import SIZE, relief_of, scan_range
from relit.shape.scanfit import fit_scan
from relit.training.depth.examples import Examples
from relit.workflows.parallel import Workers
from relit.workflows.progress import tracked

FEWEST_PEOPLE = 4
_VIEWS = ((0, 0), (15, 10), (-15, -10), (30, -5), (-30, 5))
_MOST_PROBLEMS_SHOWN = 5
_log = logging.getLogger("relit")

Sitting = tuple[Array, list[Array]]
"""A relief and the frontal photos that show it."""


def listed_examples(
    rows: Sequence[EnrolmentRow], name: str, *, crop: Crop, skip_bad: bool, workers: Workers
) -> Examples:
    """Pair each shape with its own photo or with pictures of its texture.

    A photo on a row of its own goes with its subject's first shape.
    """
    problems = [row.problem for row in rows if row.problem]
    _refuse([] if skip_bad else problems)
    by_subject = defaultdict(list)
    for row in rows:
        if not row.problem:
            by_subject[row.subject].append(row)
    _check_count(len(by_subject), name)

    def sittings() -> Iterator[tuple[int, Array, list[Array]]]:
        people = 0
        ModelFolder.from_environment().fetch_required()
        with closing(workers.map(partial(_prepare, name, crop), [*by_subject.values()])) as made:
            for own, faults in tracked(made, "Preparing people", total=len(by_subject)):
                problems.extend(faults)
                yield from ((people, *each) for each in own)
                people += bool(own)
        _refuse([] if skip_bad else problems)
        for problem in problems:
            _log.warning("Skipped %s", problem)
        _check_count(people, name)

    return Examples.of(sittings(), SIZE)


def _refuse(problems: list[str]) -> None:
    if problems:
        shown = " ".join(f"{each.rstrip('.')}." for each in problems[:_MOST_PROBLEMS_SHOWN])
        raise InputError(f"{shown} Fix these rows ({len(problems)} in all), or give --skip-bad.")


def _check_count(people: int, name: str) -> None:
    if people < FEWEST_PEOPLE:
        raise InputError(
            f"Training and validation need {FEWEST_PEOPLE} or more people, each with a shape and "
            f"a photo or texture; {name} has {people}."
        )


def _prepare(name: str, crop: Crop, rows: list[EnrolmentRow]) -> tuple[list[Sitting], list[str]]:
    shapes: dict[int, Sitting] = {}
    loose, problems = [], []
    for row in rows:
        try:
            if row.depth or (row.path and is_scan(row.path)):
                shapes[row.line] = _sitting(row, crop)
            else:
                loose.append(_frontal(row, crop))
        except (InputError, NotAcquiredError) as error:
            problems.append(f"{name}, line {row.line}: {error}")
    if shapes:
        next(iter(shapes.values()))[1].extend(loose)
    elif not problems:
        problems.append(f"{name}, line {rows[0].line}: this subject has no scan or depth image")
    for line, (_, photos) in shapes.items():
        if not photos:
            problems.append(f"{name}, line {line}: this shape has no texture and no photo")
    return [each for each in shapes.values() if each[1]], problems


def _sitting(row: EnrolmentRow, crop: Crop) -> Sitting:
    if row.depth:
        photo = read_photo(row.path) if row.path else None
        scan = scan_from_depth(read_depth(row.depth), row.camera, photo)
    else:
        assert row.path is not None
        scan = read_scan(row.path)
    fit = fit_scan(scan)
    relief = relief_of(scan_range(moved(scan, fit.to_face), fit.face.landmarks("dense"), crop))
    if row.depth or fit.face.texture is None:
        return relief, [_frontal(row, crop)] if row.depth and row.path else []
    return relief, [frontal_render(fit.face, crop, yaw=yaw, pitch=pitch) for yaw, pitch in _VIEWS]


def _frontal(row: EnrolmentRow, crop: Crop) -> Array:
    assert row.path is not None
    probe = acquire(row.path)
    return frontal_photo(probe.photo.pixels, probe.found.landmarks, probe.found.view, crop)

"""Shadow removal and grey normalisation of whole photos, one at a time or in batches."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from relit.arrays import Array
from relit.errors import InputError, NotAcquiredError
from relit.io.colour import to_integers, to_unit_range
from relit.io.files import PathLike
from relit.io.outputs import check_not_inputs, output_paths
from relit.io.photo import Photo, PhotoLike, read_photo, write_photo
from relit.lighting.deshadow import DEFAULT_METHOD, Stages, method_named, remove_shadows
from relit.lighting.normalisers import NORMALISERS, equalise_histogram, stretch
from relit.networks.manifest import ModelFolder
from relit.shape.finder import find_faces
from relit.workflows.parallel import ALL_CORES, Workers

FORMATS = ("png", "tif", "jpg", "webp")
_MOST_FACES_EXPLAINED = 8


@dataclass(frozen=True)
class Outcome:
    """Where a photo's result goes, and the `error` if it was not written."""

    source: Path
    output: Path
    error: InputError | NotAcquiredError | None = None


def deshadow(image: PhotoLike, *, method: str = DEFAULT_METHOD) -> Array:
    """Take the cast shadows off every face in a photo, by "network", "chromaticity" or "published".

    An array comes back with its shape and type. A path, bytes or a Pillow image comes back upright
    as (H, W, 3) RGB, or RGBA if it has alpha, in 8 or 16 bits. Raises `NotAcquiredError` if there
    is no face, and `InputError` if the photo or the method cannot be used.
    """
    photo = read_photo(image)
    result, _ = _without_shadows(photo, method)
    if isinstance(image, np.ndarray) and np.atleast_3d(image).shape[2] < 3:
        result = result[..., :1].copy()
    if photo.alpha is not None:
        result = np.dstack([result, photo.alpha])
    if not isinstance(image, np.ndarray):
        return result
    result = to_unit_range(result) if image.dtype.kind == "f" else result
    return result.astype(image.dtype, copy=False).reshape(image.shape)


def deshadow_files(
    photos: Sequence[PathLike],
    folder: PathLike,
    *,
    method: str = DEFAULT_METHOD,
    explain: bool = False,
    file_format: str = "png",
    workers: Workers = ALL_CORES,
) -> Iterator[Outcome]:
    """Write each photo without its shadows into `folder`, and its stages into `folder/explain`."""
    method_named(method)
    if explain:
        check_not_inputs([_explanation(path) for path in output_paths(photos, folder)], photos)
    ModelFolder.from_environment().fetch_required()
    job = partial(_deshadow_file, method=method, explain=explain)
    return _each(job, photos, folder, file_format, workers)


def normalise_files(
    photos: Sequence[PathLike],
    folder: PathLike,
    *,
    method: str,
    file_format: str = "png",
    workers: Workers = ALL_CORES,
) -> Iterator[Outcome]:
    """Write a grey normaliser's picture of each whole photo into `folder`."""
    if method.lower() not in NORMALISERS:
        raise InputError(f"There is no method {method!r}. Choose from {', '.join(NORMALISERS)}.")
    return _each(
        partial(_normalise_file, method=method.lower()), photos, folder, file_format, workers
    )


def _without_shadows(photo: Photo, method: str) -> tuple[Array, list[Stages]]:
    method_named(method)
    faces = find_faces(photo.pixels)
    if not faces:
        raise NotAcquiredError(f"no face found in {photo.name}, so there is no shadow to remove")
    try:
        return remove_shadows(photo.pixels, faces, method)
    except InputError as error:
        raise InputError(f"{photo.name}: {error}") from error


def _explanation(output: Path) -> Path:
    return output.parent / "explain" / f"{output.stem}.png"


def _deshadow_file(photo: Photo, output: Path, *, method: str, explain: bool) -> None:
    result, stages = _without_shadows(photo, method)
    write_photo(output, result[..., 1] if photo.is_grey else result, alpha=photo.alpha)
    if explain:
        from relit.workflows.shadow_picture import draw_faces  # Matplotlib is slow to import.

        write_photo(_explanation(output), draw_faces(stages[:_MOST_FACES_EXPLAINED]))


def _normalise_file(photo: Photo, output: Path, *, method: str) -> None:
    normalise = NORMALISERS[method]
    try:
        response = normalise(cv2.cvtColor(photo.pixels, cv2.COLOR_RGB2GRAY))
    except InputError as error:
        raise InputError(f"{photo.name}: {error}") from error
    picture = response if normalise is equalise_histogram else stretch(response)
    write_photo(output, to_integers(picture, photo.pixels.dtype), alpha=photo.alpha)


def _each(
    job: Callable[[Photo, Path], None],
    photos: Sequence[PathLike],
    folder: PathLike,
    file_format: str,
    workers: Workers,
) -> Iterator[Outcome]:
    """Clashing names are refused before any work. A photo that fails does not stop the others."""
    if file_format.lower() not in FORMATS:
        raise InputError(f"There is no format {file_format!r}. Choose from {', '.join(FORMATS)}.")
    outputs = output_paths(photos, folder, suffix=f".{file_format.lower()}")
    # A cluster's workers have other working folders.
    tasks = [(Path(a).absolute(), b.absolute()) for a, b in zip(photos, outputs, strict=True)]
    with closing(workers.map(partial(_attempt, job), tasks)) as errors:
        for photo, output, error in zip(photos, outputs, errors, strict=True):
            yield Outcome(Path(photo), output, error)


def _attempt(
    job: Callable[[Photo, Path], None], paths: tuple[Path, Path]
) -> InputError | NotAcquiredError | None:
    try:
        job(read_photo(paths[0]), paths[1])
    except (InputError, NotAcquiredError) as error:
        return type(error)(str(error))  # Without the traceback, which holds the pixels.
    return None

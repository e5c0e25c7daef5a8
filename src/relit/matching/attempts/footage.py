"""Photos, folders, videos and iterables as one run of frames."""

import os
import re
from collections.abc import Generator, Iterable
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
from PIL import Image

from relit.errors import InputError
from relit.io.files import PathLike, Upload, read_file, unreadable
from relit.io.limits import MAX_IMAGE_BYTES
from relit.io.photo import PhotoLike, read_photo
from relit.io.video import is_video, read_video

type Footage = PhotoLike | Iterable[PhotoLike]
"""A photo, a folder of frames, a video as a path, bytes or an `Upload`, or an iterable of any."""

FRAME_SUFFIX = re.compile(r"\.(jpe?g|jfif|png|tiff?|webp|avif|hei[cf]|p[gpn]m|bmp|gif|tga)", re.I)
_BYTES = bytes | bytearray | memoryview


def held(footage: Footage) -> Footage:
    """A pipe's content, since it can be read only once. Anything else as it is."""
    if isinstance(footage, str | os.PathLike):
        is_plain = os.path.isfile(footage) or os.path.isdir(footage)  # noqa: PTH112, PTH113
        if not is_plain:
            return Upload(str(footage), read_file(footage, limit=MAX_IMAGE_BYTES))
    return footage


def is_clip(footage: object) -> bool:
    """Whether something that is `held` is a run of frames, and not one photo."""
    if isinstance(footage, str | os.PathLike):
        return Path(footage).is_dir() or is_video(footage)
    if isinstance(footage, Upload | bytes | bytearray | memoryview):
        return is_video(cast(bytes, footage))
    if isinstance(footage, np.ndarray):
        return footage.ndim == 4
    return isinstance(footage, Iterable) and not isinstance(footage, Image.Image)


def frames_of(footage: Iterable[Footage], *, every: float) -> Generator[PhotoLike]:
    """Each frame in turn, read no sooner than it is asked for. `every` thins videos, in seconds."""
    for number, each in enumerate(map(held, footage), 1):
        if not is_clip(each):
            yield named(cast(PhotoLike, each), f"frame {number}")
        elif isinstance(each, str | os.PathLike) and Path(each).is_dir():
            yield from files_in(each)
        elif isinstance(each, str | os.PathLike | Upload | bytes | bytearray | memoryview):
            yield from read_video(cast(bytes, each), every=every)
        else:
            yield from frames_of(cast(Iterable[Footage], each), every=every)


def named(photo: PhotoLike, name: str) -> PhotoLike:
    """Give a photo that has no name of its own one for messages."""
    if isinstance(photo, _BYTES):
        return Upload(name, bytes(photo))
    if isinstance(photo, Upload):
        return replace(photo, name=photo.name or name)
    if isinstance(photo, np.ndarray):
        # A camera's driver may write its next frame into the same array.
        return replace(read_photo(photo.copy()), name=name)
    return photo


def files_in(folder: PathLike) -> list[Path]:
    """A folder's images by name, with 9 before 10."""
    try:
        files = [each for each in Path(folder).iterdir() if _is_frame(each)]
    except OSError as error:
        raise unreadable(folder, error) from error
    if not files:
        raise InputError(f"{folder} holds no photos. Give a folder of frames, a video or a photo.")
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(32), file.name))


def _is_frame(file: Path) -> bool:
    return bool(FRAME_SUFFIX.fullmatch(file.suffix)) and file.name[0] != "." and file.is_file()

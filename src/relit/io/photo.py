"""Photos in any common form, as upright sRGB pixels."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import TypeAlias

import cv2
import numpy as np
from PIL import Image, ImageOps

from relit.arrays import Array
from relit.errors import InputError
from relit.io.colour import to_integers
from relit.io.files import PathLike, read_file, write_file
from relit.io.limits import MAX_IMAGE_BYTES


@dataclass(frozen=True, eq=False)
class Photo:
    """An upright sRGB photo."""

    pixels: Array
    alpha: Array | None = None
    is_grey: bool = False
    name: str = "the photo"
    reduction: float = 1.0


PhotoLike: TypeAlias = PathLike | bytes | Image.Image | Array | Photo


def read_photo(source: PhotoLike, *, max_side: int | None = None) -> Photo:
    """Read a photo from a path, encoded bytes, a Pillow image or an RGB array."""
    if isinstance(source, Photo):
        return source
    name = "the photo"
    if not isinstance(source, bytes | Image.Image | np.ndarray):
        name, source = str(source), read_file(source, limit=MAX_IMAGE_BYTES)
    if not isinstance(source, np.ndarray):
        try:
            image = Image.open(BytesIO(source)) if isinstance(source, bytes) else source
            source = np.array(ImageOps.exif_transpose(image).convert("RGB"))
        except OSError as error:
            raise InputError(f"{name} is not a readable image.") from error
    pixels = to_integers(source) if source.dtype.kind == "f" else source
    if pixels.ndim == 2:
        pixels = np.dstack([pixels] * 3)
    pixels = np.ascontiguousarray(pixels[..., :3])
    return Photo(pixels, None, bool((pixels[..., 1:] == pixels[..., :1]).all()), name)


def write_photo(path: PathLike, pixels: Array, *, alpha: Array | None = None) -> None:
    """Write (H, W, 3) or (H, W) pixels in the format of the suffix."""
    write_file(path, _encode(Path(path).suffix, pixels, alpha))


def encode_png(pixels: Array, *, alpha: Array | None = None) -> bytes:
    """Return (H, W, 3) or (H, W) pixels as a PNG file."""
    return _encode(".png", pixels, alpha)


def _encode(suffix: str, pixels: Array, alpha: Array | None) -> bytes:
    pixels = to_integers(pixels) if pixels.dtype.kind == "f" else pixels
    if pixels.ndim == 3:
        pixels = pixels[..., ::-1]
    if alpha is not None:
        pixels = np.dstack([pixels] * (3 if pixels.ndim == 2 else 1) + [alpha])
    return cv2.imencode(suffix, pixels)[1].tobytes()

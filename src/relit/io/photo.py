"""Photos in any common form, as upright sRGB pixels, and back to files."""

import os
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from relit.arrays import Array
from relit.errors import InputError
from relit.io import limits
from relit.io.colour import to_integers, to_unit_range
from relit.io.files import PathLike, Upload, read_file, write_file
from relit.io.icc import primaries_to_srgb, profile_to_srgb
from relit.io.raster import IMAGE, Raster, decode, from_pillow

_WHITE_OF_12_BITS = 4095
_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp", ".bmp", ".pgm", ".ppm")
_SUFFIXES_WITH_16_BITS = (".png", ".tif", ".tiff", ".pgm", ".ppm")
_SUFFIXES_WITH_ALPHA = (".png", ".tif", ".tiff", ".webp")


@dataclass(frozen=True, eq=False)
class Photo:
    """An upright sRGB photo.

    Attributes:
        pixels: C-contiguous (H, W, 3) RGB, uint8 or uint16, using the type's whole range.
        alpha: (H, W) of the same type, or None.
        is_grey: Whether red, green and blue are equal everywhere.
        name: What to call the photo in a message.
        reduction: How many times smaller than in the file the pixels are. Position `x` here
            is `(x + 0.5) * reduction - 0.5` at full size.
    """

    pixels: Array
    alpha: Array | None = None
    is_grey: bool = False
    name: str = "the photo"
    reduction: float = 1.0


type PhotoLike = PathLike | bytes | Upload | Image.Image | Array | Photo


def read_photo(source: PhotoLike, *, max_side: int | None = None) -> Photo:
    """Read a photo from a path, a file's bytes, a Pillow image or an RGB array.

    With `max_side`, a large JPEG is decoded at a half, a quarter or an eighth of its size, as
    long as its longer side stays at least that long.
    """
    if isinstance(source, Photo):
        return source
    raster, name = _open(source, "the photo", max_side)
    return _develop(raster.upright(), raster, name)


def read_texture(source: PhotoLike, *, name: str = "the texture") -> Array:
    """Read uint8 (H, W, 3) sRGB pixels. Texture coordinates ignore EXIF, so this does too."""
    if not isinstance(source, Photo):
        raster, name = _open(source, name, None)
        source = _develop(raster.samples, raster, name)
    pixels = source.pixels
    return pixels if pixels.dtype == np.uint8 else cv2.convertScaleAbs(pixels, alpha=1 / 257)


def write_photo(
    path: PathLike, pixels: Array, *, alpha: Array | None = None, private: bool = False
) -> None:
    """Write (H, W, 3) RGB or (H, W) grey pixels in the suffix's format, with no metadata.

    uint8 and uint16 keep their depth; floats from 0 to 1 become 8-bit. A format that would
    lose the depth or the alpha is refused. The file appears whole or not at all, and replaces
    only an image. A `private` one is its owner's alone.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in _SUFFIXES:
        raise InputError(f"Cannot write {path}: end its name in one of {', '.join(_SUFFIXES)}.")
    if pixels.dtype == np.uint16 and suffix not in _SUFFIXES_WITH_16_BITS:
        raise InputError(f"Cannot write {path}: {suffix} cannot hold 16 bits. Use .png or .tif.")
    if alpha is not None and suffix not in _SUFFIXES_WITH_ALPHA:
        raise InputError(f"Cannot write {path}: {suffix} cannot hold transparency. Use .png.")
    if suffix in (".pgm", ".ppm") and (suffix == ".pgm") != (pixels.ndim == 2):
        raise InputError(f"Cannot write {path}: .pgm is for grey and .ppm for colour. Use .png.")
    write_file(path, _encode(suffix, pixels, alpha), kind=IMAGE, private=private)


def encode_png(pixels: Array, *, alpha: Array | None = None) -> bytes:
    """Return the PNG file that `write_photo` would write."""
    return _encode(".png", pixels, alpha)


def _open(source: object, name: str, max_side: int | None) -> tuple[Raster, str]:
    if isinstance(source, str | os.PathLike):
        name, source = str(source), read_file(source, limit=limits.MAX_IMAGE_BYTES)
    if isinstance(source, Upload):
        name, source = source.name or name, source.content
    if isinstance(source, bytes | bytearray | memoryview):
        return decode(bytes(source), name=name, max_side=max_side), name
    if isinstance(source, Image.Image):
        name = str(getattr(source, "filename", "") or name)
        return from_pillow(source, name=name), name
    if not isinstance(source, np.ndarray):
        kind = type(source).__name__
        raise InputError(f"A photo is a path, bytes, a Pillow image or an array, not {kind}.")
    if not (source.ndim == 2 or (source.ndim == 3 and source.shape[2] <= 4)) or not source.size:
        raise InputError(f"{name} has shape {source.shape}. Give (height, width, 3) RGB or grey.")
    count = source.shape[0] * source.shape[1]
    limits.check_count(count, limit=limits.MAX_JPEG_PIXELS, what="pixels", name=name)
    limits.check_count(max(source.shape), limit=limits.MAX_SIDE, what="pixels on a side", name=name)
    return Raster(source), name


def _develop(samples: Array, raster: Raster, name: str) -> Photo:
    """Bring stored samples to the whole range of their type, to sRGB and to three channels."""
    is_float = samples.dtype.kind == "f"
    samples = np.atleast_3d(_as_unsigned(samples, name))
    channels = samples.shape[2]
    colour = samples[..., :3] if channels >= 3 else samples[..., 0]
    alpha = np.ascontiguousarray(samples[..., -1]) if channels in (2, 4) else None

    if raster.white:
        colour = _stretch(colour, raster.white)
    elif not (is_float or raster.profile) and _holds_12_bits(colour):
        colour = _stretch(colour, _WHITE_OF_12_BITS)
        if alpha is not None and alpha.max() <= _WHITE_OF_12_BITS:
            alpha = _stretch(alpha, _WHITE_OF_12_BITS)

    is_grey = colour.ndim == 2 or (_is_grey(colour[::16, ::16]) and _is_grey(colour))
    if raster.profile:
        colour = profile_to_srgb(colour, raster.profile)
    elif not is_grey:
        colour = primaries_to_srgb(colour, raster.primaries)
    if is_grey:
        colour = cv2.cvtColor(colour if colour.ndim == 2 else colour[..., 1], cv2.COLOR_GRAY2RGB)
    pixels = np.require(colour, requirements=["C", "W", "E"])
    return Photo(pixels, alpha, is_grey, name, float(raster.reduction))


def _as_unsigned(samples: Array, name: str) -> Array:
    if samples.dtype.kind == "u" and samples.itemsize <= 2:
        return samples.astype(samples.dtype.newbyteorder("="), copy=False)
    if samples.dtype.kind not in "fiu":
        raise InputError(f"{name} holds {samples.dtype} values. Give uint8, uint16 or floats.")
    low, high = samples.min(), samples.max()
    # Resampling overshoots a little; values far outside are on some other scale.
    if samples.dtype.kind == "f" and -0.25 <= low <= high <= 1.25:
        return to_integers(samples.astype(np.float32, copy=False), np.uint16)
    if samples.dtype.kind != "f" and 0 <= low <= high <= 65535:
        return samples.astype(np.uint8 if high <= 255 else np.uint16)
    raise InputError(
        f"{name} holds {samples.dtype} values from {low:g} to {high:g}. "
        "Give uint8, uint16, or floats from 0 to 1."
    )


def _holds_12_bits(colour: Array) -> bool:
    """Tell 12-bit data from a dark photo that was widened from 8 bits in steps of 256 or 257."""
    if colour.dtype != np.uint16 or colour.max() > _WHITE_OF_12_BITS:
        return False
    return bool((colour % 257).any() and (colour % 256).any())


def _stretch(samples: Array, white: int) -> Array:
    return to_integers(np.arange(white + 1) / white, np.uint16).take(samples, mode="clip")


def _is_grey(rgb: Array) -> bool:
    return np.array_equal(rgb[..., 0], rgb[..., 1]) and np.array_equal(rgb[..., 1], rgb[..., 2])


def _encode(suffix: str, pixels: Array, alpha: Array | None) -> bytes:
    pixels = to_integers(pixels) if pixels.dtype.kind == "f" else pixels
    if pixels.dtype not in (np.uint8, np.uint16) or pixels.shape[2:] not in ((), (3,)):
        raise InputError(
            f"Cannot write {pixels.dtype} {pixels.shape} values as grey or RGB pixels."
        )
    if alpha is not None:
        pixels = cv2.cvtColor(
            pixels, cv2.COLOR_GRAY2BGRA if pixels.ndim == 2 else cv2.COLOR_RGB2BGRA
        )
        pixels[..., 3] = to_integers(to_unit_range(alpha), pixels.dtype)
    elif pixels.ndim == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    is_written, content = cv2.imencode(suffix, pixels)
    if not is_written:
        raise InputError(f"An image of shape {pixels.shape} is too large for {suffix}. Use .png.")
    return content.tobytes()

"""Image files decoded to their stored samples, for photos, textures and depth alike.

Pillow reads headers and most pixels. OpenCV decodes JPEG, where it is faster, and 16-bit
colour, which Pillow would cut to 8 bits.
"""

import pkgutil
import re
import struct
from dataclasses import dataclass, replace
from io import BytesIO
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image

from relit.arrays import Array
from relit.errors import InputError
from relit.io import limits
from relit.io.files import FileKind, check_size, refusing_damage
from relit.io.icc import inks_to_srgb

# Naming the decoders keeps Pillow's rarer ones, some of which start programs, away from uploads.
_DECODERS = {
    rb"\xff\xd8\xff": "PIL.JpegImagePlugin:JpegImageFile",
    rb"\x89PNG": "PIL.PngImagePlugin:PngImageFile",
    rb"II[*+]\0|MM\0[*+]": "PIL.TiffImagePlugin:TiffImageFile",
    rb"RIFF....WEBP": "PIL.WebPImagePlugin:WebPImageFile",
    rb"....ftyp(avi[fs]|m[is]f1.{4}(\w{4}){0,8}avi[fs])": "PIL.AvifImagePlugin:AvifImageFile",
    rb"....ftyp(hei|hev|mif|msf)": "pillow_heif:HeifImageFile",
    rb"P[1-6f]\s": "PIL.PpmImagePlugin:PpmImageFile",
    rb"BM": "PIL.BmpImagePlugin:BmpImageFile",
    rb"GIF8": "PIL.GifImagePlugin:GifImageFile",
    rb".\0[\x02\x03\x0a\x0b]\0\0": "PIL.TgaImagePlugin:TgaImageFile",
}
IMAGE = FileKind("an image", b"|".join(_DECODERS))
_JPEG_REDUCTIONS = {
    1: 0,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
}
_JPEG_MARKER = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])")
_JPEG_FRAMES = bytes(set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC})
_COLOUR_BOX, _AVIF_HEADER = re.compile(rb"colrnclx\0(.)", re.S), 65_536
_PNM_WHITE = re.compile(rb"P[2356](?:(?:\s|#[^\n]*+)++(\d+)){3}")


@dataclass(frozen=True, eq=False)
class Raster:
    """Samples as stored: (H, W), or (H, W, C) as grey + alpha, RGB or RGBA.

    `white` is the value of full brightness, where the file states one. `primaries` is the code of
    ITU-T H.273 by which HEIC and AVIF name a colour space without an ICC `profile`.
    """

    samples: Array
    orientation: int = 1
    profile: bytes | None = None
    white: int | None = None
    reduction: int = 1
    primaries: int | None = None

    def upright(self) -> Array:
        """The samples with their EXIF orientation undone."""
        samples = self.samples
        if self.orientation in (5, 6, 7, 8):
            samples = cv2.transpose(samples)
        axes = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(self.orientation)
        return samples if axes is None else cv2.flip(samples, axes)


def decode(
    content: bytes, *, name: str, max_side: int | None = None, max_pixels: int | None = None
) -> Raster:
    """Decode an image file. A JPEG is reduced as far as keeps its longer side at `max_side`."""
    check_size(len(content), limit=limits.MAX_IMAGE_BYTES, name=name)
    decoder = next(
        (path for mark, path in _DECODERS.items() if re.match(mark, content, re.S)), None
    )
    if decoder is None:
        raise InputError(f"{name} is not an image that relit reads. Save it as JPEG or PNG.")
    try:
        image_file = pkgutil.resolve_name(decoder)
    except ImportError as error:
        raise InputError(
            f"{name} needs {error.name}, which this install leaves out. Save it as JPEG or PNG."
        ) from error
    with refusing_damage(name):
        if content.startswith(b"\xff\xd8") and (jpeg := _jpeg_header(content, name, max_pixels)):
            with image_file(BytesIO(jpeg.small)) as image:
                return _decode_jpeg(image, content, jpeg.longer_side, max_side)
        with image_file(BytesIO(content)) as image:
            _check_pixels(image.size, name, max_pixels or limits.MAX_PIXELS)
            raster = _decode_deep(image, content) or from_pillow(image, name=name)
            if image.format == "AVIF" and (box := _COLOUR_BOX.search(content, 0, _AVIF_HEADER)):
                raster = replace(raster, primaries=box[1][0])
            return raster


def from_pillow(image: Image.Image, *, name: str) -> Raster:
    """Take the samples of a Pillow image in any mode."""
    is_jpeg = image.format in ("JPEG", "MPO")
    _check_pixels(image.size, name, limits.MAX_JPEG_PIXELS if is_jpeg else limits.MAX_PIXELS)
    with refusing_damage(name):
        image.load()
        orientation, profile = _orientation(image), image.info.get("icc_profile")
        primaries = image.info.get("nclx_profile", {}).get("color_primaries")
        if image.mode == "CMYK":
            image, profile = inks_to_srgb(image, profile), None
        elif not image.mode.startswith(("I", "F")):
            mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
            mode += "A" if image.has_transparency_data else ""
            image = image if image.mode == mode else image.convert(mode)
        samples = np.array(image)
    samples = samples.astype(samples.dtype.newbyteorder("="), copy=False)
    return Raster(samples, orientation, profile, primaries=primaries)


class _JpegHeader(NamedTuple):
    """`small` states a size of one pixel: Pillow reads the metadata, and has a lower limit."""

    longer_side: int
    small: bytes


def _jpeg_header(content: bytes, name: str, max_pixels: int | None) -> _JpegHeader | None:
    """None for CMYK, which Pillow decodes."""
    position, frame = 2, 0
    while (marker := _JPEG_MARKER.search(content, position)) and marker[1] != b"\xda":
        if marker[1] in _JPEG_FRAMES:
            frame = marker.end() + 3
        position = marker.end() + int.from_bytes(content[marker.end() : marker.end() + 2])
    if not (frame and marker):
        raise OSError("its header is incomplete")
    height, width, channels = struct.unpack_from(">HHB", content, frame)
    limit = limits.MAX_PIXELS if channels == 4 else limits.MAX_JPEG_PIXELS
    _check_pixels((width, height), name, max_pixels or limit)
    small = content[:frame] + b"\0\1\0\1" + content[frame + 4 : marker.end() + 256]
    return None if channels == 4 else _JpegHeader(max(height, width), small)


def _decode_jpeg(image: Image.Image, content: bytes, side: int, max_side: int | None) -> Raster:
    reduction = next((n for n in (8, 4, 2) if max_side and side >= n * max_side), 1)
    colour = cv2.IMREAD_GRAYSCALE if image.mode == "L" else cv2.IMREAD_COLOR_RGB
    samples = _opencv(content, colour | _JPEG_REDUCTIONS[reduction] | cv2.IMREAD_IGNORE_ORIENTATION)
    return Raster(samples, _orientation(image), image.info.get("icc_profile"), None, reduction)


def _decode_deep(image: Image.Image, content: bytes) -> Raster | None:
    """Decode a file with more bits than Pillow keeps, or return None for any other."""
    is_colour = image.mode in ("RGB", "RGBA")
    orientation, white = 1, None
    if (header := _PNM_WHITE.match(content)) and int(header[1]) > 255:
        white = int(header[1]) if int(header[1]) < 65535 else None
    elif image.format == "PNG" and is_colour and content[24] == 16:
        image.load()
        orientation = _orientation(image)
    elif not (image.format == "TIFF" and is_colour and _is_interleaved_16_bit(image)):
        return None
    samples = _opencv(content, cv2.IMREAD_UNCHANGED)  # It turns a TIFF upright by itself.
    if samples.ndim == 3:
        swap = cv2.COLOR_BGR2RGB if samples.shape[2] == 3 else cv2.COLOR_BGRA2RGBA
        samples = cv2.cvtColor(samples, swap)
    return Raster(samples, orientation, image.info.get("icc_profile"), white)


def _is_interleaved_16_bit(tiff: Image.Image) -> bool:
    tags = tiff.getexif()
    if np.max(tags[ExifTags.Base.BitsPerSample]) != 16:
        return False
    if tags.get(ExifTags.Base.PlanarConfiguration, 1) != 1:
        raise OSError("16-bit colour must be interleaved, not in separate planes")
    return True


def _opencv(content: bytes, flags: int) -> Array:
    samples = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    if samples is None:
        raise OSError("its pixels cannot be decoded")
    return samples


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except SyntaxError, ValueError, TypeError, struct.error:
        return 1  # Damaged metadata leaves the pixels usable.


def _check_pixels(size: tuple[int, int], name: str, limit: int) -> None:
    limits.check_count(max(size), limit=limits.MAX_SIDE, what="pixels on a side", name=name)
    limits.check_count(size[0] * size[1], limit=limit, what="pixels", name=name)

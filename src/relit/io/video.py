"""Videos as upright frames, decoded only as far as they are read.

FFmpeg is told the format and may open nothing, so a file that names other files or addresses, as a
playlist does, reaches none of them.
"""

import os
import re
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from dataclasses import replace
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, cast

import numpy as np
from PIL import Image

from relit.errors import InputError
from relit.io import limits
from relit.io.files import PathLike, Upload, check_size, refusing_damage, unreadable
from relit.io.photo import Photo, read_photo
from relit.io.raster import Raster

if TYPE_CHECKING:
    from av import Packet, VideoFrame
    from av.container import InputContainer

type VideoLike = PathLike | bytes | Upload

MAX_VIDEO_BYTES = 2_000_000_000
MAX_FRAME_PIXELS = 36_000_000
MOST_SECONDS, MOST_FRAMES, MOST_PIXELS = 60, 3600, 8_000_000_000
"""What comes after any of these is not read."""
LONGEST_SIDE = 1920
"""Larger frames are reduced to this."""

# FFmpeg's demuxers by how a file starts. HEIF and AVIF photos share MP4's boxes.
_DEMUXERS = {
    rb"....(ftyp(?!avi[fs]|hei|hev|mif|msf)|moov|mdat|wide|free|skip)": "mov",
    rb"\x1a\x45\xdf\xa3": "matroska",
    rb"RIFF....AVI ": "avi",
    rb"((.{4})?G.{187}){4}": "mpegts",
    rb"\0\0\x01\xba": "mpeg",
    rb"\0?\0\0\x01[\x09\x27\x47\x67]": "h264",
    rb"\0?\0\0\x01[\x40\x46]\x01": "hevc",
    rb"(?i)\s*--[^\n]*\n([^\n]*\n){0,4}content-type: *image/jpeg": "mpjpeg",
}
_CODECS = "h264,hevc,vp8,vp9,libdav1d,mpeg4,mpeg2video,h263,mjpeg,prores,gif,ffv1,rawvideo,png"
_HEAD_BYTES, _JPEG_START_BYTES = 4_000_000, 12
_OPENING_FRAMES, _UNTIMED_OPENING_FRAMES = 12, 120
"""All of these are read, since a burst may come as a video. Bare JPEGs may come at any rate."""
_USUAL_FRAME_SECONDS = 1 / 25
_WIDEST_PIXEL = 3
# EXIF's orientation for the signs of a display matrix's turn and mirror.
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}


def is_video(source: VideoLike) -> bool:
    """By content alone. A GIF of one frame is a photo."""
    with _opened(source) as file:
        return _demuxer(file) is not None


def read_video(source: VideoLike, *, every: float = 0) -> Generator[Photo]:
    """Yield a video's frames: all of the first few, and then one `every` so many seconds.

    A file that breaks off, as a recording does when the power goes, ends there.
    """
    import av

    name, count = _name(source), 0
    with ExitStack() as stack, refusing_damage(name):
        file = stack.enter_context(_opened(source))
        check_size(file.seek(0, os.SEEK_END), limit=MAX_VIDEO_BYTES, name=name)
        if not (demuxer := _demuxer(file)):
            raise InputError(f"{name} is not a video that relit reads. Save it as MP4.")
        guards = {"codec_whitelist": _CODECS, "max_pixels": str(MAX_FRAME_PIXELS), "threads": "1"}
        closed = {"protocol_whitelist": "none"}
        container = av.open(file, "r", demuxer, options=guards, container_options=closed)
        stack.enter_context(container)
        try:
            for seconds, frame in _sampled(container, guards, every, name):
                count += 1
                yield _upright(frame, container, f"{name} at {seconds:.2f} s")
        except av.FFmpegError:
            if not count:
                raise
    if not count:
        raise InputError(f"{name} holds no frame that relit can decode. Save it as MP4 with H.264.")


def _sampled(
    container: InputContainer, guards: dict[str, str], every: float, name: str
) -> Iterator[tuple[float, VideoFrame]]:
    stream = next(iter(container.streams.video), None)
    if stream is None or stream.codec_context is None:
        return
    decoder = stream.codec_context
    pixels = decoder.width * decoder.height
    limits.check_count(pixels, limit=MAX_FRAME_PIXELS, what="pixels in a frame", name=name)
    decoder.options = dict(guards)
    is_untimed = container.format.name in ("mjpeg", "mpjpeg")
    opening = _UNTIMED_OPENING_FRAMES if is_untimed else _OPENING_FRAMES
    start, due, count, decoded = None, 0.0, 0, 0
    for packet in islice(container.demux(stream), MOST_FRAMES):
        for frame in _decoded(packet):
            time = count * _USUAL_FRAME_SECONDS if frame.time is None else frame.time
            start = time if start is None else start
            decoded += frame.width * frame.height
            if time - start > MOST_SECONDS or decoded > MOST_PIXELS:
                return
            count += 1
            # A clock that is set back makes no frame wait.
            if count <= opening or not due - every <= time < due - 1e-3:
                due = time + every
                yield time - start, frame
            if count == opening and every:
                decoder.skip_frame = "NONREF"


def _decoded(packet: Packet) -> list[VideoFrame]:
    """Nothing for a damaged packet, or for those before a cut stream's first key frame."""
    import av

    try:
        return cast(list["VideoFrame"], packet.decode())
    except av.InvalidDataError:
        return []


def _upright(frame: VideoFrame, container: InputContainer, name: str) -> Photo:
    stretch = container.streams.video[0].sample_aspect_ratio or 1
    width = frame.width * float(np.clip(float(stretch), 1 / _WIDEST_PIXEL, _WIDEST_PIXEL))
    reduction = max(max(width, frame.height) / LONGEST_SIDE, 1.0)
    across, down = (max(round(side / reduction), 1) for side in (width, frame.height))
    pixels = frame.to_ndarray(format="rgb24", width=across, height=down, threads=1)
    if matrix := frame.side_data.get("DISPLAYMATRIX"):
        signs = np.sign(np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]])
        pixels = Raster(pixels, _ORIENTATIONS.get(tuple(signs.tolist()), 1)).upright()
    return replace(read_photo(pixels), name=name, reduction=reduction)


def _name(source: VideoLike) -> str:
    name = source.name if isinstance(source, Upload) else source
    return str(name) if isinstance(name, str | os.PathLike) and name else "the video"


def _opened(source: VideoLike) -> BinaryIO:
    if not isinstance(source, str | os.PathLike):
        return BytesIO(source.content if isinstance(source, Upload) else source)
    try:
        return Path(source).open("rb")
    except (OSError, ValueError) as error:
        raise unreadable(source, error) from error


def _demuxer(file: BinaryIO) -> str | None:
    file.seek(0)
    head = file.read(_HEAD_BYTES)
    file.seek(0)
    if head.startswith(b"\xff\xd8\xff"):
        return "mjpeg" if _is_run_of_jpegs(head) else None
    if head.startswith(b"GIF8"):
        return "gif" if _is_animated(file) else None
    return next((name for mark, name in _DEMUXERS.items() if re.match(mark, head, re.S)), None)


def _is_run_of_jpegs(head: bytes) -> bool:
    """A photo's thumbnail follows no picture's end, and its gain or depth map starts otherwise."""
    start, at = head[:_JPEG_START_BYTES], 0
    while (at := head.find(start, at + 1)) > 0:
        if head[max(at - 64, 0) : at].rstrip(b"\0\r\n").endswith(b"\xff\xd9"):
            return b"MPF\0" not in head[:at]
    return False


def _is_animated(file: BinaryIO) -> bool:
    try:
        return bool(getattr(Image.open(file, formats=["GIF"]), "is_animated", False))
    except Exception:  # Reading it as a photo will tell what is wrong with it.
        return False
    finally:
        file.seek(0)

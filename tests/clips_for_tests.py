"""Small synthetic clips: videos, heads that turn, and pictures that are turned."""

from fractions import Fraction
from io import BytesIO

import av
import cv2
import numpy as np

from relit.io.colour import to_integers
from relit.shape.landmarks import View
from relit.shape.picture import render
from relit.shape.pose import Pose

SIDE = 192


def encoded(frames, container="mp4", codec="libx264", pixels="yuv420p", *, rotation=0, times=None):
    """A video's bytes. `times` are each frame's seconds."""
    quiet = {"x265-params": "log-level=none"} if codec == "libx265" else {}
    with av.open(file := BytesIO(), "w", container) as output:
        stream = output.add_stream(codec, 50, quiet)
        coder = stream.codec_context
        coder.height, coder.width = frames[0].shape[:2]
        coder.pix_fmt = pixels
        if rotation:
            stream.set_display_rotation(rotation)
        for index, each in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(each))
            frame.time_base = Fraction(1, 50)
            frame.pts = index if times is None else int(times[index] * 50)
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return file.getvalue()


def head(person, yaw=0, pitch=0):
    view = View(Pose.looking(SIDE, yaw=yaw, pitch=pitch, side_mm=280))
    return to_integers(render(person.face, view, (SIDE, SIDE)))


def sheet(picture, yaw, *, radius=1e4, fold=0):
    """A picture, bent to a `radius` in pixels or folded by degrees, and turned by `yaw`."""
    along = np.linspace(-SIDE / 2, SIDE / 2, 4 * SIDE)
    slope = along / radius + np.sign(along) * np.radians(fold) + np.radians(yaw)
    across = np.cumsum(np.cos(slope).clip(1e-3)) / 4
    columns = np.interp(np.arange(SIDE), across - across[2 * SIDE] + SIDE / 2, along + SIDE / 2)
    return cv2.remap(picture, *np.float32(np.meshgrid(columns, np.arange(SIDE))), cv2.INTER_LINEAR)


def dark(frame, seed):
    noise = np.random.default_rng(seed).normal(0, 7, frame.shape)
    return np.uint8(np.clip(frame * 0.05 + noise + 14, 0, 255))

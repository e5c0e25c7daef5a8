"""Doing each everyday job once, so that its kernels and networks are compiled and kept.

numba compiles a kernel for the types that it is called with, so only real calls will do.
"""

import tempfile
from pathlib import Path

import cv2

from relit.gallery.gallery import Gallery
from relit.io.photo import encode_png
from relit.lighting.deshadow import METHODS
from relit.workflows.demo import portraits, side_lit
from relit.workflows.depth import estimate_depth
from relit.workflows.lighting import deshadow

_SMALL_AND_DARK = 0.25


def rehearse() -> None:
    """Uses the demo's portraits, in a gallery that is then deleted."""
    (name, portrait), *_ = portraits().items()
    photo = encode_png(portrait)
    with tempfile.TemporaryDirectory() as folder, Gallery(Path(folder) / "demo.db") as gallery:
        gallery.enroll(name, photo)
        turned = side_lit(gallery.person(name).face)
        hard = cv2.resize(turned // 3, None, fx=_SMALL_AND_DARK, fy=_SMALL_AND_DARK)
        for probe in (photo, turned, hard):
            gallery.identify(probe)
        gallery.explain(name, turned)
        gallery.render(name, light=(40, 10))
        gallery.enroll(name, gallery.export(name), replace=True)
        gallery.enroll(name, photo, portrait[:, ::-1], replace=True)
        gallery.verify(name, photo, turned, hard)
        gallery.verify(name, photo, turned, live=True)
    for method in METHODS:
        deshadow(photo, method=method)
    estimate_depth(photo)

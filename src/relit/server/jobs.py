"""What a worker does besides `Gallery`'s own methods. Photos come in as uploads, never as paths."""

import json
from base64 import b64encode
from collections.abc import Callable
from dataclasses import astuple
from typing import Any

import numpy as np

from relit.gallery.gallery import Gallery, NoPicturesError
from relit.gallery.log import csv_lines
from relit.io.files import Upload
from relit.io.photo import encode_png, read_photo
from relit.io.scan import encode_glb
from relit.matching.decisions.results import Verification
from relit.matching.matchers import DEFAULT_MATCHER
from relit.matching.thresholds import DEFAULT_FMR
from relit.server.answers import Explained, Pictures
from relit.server.private_verify import Decision, decide
from relit.workflows.demo import portraits
from relit.workflows.depth import estimate_depth
from relit.workflows.inspecting import Inspection, inspect
from relit.workflows.lighting import deshadow
from relit.workflows.one_to_one import compare


def for_token(
    gallery: Gallery, name: str, job: Callable[..., Any], /, *args: Any, **more: Any
) -> Any:
    with gallery.log.by(name):
        return job(gallery, *args, **more)


def warm_up(gallery: Gallery) -> None:
    """Load the networks, the compiled loops and the signatures before the first request."""
    photo = encode_png(next(iter(portraits().values())))
    with gallery.log.paused():
        decide(gallery, "a stand-in", [photo], fmr=DEFAULT_FMR, matcher=DEFAULT_MATCHER, face=None)
        gallery.identify(photo, top=1, shortlist=1)


def verify_privately(
    gallery: Gallery, subject: str, photos: list[Upload], **options: Any
) -> Decision:
    result = decide(gallery, subject, photos, **options)
    gallery.log.record("verify", subject, result.decision)
    return result


def explained(gallery: Gallery, subject: str, photos: list[Upload], **options: Any) -> Explained:
    try:
        pictures = vars(gallery.explain(subject, *photos, **options)).copy()
    except NoPicturesError as error:
        return Explained(**vars(error.verification))
    verification = vars(pictures.pop("verification"))
    encoded = {name: b64encode(encode_png(each)).decode() for name, each in pictures.items()}
    return Explained(**verification, pictures=Pictures(**encoded))


def inspection(_: Gallery, photo: Upload) -> Inspection:
    return inspect(photo)


def comparison(gallery: Gallery, a: Upload, b: Upload, **options: Any) -> Verification:
    result = compare(a, b, engine=gallery.engine, **options)
    gallery.log.record("verify", None, result.decision, "compared two files")
    return result


def events(gallery: Gallery, format: str, **filters: Any) -> bytes:
    found = gallery.log.read(**filters)
    if format == "csv":
        return b"".join(csv_lines(found))
    return json.dumps([each.to_dict() for each in found]).encode()


def mesh(gallery: Gallery, subject: str) -> bytes:
    return encode_glb(gallery.export(subject))


def portrait(gallery: Gallery, subject: str, **options: Any) -> bytes:
    return encode_png(gallery.render(subject, **options))


def without_shadows(_: Gallery, upload: Upload, method: str) -> tuple[bytes, bool]:
    """A PNG file, and whether it differs from the photo."""
    photo = read_photo(upload)
    pixels = deshadow(photo, method=method)[..., :3]
    return encode_png(pixels, alpha=photo.alpha), not np.array_equal(pixels, photo.pixels)


def depth(
    _: Gallery, photo: Upload, output: str, **options: Any
) -> tuple[bytes, tuple[float, ...]]:
    """The file that `output` names, and the camera's fx, fy, cx and cy."""
    estimate = estimate_depth(photo, **options)
    if output == "mesh":
        content = encode_glb(estimate.mesh)
    elif output == "preview":
        content = encode_png(estimate.preview())
    else:
        content = encode_png(np.rint(estimate.depth).astype(np.uint16))
    return content, astuple(estimate.camera)

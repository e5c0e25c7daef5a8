"""What a worker does besides `Gallery`'s own methods. Photos come in as bytes, never as names."""

from base64 import b64encode
from dataclasses import asdict, astuple
from typing import Any

import numpy as np

from relit.gallery.gallery import Gallery
from relit.io.photo import encode_png
from relit.io.scan import encode_glb
from relit.matching.matchers import DEFAULT_MATCHER
from relit.matching.thresholds import DEFAULT_FMR
from relit.server.private_verify import decide
from relit.workflows.demo import portraits
from relit.workflows.depth import estimate_depth
from relit.workflows.lighting import deshadow


def warm_up(gallery: Gallery) -> None:
    """Load the networks, the compiled loops and the signatures before the first request."""
    photo = encode_png(next(iter(portraits().values())))
    decide(gallery, "a stand-in", photo, fmr=DEFAULT_FMR, matcher=DEFAULT_MATCHER, face=None)
    gallery.identify(photo, top=1, shortlist=1)


def explained(gallery: Gallery, subject: str, photo: bytes, **options: Any) -> dict[str, Any]:
    """The verification's fields, and its `pictures` as PNG files in base64."""
    pictures = vars(gallery.explain(subject, photo, **options)).copy()
    verification = asdict(pictures.pop("verification"))
    encoded = {name: b64encode(encode_png(each)).decode() for name, each in pictures.items()}
    return verification | {"pictures": encoded}


def mesh(gallery: Gallery, subject: str) -> bytes:
    return encode_glb(gallery.export(subject))


def without_shadows(_: Gallery, photo: bytes, method: str) -> bytes:
    pixels = deshadow(photo, method=method)
    return encode_png(pixels[..., :3], alpha=pixels[..., 3] if pixels.shape[2] == 4 else None)


def depth(_: Gallery, photo: bytes, output: str, **options: Any) -> tuple[bytes, tuple[float, ...]]:
    """The file that `output` names, and the camera's fx, fy, cx and cy."""
    estimate = estimate_depth(photo, **options)
    if output == "mesh":
        content = encode_glb(estimate.mesh)
    elif output == "preview":
        content = encode_png(estimate.preview())
    else:
        content = encode_png(np.rint(estimate.depth).astype(np.uint16))
    return content, astuple(estimate.camera)

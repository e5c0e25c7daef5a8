"""A run from enrolment to decision that needs none of the user's files."""

import tempfile
from pathlib import Path

import numpy as np

from relit.arrays import Array
from relit.gallery.gallery import Gallery
from relit.gallery.pictures import captioned
from relit.io.colour import to_integers
from relit.io.files import PathLike
from relit.io.photo import read_photo, write_photo
from relit.lighting.reflectance import Lighting, light
from relit.matching.decisions.results import Verification
from relit.networks.runtime import ASSETS
from relit.shape.face import Face
from relit.shape.landmarks import View
from relit.shape.picture import render
from relit.shape.pose import Pose

_SIDE = 256


def portraits() -> dict[str, Array]:
    """Two public-domain portraits: NASA's, and the US Navy's that comes with matplotlib."""
    from matplotlib.cbook import get_sample_data

    files: dict[str, PathLike] = {
        "Eileen Collins": ASSETS / "eileen-collins.jpg",
        "Grace Hopper": str(get_sample_data("grace_hopper.jpg", asfileobj=False)),
    }
    return {name: read_photo(file).pixels for name, file in files.items()}


def side_lit(face: Face, *, yaw: float = 20, seed: int = 0) -> Array:
    """A synthetic probe: the face turned, lit from the side, and noisy."""
    view = View(Pose.looking(_SIDE, yaw=yaw, side_mm=300))
    lamp = Lighting(np.array([[-np.copysign(0.7, yaw), 0.2, 0.45]]), ambient=np.full(3, 0.15))
    texture = light(face.colours(), face.surface, lamp, view.pose.to_camera)
    image = render(face, view, (_SIDE, _SIDE), texture=texture, backdrop=0.15)
    return to_integers(image + np.random.default_rng(seed).normal(0, 0.01, image.shape))


def run_demo(output: PathLike) -> list[tuple[str, Verification]]:
    """Enrol both portraits, verify a render of each as both, and draw what was compared.

    Returns who each render shows, and the result.
    """
    trials, rows = [], []
    with tempfile.TemporaryDirectory() as folder, Gallery(Path(folder) / "demo.db") as gallery:
        names = [gallery.enroll(name, photo).subject for name, photo in portraits().items()]
        for shown, yaw in zip(names, (20, -20), strict=True):
            probe = side_lit(gallery.person(shown).face, yaw=yaw)
            for claimed in names:
                explanation = gallery.explain(claimed, probe)
                trials.append((shown, explanation.verification))
                caption = f"Render of {shown} as {claimed}: {explanation.verification}"
                rows.append(captioned(explanation.picture(), caption))
    write_photo(output, np.vstack(rows))
    return trials

"""A run from enrolment to decision that needs none of the user's files."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from relit.arrays import Array
from relit.errors import NotAcquiredError
from relit.gallery.gallery import Gallery
from relit.gallery.pictures import captioned
from relit.io.colour import to_integers, to_unit_range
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
_WIDTHS = 40, 28, 20
_FAR_EXPOSURE, _FAR_NOISE = 0.3, 0.018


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


def at_a_dark_door(face: Face, width: int) -> Array:
    """`side_lit`, and then dark, noisy and so small that the face is about `width` pixels wide."""
    small = cv2.resize(side_lit(face, yaw=-30), (2 * width,) * 2, interpolation=cv2.INTER_AREA)
    noise = np.random.default_rng(0).normal(0, _FAR_NOISE, small.shape)
    return to_integers(to_unit_range(small) * _FAR_EXPOSURE + noise)


@dataclass(frozen=True)
class Trial:
    """relit's verdict on a probe of `shown`, and the `plain` embedding's if there is one."""

    shown: str
    width: int
    relit: Verification
    plain: Verification | None

    @property
    def caption(self) -> str:
        plain = "not installed" if self.plain is None else self.plain.decision.replace("_", " ")
        ours = self.relit.decision.replace("_", " ")
        probe = f"{self.shown}, {self.width} pixels wide, as {self.relit.subject}"
        return f"{probe}. Plain embedding: {plain}. relit: {ours}."


def run_demo(output: PathLike) -> list[Trial]:
    """Enrol both portraits, and verify ever harder probes of one, and then the other, as her."""
    trials, rows = [], []
    with tempfile.TemporaryDirectory() as folder, Gallery(Path(folder) / "demo.db") as gallery:
        other, claimed = (gallery.enroll(*each).subject for each in portraits().items())
        for shown, width in (*((claimed, each) for each in _WIDTHS), (other, _WIDTHS[0])):
            probe, plain = at_a_dark_door(gallery.person(shown).face, width), None
            if gallery.engine.embedders:
                plain = gallery.verify(claimed, probe, matcher="embedding")
            trials.append(Trial(shown, width, gallery.verify(claimed, probe), plain))
            with suppress(NotAcquiredError):
                picture = gallery.explain(claimed, probe).picture()
                rows.append(captioned(picture, trials[-1].caption))
    write_photo(output, np.vstack(rows))
    return trials

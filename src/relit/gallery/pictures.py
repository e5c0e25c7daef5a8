"""Pictures of enrolled faces and of what was compared. Guard them as the gallery."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from relit.arrays import Array
from relit.errors import InputError, Option
from relit.geometry.window import crop
from relit.io.colour import to_grey, to_integers
from relit.lighting import reflectance
from relit.lighting.relight import settled_relighting
from relit.matching.decisions.results import Verification
from relit.matching.engine.pair import Pair
from relit.matching.engine.portrait import portrait_window
from relit.networks.exposure import lifting_gamma
from relit.shape.face import Face
from relit.shape.landmarks import View
from relit.shape.picture import render
from relit.shape.pose import Pose
from relit.shape.surface import SoftlyShadowed

type LightLike = str | float | Sequence[float]
PANEL_SIDE = 256
_PORTRAIT_SIDE, _PORTRAIT_MM = 512, 260
_CAPTION_HEIGHT = 28
_LONGEST_SIDE = 1600
_DIFFERENCE_GAIN = 3
_LAMP, _AMBIENT = 0.95, 0.25
_NAMED_LIGHTS = {
    "front": "0,0",
    "left": "-65,15",
    "right": "65,15",
    "above": "0,65",
    "below": "0,-50",
}
_GREEN, _RED = (0, 110, 40), (180, 0, 0)


@dataclass(frozen=True, eq=False)
class Explanation:
    """A verification with four uint8 (256, 256, 3) RGB pictures of the photo's face window.

    A dark `photo` is brightened, and `relit` with it. `difference` is between those two where both
    show, three times as bright.
    """

    verification: Verification
    photo: Array
    posed: Array
    relit: Array
    difference: Array

    @classmethod
    def of(cls, verification: Verification, pair: Pair) -> Explanation:
        window, face = portrait_window(pair.probe.found.window), pair.person.face
        view, shape = pair.view.transformed(window.to_crop(PANEL_SIDE)), (PANEL_SIDE, PANEL_SIDE)
        gamma = lifting_gamma(pair.probe.aligned)
        photo = crop(pair.probe.photo.pixels, window, PANEL_SIDE).clip(0, 1) ** gamma
        textures = None, _lit_as_the_photo(pair) ** gamma
        posed, relit = (render(face, view, shape, texture=each) for each in textures)
        compared = render(face, view, shape, texture=np.dstack([pair.weights] * 3), backdrop=0)
        difference = np.abs(photo - relit) * compared * _DIFFERENCE_GAIN
        return cls(verification, *map(to_integers, (photo, posed, relit, difference)))

    def __bool__(self) -> bool:
        return bool(self.verification)

    def picture(self) -> Array:
        """The four side by side with captions, under the verdict."""
        panels = {
            "photo (brightened if dark)": self.photo,
            "posed face": self.posed,
            "relit face": self.relit,
            f"difference (x{_DIFFERENCE_GAIN})": self.difference,
        }
        row = np.hstack([captioned(panel, text) for text, panel in panels.items()])
        return captioned(row, str(self.verification), _GREEN if self else _RED)


def captioned(picture: Array, text: str, colour: tuple[int, int, int] = (0, 0, 0)) -> Array:
    """Put a line of ASCII text above a uint8 RGB picture."""
    strip = np.full((_CAPTION_HEIGHT, picture.shape[1], 3), 255, np.uint8)
    cv2.putText(strip, text, (6, 19), cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv2.LINE_AA)
    return np.vstack([strip, picture])


def relit_in_frame(pair: Pair) -> Array:
    """The enrolled face posed and lit as in the photo, on grey, in the photo's frame."""
    shape = np.array(pair.probe.photo.pixels.shape[:2])
    zoom = min(1.0, _LONGEST_SIDE / shape.max())
    view = pair.view.transformed(np.array([[zoom, 0, (zoom - 1) / 2], [0, zoom, (zoom - 1) / 2]]))
    size = tuple(round(side * zoom) for side in shape.tolist())
    return to_integers(render(pair.person.face, view, size, texture=_lit_as_the_photo(pair)))


def portrait(face: Face, *, yaw: float, pitch: float, light: LightLike | None) -> Array:
    """A uint8 RGB picture of a face, as it was enrolled or under a lamp beside the camera."""
    if not (abs(yaw) <= 180 and abs(pitch) <= 90):
        raise InputError(
            Option("yaw"), " is from -180 to 180 degrees, and ", Option("pitch"), " from -90 to 90."
        )
    pose, texture = Pose.looking(_PORTRAIT_SIDE, yaw=yaw, pitch=pitch, side_mm=_PORTRAIT_MM), None
    if light is not None:
        lamp = _LAMP * _towards(light) @ pose.rotation
        lighting = reflectance.Lighting(lamp[None], np.full(3, _AMBIENT), gloss=0.1)
        surface = SoftlyShadowed(face.shape)
        texture = reflectance.light(face.colours(), surface, lighting, pose.to_camera)
    return to_integers(render(face, View(pose), (_PORTRAIT_SIDE,) * 2, texture=texture))


def _towards(light: LightLike) -> Array:
    """A lamp's unit direction in camera space."""
    try:
        if isinstance(light, str):
            light = [*map(float, _NAMED_LIGHTS.get(light.strip().lower(), light).split(","))]
        azimuth, *elevation = np.radians(np.asarray_chkfinite(light, float).ravel())
        (elevation,) = elevation or [0]
    except (TypeError, ValueError) as error:
        raise InputError(
            Option("light"),
            f" is {', '.join(_NAMED_LIGHTS)}, or degrees to the right and up, such as -60,20.",
        ) from error
    across, ahead = np.cos(elevation) * np.array([np.sin(azimuth), np.cos(azimuth)])
    return np.array([across, -np.sin(elevation), -ahead])


def _lit_as_the_photo(pair: Pair) -> Array:
    """The person's texture under the photo's light. A grey photo gives a grey one."""
    face, to_camera = pair.person.face, pair.view.pose.to_camera
    colours = face.colours()
    if pair.probe.photo.is_grey:
        colours = np.dstack([to_grey(colours)] * 3)
    fit = settled_relighting(colours, pair.lifted.texture, pair.weights, face.surface, to_camera)
    return fit.apply(colours, SoftlyShadowed(face.shape), to_camera)

"""Pictures that explain shadow removal, stage by stage."""

from collections.abc import Sequence

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from relit.arrays import Array
from relit.io.colour import to_grey, to_unit_range
from relit.lighting.chromaticity import ChromaticityStages, apply_gain, project
from relit.lighting.deshadow import GainStages, Stages

_LEAST, _MOST = "#0072b2", "#d55e00"
_MARK = np.array([0, 0.9, 1], np.float32)


def draw_faces(faces: Sequence[Stages]) -> Array:
    """Draw each face's stages, one below the other, as an (H, W, 3) uint8 RGB picture."""
    return np.vstack([draw_gain(f) if isinstance(f, GainStages) else draw_stages(f) for f in faces])


def draw_gain(stages: GainStages) -> Array:
    """Draw what the network saw, the light that it adds, and the result."""
    figure = Figure(figsize=(13, 4.4), dpi=100, layout="constrained")
    before, added, after = figure.subplots(1, 3)
    _show(before, "1. Input", stages.before)
    _show(added, "2. Light added", np.log2(to_grey(stages.gain)), limits=(0, 4))
    figure.colorbar(added.images[0], label="stops", shrink=0.8)
    _show(after, "3. Result", apply_gain(stages.before, stages.gain))
    return _pixels(figure)


def draw_stages(stages: ChromaticityStages) -> Array:
    """Draw the stages in order, with the entropy curve, as an (H, W, 3) uint8 RGB picture."""
    before, after = (_face(image, stages) for image in (stages.image, stages.result))
    figure = Figure(figsize=(13, 7), dpi=100, layout="constrained")
    panels = figure.subplots(2, 4).ravel()
    _show(panels[0], "1. Input", before)
    _show(panels[1], "2. Highlights, left out", _marked(before, stages.highlights))
    _plot_points(panels[2], stages)
    _plot_entropy(panels[3], stages)
    _show(panels[4], "5. Invariant image", stages.invariant, limits=(0.3, 0.7))
    variant = project(stages.chromaticity, stages.most_entropy_angle)
    low, high = np.quantile(project(stages.points, stages.most_entropy_angle), [0.01, 0.99])
    _show(panels[5], "6. Most-entropy image", variant, limits=(low - 0.05, high + 0.05))
    _show(panels[6], "7. Shadow edges", _marked(before, stages.edges))
    _show(panels[7], "8. Recovered", after)
    return _pixels(figure)


def _pixels(figure: Figure) -> Array:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()


def _face(image: Array, stages: ChromaticityStages) -> Array:
    crop = to_unit_range(image[stages.region])
    return np.clip(cv2.resize(crop, stages.edges.shape[::-1], interpolation=cv2.INTER_AREA), 0, 1)


def _marked(picture: Array, mask: Array) -> Array:
    return np.where(mask[..., None], (picture + _MARK) / 2, picture)


def _show(panel: Axes, title: str, picture: Array, limits: tuple[float, float] = (0, 1)) -> None:
    panel.imshow(picture, cmap="gray", vmin=limits[0], vmax=limits[1])
    panel.set_title(title)
    panel.set_axis_off()


def _plot_points(panel: Axes, stages: ChromaticityStages) -> None:
    panel.scatter(stages.points[:, 0], stages.points[:, 1], s=3, color="0.35", linewidths=0)
    x, y = stages.points.mean(axis=0).tolist()
    for angle, colour in ((stages.angle, _LEAST), (stages.most_entropy_angle, _MOST)):
        turn = np.radians(angle)
        panel.axline((x, y), (x + 0.01 * np.cos(turn), y + 0.01 * np.sin(turn)), color=colour)
    panel.set_aspect("equal", adjustable="datalim")
    panel.set(title="3. Log chromaticity", xlabel="red over green", ylabel="yellow over blue")


def _plot_entropy(panel: Axes, stages: ChromaticityStages) -> None:
    panel.plot(stages.entropy, color="0.2")
    panel.axvline(stages.angle, color=_LEAST, label=f"least: {stages.angle:.0f}°")
    most = stages.most_entropy_angle
    panel.axvline(most, color=_MOST, label=f"most: {most:.0f}°")
    panel.set(title="4. Entropy", xlabel="angle (degrees)", ylabel="bits", xticks=range(0, 181, 45))
    panel.legend(loc="lower left")

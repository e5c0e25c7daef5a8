"""BlazeFace (Bazarevsky et al. 2019), which proposes where faces may be."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from relit.arrays import Array
from relit.geometry.window import Window, crop, transform_points
from relit.networks.exposure import brighten
from relit.networks.manifest import FAR_DETECTOR, NEAR_DETECTOR, ModelFile, ModelFolder
from relit.networks.runtime import Network

# Cells along a side, and anchors in a cell, of each output layer.
_LAYERS = {NEAR_DETECTOR: ((16, 2), (8, 6)), FAR_DETECTOR: ((48, 1),)}
_FACE_WINDOW_PER_BOX = 1.35
_SAME_FACE_DISTANCE = 0.3


@dataclass(frozen=True)
class Proposal:
    window: Window
    confidence: float


@cache
def _detector(model: ModelFile) -> tuple[Network, Array]:
    network = Network(ModelFolder.from_environment().checked(model))
    anchors = [
        np.repeat((np.mgrid[:cells, :cells].T.reshape(-1, 2) + 0.5) / cells, count, axis=0)
        for cells, count in _LAYERS[model]
    ]
    return network, np.concatenate(anchors) * network.input_shape[1] - 0.5


def propose(
    pixels: Array, view: Window, model: ModelFile, *, least_confidence: float
) -> list[Proposal]:
    """Look for faces in one square view of a photo. The most confident comes first."""
    network, anchors = _detector(model)
    size = network.input_shape[1]
    boxes, logits = network(brighten(crop(pixels, view, size)) * 2 - 1)
    confidences = 1 / (1 + np.exp(-np.clip(logits[:, 0], -30, 30)))
    to_photo = view.to_photo(size)
    proposals = []
    for index in np.flatnonzero(confidences >= least_confidence):
        box = boxes[index]
        points = transform_points(to_photo, box.reshape(8, 2) + anchors[index])
        centre, _, right_eye, left_eye, _, mouth = points[:6]
        # The line from the eyes to the mouth gives the tilt in a profile too.
        across, down = left_eye - right_eye, mouth - (left_eye + right_eye) / 2
        angle = np.arctan2(across[1] - down[0], across[0] + down[1])
        side = max(box[2], box[3], 1) * view.side / size * _FACE_WINDOW_PER_BOX
        window = Window(float(centre[0]), float(centre[1]), float(side), float(angle))
        proposals.append(Proposal(window, float(confidences[index])))
    return distinct(proposals)


def distinct(proposals: list[Proposal]) -> list[Proposal]:
    """Keep the most confident proposal for each face, the most confident first."""
    kept: list[Proposal] = []
    for proposal in sorted(proposals, key=lambda each: -each.confidence):
        if all(proposal.window.distance(other.window) > _SAME_FACE_DISTANCE for other in kept):
            kept.append(proposal)
    return kept

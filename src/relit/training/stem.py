"""The stem: first layers for the stock embeddings that see through poor light and poor cameras.

From a damaged face it learns to give what their own first layers give for its clean twin, and so
the twin's embedding. Their later layers, which know faces, stay as they are.

    python -m relit.training.stem HEADS LIBRARY OUT.onnx [--start EARLIER.onnx]
"""

import time
from collections import deque
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from relit.arrays import Array, floats, unit
from relit.geometry.window import Window, crop, transform_points
from relit.io.colour import to_integers, to_unit_range
from relit.lighting import poor_camera
from relit.networks.embedding import SIZE, STOCK, StockModel, aligned_window
from relit.networks.exposure import brighten
from relit.networks.manifest import ModelFolder
from relit.networks.runtime import core, read_graph
from relit.shape.landmarks import Landmarks, rough_view
from relit.shape.template import layout
from relit.training import covers, frozen
from relit.training.fitting import (
    Residual,
    convolution,
    export_onnx,
    half_precision,
    has_bfloat16,
    joined,
    load_onnx,
    local_contrast,
    train_for,
)
from relit.training.portraits import SIDE_MM, Studio, random_pose
from relit.training.portraits import SIZE as PORTRAIT_SIZE
from relit.training.recipe import recipe_options

_MARGIN = 8
_CELLS = SIZE // 8
_USES_OF_A_TWIN = 10
_SHARE_COVERED, _SHARE_CROPPED = 0.06, 0.2
_FEATURES_FIRST = 0.12
"""The share of a first run that learns the features alone, which is twice as fast."""
_CONTRAST_SCALE = 18
"""Cosines times this are the logits of telling a face from the other twins."""


class Stem(nn.Module):
    """From (B, 3, 112, 112) aligned sRGB faces to each stock model's features, in `STOCK`'s order."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            nn.PixelUnshuffle(4),
            convolution(64, 64),
            Residual(64),
            convolution(64, 128, stride=2),
            Residual(128),
        )
        self.coarse = nn.Sequential(convolution(128, 192, stride=2), Residual(192))
        self.overall = nn.Sequential(nn.Conv2d(192, 128, 1), nn.ReLU(), nn.Conv2d(128, 192, 1))
        # The face is aligned, so a place says much of what is there.
        self.places = nn.Parameter(torch.zeros(1, 128, _CELLS, _CELLS))
        self.merge = nn.Sequential(convolution(128 + 192, 192, size=1), convolution(192, 192))
        self.heads = nn.ModuleList(
            nn.Sequential(convolution(192, 256, size=1), nn.Conv2d(256, model.features[0], 1))
            for model in STOCK
        )
        for index, model in enumerate(STOCK):
            self.register_buffer(f"scales{index}", torch.ones(2, model.features[0], 1, 1))

    def scales(self, index: int) -> Tensor:
        """The mean and the spread of each of a model's features."""
        return self.get_buffer(f"scales{index}")

    def forward(self, faces: Tensor) -> tuple[Tensor, ...]:
        middle = faces[..., 40:100, 32:80]
        tone = middle.mean((2, 3), keepdim=True)
        relative = (faces - tone) / ((middle - tone).abs().mean((1, 2, 3), keepdim=True) + 0.002)
        squashed = relative / (1 + relative.abs() / 3)
        seen = torch.cat([squashed, local_contrast(faces, 10)], 1)
        with half_precision(faces):
            fine = self.fine(seen.contiguous(memory_format=torch.channels_last))
            fine = fine + self.places.to(fine.dtype)
            coarse = self.coarse(fine)
            coarse = coarse + self.overall(coarse.mean((2, 3), keepdim=True))
            merged = self.merge(joined(fine, coarse))
            outputs = [
                head(_as_seen_by(model, merged))
                for model, head in zip(STOCK, self.heads, strict=True)
            ]
        return tuple(
            each.float() * self.scales(i)[1] + self.scales(i)[0] for i, each in enumerate(outputs)
        )


def _graph(model: StockModel) -> Any:
    paths = [ModelFolder.from_environment().checked(file) for file in model.files]
    return read_graph(paths[0])


def _as_seen_by(model: StockModel, grid: Tensor) -> Tensor:
    """Bring a grid over the aligned face to the model's own, which may leave out the sides."""
    if trim := model.trimmed * _CELLS // SIZE:
        return functional.interpolate(grid[..., trim:-trim], model.features[1:], mode="bilinear")
    return grid


@dataclass(frozen=True)
class Twin:
    """A made-up face as uint8 RGBA with a margin, and what the stock models make of it when clean.

    `landmarks` are in the aligned crop, and `weights` (14, 14) favour the face over its surround.
    """

    layers: Array
    landmarks: Array
    pixel_mm: float
    weights: Array
    features: list[Array]
    vectors: list[Array]


class Twins:
    """Makes twins as they are needed, and keeps the latest."""

    def __init__(self, studio: Studio, capacity: int, photo_share: float, seed: int) -> None:
        self.studio, self.photo_share = studio, photo_share
        self.random = np.random.default_rng(seed)
        self.kept: deque[Twin] = deque(maxlen=capacity)
        settings = {"INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}
        graphs = [_graph(model) for model in STOCK]
        for model, graph in zip(STOCK, graphs, strict=True):
            graph.add_outputs(model.cut_in(graph))
        self._teachers = [core().compile_model(graph, "CPU", settings) for graph in graphs]
        self.renew(min(capacity, 600))

    def renew(self, count: int) -> None:
        self.kept.extend(self._made() for _ in range(count))

    def draw(self, count: int) -> list[Twin]:
        self.renew(count // _USES_OF_A_TWIN)
        return [self.kept[i] for i in self.random.choice(len(self.kept), count, replace=False)]

    def _made(self) -> Twin:
        random, studio = self.random, self.studio
        if random.random() < self.photo_share:
            one = studio.photograph(random)
        else:
            pose = random_pose(random, most_yaw=random.choice([45, 95]), most_pitch=45)
            one = studio.render(studio.character(random), pose, random, bare=False)
        marks = Landmarks("dense", one.landmarks, np.ones(len(one.landmarks)))
        sideways = rough_view(marks, layout("dense").mean).pose.to_camera[0]
        window = aligned_window(one.landmarks, sideways)
        even = crop(np.dstack([one.even, one.alpha]), window, SIZE)
        clean = brighten(even[..., :3] + 0.5 * (1 - even[..., 3:]))
        answers = [
            teacher([model.prepare(clean)[None]]).to_tuple()
            for model, teacher in zip(STOCK, self._teachers, strict=True)
        ]
        wide = SIZE + 2 * _MARGIN
        layers = crop(np.dstack([one.lit, one.alpha]), window.scaled(wide / SIZE), wide)
        landmarks = transform_points(window.to_crop(SIZE), one.landmarks)
        face = np.zeros((SIZE, SIZE), np.float32)
        cv2.fillConvexPoly(face, cv2.convexHull(landmarks.astype(np.int32)), 1.0)
        return Twin(
            to_integers(layers),
            landmarks,
            window.side / SIZE * SIDE_MM / PORTRAIT_SIZE,
            0.15 + cv2.resize(face, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA),
            [features[0].transpose(1, 2, 0).astype(np.float16, "C") for _, features in answers],
            [unit(vector.ravel()) for vector, _ in answers],
        )


def damaged(twin: Twin, random: Generator) -> Array:
    """The twin before a random background, a little out of line, as a poor camera would see it."""
    harshness = random.choice([0.3, 0.7, 1], p=[0.12, 0.33, 0.55])
    slip = random.normal(size=4) * [1.3, 1.3, 0.022, 0.025] * random.uniform(0.2, 1.3)
    centre = (SIZE - 1) / 2 + _MARGIN + slip[:2]
    window = Window(centre[0], centre[1], SIZE * np.exp(slip[2]), slip[3])
    layers = crop(twin.layers, window, SIZE)
    blotches = np.tanh(poor_camera.smooth_noise(random, 5, SIZE) * 4) * random.uniform(0, 0.5) ** 2
    behind = floats(random.random() ** 1.5 + random.uniform(-0.1, 0.1, 3)) * (random.random() < 0.8)
    behind = cv2.merge([(blotches + each).clip(0, 1) * (1 - layers[..., 3]) for each in behind])
    scene = cv2.cvtColor(layers, cv2.COLOR_RGBA2RGB) + behind
    if random.random() < _SHARE_COVERED:
        scene = covers.cover(scene, twin.landmarks, random)[0]
    photo = poor_camera.photograph(scene, random, pixel_mm=twin.pixel_mm, harshness=harshness)[0]
    if random.random() < _SHARE_CROPPED:
        left, right, top, bottom = (random.uniform(-8, most) for most in (26, 26, 38, 10))
        frame = np.zeros((SIZE, SIZE), np.uint8)
        cv2.rectangle(
            frame, (int(left), int(top)), (SIZE - int(right), SIZE - int(bottom)), 255, -1
        )
        photo *= to_unit_range(frame)[..., None]
    return photo


class Lessons:
    """The losses of a stem on twins: of the features, of the embeddings, and of who is who."""

    def __init__(self, stem: Stem, twins: Twins, count: int, *, features_until: float) -> None:
        self.stem, self.twins, self.count = stem, twins, count
        self._device, self._features_until = stem.places.device, features_until
        precision = torch.bfloat16 if has_bfloat16(self._device) else torch.float32
        self._tails = [
            frozen.as_function(model.tail(_graph(model)), self._device, precision)
            for model in STOCK
        ]
        self._steps, self._others = 0, list[Tensor]()

    def __call__(self) -> dict[str, Tensor]:
        if self._steps % 50 == 0:
            kept = (twin.vectors for twin in self.twins.kept)
            self._others = [self._stacked(each) for each in zip(*kept, strict=True)]
        self._steps += 1
        twins, whole = self.twins.draw(self.count), time.monotonic() > self._features_until
        faces = self._stacked([damaged(twin, self.twins.random) for twin in twins])
        weights, parts = self._stacked([twin.weights for twin in twins])[:, None], {}
        for index, features in enumerate(self.stem(faces.permute(0, 3, 1, 2))):
            model = STOCK[index]
            wanted = self._stacked([twin.features[index] for twin in twins]).permute(0, 3, 1, 2)
            errors = ((features - wanted) / self.stem.scales(index)[1]).square().mean(1, True)
            parts[f"{model.name} features"] = (errors * _as_seen_by(model, weights)).mean()
            if whole:
                vectors = functional.normalize(self._tails[index](features))
                own = (vectors * self._stacked([twin.vectors[index] for twin in twins])).sum(1)
                cosines = torch.cat([own[:, None], vectors @ self._others[index].T], 1)
                parts[f"{model.name} cosine"] = 3 * (1 - own).mean()
                parts[f"{model.name} who"] = (
                    -0.12 * (_CONTRAST_SCALE * cosines).log_softmax(1)[:, 0].mean()
                )
        return parts

    def _stacked(self, arrays: list[Array] | tuple[Array, ...]) -> Tensor:
        return torch.from_numpy(np.stack(arrays)).to(self._device, torch.float32)


def set_scales(stem: Stem, twins: Twins) -> None:
    for index in range(len(STOCK)):
        features = floats([twin.features[index] for twin in twins.kept])
        mean, spread = features.mean((0, 1, 2)), features.std((0, 1, 2))
        scales = np.stack([mean, spread + 0.1 * spread.mean()])
        stem.scales(index).copy_(torch.from_numpy(scales)[..., None, None])


def main() -> None:
    options, studio, device = recipe_options(__doc__, batch=40, pool=16_000, photo_share=0.55)
    stem, twins = Stem(), Twins(studio, options.pool, options.photo_share, options.seed)
    if options.start:
        load_onnx(stem, options.start)
    else:
        set_scales(stem, twins)
    stem.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    until = time.monotonic() + options.seconds * _FEATURES_FIRST * (not options.start)
    lessons = Lessons(stem, twins, options.batch, features_until=until)
    keep = partial(export_onnx, stem, (3, SIZE, SIZE), options.out)
    train_for(options.seconds, stem, lessons, rate=options.rate, keep=keep)
    keep()


if __name__ == "__main__":
    main()

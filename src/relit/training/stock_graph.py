"""A stock embedding's OpenVINO graph in PyTorch, with changes to its first layers to learn."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from relit.arrays import Array
from relit.networks.runtime import core
from relit.training.fitting import has_bfloat16


class _Rectified(torch.autograd.Function):
    """PReLU with fixed slopes. PyTorch's own spends most of its time on their gradient."""

    @staticmethod
    def forward(context: Any, features: Tensor, slopes: Tensor) -> Tensor:
        context.save_for_backward(features, slopes)
        return torch.prelu(features, slopes.flatten())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        features, slopes = context.saved_tensors
        gradient = gradient.contiguous(memory_format=torch.channels_last)
        passed = torch.ops.aten.threshold_backward(gradient, features, 0)
        return passed.lerp_(gradient, slopes.view(-1, 1, 1)), None


class _Depthwise(torch.autograd.Function):
    """Its gradient as another forward pass, which on a CPU is many times faster than PyTorch's."""

    @staticmethod
    def forward(
        context: Any, features: Tensor, weights: Tensor, bias: Tensor, stride: int, pad: int
    ) -> Tensor:
        context.layer = features.shape, weights, stride, pad
        return functional.conv2d(features, weights, bias, stride, pad, 1, len(weights))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        shape, weights, stride, pad = context.layer
        if gradient.shape[-1] == 1:
            return gradient * weights[:, 0], None, None, None, None
        if stride > 1:
            spread = gradient.new_zeros(shape[0], *shape[2:], shape[1]).permute(0, 3, 1, 2)
            spread[..., ::stride, ::stride] = gradient
            gradient = spread
        back = functional.conv2d(gradient, weights.flip(2, 3), None, 1, pad, 1, len(weights))
        return back, None, None, None, None


def _affine(settings: dict[str, Any], *statistics: Tensor) -> tuple[Tensor, Tensor]:
    """A batch normalisation as a gain and an offset."""
    gain, offset, mean, variance = statistics
    gain = gain * (variance + settings["epsilon"]).rsqrt()
    return gain, offset - mean * gain


def _normalise(settings: dict[str, Any], features: Tensor, *statistics: Tensor) -> Tensor:
    gain, offset = (x.view(-1, *[1] * (features.ndim - 2)) for x in _affine(settings, *statistics))
    return torch.addcmul(offset.to(features.dtype), features, gain.to(features.dtype))


# As much of each operation as the two stock embeddings use, convolutions aside.
_OPERATIONS: dict[str, Callable[..., Tensor]] = {
    "BatchNormInference": _normalise,
    "PRelu": lambda _, x, slopes: _Rectified.apply(x, slopes),
    "Add": lambda _, x, y: x + y,
    "Subtract": lambda _, x, y: x - y,
    "Multiply": lambda _, x, y: x * y,
    "Sigmoid": lambda _, x: x.sigmoid(),
    "AvgPool": lambda _, x: x.mean((2, 3), keepdim=True),
    "Reshape": lambda _, x, shape: x.flatten(1),
    "MatMul": lambda _, x, weights: functional.linear(x, weights),
    "Result": lambda _, x: x.flatten(1).float(),
}


@dataclass
class _Convolution:
    """With the normalisation or the bias that follows it folded in, which saves a pass."""

    weights: Tensor
    gain: Tensor
    offset: Tensor
    change: nn.Conv2d | None = None
    shift: nn.Parameter | None = None

    @property
    def units(self) -> tuple[Tensor, Tensor]:
        """What a change and a shift of one mean, so that one learning rate suits every layer."""
        size = self.weights.square().mean((1, 2, 3), keepdim=True).sqrt()
        return size + 1e-4 * size.mean(), 1 / (self.gain.abs() + 0.01 * self.gain.abs().median())

    def __call__(self, settings: dict[str, Any], features: Tensor, _: Tensor) -> Tensor:
        weights, offset = self.weights, self.offset
        if self.change is not None and self.shift is not None:
            weights = weights + self.change.weight * self.units[0]
            offset = offset + self.shift * self.units[1] * self.gain
        weights = (weights * self.gain.view(-1, 1, 1, 1)).to(features.dtype)
        layer = (
            weights,
            offset.to(features.dtype),
            settings["strides"][0],
            settings["pads_begin"][0],
        )
        if weights.shape[1] < features.shape[1]:
            return _Depthwise.apply(features, *layer)
        return functional.conv2d(features, *layer)


class StockGraph(nn.Module):
    """Each full convolution of an image, up to the one named `last`, gets a change and a shift."""

    def __init__(self, graph: Any, last: str, device: torch.device) -> None:
        super().__init__()
        self._precision = torch.bfloat16 if has_bfloat16(device) else torch.float32
        (self._start,) = (each.get_name() for each in graph.get_parameters())
        nodes, fixed = _split(graph, device)
        self._fixed = {name: each.to(self._precision) for name, each in fixed.items()}
        self._steps: list[tuple[str, Callable[..., Tensor], dict[str, Any], list[str]]] = []
        self._adapted: dict[str, _Convolution] = {}
        for node in nodes:
            kind, settings = node.get_type_name(), node.get_attributes()
            inputs = [each.get_node().get_name() for each in node.input_values()]
            before = self._steps[-1] if self._steps else None
            if "Convolution" in kind:
                weights = fixed[inputs[1]].flatten(0, -4)
                ones = weights.new_ones(len(weights))
                layer = _Convolution(weights, ones, 0 * ones)
                self._steps.append((node.get_name(), layer, settings, inputs))
                if kind == "Convolution" and node.shape[-1] > 1 and last not in self._adapted:
                    self._adapted[node.friendly_name] = layer
            elif (
                before
                and isinstance(layer := before[1], _Convolution)  # type: ignore[assignment]
                and kind in ("Add", "BatchNormInference")
                and inputs[0] == before[0]
                and inputs[1] in fixed
            ):
                given = [fixed[each].flatten() for each in inputs[1:]]
                folded = (layer.gain, *given) if kind == "Add" else _affine(settings, *given)
                layer.gain, layer.offset = folded
                self._steps[-1] = node.get_name(), *before[1:]
            else:
                self._steps.append((node.get_name(), _OPERATIONS[kind], settings, inputs))
        for index, layer in enumerate(self._adapted.values()):
            outputs, depth, side, _ = layer.weights.shape
            layer.change = nn.Conv2d(depth, outputs, side, bias=False)
            layer.shift = nn.Parameter(torch.zeros(outputs))
            nn.init.zeros_(layer.change.weight)
            self.add_module(f"change{index}", layer.change)
            self.register_parameter(f"shift{index}", layer.shift)
        self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, faces: Tensor) -> Tensor:
        features = faces.to(self._precision, memory_format=torch.channels_last)
        known = {**self._fixed, self._start: features}
        for name, operation, settings, inputs in self._steps:
            known[name] = features = operation(settings, *(known[each] for each in inputs))
        return features

    def changes(self) -> dict[str, Array]:
        """What to add to each adapted layer's weights, and under "NAME shift" to its output."""
        return {
            name: (values * units)
            .numpy(force=True)
            .astype(np.float32 if values.ndim == 1 else "f2")
            for name, values, units in self._learned()
        }

    @torch.no_grad()
    def take_up(self, changes: Mapping[str, Array]) -> None:
        for name, values, units in self._learned():
            values.copy_(torch.tensor(changes[name]).to(units) / units)

    def _learned(self) -> list[tuple[str, Tensor, Tensor]]:
        learned: list[tuple[str, Tensor, Tensor]] = []
        for name, layer in self._adapted.items():
            assert layer.change is not None and layer.shift is not None
            learned.append((name, layer.change.weight, layer.units[0]))
            learned.append((f"{name} shift", layer.shift, layer.units[1]))
        return learned


def _split(graph: Any, device: torch.device) -> tuple[list[Any], dict[str, Tensor]]:
    """The nodes that depend on the input, in order, and the values of all else that they read."""
    from openvino import Model

    computed, nodes = {each.get_name() for each in graph.get_parameters()}, []
    fixed: dict[str, Any] = {}
    for node in graph.get_ordered_ops():
        sources = {each.get_node().get_name(): each for each in node.input_values()}
        if computed & sources.keys():
            fixed |= {name: each for name, each in sources.items() if name not in computed}
            computed.add(node.get_name())
            nodes.append(node)
    exact = {"INFERENCE_PRECISION_HINT": "f32"}
    arrays = core().compile_model(Model(list(fixed.values()), []), "CPU", exact)().to_tuple()
    return nodes, {k: torch.tensor(x, device=device) for k, x in zip(fixed, arrays, strict=True)}

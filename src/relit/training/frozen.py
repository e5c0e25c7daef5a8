"""An OpenVINO model as a PyTorch function with fixed weights, so that gradients pass through it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from relit.networks.runtime import core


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
    def forward(context: Any, features: Tensor, weights: Tensor, stride: int, pad: int) -> Tensor:
        context.layer = features.shape, weights, stride, pad
        return functional.conv2d(features, weights, None, stride, pad, 1, len(weights))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        shape, weights, stride, pad = context.layer
        if gradient.shape[-1] == 1:
            return gradient * weights[:, 0], None, None, None
        if stride > 1:
            spread = gradient.new_zeros(shape[0], *shape[2:], shape[1]).permute(0, 3, 1, 2)
            spread[..., ::stride, ::stride] = gradient
            gradient = spread
        back = functional.conv2d(gradient, weights.flip(2, 3), None, 1, pad, 1, len(weights))
        return back, None, None, None


def _normalise(settings: dict[str, Any], features: Tensor, *statistics: Tensor) -> Tensor:
    gain, offset, mean, variance = (x.view(-1, *[1] * (features.ndim - 2)) for x in statistics)
    gain = gain * (variance + settings["epsilon"]).rsqrt()
    return torch.addcmul(offset - mean * gain, features, gain)


# As much of each operation as the two stock embeddings use.
_OPERATIONS: dict[str, Callable[..., Tensor]] = {
    "Convolution": lambda _, x, weights: functional.conv2d(x, weights),
    "GroupConvolution": lambda settings, x, weights: _Depthwise.apply(
        x, weights[:, 0], settings["strides"][0], settings["pads_begin"][0]
    ),
    "BatchNormInference": _normalise,
    "PRelu": lambda _, x, slopes: _Rectified.apply(x, slopes),
    "Add": lambda _, x, y: x + y,
    "Multiply": lambda _, x, y: x * y,
    "Sigmoid": lambda _, x: x.sigmoid(),
    "AvgPool": lambda _, x: x.mean((2, 3), keepdim=True),
    "Reshape": lambda _, x, shape: x.flatten(1),
    "MatMul": lambda _, x, weights: functional.linear(x, weights),
    "Result": lambda _, x: x.flatten(1).float(),
}


def as_function(
    model: Any, device: torch.device, precision: torch.dtype
) -> Callable[[Tensor], Tensor]:
    """The model's one output, flat, for a batch of its one input."""
    from openvino import Model

    (start,) = (parameter.get_name() for parameter in model.get_parameters())
    computed, steps, fixed = {start}, [], {}
    for node in model.get_ordered_ops():
        sources = {each.get_node().get_name(): each for each in node.input_values()}
        if computed & sources.keys():
            fixed |= {name: each for name, each in sources.items() if name not in computed}
            computed.add(node.get_name())
            operation = _OPERATIONS[node.get_type_name()]
            steps.append((node.get_name(), operation, node.get_attributes(), list(sources)))
    exact = {"INFERENCE_PRECISION_HINT": "f32"}
    arrays = core().compile_model(Model(list(fixed.values()), []), "CPU", exact)().to_tuple()
    weights = {
        name: torch.tensor(x).to(device, precision) for name, x in zip(fixed, arrays, strict=True)
    }

    def run(features: Tensor) -> Tensor:
        known = {**weights, start: features.to(precision)}
        for name, operation, settings, inputs in steps:
            known[name] = features = operation(settings, *(known[each] for each in inputs))
        return features

    return run

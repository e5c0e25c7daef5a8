"""The loop and the export that relit's own networks share."""

import math
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn


def convolution(inputs: int, outputs: int, *, stride: int = 1, size: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            convolution(channels, channels), *convolution(channels, channels)[:2]
        )

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(features + self.body(features))


def log_exposure(images: Tensor) -> Tensor:
    """A first layer that ignores exposure and turns shadows into offsets."""
    return torch.log(images / (images.mean((1, 2, 3), keepdim=True) + 1e-3) + 0.15)


def train_for(
    seconds: float, network: nn.Module, losses: Callable[[], dict[str, Tensor]], *, rate: float
) -> None:
    """Minimise the sum of `losses` with AdamW, on a cosine schedule that ends on time."""
    optimiser = torch.optim.AdamW(
        network.parameters(), rate, (0.9, 0.98), weight_decay=0.05, fused=True
    )
    network.train()
    start, step = time.monotonic(), 0
    while (done := (time.monotonic() - start) / seconds) < 1:
        step += 1
        for group in optimiser.param_groups:
            group["lr"] = rate * min(step / 150, 1) * (1 + math.cos(math.pi * done)) / 2
        parts = losses()
        optimiser.zero_grad()
        torch.stack(list(parts.values())).sum().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        if step % 500 == 1:
            figures = " ".join(f"{name} {value.item():.4f}" for name, value in parts.items())
            print(f"step {step} ({done:.0%}): {figures}", flush=True)
    network.eval()


def export_onnx(network: nn.Module, shape: tuple[int, ...], path: Path) -> None:
    """Write a network for one input of `shape`, its weights stored in half precision."""
    import onnx
    from onnx import helper, numpy_helper

    example = (torch.rand(1, *shape),)
    program = torch.onnx.export(network.cpu().eval(), example, opset_version=18, verbose=False)
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # the exporter records source paths here
    casts = []
    for weights in model.graph.initializer:
        values = numpy_helper.to_array(weights)
        if values.dtype.kind == "f" and values.size > 1000:
            name = weights.name
            weights.CopyFrom(numpy_helper.from_array(values.astype("float16"), f"{name}.half"))
            casts.append(
                helper.make_node("Cast", [weights.name], [name], to=onnx.TensorProto.FLOAT)
            )
    nodes = [*casts, *model.graph.node]
    del model.graph.node[:], model.graph.value_info[:], model.graph.metadata_props[:]
    model.graph.node.extend(nodes)
    onnx.save(model, path)

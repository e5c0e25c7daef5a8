"""The loop and the export that relit's own networks share."""

import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

_REPORT_STEPS = 100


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
            convolution(channels, channels), *list(convolution(channels, channels))[:2]
        )

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(features + self.body(features))


def joined(fine: Tensor, coarse: Tensor) -> Tensor:
    """Stack features on those of half their size."""
    return torch.cat([fine, nn.functional.interpolate(coarse, scale_factor=2.0)], 1)


def log_exposure(images: Tensor) -> Tensor:
    """A first layer that ignores exposure and turns shadows into offsets."""
    return torch.log(images / (images.mean((1, 2, 3), keepdim=True) + 1e-3) + 0.15)


def half_precision(images: Tensor) -> torch.autocast:
    """bfloat16 on a GPU; most CPUs only emulate it."""
    return torch.autocast(images.device.type, torch.bfloat16, enabled=images.is_cuda)


def train_for(
    seconds: float, network: nn.Module, losses: Callable[[], dict[str, Tensor]], *, rate: float
) -> None:
    """Minimise the sum of `losses` on a schedule that ends on time.

    Hidden convolutions learn by Muon, which needs far fewer examples than AdamW, and the rest by
    AdamW. The network's memory format must be channels-last.
    """
    hidden = [m.weight for m in network.modules() if isinstance(m, nn.Conv2d) and m.bias is None]
    others = [each for each in network.parameters() if all(each is not one for one in hidden)]
    adam = torch.optim.AdamW(others, rate, (0.9, 0.98), weight_decay=0, fused=True)
    momenta = [torch.zeros_like(_as_matrix(each)) for each in hidden]
    network.train()
    start, step, totals = time.monotonic(), 0, Counter[str]()
    while (done := (time.monotonic() - start) / seconds) < 1:
        step += 1
        parts = losses()
        network.zero_grad()
        torch.stack(list(parts.values())).sum().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        now = adam.param_groups[0]["lr"] = rate * min(step / 50, 1, (1 - done) / 0.7)
        adam.step()
        for weights, momentum in zip(hidden, momenta, strict=True):
            muon_step(weights, momentum, now)
        totals.update({name: value.detach() for name, value in parts.items()})
        if step % _REPORT_STEPS == 0:
            figures = " ".join(
                f"{name} {total / _REPORT_STEPS:.4f}" for name, total in totals.items()
            )
            print(f"step {step} ({done:.0%}): {figures}", flush=True)
            totals.clear()
    network.eval()


@torch.no_grad()
def muon_step(weights: Tensor, momentum: Tensor, rate: float) -> None:
    """Muon (Jordan et al. 2024). torch's own insists on bfloat16, which most CPUs only emulate."""
    assert weights.grad is not None
    gradient = _as_matrix(weights.grad)
    update = gradient.lerp(momentum.lerp_(gradient, 0.05), 0.95)
    update /= update.norm() + 1e-7
    for _ in range(5):
        gram = update @ update.T
        update = torch.addmm(
            update, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), update, beta=3.4445
        )
    size = 0.2 * max(update.shape) ** 0.5
    _as_matrix(weights).mul_(1 - 0.03 * rate).sub_(update, alpha=rate * size)


def _as_matrix(weights: Tensor) -> Tensor:
    return weights.detach().permute(0, 2, 3, 1).view(len(weights), -1)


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

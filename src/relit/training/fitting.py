"""The loop and the export that relit's own networks share."""

import copy
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

_REPORT_STEPS, _KEEP_STEPS = 100, 2000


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


def local_contrast(images: Tensor, reach: int) -> Tensor:
    """(B, 1, H, W): grey detail in units of the detail within `reach` pixels, in any light."""
    places = torch.arange(images.shape[-1], device=images.device)
    blur = (-(((places - places[:, None]) / reach) ** 2)).softmax(1)
    grey = images.mean(1, keepdim=True)
    detail = grey - blur @ grey @ blur.T
    return detail / (blur @ detail.abs() @ blur.T + 0.002)


def has_bfloat16(device: torch.device) -> bool:
    return device.type == "cuda" or torch.cpu.get_capabilities().get("avx512_bf16", False)


def half_precision(images: Tensor) -> torch.autocast:
    """bfloat16 while learning, where the hardware has it; other processors only emulate it."""
    native = has_bfloat16(images.device)
    learning = torch.is_grad_enabled() and not torch.compiler.is_exporting()
    return torch.autocast(images.device.type, torch.bfloat16, enabled=native and learning)


class Optimiser:
    """Muon for hidden convolutions, which needs far fewer examples, and AdamW for the rest.

    The network's memory format must be channels-last.
    """

    def __init__(self, network: nn.Module, *, decay: float) -> None:
        kinds = nn.Conv2d, nn.ConvTranspose2d
        self.network = network
        self.hidden = [
            m.weight for m in network.modules() if isinstance(m, kinds) and m.bias is None
        ]
        self.others = [p for p in network.parameters() if all(p is not h for h in self.hidden)]
        self.momenta = [torch.zeros_like(each).reshape(len(each), -1) for each in self.hidden]
        self.adam = torch.optim.AdamW(
            self.others, betas=(0.9, 0.98), weight_decay=decay, fused=True
        )
        for each in self.others:
            self.adam.state[each] = {
                "step": each.new_zeros(()),
                "exp_avg": torch.zeros_like(each),
                "exp_avg_sq": torch.zeros_like(each),
            }

    def state(self) -> list[Tensor]:
        return self.momenta + [v for each in self.others for v in self.adam.state[each].values()]

    def step(self, loss: Tensor, rate: float) -> None:
        self.network.zero_grad()
        loss.backward(inputs=self.hidden + self.others)
        nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        self.adam.param_groups[0]["lr"] = rate
        self.adam.step()
        for weights, momentum in zip(self.hidden, self.momenta, strict=True):
            muon_step(weights, momentum, rate)


def train_for(
    seconds: float,
    network: nn.Module,
    losses: Callable[[], dict[str, Tensor]],
    *,
    rate: float,
    keep: Callable[[], None] = lambda: None,
) -> None:
    """Minimise the sum of `losses` on a schedule that ends on time, calling `keep` now and then."""
    optimiser = Optimiser(network, decay=0)
    network.train()
    start, step, totals = time.monotonic(), 0, Counter[str]()
    while (done := (time.monotonic() - start) / seconds) < 1:
        step += 1
        parts = losses()
        pace = min(step / 50, 1, (1 - done) / 0.7)
        optimiser.step(torch.stack(list(parts.values())).sum(), rate * pace)
        totals.update({name: value.detach() for name, value in parts.items()})
        if step % _REPORT_STEPS == 0:
            figures = " ".join(
                f"{name} {total / _REPORT_STEPS:.4f}" for name, total in totals.items()
            )
            print(f"step {step} ({done:.0%}): {figures}", flush=True)
            totals.clear()
        if step % _KEEP_STEPS == 0:
            keep()
    network.eval()


@torch.no_grad()
def muon_step(weights: Tensor, momentum: Tensor, rate: float) -> None:
    """Muon (Jordan et al. 2024). torch's own insists on bfloat16, which most CPUs only emulate."""
    assert weights.grad is not None
    gradient = _as_matrix(weights.grad)
    update = gradient.lerp(momentum.lerp_(gradient, 0.05), 0.95)
    update /= update.norm() + 1e-7
    with torch.enable_grad(), half_precision(update):
        for _ in range(5):
            gram = update @ update.T
            mixed = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
            update = torch.addmm(update, mixed, update, beta=3.4445)
    size = 0.2 * max(update.shape) ** 0.5
    _as_matrix(weights).mul_(1 - 0.03 * rate).sub_(update, alpha=rate * size)


def _as_matrix(weights: Tensor) -> Tensor:
    return weights.detach().permute(0, 2, 3, 1).view(len(weights), -1)


def export_onnx(network: nn.Module, shape: tuple[int, ...], path: Path) -> None:
    """Write a network for one input of `shape`, with named weights in half precision."""
    import onnx
    from onnx import helper, numpy_helper

    example = (torch.rand(1, *shape),)
    frozen = copy.deepcopy(network).cpu().eval()
    # Optimising would fold the normalisations into the weights, and `load_onnx` needs them apart.
    program = torch.onnx.export(frozen, example, opset_version=18, verbose=False, optimize=False)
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


def load_onnx(network: nn.Module, path: Path) -> None:
    """Take up the weights that `export_onnx` wrote, to train them further."""
    import onnx

    stored = {
        each.name.removesuffix(".half"): torch.tensor(onnx.numpy_helper.to_array(each))
        for each in onnx.load(path).graph.initializer
    }
    own = network.state_dict()
    network.load_state_dict(own | {k: stored[k] for k in own if own[k].is_floating_point()})

"""SFace as a fixed, differentiable torch module, to teach the restorer what identity is."""

from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_weights


class FrozenSFace(nn.Module):
    """Maps (B, 3, 112, 112) RGB from 0 to 1 to unit embeddings and two layers of features."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        graph = onnx.load(path).graph
        values = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
        for node in graph.node:
            if node.op_type in ("DequantizeLinear", "Reshape"):
                inputs = {name: values[name] for name in node.input}
                values[node.output[0]] = ReferenceEvaluator(node).run(None, inputs)[0]
        layers: list[nn.Module] = []
        for node in graph.node:
            if node.op_type in ("Conv", "BatchNormalization", "PRelu", "Gemm"):
                weights = [torch.tensor(np.float32(values[name])) for name in node.input[1:]]
                options = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
                _append(layers, node.op_type, weights, options)
        self.layers = nn.Sequential(*layers)
        self.eval().requires_grad_(False)

    def forward(self, faces: Tensor) -> tuple[Tensor, list[Tensor]]:
        features, kept = (faces * 255 - 127.5) / 128, []
        with torch.autocast("cuda", torch.bfloat16, enabled=faces.is_cuda):
            for index, layer in enumerate(self.layers):
                features = layer(features)
                if index in (21, 41):
                    kept.append(features)
        return functional.normalize(features.float()), kept


def _append(layers: list[nn.Module], kind: str, weights: list[Tensor], options: dict) -> None:
    layer: nn.Module
    if kind == "Conv":
        outputs, inputs, size, _ = weights[0].shape
        groups, stride = options["group"], options["strides"][0]
        layer = nn.Conv2d(inputs * groups, outputs, size, stride, size // 2, 1, groups, False)
        layer.load_state_dict({"weight": weights[0]})
    elif kind == "PRelu":
        layer = nn.PReLU(len(weights[0]))
        layer.load_state_dict({"weight": weights[0].flatten()})
    elif kind == "Gemm":
        layer = nn.Sequential(nn.Flatten(), nn.Linear(*weights[0].T.shape))
        layer.load_state_dict({"1.weight": weights[0], "1.bias": weights[1]})
    elif isinstance(before := layers[-1], nn.Conv2d):
        gain, offset, mean, variance = weights
        before.weight, before.bias = fuse_conv_bn_weights(
            before.weight, None, mean, variance, options["epsilon"], gain, offset
        )
        return
    else:
        norm = nn.BatchNorm1d if isinstance(before, nn.Sequential) else nn.BatchNorm2d
        layer = norm(len(weights[0]), options["epsilon"])
        names = "weight", "bias", "running_mean", "running_var"
        layer.load_state_dict(dict(zip(names, weights, strict=True)), strict=False)
    layers.append(layer)

"""Inference through OpenVINO: one core a call, and safe to call from many threads."""

import sys
import threading
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from relit.arrays import Array
from relit.errors import ModelError

ASSETS = Path(__file__).parents[1] / "assets"
"""The template and the networks that relit makes itself."""


@cache
def _core() -> Any:
    # Importing OpenVINO's model converter sends a usage event. relit has no use for the
    # converter, and OpenVINO goes on without it when its import fails.
    converter = "openvino.tools.ovc"
    blocked = sys.modules.setdefault(converter, None) is None  # type: ignore[arg-type]
    try:
        import openvino
    finally:
        if blocked:
            del sys.modules[converter]
    return openvino.Core()


class Network:
    """An ONNX or TensorFlow Lite model with one input, run on one sample at a time.

    With `exact=False`, processors that have bfloat16 use it: faster, and good to three digits.
    """

    def __init__(self, path: Path, *, exact: bool = True) -> None:
        settings: dict[str, Any] = {"INFERENCE_NUM_THREADS": 1, "ENABLE_CPU_PINNING": False}
        if exact:
            settings["INFERENCE_PRECISION_HINT"] = "f32"
        try:
            model = _core().read_model(path)
            shape = model.input(0).partial_shape
            if shape[0].is_dynamic:
                shape[0] = 1
                model.reshape(shape)
            # A compiled model runs its requests one after another, so each thread gets its own.
            self._compile = lambda: _core().compile_model(model, "CPU", settings)
            self._local = threading.local()
            self._local.request = self._compile().create_infer_request()
            self.input_shape: tuple[int, ...] = tuple(model.input(0).shape)
        except RuntimeError as error:
            raise ModelError(f"{path} is not a model that relit can run: {error}") from error

    def __call__(self, sample: Array) -> list[Array]:
        """Return every output, for an input and outputs without their batch axis."""
        if not hasattr(self._local, "request"):
            self._local.request = self._compile().create_infer_request()
        batch = np.ascontiguousarray(sample[None], np.float32)
        outputs = self._local.request.infer([batch], share_inputs=True)
        return [output[0] for output in outputs.to_tuple()]

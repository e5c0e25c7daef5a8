"""Inference through OpenVINO: one core a call, and safe to call from many threads."""

import hashlib
import sys
import threading
from contextlib import suppress
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from relit.arrays import Array
from relit.errors import InputError, ModelError
from relit.io.files import write_file
from relit.networks.manifest import model_folder, sha256_of

ASSETS = Path(__file__).parents[1] / "assets"
"""The template and the networks that relit makes itself."""
_MACHINE_PROPERTIES = "FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES"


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
        # A compiled model runs its requests one after another, so each thread gets its own.
        self._compile = lambda: _compiled(path, settings)
        self._local = threading.local()
        try:
            compiled = self._compile()
            self._local.request = compiled.create_infer_request()
            self.input_shape: tuple[int, ...] = tuple(compiled.input(0).shape)
        except (RuntimeError, OSError) as error:
            raise ModelError(f"{path} is not a model that relit can run: {error}") from error

    def __call__(self, sample: Array) -> list[Array]:
        """Return every output, for an input and outputs without their batch axis."""
        if not hasattr(self._local, "request"):
            self._local.request = self._compile().create_infer_request()
        batch = np.ascontiguousarray(sample[None], np.float32)
        outputs = self._local.request.infer([batch], share_inputs=True)
        return [output[0] for output in outputs.to_tuple()]


def _compiled(path: Path, settings: dict[str, Any]) -> Any:
    """Compiling takes most of a command's start, so its result is kept where that is possible.

    OpenVINO's own cache writes in place, which is unsafe while several workers start at once.
    """
    core = _core()
    machine = [core.get_property("CPU", key) for key in _MACHINE_PROPERTIES]
    made_by = sha256_of(path), core.get_versions("CPU")["CPU"].build_number, machine, settings
    kept = model_folder() / "compiled" / hashlib.sha256(repr(made_by).encode()).hexdigest()
    with suppress(OSError, RuntimeError):
        return core.import_model(BytesIO(kept.read_bytes()), "CPU", settings)
    model = core.read_model(path)
    shape = model.input(0).partial_shape
    if shape[0].is_dynamic:
        shape[0] = 1
        model.reshape(shape)
    compiled = core.compile_model(model, "CPU", settings)
    with suppress(InputError):
        compiled.export_model(content := BytesIO())
        write_file(kept, content.getvalue())
    return compiled

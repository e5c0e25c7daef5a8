"""Inference through OpenVINO: one core a call, and safe to call from many threads."""

import hashlib
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from relit.arrays import Array, floats
from relit.errors import InputError, ModelError
from relit.io.files import write_file
from relit.networks.manifest import ModelFolder, sha256_of

ASSETS = Path(__file__).parents[1] / "assets"
"""The template and the networks that relit makes itself."""
_MACHINE_PROPERTIES = "FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES"


@cache
def core() -> Any:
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


def read_graph(path: Path) -> Any:
    """A model for one sample, without the unused inputs that some exporters leave in."""
    model = core().read_model(path)
    from openvino import Model  # after `core`, which keeps the converter out

    shape = model.input(0).partial_shape
    if shape[0].is_dynamic:
        shape[0] = 1
        model.reshape({0: shape})
    return Model(model.get_results(), model.get_parameters()[:1])


def _changed(graph: Any, changes: Path) -> Any:
    """Add a file's arrays to the weights of the layers of their names, and to their outputs."""
    from openvino import opset13

    with np.load(changes) as arrays:
        for layer in graph.get_ops():
            if (name := layer.friendly_name) in arrays:
                weights = opset13.add(layer.input_value(1), floats(arrays[name]))
                layer.input(1).replace_source_output(weights.output(0))
                readers = layer.output(0).get_target_inputs()
                shifted = opset13.add(layer, arrays[f"{name} shift"][None, :, None, None])
                for reader in readers:
                    reader.replace_source_output(shifted.output(0))
    return graph


class Network:
    """A model with one input, run on one sample at a time.

    With `exact=False`, processors that have bfloat16 use it: faster, and good to three digits.
    `changes` is a file of differences to add to the weights.
    """

    def __init__(
        self,
        path: Path,
        *,
        exact: bool = True,
        changes: Path | None = None,
    ) -> None:
        has_bfloat16 = "BF16" in core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        settings = {
            "INFERENCE_NUM_THREADS": 1,
            "ENABLE_CPU_PINNING": False,
            "INFERENCE_PRECISION_HINT": "bf16" if has_bfloat16 and not exact else "f32",
        }
        folder = ModelFolder.from_environment().path / "compiled"

        def graph() -> Any:
            return _changed(read_graph(path), changes) if changes else read_graph(path)

        # A compiled model runs its requests one after another, so each thread gets its own.
        self._compile = lambda: _compiled(
            graph, [sha256_of(each) for each in (path, changes) if each], settings, folder
        )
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


def _compiled(
    graph: Callable[[], Any], source: object, settings: dict[str, Any], folder: Path
) -> Any:
    """Compiling takes most of a command's start, so its result is kept where that is possible.

    OpenVINO's own cache writes in place, which is unsafe while several workers start at once, and
    it would run a damaged file. So a kept file starts with the hash of the rest.
    """
    machine = [core().get_property("CPU", key) for key in _MACHINE_PROPERTIES]
    made_by = source, core().get_versions("CPU")["CPU"].build_number, machine, settings
    kept = folder / hashlib.sha256(repr(made_by).encode()).hexdigest()
    with suppress(OSError, RuntimeError), kept.open("rb") as file:
        digest, content = file.read(hashlib.sha256().digest_size), file.read()
        if digest == hashlib.sha256(content).digest():
            return core().import_model(BytesIO(content), "CPU", settings)
    compiled = core().compile_model(graph(), "CPU", settings)
    with suppress(InputError):
        compiled.export_model(exported := BytesIO())
        write_file(kept, hashlib.sha256(exported.getbuffer()).digest() + exported.getvalue())
    return compiled

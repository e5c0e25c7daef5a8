"""Everything that decides a score, as one object with one identity."""

import hashlib
import json
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from relit.errors import ModelError
from relit.io.files import PathLike
from relit.matching.engine.fitted import Fitted
from relit.networks.depth import PHOTO_STREAM, RANGE_STREAM, DepthModels
from relit.networks.embedding import STOCK, Embedder, StockModel, shared_embedder
from relit.networks.manifest import MANIFEST, ModelFolder, sha256_of
from relit.networks.runtime import ASSETS

REVISION = 4
"""Raise it with any change to the code that moves a score. The golden scores' test insists."""

COHORT_FILE, FITTED_FILE = ASSETS / "cohort.npz", ASSETS / "fitted.json"
_MEASURING = (
    *(ASSETS / name for name in ("template.npz", "landmarks.onnx", "restorer.onnx")),
    *(ASSETS / name for name in (PHOTO_STREAM, RANGE_STREAM)),
    *(model.adapter for model in STOCK),
    COHORT_FILE,
)
_STOCK = {model.name: model for model in STOCK}
_log = logging.getLogger("relit")


class Engine:
    """The embeddings, networks, fusion and thresholds that a `Gallery` works with.

    `embeddings` lists any of "intel", "sface" and paths of ONNX models; an empty list runs on 3D
    evidence alone. By default it is those of the first two that can be had. `depth_models` is a
    folder that `relit train` wrote. `exact` keeps to float32 where bfloat16 would be faster.
    Nothing is fetched or loaded until it is needed.
    """

    def __init__(
        self,
        embeddings: Sequence[PathLike] | None = None,
        depth_models: PathLike | None = None,
        exact: bool = False,
    ) -> None:
        self._wanted = [embeddings] if isinstance(embeddings, str | os.PathLike) else embeddings
        self.depth, self.exact = DepthModels(Path(depth_models or ASSETS).absolute()), exact
        self.folder = ModelFolder.from_environment()

    @classmethod
    def from_environment(cls) -> Engine:
        """By `RELIT_EMBEDDING` and `RELIT_DEPTH_MODELS`."""
        setting, folder = os.environ.get("RELIT_EMBEDDING", ""), ModelFolder.from_environment()
        named: list[str] | None
        if setting.lower() in ("", "none", *_STOCK):
            named = {"": None, "none": []}.get(setting.lower(), [setting.lower()])
        else:
            named = [*(m.name for m in STOCK if all(map(folder.holds, m.files))), setting]
        return cls(named, DepthModels.chosen().folder)

    @cached_property
    def embedders(self) -> tuple[Embedder, ...]:
        """The stock models first, the fastest of them first."""
        wanted = (
            [m.name for m in STOCK if self._can_have(m)] if self._wanted is None else self._wanted
        )
        stock = [self._stock(model) for model in STOCK if model.name in wanted]
        return *stock, *(self._own(Path(each)) for each in wanted if each not in _STOCK)

    @cached_property
    def fitted(self) -> Fitted:
        """The fusion and the thresholds that relit ships, by `relit.evaluation.refit`."""
        return Fitted.from_dict(json.loads(FITTED_FILE.read_text()))

    @cached_property
    def models(self) -> dict[str, str]:
        """The name of each model that measures a face, by its SHA-256."""
        finders = {model.sha256: model.name for model in MANIFEST if model.required}
        own = {_asset_hash(path): path.name for path in _MEASURING}
        return finders | own | {each.identity: each.path.name for each in self.embedders}

    @cached_property
    def measuring_identity(self) -> str:
        """Changes with anything that moves the evidence, before it is weighed."""
        return _digest(REVISION, sorted(self.models))

    @cached_property
    def identity(self) -> str:
        """Changes with anything that moves a score or a decision, the precision aside."""
        return _digest(self.measuring_identity, _asset_hash(FITTED_FILE), self.depth.identity)

    @property
    def order(self) -> EngineOrder:
        names = tuple(each.stock.name if each.stock else each.path for each in self.embedders)
        depth = None if self.depth.folder == ASSETS.absolute() else self.depth.folder
        return EngineOrder(names, depth, self.exact, self.identity)

    def _can_have(self, model: StockModel) -> bool:
        cause = next(filter(None, map(self.folder.offer, model.files)), None)
        if cause:
            _log.warning("Running without the %s embedding, so missing more: %s", model.name, cause)
        return not cause

    def _stock(self, model: StockModel) -> Embedder:
        paths = [self.folder.checked(file) for file in model.files]
        return shared_embedder(paths[0], model.files[-1].sha256, model, self.exact)

    def _own(self, path: Path) -> Embedder:
        if not path.is_file():
            raise ModelError(f"The embedding {path} is not a file. Name an ONNX model.")
        return shared_embedder(path.absolute(), sha256_of(path), None, self.exact)


@dataclass(frozen=True)
class EngineOrder:
    """What a worker needs to make the same engine from its own folders."""

    embeddings: tuple[PathLike, ...]
    depth_models: Path | None
    exact: bool
    identity: str

    def fill(self) -> Engine:
        engine = Engine(self.embeddings, self.depth_models, self.exact)
        if engine.identity != self.identity:
            raise ModelError("A worker's engine differs. Install the same relit and models on it.")
        return engine


_asset_hash = cache(sha256_of)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]

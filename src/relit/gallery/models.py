"""Which models are in use, for the record that a gallery keeps and for comparing machines."""

from functools import cache

from relit.networks.embedding import embedder
from relit.networks.manifest import MANIFEST, sha256_of
from relit.networks.runtime import ASSETS


def embedding_identity() -> str | None:
    embed = embedder()
    return embed.identity if embed else None


def models_in_use() -> dict[str, str]:
    """Each model's name by its SHA-256."""
    identity = embedding_identity()
    return {**_fixed_models(), **({identity: "embedding"} if identity else {})}


@cache
def _fixed_models() -> dict[str, str]:
    own = {sha256_of(path): path.name for path in ASSETS.iterdir() if path.suffix != ".json"}
    return {model.sha256: model.name for model in MANIFEST if model.required} | own

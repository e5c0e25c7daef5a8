"""Choosing where results go, so that none replaces an input or another result."""

import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from relit.errors import InputError
from relit.io.files import PathLike


def output_paths(
    inputs: Sequence[PathLike], folder: PathLike, *, suffix: str = ".png"
) -> list[Path]:
    """Name one result in `folder` for each input, with the input's stem.

    Names that differ only in letter case or Unicode form clash too, as on Windows and macOS.
    """
    outputs = [Path(folder) / (Path(path).stem + suffix) for path in inputs]
    sources: dict[str, PathLike] = {}
    for path, output in zip(inputs, outputs, strict=True):
        key = unicodedata.normalize("NFC", output.name).casefold()
        if key in sources:
            raise InputError(
                f"{sources[key]} and {path} would both be written to {output}. "
                "Rename one, or give them different output folders."
            )
        sources[key] = path
    check_not_inputs(outputs, inputs)
    return outputs


def check_not_inputs(outputs: Iterable[PathLike], inputs: Iterable[PathLike]) -> None:
    """Refuse outputs that are one of the inputs, under any spelling or link."""
    existing = {identity: path for path in outputs if (identity := _identity(path))}
    for path in inputs if existing else ():
        if (identity := _identity(path)) in existing:
            raise InputError(
                f"Writing {existing[identity]} would replace the input {path}. "
                "Choose another output."
            )


def _identity(path: PathLike) -> tuple[int, int] | None:
    try:
        status = Path(path).stat()
    except OSError, ValueError:
        return None
    return status.st_dev, status.st_ino

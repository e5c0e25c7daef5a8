"""`relit train`: from a user's list to a folder of networks."""

import hashlib
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from relit.errors import InputError, RelitError
from relit.io.depth import Camera
from relit.io.files import unwritable, write_file
from relit.io.lists import EnrolmentRow, read_enrolment_list
from relit.networks.depth import EYE_CROP_MARK, Crop, DepthModels
from relit.training.depth.baselines import train_baselines
from relit.training.depth.examples import Examples
from relit.training.depth.listed import listed_examples
from relit.training.depth.settings import Settings
from relit.workflows.parallel import ALL_CORES, Workers


def train_on_list(
    network: str,
    faces: Path,
    folder: Path,
    settings: Settings,
    *,
    validation: float = 0.15,
    crop: Crop = "landmarks",
    camera: Camera | None = None,
    skip_bad: bool = False,
    workers: Workers = ALL_CORES,
    report: Callable[[str], None] = print,
) -> dict[str, float]:
    """Train "cross-encoder", "cgan", "two-stream" or "cca", and return its validation figures.

    Until it ends, `folder` also holds the prepared faces and a checkpoint, and the same call goes
    on from them. Both are then deleted.
    """
    if not 0 < validation <= 0.5:
        raise InputError(f"--validation is a share above 0 and up to 0.5, not {validation}.")
    if network != "cca" and not all(map(find_spec, ("torch", "onnx", "onnxscript"))):
        raise RelitError("Training a network needs PyTorch: install relit with its `train` extra.")
    rows = read_enrolment_list(faces, camera=camera)
    _claim(folder, crop)
    prepared = folder / f"{network}.faces-{_fingerprint(rows, crop, skip_bad)}.npz"
    if not prepared.exists():
        listed_examples(rows, str(faces), crop=crop, skip_bad=skip_bad, workers=workers).save(
            prepared
        )
    examples = Examples.load(prepared)
    held_out = max(round(validation * examples.person_count), 2)
    report(f"{examples.person_count - held_out} people to learn from, {held_out} to validate on")
    parts = examples.split(held_out, settings.seed)
    if network == "cca":
        figures = train_baselines(*parts, folder, report)
    else:
        from relit.training.depth.networks import export, train_network

        learner, figures = train_network(network, *parts, settings, folder, report)
        export(learner, folder)
    for leftover in (*folder.glob(f"{network}.faces-*.npz"), folder / f"{network}.checkpoint.npz"):
        leftover.unlink(missing_ok=True)
    return figures


def _claim(folder: Path, crop: Crop) -> None:
    """Make the folder, and record the crop that all of its networks share."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise unwritable(folder, error) from error
    trained = [*folder.glob("*.onnx"), *folder.glob("*cca.npz")]
    if trained and DepthModels(folder).crop != crop:
        raise InputError(
            f"{trained[0]} was trained with another --crop. Use that crop, or another folder."
        )
    if crop == "eyes":
        write_file(folder / EYE_CROP_MARK, b"")
    else:
        (folder / EYE_CROP_MARK).unlink(missing_ok=True)


def _fingerprint(rows: list[EnrolmentRow], *options: object) -> str:
    files = [path for row in rows for path in (row.path, row.depth) if path and path.is_file()]
    changes = [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)]
    return hashlib.sha256(repr((rows, changes, options)).encode()).hexdigest()[:16]

"""Fit the six CCA baselines. This needs no torch."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from relit.arrays import Array, unit
from relit.io.colour import to_unit_range
from relit.matching.baselines.cca import Projection, fit_cca, fit_kernel_cca
from relit.matching.baselines.cca_features import (
    FEATURES,
    photo_features,
    relief_features,
    write_baseline,
)
from relit.matching.ranks import rank_one
from relit.training.depth.examples import Examples

_COMPONENTS = 48
_GALLERY = 100
FITS: dict[str, Callable[[Array, Array], tuple[Projection, Projection]]] = {
    "cca": partial(fit_cca, components=_COMPONENTS),
    "rcca": partial(fit_cca, components=_COMPONENTS, ridge=0.15),
    "kcca": partial(fit_kernel_cca, components=_COMPONENTS, ridge=0.1, anchors=2000),
}


def paired_features(feature: str, examples: Examples) -> tuple[Array, Array]:
    """A row for each photo, and a row for the relief that it shows."""
    photos = [photo_features(feature, to_unit_range(each)) for each in examples.photos]
    reliefs = [relief_features(feature, each.astype(np.float32)) for each in examples.reliefs]
    return np.stack(photos), np.stack(reliefs)[examples.shapes]


def rank_one_by_hundreds(photos: Array, reliefs: Array, people: Array) -> float:
    """The share of photos whose nearest relief is their person's, among 100 people at a time."""
    groups = [people // _GALLERY == group for group in np.unique(people // _GALLERY)]
    shares = [
        rank_one(unit(photos[g]) @ unit(reliefs[g]).T, np.equal.outer(people[g], people[g]))
        for g in groups
    ]
    return float(np.average(shares, weights=[g.sum() for g in groups]))


def train_baselines(
    training: Examples, validation: Examples, folder: Path, report: Callable[[str], None]
) -> dict[str, float]:
    figures = {}
    for feature in FEATURES:
        report(f"fitting the {feature} baselines: {len(training.photos)} photos")
        known, (photos, reliefs) = (paired_features(feature, e) for e in (training, validation))
        for kind, fit in FITS.items():
            of_photos, of_reliefs = fit(*known)
            write_baseline(folder / f"{feature}-{kind}.npz", of_photos, of_reliefs)
            figures[f"{feature}-{kind} rank-1"] = rank_one_by_hundreds(
                of_photos(photos), of_reliefs(reliefs), validation.people[validation.shapes]
            )
    return figures

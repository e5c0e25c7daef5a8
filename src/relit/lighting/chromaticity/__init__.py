"""Shadow removal in chromaticity space (Zhang 2017, chapter 3), whole and stage by stage."""

from relit.lighting.chromaticity.edges import (
    AS_PUBLISHED,
    EdgeSettings,
    guided_filter,
    shadow_edges,
    without_features,
)
from relit.lighting.chromaticity.highlights import find_highlights
from relit.lighting.chromaticity.invariant import invariant_image
from relit.lighting.chromaticity.pipeline import ChromaticityStages, deshadow_by_chromaticity
from relit.lighting.chromaticity.projection import (
    entropy_angles,
    entropy_curve,
    log_chromaticity,
    log_light,
    project,
)
from relit.lighting.chromaticity.recovery import apply_gain, recover_gain, solve_poisson

__all__ = [
    "AS_PUBLISHED",
    "ChromaticityStages",
    "EdgeSettings",
    "apply_gain",
    "deshadow_by_chromaticity",
    "entropy_angles",
    "entropy_curve",
    "find_highlights",
    "guided_filter",
    "invariant_image",
    "log_chromaticity",
    "log_light",
    "project",
    "recover_gain",
    "shadow_edges",
    "solve_poisson",
    "without_features",
]

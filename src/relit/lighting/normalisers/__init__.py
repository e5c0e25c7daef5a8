"""The grey illumination normalisers that Zhang's thesis (2017, section 3.5.1) compares.

Each takes an (H, W) uint8, uint16 or float (0 to 1) image and returns its (H, W) float32
response, in the units of its own formula. Descriptors take a response as it is; `stretch` makes
it a picture. Sizes are in pixels, and the defaults are those of Štruc's INface toolbox, which the
thesis used. They suit faces 100 to 200 pixels wide.
"""

from collections.abc import Callable

from relit.arrays import Array
from relit.lighting.normalisers.bandpass import difference_of_gaussians, tan_triggs
from relit.lighting.normalisers.frequency import (
    log_dct,
    wavelet_denoising,
    wavelet_equalisation,
)
from relit.lighting.normalisers.gradients import gradientfaces, multi_scale_weberface, weberface
from relit.lighting.normalisers.levels import equalise_histogram, stretch
from relit.lighting.normalisers.retinex import (
    multi_scale_retinex,
    multi_scale_self_quotient,
    self_quotient,
    single_scale_retinex,
)

NORMALISERS: dict[str, Callable[[Array], Array]] = {
    "dog": difference_of_gaussians,
    "grf": gradientfaces,
    "wa": wavelet_equalisation,
    "wd": wavelet_denoising,
    "ssr": single_scale_retinex,
    "msr": multi_scale_retinex,
    "dct": log_dct,
    "sqi": self_quotient,
    "msq": multi_scale_self_quotient,
    "web": weberface,
    "msw": multi_scale_weberface,
    "tt": tan_triggs,
    "he": equalise_histogram,
}

__all__ = [
    "NORMALISERS",
    "difference_of_gaussians",
    "equalise_histogram",
    "gradientfaces",
    "log_dct",
    "multi_scale_retinex",
    "multi_scale_self_quotient",
    "multi_scale_weberface",
    "self_quotient",
    "single_scale_retinex",
    "stretch",
    "tan_triggs",
    "wavelet_denoising",
    "wavelet_equalisation",
    "weberface",
]

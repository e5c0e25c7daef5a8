"""The lighting toolbox against its peers on one core, and the chromaticity method's accuracy.

python benchmarks/toolbox_speed.py [--data FOLDER]
"""

import argparse
import csv
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from skimage import exposure, feature, filters, metrics, restoration
from threadpoolctl import threadpool_limits

from relit.arrays import Array
from relit.io.colour import to_integers, to_linear, to_srgb
from relit.io.photo import read_photo
from relit.lighting.chromaticity import AS_PUBLISHED, EdgeSettings, deshadow_by_chromaticity
from relit.lighting.normalisers import NORMALISERS
from relit.matching.descriptors import DESCRIPTORS

SIZE = 180
OVAL = cv2.ellipse(np.zeros((SIZE, SIZE), np.uint8), ((90, 92), (124, 164), 0), (1,), -1) > 0
WAVELENGTHS = np.array([0.61, 0.54, 0.45])  # Micrometres.
SECOND_RADIATION_CONSTANT = 14_388  # Micrometre kelvins.
GABORS = [(4 * 2 ** (scale / 2), turn * np.pi / 6) for scale in range(4) for turn in range(6)]


def milliseconds(*jobs: Callable[[], object], rounds: int = 7) -> list[float]:
    """Each job's median CPU time. They take turns, so that a busy machine slows all alike."""
    times = np.empty((rounds + 1, len(jobs)))
    for row in times:
        for index, job in enumerate(jobs):
            start, calls = time.process_time(), 0
            while (spent := time.process_time() - start) < 0.04:
                job()
                calls += 1
            row[index] = 1000 * spent / calls
    return np.median(times[1:], axis=0).tolist()


def opencv_gabors(grey: Array) -> None:
    image = grey.astype(np.float32)
    for length, angle in GABORS:
        size = (2 * round(3 * length) + 1,) * 2
        kernels = [cv2.getGaborKernel(size, length, angle, length, 1, p) for p in (0, np.pi / 2)]
        cv2.magnitude(*(cv2.filter2D(image, -1, weights) for weights in kernels))


def opencv_dog(grey: Array) -> Array:
    image = grey / np.float32(255)
    blur = partial(cv2.GaussianBlur, image, (0, 0), borderType=cv2.BORDER_REPLICATE)
    return blur(1) - blur(2)


def skimage_wavelets(grey: Array) -> Array:
    log = np.log((grey + np.float32(1)) / 255)
    return log - restoration.denoise_wavelet(log, sigma=0.1, wavelet="coif1", wavelet_levels=2)


def time_toolbox(grey: Array) -> None:
    peers: dict[str, dict[str, Callable[[Array], object]]] = {
        "dog": {
            "scikit-image": partial(filters.difference_of_gaussians, low_sigma=1, high_sigma=2),
            "OpenCV": opencv_dog,
        },
        "wd": {"scikit-image": skimage_wavelets},
        "he": {"scikit-image": exposure.equalize_hist, "OpenCV": cv2.equalizeHist},
        "lbp": {
            "scikit-image": partial(feature.local_binary_pattern, P=8, R=2, method="nri_uniform")
        },
        "lgbp": {"OpenCV's Gabor filters alone": opencv_gabors},
    }
    ours = NORMALISERS | {name: descriptor.describe for name, descriptor in DESCRIPTORS.items()}
    for name, function in ours.items():
        rivals = peers.get(name, {})
        own, *others = milliseconds(*(partial(job, grey) for job in (function, *rivals.values())))
        ratios = [f"{peer} {ms / own:.2f}x" for peer, ms in zip(rivals, others, strict=True)]
        print(f"{name:5} {own:7.3f} ms  {', '.join(ratios)}")
    for name, descriptor in DESCRIPTORS.items():
        one = descriptor.describe(grey)
        (spent,) = milliseconds(partial(descriptor.distances, one, np.tile(one, (10_000, 1))))
        print(f"{name:5} {spent:7.3f} ms for 10,000 distances")


def time_chromaticity(photo: Array) -> None:
    line = sparse.diags_array([1.0, -2.0, 1.0], offsets=[-1, 0, 1], shape=(SIZE, SIZE))
    matrix = sparse.kronsum(line, line, format="csc")  # Equation 3.25.
    channels = photo.reshape(-1, 3).T.astype(float)
    own, each, shared = milliseconds(
        partial(deshadow_by_chromaticity, photo),
        lambda: [spsolve(matrix, channel) for channel in channels],
        partial(spsolve, matrix, channels.T),
    )
    print(f"chromaticity method {own:.2f} ms")
    print(f"  sparse solve for each channel (equation 3.26) {each:.0f} ms, {each / own:.0f}x")
    print(f"  sparse solve with one factorisation {shared:.0f} ms, {shared / own:.0f}x")


def planck(kelvin: float) -> Array:
    light = WAVELENGTHS**-5 / np.expm1(SECOND_RADIATION_CONSTANT / (WAVELENGTHS * kelvin))
    return light / light[1]


def blobs(random: np.random.Generator, cells: int) -> Array:
    coarse = random.normal(size=(cells, cells)).astype(np.float32)
    return cv2.resize(coarse, (SIZE, SIZE), interpolation=cv2.INTER_CUBIC)


def with_shadow(linear: Array, random: np.random.Generator, mireds: float) -> Array:
    """An 8-bit noisy photo with a synthetic shadow, whose light is `mireds` warmer than 5500 K."""
    field = blobs(random, int(random.integers(2, 6)))
    covered = field > np.quantile(field[OVAL], random.uniform(0.4, 0.75))
    shadow = cv2.GaussianBlur(covered.astype(np.float32), (0, 0), random.uniform(0.6, 4))
    fill = random.uniform(0.15, 0.5) * planck(1e6 / (1e6 / 5500 + mireds)) / planck(5500)
    lit = linear * (1 - shadow[..., None] * (1 - fill))
    return to_integers(to_srgb(lit) + random.normal(0, 1 / 255, lit.shape))


def measure_angle(random: np.random.Generator) -> None:
    red, green, blue = -1 / WAVELENGTHS
    truth = 90 + np.degrees(np.arctan2((red + green - 2 * blue) / 6**0.5, (red - green) / 2**0.5))
    errors = []
    for _ in range(100):
        skin = np.array([0.6, 0.38, 0.28]) ** random.uniform(1, 3)
        texture = np.exp(0.015 * np.dstack([blobs(random, 40) for _ in range(3)]))
        photo = with_shadow(skin * texture, random, random.uniform(-100, -50))
        errors.append(abs(deshadow_by_chromaticity(photo).angle - truth))
    print(
        f"angle on 100 simulated skins (true {truth:.1f}): mean error {np.mean(errors):.1f}, "
        f"worst {max(errors):.1f} degrees"
    )


def report_psnr(title: str, cases: list[tuple[Array, Array, Array]]) -> None:
    def mean_psnr(settings: EdgeSettings | None) -> float:
        errors = []
        for photo, truth, mask in cases:
            if settings:
                photo = deshadow_by_chromaticity(photo, mask, settings=settings).result
            errors.append(metrics.mean_squared_error(photo[mask], truth[mask]))
        # Capped at 50 dB, so that an untouched photo does not count as infinity.
        return float(np.minimum(10 * np.log10(255**2 / np.maximum(errors, 1e-9)), 50).mean())

    before, published, default = map(mean_psnr, (None, AS_PUBLISHED, EdgeSettings()))
    print(
        f"{title} ({len(cases)}): input {before:.1f}, as published {published:.1f}, "
        f"default {default:.1f} dB"
    )


def measure_recovery(faces: list[Array], shadows: Path, random: np.random.Generator) -> None:
    tints = random.choice([-1, -1, 1], 2 * len(faces)) * random.uniform(10, 70, 2 * len(faces))
    pairs = zip(faces * 2, tints, strict=True)
    report_psnr(
        "synthetic shadows", [(with_shadow(to_linear(f), random, t), f, OVAL) for f, t in pairs]
    )
    report_psnr("no shadow", [(face, face, OVAL) for face in faces])
    darkest = sorted(faces, key=lambda face: face[OVAL].mean())[:5]
    report_psnr("no shadow, darkest faces", [(face, face, OVAL) for face in darkest])
    with (shadows / "pairs.csv").open(newline="") as file:
        rows = [
            [read_photo(shadows / row[name]).pixels for name in ("input", "truth", "mask")]
            for row in csv.DictReader(file)
        ]
    report_psnr("real shadows", [(photo, truth, mask[..., 0] > 127) for photo, truth, mask in rows])


def london_crops(data: Path, view: str) -> list[Array]:
    """A tight crop of each London person's frontal photo."""
    paths = sorted(data.glob(f"london/*/{view}.jpg"))
    if not paths:
        raise SystemExit(f"no London photos in {data}")
    crops = [read_photo(path).pixels[150:510, 140:500] for path in paths]
    return [cv2.resize(crop, (SIZE, SIZE), interpolation=cv2.INTER_AREA) for crop in crops]


def unseen_faces(data: Path) -> list[Array]:
    """Of the quarter of London on whom no network was trained."""
    return london_crops(data, "neutral_front")[3::4]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    data = parser.parse_args().data
    cv2.setNumThreads(1)
    threadpool_limits(1)
    faces = unseen_faces(data)
    random = np.random.default_rng(1)
    time_toolbox(cv2.cvtColor(faces[0], cv2.COLOR_RGB2GRAY))
    time_chromaticity(with_shadow(to_linear(faces[0]), random, -50))
    measure_angle(random)
    measure_recovery(faces, data / "shadows", random)


if __name__ == "__main__":
    main()

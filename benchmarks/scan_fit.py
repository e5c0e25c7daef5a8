"""How well and how fast the template fits synthetic, untextured scans of known heads.

    python benchmarks/scan_fit.py [--heads 20] [--data FOLDER]

Each head has 0.3 mm of noise, spikes and holes, and a random orientation, place and unit.
"""

import argparse
import resource
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh
from folders import DEFAULT_DATA
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from relit import Engine
from relit.arrays import Array
from relit.errors import InputError
from relit.gallery.enrolment import person_from_scan
from relit.io.scan import Scan, read_scan
from relit.shape.scanfit import fit_scan
from relit.shape.template import face_mask
from relit.training.heads import Heads


def spoiled(vertices: Array, triangles: Array, random: np.random.Generator) -> Scan:
    noisy = vertices + random.normal(0, 0.3, vertices.shape)
    spikes = random.choice(len(noisy), 20)
    noisy[spikes] += random.normal(0, 30, (20, 3))
    holes = vertices[random.choice(np.flatnonzero(vertices[:, 2] > 0), 6)]
    kept = (KDTree(holes).query(vertices)[0] > 7)[triangles].all(1)
    return Scan(noisy, np.ascontiguousarray(triangles[kept], np.int32))


def errors(heads: Heads, seed: int) -> tuple[float, float]:
    """The median distance to the true surface, and the mean error of the 68 landmarks, in mm."""
    random = np.random.default_rng(seed)
    truth = heads.vertices(random.normal(size=len(heads.identity)))
    scan = spoiled(truth, heads.triangles, random)
    turn = Rotation.random(rng=random).as_matrix() * random.choice([1, 0.1, 1e-3, 1 / 25.4, 0.37])
    shift = random.normal(size=3) @ turn * 300
    fit = fit_scan(replace(scan, vertices=np.float32(scan.vertices @ turn + shift)))

    def in_truth(points: Array) -> Array:
        return (fit.in_scan(points) - shift) @ np.linalg.inv(turn)

    points = in_truth(fit.face.shape[face_mask(128) > 0.5][::5])
    corners = truth[heads.triangles]
    nearby = KDTree(corners.mean(1)).query(points, 12)[1]
    repeated = np.repeat(points, 12, axis=0)
    closest = trimesh.triangles.closest_point(corners[nearby.ravel()], repeated)
    distances = np.linalg.norm(closest - repeated, axis=1).reshape(-1, 12).min(1)
    misses = in_truth(fit.face.landmarks("multipie")) - truth[heads.landmarks]
    return float(np.median(distances)), float(np.linalg.norm(misses, axis=1).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--heads", type=int, default=20)
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA)
    options = parser.parse_args()
    heads, found = Heads.load(options.data / "heads" / "ict.npz"), []
    for seed in range(options.heads):
        try:
            found.append(errors(heads, seed))
        except InputError as error:
            print(f"head {seed}: {error}")
    print(f"fitted {len(found)} of {options.heads} heads")
    for name, values in zip(("surface", "landmarks"), np.transpose(found), strict=True):
        print(
            f"{name}: {np.median(values):.2f} mm for the median head, {values.max():.2f} at worst"
        )

    lee, james = options.data / "scans" / "lee", options.data / "scans" / "james"
    scans = {
        "James": read_scan(next(james.glob("*.obj"))),
        "Lee": read_scan(next(lee.glob("*.glb")), texture=next(lee.glob("*.jpg"))),
    }
    large = scans["Lee"]
    joined, triangles = np.hstack([large.vertices, large.uv]), large.triangles
    while len(joined) < 50_000:
        joined, triangles = trimesh.remesh.subdivide(joined, triangles)
    vertices, uv = np.split(np.float32(joined), [3], axis=1)
    scans["Lee, subdivided"] = replace(
        large, vertices=vertices, uv=uv, triangles=np.int32(triangles)
    )
    for name, scan in scans.items():
        start = time.process_time()
        size = len(person_from_scan(scan, Engine()).to_bytes())
        seconds = time.process_time() - start
        print(f"{name}: {len(scan.vertices):,} vertices in {seconds:.2f} s, stored in {size:,} B")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB")


if __name__ == "__main__":
    main()

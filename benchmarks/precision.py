"""How far bfloat16 moves the default matcher's scores from float32's, on a sample of muct door.

python benchmarks/precision.py [--data FOLDER] [--probes N]
"""

import argparse
from pathlib import Path

import numpy as np
from folders import DEFAULT_DATA, RESULTS

from relit import Engine
from relit.evaluation.protocols import PROTOCOLS
from relit.evaluation.refit import Trial
from relit.matching.thresholds import DEFAULT_FMR
from relit.workflows.comparing import Columns, compare
from relit.workflows.parallel import ALL_CORES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA)
    parser.add_argument("--probes", type=int, default=60)
    options, tables = parser.parse_args(), []
    for exact in (False, True):
        engine = Engine(["intel", "sface"], exact=exact)
        trial = Trial(PROTOCOLS["muct-door"], options.data, RESULTS, engine, options.probes)
        ids, photos = Columns.of(trial.gallery, "fusion").ids, [row.path for row in trial.probes]
        tables.append([x.scores for x in compare(trial.gallery, ids, photos, "fusion", ALL_CORES)])
    judge = trial.gallery.judge()
    threshold = judge.threshold(judge.scale(textured=True), DEFAULT_FMR)
    fast, slow = np.array(tables)
    near = np.abs(slow - threshold) < 1
    print(f"{near.sum()} of {slow.size:,} scores lie within 1 of the threshold")
    print(
        f"they move by {(fast - slow)[near].mean():.3f}, at most {abs(fast - slow)[near].max():.3f}"
    )
    print(f"{((fast >= threshold) != (slow >= threshold)).sum()} decisions differ")


if __name__ == "__main__":
    main()

"""ArcFace as a user's own embedding in relit, against ArcFace alone, on the hard protocols.

    python benchmarks/own_embedding.py [--data FOLDER] [--probes N] [--protocols NAME...]

`calibrate` sees probes of every second person, and the others' probes are reported.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from folders import DEFAULT_DATA, RESULTS
from peer_models import weights
from peers import DEFAULT_WEIGHTS, ArcFace, decisions
from tables import Rows, print_table

from relit import Engine
from relit.evaluation.calibrate import calibrate
from relit.evaluation.protocols import PROTOCOLS
from relit.evaluation.refit import Trial
from relit.workflows.comparing import Columns, compare
from relit.workflows.parallel import ALL_CORES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA)
    parser.add_argument("--probes", type=int, default=160, help="for each half")
    hard = ["muct-door", "yale-far", "london-hard"]
    parser.add_argument("--protocols", nargs="+", choices=PROTOCOLS, default=hard)
    options = parser.parse_args()
    engine = Engine(["intel", "sface", weights(DEFAULT_WEIGHTS, "w600k_mbf.onnx")])
    trials = [Trial(x, options.data, RESULTS, engine) for x in PROTOCOLS.values() if x.photos]
    alone, rows = decisions(ArcFace(DEFAULT_WEIGHTS), trials), Rows()
    for trial in (each for each in trials if each.protocol.slug in options.protocols):
        seen = np.isin([row.subject for row in trial.probes], trial.subjects[::2])
        fitting, tried = (np.flatnonzero(each)[: options.probes] for each in (seen, ~seen))
        with tempfile.TemporaryDirectory() as folder:
            lines = (f"{trial.probes[i].subject},{trial.probes[i].path}\n" for i in fitting)
            (listed := Path(folder, "probes.csv")).write_text("subject,path\n" + "".join(lines))
            (scale,) = calibrate(trial.gallery, listed).scales
        columns, probes = Columns.of(trial.gallery, "fusion"), [trial.probes[i] for i in tried]
        scored = compare(trial.gallery, columns.ids, [x.path for x in probes], "fusion", ALL_CORES)
        match = np.array([row.scores >= scale.threshold for row in scored])
        genuine = np.equal.outer([row.subject for row in probes], columns.subjects)
        rows[trial.protocol.name] = {
            "ArcFace alone misses": 1 - alone[trial][tried].mean(),
            "relit with it misses": 1 - match[genuine].mean(),
            "false matches": f"{match[~genuine].sum()} of {(~genuine).sum():,}",
        }
        print_table(f"{options.probes} probes each", rows)


if __name__ == "__main__":
    main()

"""Check that `bob.measure` finds the same rates as `relit report` in the same score files.

    python benchmarks/bob_check.py benchmarks/results/*.csv

`bob.measure` pins an old NumPy, so the first run installs it in a virtual environment of its own,
and this script runs itself there. For that reason it imports either library only where needed.
"""

import argparse
import csv
import json
import math
import subprocess
import sys
import venv
from collections import defaultdict
from pathlib import Path

ENVIRONMENT = Path(__file__).resolve().parent / "results" / "bob-venv"
TOLERANCE = 1e-9


def rates_by_bob(path: Path) -> dict[str, float]:
    import bob.measure as bob
    import numpy as np

    probes: dict[str, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    with path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if not math.isnan(score := float(row["score"])):
                genuine = row["bio_ref_subject_id"] == row["probe_subject_id"]
                probes[row["probe_key"]][genuine].append(score)
    searches = [(np.array(others), np.array(mates)) for others, mates in probes.values()]
    impostor, genuine = map(np.concatenate, zip(*searches, strict=True))
    rates = {"EER": bob.eer(impostor, genuine), "rank 1": bob.recognition_rate(searches)}
    for fmr in (1e-2, 1e-3, 1e-4, 1e-5):
        threshold = rates[f"threshold {fmr:g}"] = bob.far_threshold(impostor, genuine, fmr)
        rates[f"FNMR {fmr:g}"] = bob.farfrr(impostor, genuine, threshold)[1]
    rivals = np.array([others.max() for others, _ in searches])
    for fpir in (1e-1, 1e-2, 1e-3):
        threshold = bob.far_threshold(rivals, genuine, fpir)
        rates[f"named {fpir:g}"] = bob.detection_identification_rate(searches, threshold)
    return rates


def rates_by_relit(path: Path) -> dict[str, float]:
    from relit.evaluation.report import make_report

    system = make_report([path]).systems[0]
    # bob.measure never sees the failures, which relit's identification rates count as misses.
    acquired = 1 - system.overall.failure_to_acquire.value
    rates = {"EER": system.overall.eer.value, "rank 1": system.overall.rank_1.value / acquired}
    for point in system.verification:
        if point.supported:
            rates[f"threshold {point.fmr:g}"] = point.threshold
            rates[f"FNMR {point.fmr:g}"] = point.fnmr_without_failures.value
    for point in system.open_set:
        if point.fnir and not point.extrapolated:
            rates[f"named {point.fpir:g}"] = (1 - point.fnir.value) / acquired
    return rates


def python_with_bob() -> Path:
    python = ENVIRONMENT / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    if not ENVIRONMENT.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", "bob.measure"], check=True)
    return python


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scores", nargs="+", type=Path)
    parser.add_argument("--as-bob", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_bob:
        print(json.dumps([rates_by_bob(path) for path in options.scores]))
        return
    answers = subprocess.check_output([python_with_bob(), __file__, "--as-bob", *options.scores])
    agree = True
    for path, theirs in zip(options.scores, json.loads(answers), strict=True):
        gaps = {name: abs(ours - theirs[name]) for name, ours in rates_by_relit(path).items()}
        differing = {name: gap for name, gap in gaps.items() if not gap < TOLERANCE}
        print(f"{path.name}: {len(gaps)} figures, {differing or 'all the same'}")
        agree = agree and not differing
    sys.exit(not agree)


if __name__ == "__main__":
    main()

"""Time `relit report` on a synthetic score file, beside pandas merely reading that file.

    python benchmarks/report_scale.py [--people 1000] [--probes 10000]

The defaults give 10 million scores in five conditions, with two columns of groups.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from relit.io.lists import ProbeRow
from relit.io.scores import ScoreWriter

CONDITIONS = 5


def write_inputs(scores: Path, groups: Path, *, people: int, probes: int) -> None:
    """Write normal scores, with genuine pairs 3 to 7 deviations up and 1% of probes failing."""
    generator = np.random.default_rng(0)
    subjects = [f"{person:06}" for person in range(people)]
    owners, conditions = generator.integers((people, CONDITIONS), size=(probes, 2)).T
    rows = [
        ProbeRow(row, subjects[owner], f"photos/{row}.jpg", Path(), {"condition": f"level {level}"})
        for row, (owner, level) in enumerate(zip(owners, conditions, strict=True))
    ]
    with ScoreWriter(scores, subjects, rows) as writer:
        for owner, level in zip(owners, conditions, strict=True):
            values = generator.normal(size=people) + (np.nan if generator.random() < 0.01 else 0)
            values[owner] += 3 + level
            writer.append(values, values > 3.09)
    members = (f"{name},{index % 2},{index % 7}\n" for index, name in enumerate(subjects))
    groups.write_text("subject,site,team\n" + "".join(members))


def measure(label: str, program: str, *arguments: str | Path) -> float:
    """Run Python in a process of its own, print its cost and return its CPU seconds."""
    with subprocess.Popen([sys.executable, "-c", program, *arguments]) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{label} failed")
    seconds = usage.ru_utime + usage.ru_stime
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{label:16} {seconds:5.1f} s of CPU, {peak / 1e9:.2f} GB at the peak", flush=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--people", type=int, default=1000)
    parser.add_argument("--probes", type=int, default=10_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scores, groups, page = (Path(folder, n) for n in ("scores.csv", "groups.csv", "page.html"))
        write_inputs(scores, groups, people=options.people, probes=options.probes)
        print(f"{options.people * options.probes:,} scores, {scores.stat().st_size / 1e6:.0f} MB")
        reading = measure(
            "pandas.read_csv", "import pandas, sys; pandas.read_csv(sys.argv[1])", scores
        )
        command = "import typer; from relit.cli.report import report; typer.run(report)"
        whole = measure("relit report", command, scores, "--groups", groups, "-o", page)
        print(f"The report takes {whole / reading:.1f} times as long as reading the file.")


if __name__ == "__main__":
    main()

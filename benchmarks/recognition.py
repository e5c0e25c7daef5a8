"""Print the tables of docs/benchmarks.md: what `verify` decides by default, beside ArcFace.

    python benchmarks/recognition.py [--tables NAME...] [--protocols NAME...] [--probes N]

Weights and thresholds are fitted without each third of the people in turn, by relit's own fit on
relit's own scores, and then applied to that third. A fit on fewer protocols or probes is quicker,
and its thresholds mean less. Evidence is kept in `results/`, and shared with the refit.
"""

import argparse
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from folders import DEFAULT_DATA, RESULTS
from tables import Rows, print_table

from relit import Engine
from relit.arrays import Array
from relit.evaluation.protocols import PROTOCOLS
from relit.evaluation.refit import FOLDS, Study, Trial, complete, studies_of
from relit.io.lists import read_groups
from relit.matching.engine.cohort import FEWEST_OWN, MOST_OWN, fusion_name
from relit.matching.ranks import rank_one
from relit.matching.thresholds import DEFAULT_FMR
from relit.networks.embedding import Embedder
from relit.training.real_faces import training_people

Models = tuple[Embedder, ...]


class Report:
    def __init__(self, trials: Sequence[Trial], peers: Path) -> None:
        self.trials, self.peers, self.models = trials, peers, trials[0].engine.embedders
        self.textured = [trial for trial in trials if not trial.protocol.shape_only]
        self.studies = studies_of(trials)
        self.thresholds = cache(self._thresholds)

    def study(self, trial: Trial, models: Models, *, few: bool = False) -> Study:
        own = not few and len(trial.subjects) >= FEWEST_OWN
        return self.studies[fusion_name(models, own=own, textured=not trial.protocol.shape_only)]

    def margins(
        self,
        trial: Trial,
        models: Models | None = None,
        *,
        few: bool = False,
        fmr: float = DEFAULT_FMR,
    ) -> Array:
        """(P, N) scores less their thresholds. With `few`, as in a gallery of under 13 people."""
        models = self.models if models is None else models
        study = self.study(trial, models, few=few)
        cuts = self.thresholds(study, models, fmr)[trial.folds[0]]
        return study.held_out(trial, models, MOST_OWN * study.own) - cuts

    def default(self) -> Rows:
        from peers import ArcFace, decisions

        theirs, rows = decisions(ArcFace(self.peers), self.textured), {}
        for trial in self.textured:
            name, margins = trial.protocol.name, self.margins(trial)
            subjects = np.array([row.subject for row in trial.probes])
            parts = {name: np.ones(len(subjects), bool)}
            if taught := training_people(trial.data / trial.protocol.folder):
                parts[f"{name}, people no network saw"] = ~np.isin(subjects, taught)
            for label, chosen in parts.items():
                rows[label] = {"ArcFace misses": 1 - theirs[trial][chosen].mean()}
                rows[label] |= figures(trial, margins, chosen)
                rows[label]["misses, small gallery"] = missed(
                    trial, self.margins(trial, few=True), chosen
                )
        return rows

    def engines(self) -> Rows:
        intel, sface = self.models
        choices = {"SFace alone": (sface,), "Intel alone": (intel,), "no embedding": ()}
        rows: Rows = {}
        for trial in self.textured:
            row = rows[trial.protocol.name] = {}
            for label, models in choices.items():
                margins = self.margins(trial, models)
                row[f"{label}: misses"] = missed(trial, margins)
                row[f"{label}: false matches"] = false_matches(trial, margins)
            if trial.protocol.name == "london":
                facing = conditions(trial) != "profile"
                rows["london, front and three-quarter"] = {
                    f"{label}: misses": missed(trial, self.margins(trial, models), facing)
                    for label, models in choices.items()
                }
        return rows

    def damage(self) -> Rows:
        """Each kind of muct door, with that kind left out of the fit as well as its people."""
        from peers import ArcFace, decisions

        (door,) = (trial for trial in self.trials if trial.protocol.name == "muct door")
        theirs, rows = decisions(ArcFace(self.peers), self.textured)[door], {}
        for kind in np.unique(kinds := conditions(door)):
            study = Study(self.textured, True, self.models, {door: (kinds != kind)[:, None]})
            complete([study], [self.models])
            cuts = self.thresholds(study, self.models, DEFAULT_FMR)[door.folds[0]]
            margins = study.held_out(door, self.models, MOST_OWN) - cuts
            rows[kind] = {"ArcFace misses": 1 - theirs[kinds == kind].mean()}
            rows[kind] |= figures(door, margins, kinds == kind)
        return rows

    def groups(self) -> Rows:
        rows: Rows = {}
        stills = "muct door", "london hard", "london", "muct"
        for trial in (t for t in self.textured if t.protocol.name in stills):
            folder, margins = trial.data / trial.protocol.folder, self.margins(trial)
            columns = read_groups(folder / "groups.csv")
            if folder.name == "muct":
                columns["skin"] = skin_thirds(trial)
            for column, group_of in columns.items():
                labels = np.array([group_of.get(subject) for subject in trial.subjects])
                for group in (each for each in sorted({*group_of.values()})):
                    if (members := labels == group).sum() >= 5:
                        probes = members[trial.table.genuine.argmax(1)]
                        name = f"{folder.name}, {column} {group} ({members.sum()})"
                        kind = "clear" if trial.protocol.name == folder.name else "hard"
                        rows.setdefault(name, {})[f"{kind}: misses"] = missed(
                            trial, margins, probes
                        )
                        alike = margins[np.outer(probes, members) & ~trial.table.genuine]
                        rows[name][f"{kind}: false matches within"] = counted(alike)
        return rows

    def rarer(self) -> Rows:
        """At `--fmr 1e-4`."""
        return {t.protocol.name: figures(t, self.margins(t, fmr=1e-4)) for t in self.textured}

    def shapes(self) -> Rows:
        bare = [trial for trial in self.trials if trial not in self.textured]
        margins = {trial: self.margins(trial, ()) for trial in bare}
        return {
            t.protocol.name: {"misses": missed(t, m), "false matches": false_matches(t, m)}
            for t, m in margins.items()
        }

    def _thresholds(self, study: Study, models: Models, fmr: float) -> Array:
        complete([study], [models])
        return np.array([study.tail(models, fold).threshold(fmr) for fold in range(FOLDS)])


def conditions(trial: Trial) -> Array:
    return np.array([row.extra["condition"] for row in trial.probes])


def missed(trial: Trial, margins: Array, probes: Array | slice = np.s_[:]) -> float:
    return 1 - float(np.mean(margins[probes][trial.table.genuine[probes]] >= 0))


def counted(margins: Array) -> str:
    return f"{(margins >= 0).sum()} of {(~np.isnan(margins)).sum():,}"


def false_matches(trial: Trial, margins: Array, probes: Array | slice = np.s_[:]) -> str:
    """Among pairs of whom neither took part in the fit, the probe's owner not being enrolled."""
    strangers = np.equal(*trial.folds) & ~trial.table.genuine
    return counted(margins[probes][strangers[probes]])


def figures(trial: Trial, margins: Array, probes: Array | slice = np.s_[:]) -> Mapping:
    genuine = trial.table.genuine[probes]
    return {
        "misses": missed(trial, margins, probes),
        "not acquired": float(np.isnan(margins[probes][genuine]).mean()),
        "false matches": false_matches(trial, margins, probes),
        "rank-1": rank_one(margins[probes], genuine),
    }


def skin_thirds(trial: Trial) -> dict[str, str]:
    """By the measured lightness of the enrolled cheeks."""
    cheeks = [trial.gallery.person(each).face.colours()[120:160, 56:200] for each in trial.subjects]
    lightness = [np.median(cv2.cvtColor(each, cv2.COLOR_RGB2LAB)[..., 0]) for each in cheeks]
    thirds = np.argsort(np.argsort(lightness)) * 3 // len(lightness)
    names = ("darkest third", "middle third", "lightest third")
    return {subject: names[third] for subject, third in zip(trial.subjects, thirds, strict=True)}


TABLES: dict[str, Callable[[Report], Rows]] = {
    each.__name__: each
    for each in (
        Report.default,
        Report.engines,
        Report.damage,
        Report.groups,
        Report.rarer,
        Report.shapes,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--protocols", nargs="+", choices=PROTOCOLS, default=list(PROTOCOLS))
    parser.add_argument("--probes", type=int, help="a seeded sample of each protocol")
    parser.add_argument("--peers", type=Path, default=RESULTS / "weights", help="ArcFace's folder")
    parser.add_argument(
        "--exact", action="store_true", help="float32, even where bfloat16 is faster"
    )
    options = parser.parse_args()
    engine = Engine(["intel", "sface"], exact=options.exact)
    trials = [
        Trial(PROTOCOLS[name], options.data, RESULTS, engine, options.probes)
        for name in options.protocols
    ]
    report = Report(trials, options.peers)
    for name in options.tables:
        print_table(name, TABLES[name](report))


if __name__ == "__main__":
    main()

"""Run every protocol with relit and the peers, and print the tables of docs/benchmarks.md.

    python benchmarks/recognition.py [--data FOLDER] [--probes N] [--peers FOLDER] [--write]

Everything fitted is reported on people left out of the fit, in three folds. `--write` then ships
the fusion and the thresholds fitted on everyone. `--probes 100` is a five-minute run.
"""

import argparse
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from fusion_folds import (
    EVERYONE,
    FOLDS,
    Fit,
    cascade,
    fit_folds,
    fitted_pairs,
    folds_of,
    held_out,
)
from measure import Matchers, Trial, disturbed, nearness, people_of
from protocols import DEFAULT_DATA, PROTOCOLS

from relit.arrays import Array
from relit.evaluation.fusion_fit import write_stages
from relit.evaluation.rates import fnmr_at_fmr
from relit.gallery.gallery import SHORTLIST
from relit.io.lists import read_groups
from relit.io.scores import ScoreWriter
from relit.matching.engine.fusion import CASCADE, STAGES, SURELY_NOT
from relit.matching.normalisation import e_descriptions, e_normalise, z_normalise
from relit.matching.thresholds import DEFAULT_FMR, fit_tail, write_tails
from relit.training.real_faces import training_people
from relit.workflows.comparing import as_probe
from relit.workflows.parallel import Workers

PAPER = ("image-gs", *(f"{a}-{b}" for b in ("gs", "cwssim") for a in ("raw", "unlit", "relit")))
MIXED_SUBJECT = "YGRNTB6"
"""A Kinect subject whose probes show several people (model-labelled); one extra row omits it."""
SAMPLE, PAPER_SAMPLE = 160, 240
"""Probes for which every pair is measured, with no cascade to spare the time."""


def print_table(title: str, rows: Mapping[str, Mapping[str, float | str]]) -> None:
    columns = list(dict.fromkeys(name for row in rows.values() for name in row))
    print(f"\n{title}\n\n| | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, row in rows.items():
        cells = (row.get(column, "") for column in columns)
        text = (cell if isinstance(cell, str) else f"{100 * cell:.1f}" for cell in cells)
        print(f"| {name} | {' | '.join(text)} |", flush=True)


def misses(scores: Array, genuine: Array) -> float:
    return fnmr_at_fmr(scores[genuine], scores[~genuine], DEFAULT_FMR)


def rank_one(scores: Array, genuine: Array) -> float:
    ranked = np.nan_to_num(scores, nan=-np.inf)
    return float(np.mean(ranked[genuine] > np.where(genuine, -np.inf, ranked).max(1)))


def impostors(scores: Mapping[Trial, Array], without: int = EVERYONE, fewest: int = 0) -> Array:
    """Held-out impostor scores from the protocol where they run highest, then from the next.

    One threshold must serve every kind of photo, so the easy kinds have no say in it.
    """
    each = [held_out(t, s)[fitted_pairs(t, without) & ~t.genuine] for t, s in scores.items()]
    each = [values[np.isfinite(values)] for values in each]
    each.sort(key=lambda values: -np.quantile(values, 1 - 2 * DEFAULT_FMR))
    return np.concatenate(each)[: max(len(each[0]), fewest)]


def decisions(scores: Mapping[Trial, Array]) -> dict[Trial, Array]:
    """(P, N) matches at the default rate, with weights and a threshold fitted on other people."""
    cuts = np.array([fit_tail(impostors(scores, f)).threshold(DEFAULT_FMR) for f in range(FOLDS)])
    return {t: held_out(t, s) >= cuts[folds_of(t)[0]] for t, s in scores.items()}


def strangers(trial: Trial) -> Array:
    """Impostor pairs of which neither person took part in the fit."""
    probes, enrolled = folds_of(trial)
    return (probes == enrolled) & ~trial.genuine


def summary(
    trial: Trial, scores: Array, match: Array, rows: Array | slice
) -> dict[str, float | str]:
    scores, genuine = held_out(trial, scores)[rows], trial.genuine[rows]
    false = match[rows][strangers(trial)[rows]]
    return {
        "FNMR, Z-normalised": misses(z_normalise(scores), genuine),
        "rank-1": rank_one(scores, genuine),
        "not acquired": float(np.isnan(scores[genuine]).mean()),
        "FNMR at the default threshold": 1 - float(match[rows][genuine].mean()),
        "false matches there": f"{false.sum()} of {false.size:,}",
    }


def fit_cascade(trials: list[Trial]) -> tuple[dict[str, Fit], dict[Trial, dict[str, Array]]]:
    embedded = [*STAGES["plain"], *STAGES["restored"], nearness]
    both = {t: t.measure("embedded", embedded, t.first(len(t.probes))) for t in trials}
    near = {trial: {"nearness": table.pop("nearness")} for trial, table in both.items()}
    plain = {t: {k: v for k, v in both[t].items() if not k.startswith("restored")} for t in trials}
    fits = {"plain": fit_folds(plain), "restored": fit_folds(both)}
    tables = {}
    for trial in trials:
        lowest = np.minimum(*(fit.scores[trial] for fit in fits.values()))
        wanted = (lowest > SURELY_NOT).any(0) | trial.first(SAMPLE)
        tables[trial] = both[trial] | trial.measure("relit", STAGES["relit"], wanted)
    return fits | {"relit": fit_folds(tables)}, {t: tables[t] | near[t] for t in trials}


def default_matcher(trials: list[Trial], peers: Path | None) -> tuple[dict[str, Fit], dict]:
    fits, tables = fit_cascade(trials)
    scores = {trial: cascade(list(fits.values()), trial) for trial in trials}
    match, rows = decisions(scores), {}
    for trial in trials:
        rows[trial.protocol.name] = summary(trial, scores[trial], match[trial], slice(None))
        rows[trial.protocol.name] |= peer_misses(trial, peers) if peers else {}
        with ScoreWriter(trial.protocol.score_file("relit"), trial.subjects, trial.probes) as out:
            for row in zip(z_normalise(held_out(trial, scores[trial])), match[trial], strict=True):
                out.append(*row)
        if taught := training_people((trial.data / trial.protocol.probes).parent):
            unseen = np.array([row.subject not in taught for row in trial.probes])
            name = f"{trial.protocol.name}, people no network saw"
            rows[name] = summary(trial, scores[trial], match[trial], unseen)
        if trial.protocol.name == "kinect":
            single = np.array([row.subject != MIXED_SUBJECT for row in trial.probes])
            rows[f"kinect, without {MIXED_SUBJECT}"] = summary(
                trial, scores[trial], match[trial], single
            )
    print_table("The default matcher", rows)
    london_groups([trial for trial in trials if "london" in trial.protocol.name], match)

    steps = {"embedding": {t: tables[t]["plain cosine"] for t in trials}} | {
        f"up to {name}": {t: held_out(t, cascade(list(fits.values())[:n], t)) for t in trials}
        for n, name in enumerate(CASCADE, 1)
    }
    print_table(
        "FNMR after each stage, Z-normalised",
        {
            name: {t.protocol.name: misses(z_normalise(s), t.genuine) for t, s in each.items()}
            for name, each in steps.items()
        },
    )
    print_table("Rank-1 lost to the shortlist", {"lost": dict(shortlist_losses(tables, scores))})
    cosines = {t: np.stack([tables[t]["plain cosine"]] * (FOLDS + 1)) for t in trials}
    named = {"fusion": scores, "embedding": cosines}
    return fits, {name: impostors(each, fewest=30_000) for name, each in named.items()}


def shortlist_losses(tables: Mapping, scores: Mapping[Trial, Array]) -> Iterable[tuple[str, float]]:
    for trial, each in scores.items():
        near = tables[trial]["nearness"]
        listed = near >= np.sort(near, 1)[:, -SHORTLIST:][:, :1]
        full = held_out(trial, each)
        kept = rank_one(np.where(listed, full, np.nan), trial.genuine)
        yield trial.protocol.name, rank_one(full, trial.genuine) - kept


def london_groups(trials: list[Trial], match: Mapping[Trial, Array]) -> None:
    groups, rows = read_groups(trials[0].data / "london" / "groups.csv"), {}
    for kind in groups.values():
        for value in sorted(set(kind.values())):
            members = {name for name, each in kind.items() if each == value}
            row = rows[f"{value} ({len(members)} people)"] = {}
            for trial in trials:
                probes = np.array([probe.subject in members for probe in trial.probes])[:, None]
                alike = probes & np.isin(trial.subjects, list(members))
                name = trial.protocol.name
                for label, pairs in (("", probes), (", within the group", alike)):
                    false = match[trial][strangers(trial) & pairs]
                    row[f"{name} false matches{label}"] = f"{false.sum()} of {false.size:,}"
                true = match[trial][trial.genuine & probes]
                row[f"{name} FNMR"] = 1 - true.sum() / max(true.size, 1)
    print_table("London groups at the default threshold", rows)


def sampled_stage(name: str, label: str, trials: list[Trial], count: int) -> tuple[Fit, Array]:
    """Fit a stage that needs no embedding on every genuine pair and a sample of the others."""
    tables = {}
    for trial in trials:
        wanted = trial.first(count) | trial.genuine
        table = trial.measure("conditions", STAGES[name][:1], wanted)
        tables[trial] = table | trial.measure(label, STAGES[name][1:], wanted)
    fit = fit_folds(tables, lambda trial: trial.first(count) | trial.genuine)
    match = decisions(fit.scores)
    rows = {t.protocol.name: summary(t, fit.scores[t], match[t], slice(count)) for t in trials}
    print_table(f"With {name}, {count} probes each", rows)
    return fit, impostors(fit.scores, fewest=3000)


def papers_comparison(yale: Trial, london: Trial) -> dict[str, Array]:
    wanted = yale.first(PAPER_SAMPLE)
    genuine = yale.genuine[:PAPER_SAMPLE]
    table = yale.measure("paper", [Matchers(PAPER)], wanted)
    drawn = [as_probe(person.face) for person in people_of(yale.gallery).values()]
    among = yale.measure("among", [Matchers(PAPER)], np.ones((len(drawn),) * 2, bool), drawn)
    moved = [disturbed(row.path, seed) for seed, row in enumerate(yale.probes[:PAPER_SAMPLE])]
    shaken = yale.measure("disturbed", [Matchers(("relit-gs",))], wanted[:PAPER_SAMPLE], moved)
    rows, tails = {}, {}
    for name in PAPER:
        scores = table[name][:PAPER_SAMPLE]
        tails[name] = scores[~genuine]
        rows[name] = {
            "rank-1": rank_one(scores, genuine),
            "FNMR": misses(scores, genuine),
            "FNMR, Z": misses(z_normalise(scores), genuine),
            "FNMR, E": misses(e_normalise(scores, e_descriptions(among[name])), genuine),
        }
    rows["relit-gs, disturbed"] = {"rank-1": rank_one(shaken["relit-gs"], genuine)}
    facing = np.flatnonzero([row.extra["condition"] != "profile" for row in london.probes])[:60]
    wanted = np.isin(np.arange(len(london.probes)), facing)[:, None] & london.first(10**9)
    table = london.measure("paper", [Matchers(PAPER)], wanted)
    for name in PAPER:
        scores, genuine = table[name][facing], london.genuine[facing]
        rows[name]["london rank-1"] = rank_one(scores, genuine)
        tails[name] = np.append(tails[name], scores[~genuine])
    print_table(f"The paper's comparison: {PAPER_SAMPLE} yale probes, 60 of london", rows)
    return tails


def peer_misses(trial: Trial, weights: Path) -> dict[str, float]:
    from peers import PEERS, score_protocol

    protocol = trial.protocol
    lists = trial.data / protocol.peer_enrolment, trial.data / protocol.probes
    return {
        name: score_protocol(peer(weights), *lists, protocol.score_file(name))
        for name, peer in PEERS.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA)
    parser.add_argument("--probes", type=int, help="a seeded sample of each protocol")
    parser.add_argument("--peers", type=Path, help="the peers' weights; without, they are left out")
    parser.add_argument("--write", action="store_true", help="ship the fusion and the thresholds")
    options = parser.parse_args()
    trials = {p.name: Trial(p, options.data, Workers(), options.probes) for p in PROTOCOLS.values()}
    textured = [trial for trial in trials.values() if trial.protocol.peer_enrolment]
    bare = [trial for trial in trials.values() if trial not in textured]

    fits, tails = default_matcher(textured, options.peers)
    fits["no embedding"], tails["fusion/no-embedding"] = sampled_stage(
        "no embedding", "relit", textured, SAMPLE
    )
    fits["shape"], tails["fusion/shape"] = sampled_stage("shape", "shape", bare, PAPER_SAMPLE)
    if options.write:
        write_stages({name: fit.stages[EVERYONE] for name, fit in fits.items()})
        write_tails(tails)
    tails |= papers_comparison(trials["yale"], trials["london"])
    if options.write:
        write_tails(tails)


if __name__ == "__main__":
    main()

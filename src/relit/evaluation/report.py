"""A report on one or more score files, as JSON and as one self-contained HTML page."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from relit.errors import InputError
from relit.evaluation import charts
from relit.evaluation.summary import Part, Summary, summarise
from relit.io.files import FileKind, PathLike, write_file
from relit.io.lists import read_groups
from relit.io.scores import read_scores
from relit.matching.thresholds import trials_needed

_PAGE = FileKind("a web page", rb"(?i)\s*<(!doctype )?html")
_PLOT = FileKind("a plot", rb"%PDF|<\?xml.*<(!DOCTYPE )?svg")
_DIFFERENT_PAIRS = "The files hold different pairs, so their rates are not directly comparable."


@dataclass(frozen=True)
class Report:
    """Several systems side by side. Conditions and groups are compared at `fmr`."""

    fmr: float
    systems: list[Summary]

    @property
    def comparable(self) -> bool:
        """Whether every file pairs the same probes with the same people."""
        return len({system.pairs_digest for system in self.systems}) == 1

    def to_json(self) -> str:
        """Return every figure and curve on one line."""
        return json.dumps(asdict(self) | {"comparable": self.comparable}, allow_nan=False)

    def to_text(self) -> str:
        """Return each system's main figures and its worst parts, then any cautions."""
        lines = []
        for system in self.systems:
            lines.append(self._headline(system))
            for column, parts in [*system.conditions.items(), *system.groups.items()]:
                if worst := "; ".join(_worst_in_words(parts)):
                    lines.append(f"  worst {column}: {worst}")
        lines += [f"{system.name}: {note}" for system in self.systems for note in system.notes]
        return "\n".join(lines if self.comparable else [*lines, _DIFFERENT_PAIRS])

    def write_plots(self, folder: PathLike) -> None:
        """Write each chart into a folder, as SVG and as PDF."""
        plots = {Path(folder) / name: content for name, content in charts.files(self.systems)}
        for path in plots:
            _PLOT.check_replaces(path)
        for path, content in plots.items():
            write_file(path, content)

    def to_html(self) -> str:
        """Return the page. It has no script and loads nothing."""
        environment = Environment(
            loader=PackageLoader(__package__, "."),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters.update(percent=_percent, commas="{:,}".format)
        return environment.get_template("report.html.jinja").render(
            fmr=self.fmr,
            systems=self.systems,
            conditions=_side_by_side(system.conditions for system in self.systems),
            groups=_side_by_side(system.groups for system in self.systems),
            caution=None if self.comparable else _DIFFERENT_PAIRS,
            worst=_worst,
            worst_in_words=_worst_in_words,
            charts=charts,
            trials_needed=trials_needed,
        )

    def _headline(self, system: Summary) -> str:
        overall = system.overall
        figures = {
            f"FNMR at FMR {self.fmr:g}": overall.at_threshold and overall.at_threshold.fnmr,
            "EER": overall.eer,
            "rank 1": overall.rank_1,
            "not acquired": overall.failure_to_acquire,
        }
        return f"{system.name}: " + ", ".join(
            f"{label} {_percent(rate.value)}%" if rate else f"too few pairs for {label}"
            for label, rate in figures.items()
        )


def make_report(
    score_files: Sequence[PathLike],
    *,
    output: PathLike | None = None,
    groups: PathLike | None = None,
    by: Sequence[str] = (),
    fmr: float = 1e-3,
    plots: PathLike | None = None,
) -> Report:
    """Summarise each score file as one system, and write the page to `output` if it is given.

    `groups` is a CSV of `subject` and any columns to break the rates down by. `by` names such
    columns of the probe list; `condition` always is one. `plots` is a folder for the charts.
    """
    paths = [Path(file) for file in score_files]
    if not paths:
        raise InputError("A report needs at least one score file.")
    # `relit report -o *.csv` would otherwise replace the first score file with the page.
    if output is not None and Path(output).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page, so {output} must end in .html.")
    group_of = None if groups is None else read_groups(groups)
    stems_differ = len({path.stem for path in paths}) == len(paths)
    systems = []
    for path in paths:
        name = path.stem if stems_differ else str(path)
        systems.append(summarise(read_scores(path), name=name, fmr=fmr, by=by, groups=group_of))
        if groups is not None and not any(systems[-1].groups.values()):
            raise InputError(
                f"{groups} puts nobody of {path} in a group. It needs a subject column that names "
                "people exactly as the scores do (001 is not 1), and a column of a few groups."
            )
    report = Report(fmr, systems)
    if output is not None:
        write_file(output, report.to_html().encode(errors="replace"), kind=_PAGE)
    if plots is not None:
        report.write_plots(plots)
    return report


def _percent(rate: float) -> str:
    """Format in percent, with enough digits that no rate is rounded to 0 or to 100."""
    gap = 100 * min(rate, 1 - rate)
    decimals = max(1, 1 - int(np.floor(np.log10(gap)))) if gap > 1e-9 else 0
    return f"{100 * rate:.{decimals}f}"


def _worst(parts: dict[str, Part]) -> dict[str, dict[str, float]]:
    """For each measure in which parts differ, the labels of those that do worst, and their rate."""
    values: dict[str, dict[str, float]] = {}
    for label, part in parts.items():
        measures = {"EER": part.eer}
        for errors, suffix in ((part.at_threshold, ""), (part.by_match_column, " by match column")):
            if errors:
                measures |= {f"FNMR{suffix}": errors.fnmr, f"FMR{suffix}": errors.fmr}
        for measure, rate in measures.items():
            if rate:
                values.setdefault(measure, {})[label] = rate.value
    return {
        measure: {label: rate for label, rate in rates.items() if rate == max(rates.values())}
        for measure, rates in values.items()
        if len(set(rates.values())) > 1
    }


def _worst_in_words(parts: dict[str, Part]) -> Iterator[str]:
    """At the shared threshold, or by EER if the data supports none."""
    worst = _worst(parts)
    has_threshold = any(part.at_threshold for part in parts.values())
    for measure in ("FNMR", "FMR") if has_threshold else ("EER",):
        if measure in worst:
            (label, rate), *tied = worst[measure].items()
            others = f" and {len(tied)} more" if tied else ""
            yield f"{label or '(blank)'}{others} ({measure} {_percent(rate)}%)"


def _side_by_side(
    systems: Iterable[dict[str, dict[str, Part]]],
) -> dict[str, dict[str, dict[int, Part]]]:
    """Regroup each system's breakdowns by column, then value, then the system's position."""
    tables: dict[str, dict[str, dict[int, Part]]] = {}
    for index, breakdowns in enumerate(systems):
        for column, parts in breakdowns.items():
            for label in sorted(parts, key=_natural_order):
                tables.setdefault(column, {}).setdefault(label, {})[index] = parts[label]
    return tables


def _natural_order(label: str) -> list[str | float]:
    """A sort key that puts -90 before -15, and `subset2` before `subset10`."""
    pieces = re.split(r"(^-?\d+(?:\.\d+)?|\d+)", label.casefold())
    return [float(piece) if index % 2 else piece for index, piece in enumerate(pieces)]

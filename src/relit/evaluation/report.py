"""A report on one or more score files, as JSON and as one self-contained HTML page."""

import json
import re
from collections.abc import Iterable, Sequence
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


@dataclass(frozen=True)
class Report:
    """Several systems side by side. Conditions and groups are compared at `fmr`."""

    fmr: float
    systems: list[Summary]

    def to_json(self) -> str:
        """Return every figure and curve on one line."""
        return json.dumps(asdict(self), allow_nan=False)

    def to_text(self) -> str:
        """Return the main figures, a line for each system, and any cautions."""
        notes = [f"{system.name}: {note}" for system in self.systems for note in system.notes]
        return "\n".join([*map(self._headline, self.systems), *notes])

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
) -> Report:
    """Summarise each score file as one system, and write the page to `output` if it is given.

    `groups` is a CSV of `subject` and any columns to break the rates down by. `by` names such
    columns of the probe list; `condition` always is one.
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
    return report


def _percent(rate: float) -> str:
    """Format in percent, with enough digits that no rate is rounded to 0 or to 100."""
    gap = 100 * min(rate, 1 - rate)
    decimals = max(1, 1 - int(np.floor(np.log10(gap)))) if gap > 1e-9 else 0
    return f"{100 * rate:.{decimals}f}"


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

"""A report's charts: inside the page, which carries the legend, or as files of their own."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np
from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from relit.evaluation.curves import Curve
from relit.evaluation.summary import Summary

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
DASHES = {"solid": "-", "dashed": "--", "dotted": ":"}
_INK, _GRID = "#475467", "#e4e7ec"
_LEGEND_LETTERS = 40
_DET_TICKS = (1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95)
_PERCENT = FuncFormatter(lambda rate, _: np.format_float_positional(100 * rate, 6, trim="-"))


def line_style(system: int) -> tuple[str, str]:
    """Return the colour and the CSS name of the dashes of the system at this position."""
    return COLOURS[system % len(COLOURS)], list(DASHES)[system // len(COLOURS) % len(DASHES)]


def det(systems: Sequence[Summary]) -> Axes:
    """Draw FNMR against FMR on normal deviate axes."""
    axes = _axes("False match rate (%)", "False non-match rate (%)")
    curves = [system.curves.verification for system in systems]
    fewest_misses = 0.5 / max(10, *(system.overall.genuine_pairs for system in systems))
    most_misses = max(0.15, *(max(curve.misses, default=0) for curve in curves))
    probit = (lambda rate: ndtri(np.clip(rate, 1e-12, 1 - 1e-12)), ndtr)
    axes.set_xscale("function", functions=probit)
    axes.set_yscale("function", functions=probit)
    left = min(_lowest_false_alarms(curves), 0.01)
    # The lowest ticks crowd each other, so a wide axis keeps every other one.
    axes.set_xticks([*_DET_TICKS[: 5 : 1 if left > 1e-5 else 2], *_DET_TICKS[5:]])
    axes.set_yticks(_DET_TICKS)
    axes.set(xlim=(left, 0.5), ylim=(fewest_misses, min(most_misses * 1.4, 0.995)))
    axes.xaxis.set_major_formatter(_PERCENT)
    axes.yaxis.set_major_formatter(_PERCENT)
    for index, curve in enumerate(curves):
        _line(axes, index, curve.false_alarms, np.maximum(curve.misses, fewest_misses))
    return axes


def roc(systems: Sequence[Summary]) -> Axes:
    """Draw the true match rate against FMR."""
    curves = [system.curves.verification for system in systems]
    return _hits(curves, "False match rate (%)", "True match rate (%)")


def open_set(systems: Sequence[Summary]) -> Axes:
    """Draw the share of enrolled people who are named against the share of strangers who are."""
    curves = [system.curves.open_set for system in systems]
    return _hits(
        curves, "Strangers given a name, FPIR (%)", "Enrolled people named, 100 - FNIR (%)"
    )


def cmc(systems: Sequence[Summary]) -> Axes:
    """Draw the share of probes whose person is within each rank."""
    axes = _axes("Rank", "Identification rate (%)")
    last = max(max(system.curves.cmc) for system in systems)
    for index, system in enumerate(systems):
        found = list(system.curves.cmc.values())
        _line(axes, index, [*system.curves.cmc, last], [*found, found[-1]])
    _log_x(axes, FuncFormatter(lambda rank, _: f"{rank:,.0f}"))
    if last <= 200:
        axes.set_xticks([1, 2, 5, 10, 20, 50, 100, 200])
    axes.set_xlim(1, last)
    return _up_to_all(axes)


def histogram(system: Summary, index: int) -> Axes:
    """Draw one system's impostor scores in grey, its genuine scores in colour and its threshold."""
    axes = _axes("Score", "Share of pairs (%)", height=2.4)
    shares = system.curves.histogram
    axes.stairs(shares.impostor, shares.edges, fill=True, color="#98a2b3", alpha=0.7)
    axes.stairs(shares.genuine, shares.edges, fill=True, color=line_style(index)[0], alpha=0.7)
    if system.threshold is not None:
        axes.axvline(system.threshold, color=_INK, linestyle="--", linewidth=1)
    return axes


def inline(axes: Axes) -> str:
    """A chart as an element of a page."""
    return "<svg" + _saved(axes, "svg").decode().partition("<svg")[2]


def files(systems: Sequence[Summary]) -> Iterator[tuple[str, bytes]]:
    """The name and content of each chart as SVG and as PDF, with its own legend."""
    names = [textwrap.fill(system.name, _LEGEND_LETTERS) for system in systems]
    charts = {}
    for name, draw in {"det": det, "roc": roc, "cmc": cmc, "open-set": open_set}.items():
        axes = charts[name] = draw(systems)
        _legend(axes, axes.lines, names)
    for index, system in enumerate(systems):
        axes = charts[f"scores-{index + 1}"] = histogram(system, index)
        marks = [*axes.patches, *axes.lines]
        _legend(axes, marks, ["Impostor", "Genuine", "Threshold"][: len(marks)])
        axes.set_title(names[index], fontsize=10, parse_math=False)
    for name, axes in charts.items():
        for kind in ("svg", "pdf"):
            yield f"{name}.{kind}", _saved(axes, kind)


def _legend(axes: Axes, marks: Sequence[Artist], labels: list[str]) -> None:
    """The labels are set afterwards, or Matplotlib would read their $ and _ as commands."""
    legend = axes.legend(marks, ["-"] * len(labels), fontsize=9, edgecolor=_GRID)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)


def _hits(curves: Sequence[Curve], x_label: str, y_label: str) -> Axes:
    axes = _axes(x_label, y_label)
    axes.set_xlim(min(_lowest_false_alarms(curves), 0.1), 1)
    _log_x(axes, _PERCENT)
    for index, curve in enumerate(curves):
        _line(axes, index, curve.false_alarms, 1 - np.array(curve.misses))
    return _up_to_all(axes)


def _lowest_false_alarms(curves: Sequence[Curve]) -> float:
    return min(min(curve.false_alarms, default=1) for curve in curves)


def _axes(x_label: str, y_label: str, *, height: float = 3.6) -> Axes:
    axes = Figure((5.4, height), layout="constrained").subplots()
    axes.set_xlabel(x_label, color=_INK)
    axes.set_ylabel(y_label, color=_INK)
    axes.yaxis.set_major_formatter(_PERCENT)
    axes.tick_params(length=0, labelcolor=_INK, labelsize=9)
    axes.grid(color=_GRID)
    axes.set_axisbelow(True)
    axes.spines[:].set_visible(False)
    return axes


def _log_x(axes: Axes, formatter: FuncFormatter) -> None:
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(formatter)
    axes.xaxis.set_minor_locator(NullLocator())


def _up_to_all(axes: Axes) -> Axes:
    bottom = float(np.clip(axes.get_ylim()[0], 0, 0.95))
    axes.set_ylim(bottom - 0.02 * (1 - bottom), 1 + 0.02 * (1 - bottom))
    return axes


def _line(axes: Axes, system: int, x: ArrayLike, y: ArrayLike) -> None:
    colour, dashes = line_style(system)
    axes.plot(x, y, color=colour, linestyle=DASHES[dashes], linewidth=1.8, drawstyle="steps-post")


def _saved(axes: Axes, kind: str) -> bytes:
    """With a fixed salt and no date, the same scores give the same bytes. Text stays text."""
    file = io.BytesIO()
    unset = ("Creator", "Date", "Format", "Type") if kind == "svg" else ("CreationDate",)
    with (
        rc_context({"svg.fonttype": "none", "svg.hashsalt": "relit", "pdf.fonttype": 42}),
        warnings.catch_warnings(),
    ):
        # An SVG's viewer draws the letters that Matplotlib's font lacks.
        warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
        cast(Figure, axes.figure).savefig(file, format=kind, metadata=dict.fromkeys(unset))
    return file.getvalue()

"""The small plots that a benchmark's figures are made of, and their layout for a file and for the page."""

import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from mlcc.console import printable
from mlcc.files import atomic_path
from mlcc.metrics.bins import Reliability
from mlcc.report.drawing import ACCENT, HALF_WIDTH, INK, MUTED, OVER, TEXT, drawn, reliability_curve, styled
from mlcc.report.names import distinct_short_names
from mlcc.report.page import Panel
from mlcc.report.svg import save_figure
from mlcc.report.thumbnails import thumbnail

FIGURE_FORMATS = ("png", "pdf", "svg")
_LINE_HEIGHT = 0.15  # in inches, of a bar or a line of text
_LINES_BETWEEN_GROUPS = 1.4  # a label's name, and a gap
_MAX_PLOTS_ACROSS = 6
_CHARACTERS_PER_INCH = 14

Plot = tuple[str, Callable[..., None]]  # a heading, and what draws on `ax`


@dataclass(frozen=True)
class Sheet:
    """Small plots in rows: one picture for a file, and panels for a page, which lays them out anew."""

    title: str
    caption: str
    rows: list[list[Plot]]
    height: float = 1.8  # of each plot, in inches

    @property
    def across(self) -> int:
        """The number of plots side by side. A long row is broken into even parts."""
        longest = max(map(len, self.rows))
        return math.ceil(longest / math.ceil(longest / _MAX_PLOTS_ACROSS))

    def as_figure(self, *, captioned: bool) -> Figure:
        across = self.across
        rows = [row[at : at + across] for row in self.rows for at in range(0, len(row), across)]
        width, plots_height = (HALF_WIDTH + 0.2) * across, (self.height + 0.3) * len(rows)
        caption = caption_lines(self.title, self.caption, width) if captioned else []
        figure = Figure((width, plots_height + _LINE_HEIGHT * len(caption)), layout="constrained")
        if caption:
            figure.supxlabel("\n".join(caption), fontsize=TEXT, parse_math=False)
        # In subfigures, one plot's long names take no room from its neighbours.
        places = figure.subfigures(len(rows), across, squeeze=False)
        for row, row_places in zip(rows, places, strict=True):
            for (heading, plot), place in zip(row, row_places, strict=False):
                plot(ax=place.add_subplot())
                place.suptitle(heading, fontsize=TEXT, fontweight="bold", parse_math=False)
        return figure

    def as_panels(self) -> list[Panel]:
        return [
            Panel(
                drawn(plot, width=HALF_WIDTH, height=self.height),
                f"{self.title}: {heading}",
                heading,
                starts_row=at == 0,
            )
            for row in self.rows
            for at, (heading, plot) in enumerate(row)
        ]


def caption_lines(title: str, caption: str, inches: float) -> list[str]:
    return textwrap.wrap(printable(f"{title}. {caption}"), int(_CHARACTERS_PER_INCH * inches))


def save(figure: Figure, path: Path) -> None:
    # Publishers refuse the Type 3 fonts that matplotlib puts into a PDF by default.
    with atomic_path(path, "picture", durable=False) as partial, rc_context({"pdf.fonttype": 42}):
        save_figure(figure, partial, format=path.suffix[1:], dpi=150)


def reliability_diagram(bins: Reliability, ece: float, *, ax: Axes) -> None:
    reliability_curve(bins, ax=styled(ax), ticks=3)
    ax.set_xlabel("score", size=TEXT, color=MUTED, labelpad=1)
    ax.set_ylabel("share true", size=TEXT, color=MUTED, labelpad=1)
    ax.set_title(f"ECE {1000 * ece:.1f}", size=TEXT, color=INK, pad=3)


def photo(path: Path, true_labels: Sequence[str], *, ax: Axes) -> None:
    ax.imshow(thumbnail(path))
    ax.set_anchor("N")
    ax.set_axis_off()
    _write(_true_labels(true_labels), -0.04, ax)


def words(text: str, true_labels: Sequence[str], *, ax: Axes) -> None:
    lines = textwrap.fill(printable(" ".join(text.split())), 24, max_lines=7, placeholder="…")
    ax.set_axis_off()
    _write(f"{lines}\n\n{_true_labels(true_labels)}", 1, ax)


def _true_labels(labels: Sequence[str]) -> str:
    names = ", ".join(distinct_short_names(labels, 20)) or "none"
    return textwrap.fill(f"True: {names}", 24, max_lines=3, placeholder=" …")


def _write(text: str, top: float, ax: Axes) -> None:
    ax.text(0, top, text, transform=ax.transAxes, size=TEXT, color=INK, va="top", parse_math=False)


def bars_height(labels: int, bars: int) -> float:
    """In inches, of `grouped_bars` with so many bars for each label."""
    return _LINE_HEIGHT * labels * (bars + _LINES_BETWEEN_GROUPS)


def grouped_bars(
    labels: Sequence[str],
    true: Sequence[bool],
    values: Mapping[str, np.ndarray],
    longest: float = 1.0,
    digits: int = 2,
    *,
    ax: Axes,
) -> None:
    """Under each label's name, a bar for each key of `values`. `longest` is the value of a full bar."""
    names, lines = distinct_short_names(list(values), 9), len(values) + _LINES_BETWEEN_GROUPS
    left = -0.16 * max(map(len, names)) - 0.05  # room for the bars' names
    tops = lines * np.arange(len(labels))
    # The texts lie inside the axes, and measuring them for the layout would double the time.
    write = partial(ax.text, size=TEXT, color=INK, va="center", parse_math=False, in_layout=False)
    for at, (label, is_true) in enumerate(zip(distinct_short_names(labels, 20), true, strict=True)):
        write(left, tops[at], label, weight="bold" if is_true else "normal")
        for line, (name, bar_values) in enumerate(zip(names, values.values(), strict=True), 1):
            write(-0.05, tops[at] + line, name, color=MUTED, ha="right")
            write(bar_values[at] / longest + 0.04, tops[at] + line, f"{bar_values[at]:.{digits}f}")
    for line, bar_values in enumerate(values.values(), 1):
        ax.barh(
            tops + line, bar_values / longest, height=0.75, color=[ACCENT if each else OVER for each in true]
        )
    ax.set(xlim=(left, 1.1 + 0.22 * digits), ylim=(max(len(labels), 1) * lines - 0.6, -0.6))
    ax.set_axis_off()


def heat_map(
    shares: np.ndarray, rows: Sequence[str], columns: Sequence[str], largest: float, *, ax: Axes
) -> None:
    """With each share written in its place, in percent. NaN is left empty."""
    colours = LinearSegmentedColormap.from_list("shares", [(ACCENT, 0.04), (ACCENT, 0.6)])
    styled(ax).grid(False)
    ax.pcolor(np.ma.masked_invalid(shares), cmap=colours, linewidth=0, vmin=0, vmax=largest)
    for (row, column), share in np.ndenumerate(shares):
        text = "" if np.isnan(share) else f"{100 * share:.0f}"
        ax.text(column + 0.5, row + 0.5, text, size=TEXT, color=INK, ha="center", va="center")
    ax.set_yticks(np.arange(len(rows)) + 0.5, distinct_short_names(rows, 14), parse_math=False, color=INK)
    ax.set_xticks(
        np.arange(len(columns)) + 0.5, distinct_short_names(columns, 13), parse_math=False, color=INK
    )
    ax.tick_params("x", labelrotation=90)
    for name in ax.get_xticklabels():
        name.set_fontweight("bold")
    ax.invert_yaxis()

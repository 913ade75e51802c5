"""An evaluation's plots as files, for a paper or a slide."""

import re
import textwrap
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlcc.console import progress
from mlcc.data.outputs import check_output
from mlcc.errors import check_choice
from mlcc.files import atomic_path
from mlcc.metrics.evaluation import Evaluation
from mlcc.report import plots
from mlcc.report.clinical_plots import plot_calibration_curve, plot_decision_curve
from mlcc.report.drawing import INK, TEXT, drawn
from mlcc.report.names import one_line, slice_title
from mlcc.report.svg import save_figure
from mlcc.support import Need, require

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("svg", "pdf", "png")
# Text stays text that can be edited, in the kind of font that journals accept.
_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "mlcc", "pdf.fonttype": 42}
_LONGEST_STEM, _TITLE_WIDTH = 50, 45
# Patterns for the bands of a number, as in 40<=age<60.
_IN_WORDS = {r"(\S+)<=([^<]+)<": r"\2-\1-to-", ">=": "-from-", "<": "-under-"}


def save_plots(evaluation: Evaluation, folder: Path, format: str, *, overwrite: bool) -> list[Path]:
    from matplotlib import rc_context

    check_choice("format of plots", format, FORMATS)
    require(evaluation.kind, "--plots", Need.WHOLE_ROWS)
    parts = {folder: ("", evaluation)}
    for stem, (name, part) in zip(_file_stems(evaluation.slices), evaluation.slices.items(), strict=True):
        parts[folder / stem] = f" ({slice_title(name)})", part
    files = {
        place / f"{stem}.{format}": draw
        for place, (within, part) in parts.items()
        for stem, draw in _plots(part, within)
    }
    for path in files:
        check_output(path, "picture", overwrite=overwrite)
    with progress("Drawing plots", len(files)) as advance, rc_context(_STYLE):
        for path, draw in files.items():
            with atomic_path(path, "picture", durable=False) as partial_path:
                save_figure(draw(), partial_path, format=format, dpi=300)
            advance(1)
    return list(files)


def _plots(evaluation: Evaluation, within: str) -> Iterator[tuple[str, Callable[[], "Figure"]]]:
    """Each plot's name, and what draws it. `within` names the slice, for a title."""
    yield "reliability", partial(drawn, plots.plot_reliability, evaluation.reliability)
    yield "reliability-tails", partial(drawn, plots.plot_reliability, evaluation.tail_reliability, tails=True)
    if not evaluation.kind.has(Need.EVERY_SCORE):
        return
    if len(evaluation.labels) > 1:
        yield "claims", partial(drawn, plots.plot_claims, evaluation)
        yield "rarity", partial(drawn, plots.plot_rarity, evaluation)
    for position, stem in enumerate(_file_stems(evaluation.labels)):
        title = evaluation.labels[position] + within
        yield (
            f"calibration-{stem}",
            partial(_titled, plot_calibration_curve, evaluation.calibration_curve, position, title),
        )
        yield (
            f"decision-{stem}",
            partial(_titled, plot_decision_curve, evaluation.decision_curve, position, title),
        )


def _titled(plot: Callable, curve_of: Callable[[int], object], label: int, title: str) -> "Figure":
    figure = drawn(plot, curve_of(label))
    wrapped = textwrap.fill(one_line(title), _TITLE_WIDTH)
    figure.axes[0].set_title(wrapped, loc="left", color=INK, size=TEXT + 2, parse_math=False)
    return figure


def _file_stems(names: Iterable[str]) -> list[str]:
    """Turn names into file names that are safe on any system, and distinct even where case is ignored."""
    stems: dict[str, str] = {}
    for name in names:
        for sign, word in _IN_WORDS.items():
            name = re.sub(sign, word, name)
        stem = base = re.sub(r"[^\w.]+", "-", name)[:_LONGEST_STEM].strip("-.") or "unnamed"
        copy = 1
        while stem.casefold() in stems:
            copy += 1
            stem = f"{base}-{copy}"
        stems[stem.casefold()] = stem
    return list(stems.values())

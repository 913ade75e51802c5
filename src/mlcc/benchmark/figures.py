"""The paper's Figures 1 to 5, from each method's first seed and before the calibrator."""

from functools import partial
from pathlib import PurePosixPath

import numpy as np
import torch

from mlcc.benchmark import plots
from mlcc.benchmark.cells import StoredCell
from mlcc.benchmark.examples import Example, Subjects, most_confusing_rows
from mlcc.benchmark.plots import Plot, Sheet
from mlcc.benchmark.tables import model_title
from mlcc.console import note
from mlcc.report.names import distinct_short_names, shortened
from mlcc.training.devices import Devices
from mlcc.training.folder import RunFolder
from mlcc.training.labelled import LabelledSet
from mlcc.training.predictor import Predictor, probabilities

Runs = dict[str, dict[str, StoredCell]]  # by model, then by method
RowScores = dict[str, dict[str, np.ndarray]]  # likewise, one row's score for each label

_PAPERS_METHODS = ("nll", "ls", "dclr")
_LABELS_SHOWN, _TRUE_LABELS_SHOWN, _RELATED_LABELS_SHOWN = 5, 3, 8
_AXES_CAPTION = (
    "The share that is true against the raw score of the first seed, with a 95% band. ECE is × 1,000."
)
_BARS_CAPTION = (
    "Raw scores of the first seed. True labels are bold; the others are the absent ones that score highest."
)


def paper_figures(runs: Runs, subjects: Subjects, devices: Devices) -> dict[str, Sheet]:
    """Return each figure that these runs allow, keyed by the name of its file."""
    compared = {model: _three_methods(by_method) for model, by_method in runs.items()}
    cells = [each for by_method in compared.values() for each in by_method.values()]
    test = cells[0].split.test
    if subjects.examples:
        examples = in_figure_1 = in_figure_5 = subjects.examples
        caption = f"{_BARS_CAPTION} The {test.noun}s are those named with --example."
    else:
        mean_scores = np.asarray(sum(each.scores() for each in cells)) / len(cells)
        examples = most_confusing_rows(test, mean_scores, 6)
        in_figure_1, in_figure_5 = examples[:2], examples[2:] or examples
        caption = (
            f"{_BARS_CAPTION} These test {test.noun}s are among those that confuse the runs most, on average."
        )
    scores = _scores(compared, examples, devices)

    sheets = {}
    if models := [model for model, by_method in runs.items() if {"nll", "dclr"} <= by_method.keys()]:
        pairs = {
            row: {model: {name: scores[row][model][name] for name in ("nll", "dclr")} for model in models}
            for row, _ in in_figure_1
        }
        sheets["confusions"] = _score_sheet("Figure 1. Scores without and with DCLR", caption, pairs)
    if correlations := _correlations(runs, in_figure_1, devices):
        sheets["correlations"] = correlations
    sheets["reliability"] = _reliability(runs)
    first_model = next(iter(compared))
    sheets["labels"] = _label_reliability(first_model, compared[first_model], subjects.labels)
    sheets["examples"] = _score_sheet(
        f"Figure 5. Scores of single {test.noun}s", caption, {row: scores[row] for row, _ in in_figure_5}
    )
    return sheets


def _three_methods(by_method: dict[str, StoredCell]) -> dict[str, StoredCell]:
    """Pick the methods of the paper's figures. The table's first methods stand in for any that it lacks."""
    preferred = [name for name in _PAPERS_METHODS if name in by_method]
    others = [name for name in by_method if name not in preferred]
    return {name: by_method[name] for name in [*preferred, *others][:3]}


def _reliability(runs: Runs) -> Sheet:
    rows: list[list[Plot]] = []
    for model, by_method in runs.items():
        results = {method: each.evaluation() for method, each in by_method.items()}
        rows.append(
            [
                (
                    f"{model_title(model)}, {method}",
                    partial(plots.reliability_diagram, each.reliability, each.ece),
                )
                for method, each in results.items()
            ]
        )
    return Sheet(
        "Figure 3. Reliability by model and method",
        f"{_AXES_CAPTION} Below the diagonal is overconfident.",
        rows,
    )


def _label_reliability(model: str, by_method: dict[str, StoredCell], named: list[str]) -> Sheet:
    test = next(iter(by_method.values())).split.test
    commonest = np.argsort(-(test.y == 1).sum(axis=0), kind="stable")[:_LABELS_SHOWN]
    labels = named or [test.labels[at] for at in commonest]
    rows: list[list[Plot]] = []
    for method, each in by_method.items():
        result = each.evaluation()
        rows.append(
            [
                (
                    f"{short}, {method}",
                    partial(
                        plots.reliability_diagram,
                        result.label_reliability(label),
                        result.label_results[label]["ece"] or 0.0,
                    ),
                )
                for label, short in zip(labels, distinct_short_names(labels, 16), strict=True)
            ]
        )
    which = "the labels named with --label" if named else "the commonest labels"
    caption = (
        f"{model_title(model)}, on {which}. {_AXES_CAPTION} One label has far fewer entries than all "
        "together, so chance alone gives a larger ECE."
    )
    return Sheet("Figure 4. Reliability of single labels", caption, rows)


def _scores(runs: Runs, examples: list[Example], devices: Devices) -> dict[LabelledSet, RowScores]:
    """Return each example's scores. Test rows have stored ones, and for other rows each model has to run."""
    scores: dict[LabelledSet, RowScores] = {row: {model: {} for model in runs} for row, _ in examples}
    others = [row for row, test_row in examples if test_row is None]
    for model, by_method in runs.items():
        for method, each in by_method.items():
            stored = each.scores()
            for row, test_row in examples:
                if test_row is not None:
                    scores[row][model][method] = stored[test_row].copy()  # a view would keep all the rows
            if others:
                predictor = Predictor(each.run, device=devices.device)
                for row in others:
                    scores[row][model][method] = probabilities(predictor.logits(row, devices))[0]
    return scores


def _score_sheet(title: str, caption: str, scores: dict[LabelledSet, RowScores]) -> Sheet:
    methods = max(len(by_method) for of_row in scores.values() for by_method in of_row.values())
    rows = [_score_plots(row, of_row) for row, of_row in scores.items()]
    return Sheet(title, caption, rows, plots.bars_height(_LABELS_SHOWN, max(methods, 2)))


def _score_plots(row: LabelledSet, scores: RowScores) -> list[Plot]:
    """The input, and then each model's scores for the same few labels."""
    mean = np.mean([each for by_method in scores.values() for each in by_method.values()], axis=0)
    y, order = row.y[0], np.argsort(-mean, kind="stable")
    shown = [*order[y[order] == 1][:_TRUE_LABELS_SHOWN], *order[y[order] == 0]][:_LABELS_SHOWN]
    bars = partial(plots.grouped_bars, [row.labels[at] for at in shown], y[shown] == 1)
    return [_input_plot(row)] + [
        (model_title(model), partial(bars, {method: each[shown] for method, each in by_method.items()}))
        for model, by_method in scores.items()
    ]


def _input_plot(row: LabelledSet) -> Plot:
    source, true_labels = row.sources[0], [row.labels[at] for at in np.flatnonzero(row.y[0] == 1)]
    name = (row.table.ids or [""])[0]
    if row.kind == "images":
        return shortened(PurePosixPath(name).stem, 20), partial(plots.photo, source, true_labels)
    text = source if row.kind == "texts" else f"A vector of width {len(source):,}"
    return shortened(name, 20), partial(plots.words, text, true_labels)


def _correlations(runs: Runs, examples: list[Example], devices: Devices) -> Sheet | None:
    """Draw Figure 2 from the run that learned the correlations: a student's teacher, or the DCLR run."""
    cells = [
        each for by_method in runs.values() for each in by_method.values() if each.untuned["method"] == "dclr"
    ]
    rows = [example.row for example in examples if (example.row.y == 1).any()]
    if not cells or not rows:
        return None
    chosen = next((each for each in cells if each.cell.method == "dclr"), cells[0])
    teacher = chosen.teacher or chosen
    if not RunFolder(teacher.run).finished:
        note(f"Figure 2 is left out, as {teacher.run} no longer has its weights.")
        return None
    predictor = Predictor(teacher.run, device=devices.device)
    caption = (
        f"From the run {teacher.cell}. Each true label, in bold, gives α of its target away. The "
        "correlations say what percentage of that goes to each other label, by the likeness of its features "
        f"to those of recent {rows[0].noun}s (instance) or to the prototypes. An absent label’s soft target "
        "adds up what it gets from all the true ones, and what goes to a true label is dropped. Only the "
        "largest are shown, and four true labels at most."
    )
    plots_of_rows = [_correlation_plots(predictor, row, devices) for row in rows]
    return Sheet("Figure 2. Correlations, and the soft targets that follow", caption, plots_of_rows, 2.7)


def _correlation_plots(predictor: Predictor, row: LabelledSet, devices: Devices) -> list[Plot]:
    levels = _levels(predictor, row, devices)
    y, labels = row.y[0], np.array(row.labels)
    true = np.flatnonzero(y == 1)[:4]
    received = sum(shares[true].sum(axis=0) for shares, _ in levels.values())
    related = np.argsort(-np.asarray(received), kind="stable")[:_RELATED_LABELS_SHOWN]
    # A label has no correlation with itself.
    maps = {
        name: np.where(related[:, None] == true, np.nan, shares[np.ix_(true, related)].T)
        for name, (shares, _) in levels.items()
    }
    largest = float(np.nanmax([np.nanmax(each, initial=0.01) for each in maps.values()]))
    heat_maps: list[Plot] = [
        (
            f"{name.capitalize()} level, %",
            partial(plots.heat_map, each, [*labels[related]], [*labels[true]], largest),
        )
        for name, each in maps.items()
    ]
    targets = {name: level_targets for name, (_, level_targets) in levels.items()}
    order = np.argsort(-np.mean(list(targets.values()), axis=0), kind="stable")
    absent = order[y[order] == 0][:_LABELS_SHOWN]
    values = {name: each[absent] for name, each in targets.items()}
    longest = max(each.max(initial=1e-3) for each in values.values())
    bars = partial(plots.grouped_bars, [*labels[absent]], [False] * len(absent), values, longest, 4)
    return [_input_plot(row), *heat_maps, ("Soft targets", bars)]


def _levels(
    predictor: Predictor, row: LabelledSet, devices: Devices
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """By level, one row's correlations (C × C) and soft targets (C)."""
    task = predictor.task
    assert task.dclr is not None
    features = predictor.loader(row, devices).apply(
        lambda batch: task.model(batch.inputs).features, row, "Figure 2"
    )
    y, on_device = (torch.from_numpy(each).to(devices.device) for each in (row.y, features))
    return {
        name: (shares[0].cpu().numpy(), targets[0].cpu().numpy())
        for name, (shares, targets) in task.dclr.explain_targets(y, on_device).items()
    }

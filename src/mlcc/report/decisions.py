"""The tables and sentences about a calibrator's decisions on held-out rows."""

from collections.abc import Sequence

import numpy as np

from mlcc.calibration.cross_validation import CrossValidation
from mlcc.calibration.fitted import Calibration
from mlcc.calibration.measured import Decided, Rate, rate_values
from mlcc.data.array_types import Indices
from mlcc.data.names import counted
from mlcc.metrics.arithmetic import defined_mean, ratio
from mlcc.report import thresholds
from mlcc.report.goals import NOT_PROMISED, promise_text, rates_to_show, reason_sentence
from mlcc.report.label_table import LabelRow, LabelTable, count, from_text
from mlcc.report.names import Labels, joined, mention, named, slice_title
from mlcc.report.numbers import UNDEFINED, percent
from mlcc.report.tables import Rows


def lead_sentences(assessment: CrossValidation) -> list[str]:
    """What matters more than whether the curve helps: the work left to people, or a promise not given."""
    calibration, sentences = assessment.calibration, []
    if calibration.refers:
        sentences.append(describe_referred(*assessment.decided.referred))
        if lacking := [calibration.labels[label] for label in np.flatnonzero(calibration.undecided)]:
            sentences.append(f"That includes every entry of {named(lacking, 3)}, for want of a threshold.")
    if calibration.not_promised:
        kept, asked = promises_kept(calibration)
        unit = (
            counted(asked, "label") if calibration.slicing is None else f"{asked:,} pairs of label and slice"
        )
        if asked < len(calibration.labels) * len(calibration.fitted_thresholds):
            unit += " whose goal is a guarantee"
        promise = "whole promise" if calibration.refers else "promise"
        sentences.append(f"The rows support the {promise} for {kept:,} of {unit}.")
    return sentences


def describe_referred(entries: float, rows: float) -> str:
    return f"People must look at {percent(entries, 1)} of the entries, in {percent(rows)} of the rows."


def promises_kept(calibration: Calibration) -> tuple[int, int]:
    """How many labels, counted once for each slice, have their whole guarantee, and how many ask for one."""
    slices = [calibration.for_slice(name) for name in calibration.by_slice] or [calibration]
    kept = sum(int(each.fully_promised.sum()) for each in slices)
    return kept, int(calibration.asks_guarantee.sum()) * len(slices)


def describe_rates(calibration: Calibration, rates: dict[str, Rate], labels: Indices) -> str:
    """Describe the held-out rates of the labels with their promise, or if none has it, with a threshold."""
    is_mean = calibration.has_every_score  # top-k scores have too many rare labels for a mean
    labels = labels[(~calibration.undecided & (rates["referred"].value != 1))[labels]]
    which = " with a threshold" if calibration.undecided.any() else ""
    if 0 < len(promised := labels[~calibration.lacks_promise[labels]]) < len(labels):
        labels, which = promised, " with the promise"
    if is_mean:
        labels = labels[rates["recall"].trials[labels] > 0]
    if not rates["recall"].trials[labels].any():
        return ""
    over = f"{'as a mean over' if is_mean else 'over'} {counted(len(labels), 'label')}{which}"
    if is_mean:  # a label with no yes counts as 0, as in macro precision
        found = {name: np.nan_to_num(rate.value[labels]).mean() for name, rate in rates.items()}
    else:
        found = {
            name: ratio(rate.hits[labels].sum(), rate.trials[labels].sum()) for name, rate in rates.items()
        }
    figures = ", ".join(f"{name} {percent(float(found[name]))}" for name in rates_to_show(calibration))
    sentence = f"Measured on held-out rows, {over}: {figures}."
    if is_mean and calibration.slicing is not None and len(labels) > 1:  # the table then shows no label
        sentence += f" {_describe_lowest(calibration, rates, labels)}"
    return sentence


def _describe_lowest(calibration: Calibration, rates: dict[str, Rate], labels: Indices) -> str:
    lowest = []
    for name in rates_to_show(calibration):
        values = np.nan_to_num(rates[name].value[labels])
        label = calibration.labels[labels[values.argmin()]]
        lowest.append(f"a {name} of {percent(float(values.min()))} for {mention(label)}")
    return f"The lowest are {joined(lowest)}."


def label_table(decided: Decided, labels: Indices, *, in_full: bool) -> Rows:
    """Tabulate the labels of a calibration with no slices. `in_full` gives the thresholds unrounded."""
    calibration, chosen = decided.calibration, labels.tolist()
    columns: dict[str, Sequence[str]] = {"Label": [Labels(calibration.labels[label]) for label in chosen]}
    columns["Positives"] = [f"{each:,}" for each in decided.scored.positives()[labels].tolist()]
    if (calibration.goal.own and calibration.goal.has_guarantee) or calibration.goal.fallback:
        columns["Promise"] = [promise_text(calibration, label) for label in chosen]
    columns |= thresholds.deciding_columns(calibration, chosen, None if in_full else decided.scored)
    rates = rate_values(decided.calibration, decided.rates, labels)
    for rate in rates_to_show(calibration):
        columns[rate.title()] = list(map(percent, rates[rate].tolist()))
    if calibration.refers:
        columns["To people"] = [percent(share, 1) for share in rates["referred"].tolist()]
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def slice_table(assessment: CrossValidation) -> Rows:
    """A row for each slice, with means over its labels that have a threshold."""
    calibration = assessment.calibration
    shown = rates_to_show(calibration)
    rows = [["Slice", "Rows", "Labels promised", *(f"Mean {rate}" for rate in shown)]]
    if calibration.refers:
        rows[0].append("To people")
    for name, decided in assessment.decided.slices.items():
        labels = np.flatnonzero(~decided.calibration.undecided)
        kept, asked = promises_kept(decided.calibration)
        rates = rate_values(decided.calibration, decided.rates, labels)
        rows.append(
            [
                slice_title(name),
                f"{len(decided.scored):,}",
                f"{kept:,} of {asked:,}" if asked else UNDEFINED,
                *(percent(float(defined_mean(rates[rate].astype(np.float64)))) for rate in shown),
            ]
        )
        if calibration.refers:
            rows[-1].append(percent(decided.referred[0], 1))
    return rows


def labels_over_slices(assessment: CrossValidation, labels: list[int]) -> LabelTable:
    """A page's table of labels, where the thresholds differ by slice."""
    calibration, positives = assessment.calibration, assessment.before.scored.positives()
    shown = rates_to_show(calibration)
    slices = [each.calibration for each in assessment.decided.slices.values()]
    rates = rate_values(calibration, assessment.decided.rates, np.array(labels))
    rows = []
    for at, label in enumerate(labels):
        kept = sum(bool(each.fully_promised[label]) for each in slices)
        verdict = f"in {kept} of {counted(len(slices), 'slice')}" if kept else NOT_PROMISED
        cells = [*(from_text(percent(rates[rate][at])) for rate in shown), count(int(positives[label]))]
        tone = "fine" if kept == len(slices) else "unsure"
        rows.append(
            LabelRow(calibration.labels[label], verdict, reason_sentence(calibration, label), cells, tone)
        )
    headings = [*(f"Measured {rate}" for rate in shown), "Positives"]
    return LabelTable("Promise", headings, rows, len(calibration.labels))

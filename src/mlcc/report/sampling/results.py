"""The report of estimates."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mlcc.console import printable
from mlcc.data.names import counted
from mlcc.data.scored import ScoredLabels
from mlcc.metrics.catalogue import METRICS
from mlcc.metrics.comparison import BETTER, WITHIN_NOISE, WORSE
from mlcc.metrics.profiles import cuts_among
from mlcc.report import label_table, sections, thresholds
from mlcc.report.answer import Answer
from mlcc.report.goals import describe_goal, reasons_for_none
from mlcc.report.label_table import Cell, LabelRow, LabelTable
from mlcc.report.names import label_url
from mlcc.report.numbers import UNDEFINED, number, percent, probability, span
from mlcc.report.page import Opening, Section
from mlcc.report.report import Report, more_labels
from mlcc.report.sampling import answer as wording
from mlcc.report.thumbnails import Thumbnails
from mlcc.sampling.fitting import SampleFit
from mlcc.sampling.result import Estimation

_LABELS_IN_BRIEF, _MISTAKES = 25, 5
_HEADLINES = {
    BETTER: "Calibrating helps.",
    WORSE: "Calibrating does not help here: it makes the scores worse.",
    WITHIN_NOISE: "These answers cannot show that calibrating helps.",
}


class EstimateReport:
    """An estimation in one of its three uses: for its counts, its verdicts, or a new calibrator."""

    def __init__(
        self, estimation: Estimation, *, verdicts: bool = False, fit: SampleFit | None = None
    ) -> None:
        self.estimation, self.verdicts, self.fit = estimation, verdicts, fit
        self.notes = wording.notes(estimation)
        if fit is not None:
            self.answer = _of_fit(fit)
        else:
            self.answer = (wording.of_verdicts if verdicts else wording.of_counts)(estimation)

    def brief(self) -> Report:
        table = self._table()
        heading = [table.verdict_heading] if table.verdict_heading else []
        rows = [
            [row.name, *([row.verdict] if heading else []), *(text for _, text in row.cells)]
            for row in table.rows[:_LABELS_IN_BRIEF]
        ]
        note = more_labels(len(table.rows) - _LABELS_IN_BRIEF)
        parts = [Section(table=[["Label", *heading, *table.headings], *rows], note=note)]
        if self.verdicts:
            parts.append(Section(table=self._metrics()))
        reasons = reasons_for_none(self.fit.calibration) if self.fit else []
        return Report(Opening(self.answer, notes=[*reasons, *self.notes]), parts)

    def full(self, command: str, images: str | Path | None) -> Report:
        estimation, table = self.estimation, self._table()
        scope = f"{counted(estimation.rows, 'row')}, {counted(len(estimation.labels), 'label')}"
        table = table._replace(
            verdict_heading=table.verdict_heading or "Basis", rows=table.rows[: label_table.MOST_TOP_K_LABELS]
        )
        about = "The figures are about all the scored rows, with their 95% intervals beside them."
        parts = [sections.labels("Every label", about, table)]
        if self.verdicts:
            parts.append(Section("The figures over all labels", table=self._metrics(), link="Figures"))
        views = _Views(estimation, [row.name for row in table.rows], images)
        return Report(Opening(self.answer, scope=scope, command=command, notes=self.notes), parts, views)

    def _table(self) -> LabelTable:
        estimation, rows = self.estimation, self.estimation.per_label
        names, drifted = list(rows), set(estimation.drifted)
        if not self.verdicts:
            names.sort(
                key=lambda name: (name not in drifted, rows[name]["predicted"] is None, -rows[name]["count"])
            )
        figures = {name: self._figures(rows[name]) for name in names}
        reasons: dict[str, str] = {}
        if self.fit is not None:
            calibration, place = self.fit.calibration, {name: at for at, name in enumerate(estimation.labels)}
            reasons, cuts = (
                calibration.no_threshold,
                thresholds.columns(calibration, [place[name] for name in names]),
            )
            for at, name in enumerate(names):
                figures[name] = {
                    key.capitalize(): label_table.from_text(texts[at]) for key, texts in cuts.items()
                } | figures[name]

        def status(name: str) -> tuple[str, str]:
            if self.verdicts:
                return rows[name]["verdict"].replace("positives", "answers"), ""
            if name in drifted or name in reasons:
                return ("drifted", "fault") if name in drifted else ("no threshold", "unsure")
            return ("expected", "unsure") if estimation.figures is None else ("from answers", "fine")

        heading = "Verdict" if self.verdicts else "Basis" * bool(drifted)
        found = [
            LabelRow(
                name, status(name)[0], reasons.get(name, ""), list(figures[name].values()), status(name)[1]
            )
            for name in names
        ]
        return LabelTable(heading, list(figures[names[0]]), found, len(names))

    def _figures(self, row: dict[str, Any]) -> dict[str, Cell]:
        def rate(name: str) -> Cell:
            ends = row.get(f"{name}_interval") if row[name] is not None else None
            return row[name], percent(row[name]) + (
                f" ({100 * ends[0]:.0f}–{100 * ends[1]:.0f})" if ends else ""
            )

        low, high = row["count_interval"]
        answers = {"Answers": label_table.count(row["answers"])} if "answers" in row else {}
        counts: dict[str, Cell] = {
            "Count": (row["count"], f"{'≥ ' * row.get('count_is_floor', False)}{row['count']:,.0f}"),
            "Its range": (high, f"{low:,.0f}–{high:,.0f}"),
        }
        if self.verdicts:
            return (
                {"Claims": label_table.share(row["claimed"]), "Delivers": rate("observed")}
                | counts
                | {"AP": label_table.figure(row["ap"], 2)}
                | answers
            )
        yes = {
            "Yes, about" if self.fit else "Yes": (None, UNDEFINED)
            if row["predicted"] is None
            else label_table.count(row["predicted"])
        }
        rates = {"Precision": rate("precision"), "Recall": rate("recall")}
        return (yes | rates if self.fit else counts | yes | rates) | answers

    def _metrics(self) -> list[list[str]]:
        estimation = self.estimation
        return [["Metric", "Estimate", "95% interval"]] + [
            [METRICS[name].title, number(value), span(*estimation.intervals[name])]
            for name, value in estimation.metrics.items()
            if not name.endswith(("precision", "recall"))
        ]


def _of_fit(fit: SampleFit) -> Answer:
    change, calibration = fit.change, fit.calibration
    asked, promised, not_promised = describe_goal(calibration)
    findings = [
        f"Fitted {calibration.curve_name} on {counted(fit.checked.answers, 'answer')} for "
        f"{counted(len(calibration.labels), 'label')}."
    ]
    if change is not None:
        findings[0] += (
            f" Weighted and cross-fitted, log loss changes by {number(change.value, signed=True)} "
            f"({span(change.low, change.high, signed=True)})."
        )
    findings += [f"Goal: {asked}", f"Promised: {promised}", f"Not promised: {not_promised}"]
    verdict = WITHIN_NOISE if change is None else change.verdict
    headline = _HEADLINES[verdict]
    if calibration.thresholds.cuts is None:
        given = len(calibration.labels) - len(calibration.no_threshold)
        headline = (
            f"The answers support the promise for {given:,} of {counted(len(calibration.labels), 'label')}."
        )
        findings.insert(0, _HEADLINES[verdict])
    more = "For the others, lower the target, or check more of their highest scores: mlcc sample --precision"
    more += " P --after QUESTIONS." if fit.checked.is_own else "."
    if verdict == WORSE and calibration.thresholds.cuts is not None:
        findings.insert(0, "Keep the scores as they are, or try again with more answers.")
    mood = "fault" if verdict == WORSE else "unsure" if calibration.no_threshold else "fine"
    return Answer(
        mood,
        headline,
        findings,
        more * (bool(calibration.no_threshold) and calibration.goal.name == "precision"),
    )


class _Views:
    """What the label table and its script ask of `label_views.Views`."""

    def __init__(self, estimation: Estimation, names: Sequence[str], images: str | Path | None) -> None:
        self._images, self._source = images, estimation.population.source
        self._figures, place = estimation.figures, {name: at for at, name in enumerate(estimation.labels)}
        self._labels, self._has_thresholds = (
            {name: place[name] for name in names},
            estimation.has_thresholds,
        )

    def sketch(self, name: str) -> tuple[str, str]:
        return (
            ("", "")
            if self._figures is None
            else label_table.sketch(self._figures.reliabilities[self._labels[name]])
        )

    def data(self) -> dict[str, Any]:
        ids: list[str] = []  # of the mistakes that are listed
        labels = {
            label_url(name): {
                "name": printable(name),
                "sides": [self._side(label, ids)] if self._figures else [],
                "slices": [],
            }
            for name, label in self._labels.items()
        }
        pictures = self._pictures(list(dict.fromkeys(ids)))
        return {
            "sides": [{"title": "", "thresholds": self._has_thresholds}],
            "slices": 0,
            "rows": [[printable(key), "", pictures.get(key, "")] for key in ids],
            "labels": labels,
        }

    def _pictures(self, ids: list[str]) -> dict[str, str]:
        nothing = np.empty((len(ids), 0))
        rows = replace(ScoredLabels.from_arrays(nothing, nothing, ids=ids), source=self._source)
        thumbnails = Thumbnails.find(self._images, rows) if ids else None
        return thumbnails.small(ids) if thumbnails else {}

    def _side(self, label: int, ids: list[str]) -> dict[str, Any]:
        assert self._figures is not None
        checked, said, bins = (
            self._figures.checked,
            self._figures.claims[label],
            self._figures.reliabilities[label],
        )
        sample, expected = checked.samples[label], checked.posterior.expected(label)
        p, yes = said.p[sample.place], (said.yes > sample.bins.count / 2)
        cuts = cuts_among(np.sort(p[sample.y == 1]), said.p.max(initial=1e-9))
        cuts = np.array(
            [
                cut
                for cut in cuts
                if sample.covers(sample.bins.count * (said.p >= cut), sample.bins.count[said.p >= cut].sum())
            ]
            or [1.0]
        )
        reached = said.p >= cuts[:, None]
        mistakes = []
        for wrong, sign in (
            (yes[sample.place] & (sample.y == 0), -1),
            (~yes[sample.place] & (sample.y == 1), 1),
        ):
            worst = sorted(np.flatnonzero(wrong), key=lambda at: sign * p[at])[:_MISTAKES]
            mistakes.append([(len(ids) + place, probability(p[at])) for place, at in enumerate(worst)])
            ids += [sample.ids[at] for at in worst]
        return {
            "bins": np.round([bins.claimed, bins.observed, bins.low, bins.high], 3).tolist(),
            "counts": bins.count.tolist(),
            "curve": [
                cuts.tolist(),
                *(np.rint(reached @ each).astype(int).tolist() for each in (sample.bins.count, expected)),
            ],
            "positives": 0 if self._figures.rows[label]["count_is_floor"] else round(expected.sum()),
            "cut": float(said.p[yes].min()) if yes.any() else None,
            "mistakes": mistakes,
            "estimated": True,
        }

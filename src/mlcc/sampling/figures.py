"""A checked sample's figures for all the scored rows: counts, metrics and verdicts."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from mlcc.console import progress
from mlcc.data.population import Floats
from mlcc.metrics.arithmetic import as_json, defined_mean, log_losses, ratio
from mlcc.metrics.bins import Reliability, bin_of
from mlcc.metrics.catalogue import metrics_for
from mlcc.metrics.decisions import Counts
from mlcc.metrics.verdicts import GAP_THAT_MATTERS, NO_FAULT, OVERCONFIDENT, RISK, TOO_FEW, UNDERCONFIDENT
from mlcc.sampling.answered import AnsweredSample
from mlcc.sampling.bounds import share_bounds
from mlcc.sampling.label_counts import Claims, Row, from_answers, positives_of, share_true, with_interval
from mlcc.support import Kind

_GAP_IN_DOUBT = 0.1
_FACTOR_THAT_MATTERS, _SHARE_THAT_MATTERS = 2, 0.2


class SampleFigures:
    """Each metric is computed from the positives in every bin, for the estimate and for each draw."""

    def __init__(
        self, checked: AnsweredSample, claims: Sequence[Claims] | None = None, bins: int = 15
    ) -> None:
        population = checked.population
        self.checked, self.bins, self.labels = checked, bins, population.labels
        self.claims = claims or [Claims.of_bins(population, sample.bins) for sample in checked.samples]
        self.rows: list[Row] = []
        self.reliabilities: list[Reliability] = []
        sums, self._binned = [], np.zeros(())
        checked.posterior  # noqa: B018 (its refusal comes before any progress)
        with progress("Estimating", len(self.labels)) as advance:
            for label, said in enumerate(self.claims):
                sums.append(self._add(label, said, positives_of(checked, label)))
                advance(1)
        self._sums = np.array(sums).transpose(1, 0, 2)

    @cached_property
    def metrics(self) -> Row:
        """With their intervals, over the labels whose scores were all sampled."""
        ap, auroc, log_loss, brier, true_positives, predicted, positives, high, claimed, true = self._sums
        whole = np.array([not row["count_is_floor"] for row in self.rows])
        entries, decided = self.checked.population.entries()[whole].sum(), whole & ~np.isnan(predicted[:, 0])
        values = {
            "map": defined_mean(ap),
            "auroc": defined_mean(auroc),
            "ece": ratio(np.abs(self._binned).sum(1), entries),
            "log_loss": ratio(log_loss[whole].sum(0), entries),
            "brier": ratio(brier[whole].sum(0), entries),
        }
        means = Counts(true_positives[decided], predicted[decided], positives[decided]).averages()
        values |= {name: np.where(decided.any(), mean, np.nan) for name, mean in means.items()}
        values |= {"claimed": ratio(claimed.sum(0), high.sum(0)), "observed": ratio(true.sum(0), high.sum(0))}
        found: Row = {}
        for name in (*metrics_for(Kind.ANSWERS), "claimed", "observed"):
            found |= with_interval(name, _both_ways(values[name], np.inf if name == "log_loss" else 1))
        return found

    @cached_property
    def per_label(self) -> dict[str, Any]:
        """The flagged labels first, each by its gap."""

        def place(label: int) -> tuple[int, float]:
            row = self.rows[label]
            kind = (OVERCONFIDENT, UNDERCONFIDENT, TOO_FEW, NO_FAULT).index(row["verdict"])
            return max(kind, 1), -np.nan_to_num(abs(row["claimed"] - row["observed"]))

        return {
            self.labels[label]: as_json(self.rows[label])
            for label in sorted(range(len(self.rows)), key=place)
        }

    def _add(self, label: int, said: Claims, positives: Floats) -> list[Floats]:
        sample = self.checked.samples[label]
        count, high, total = sample.bins.count, said.p >= 0.5, positives.sum(1)
        negatives = np.maximum(count - positives, 0)
        found, seen = positives[:, ::-1].cumsum(1)[:, ::-1], count[::-1].cumsum()[::-1]
        # A figure is left undefined where it would rest on scores that nobody checked.
        is_whole, high = sample.covers(count, total[0]), high * sample.covers(count * high, count[high].sum())
        ap = ratio((positives * found / seen).sum(1), total * is_whole)
        auroc = ratio((negatives * (found - positives / 2)).sum(1), total * negatives.sum(1) * is_whole)
        if_true, if_false = (log_losses(said.p, logits=False, positive=each) for each in (True, False))

        in_bin = bin_of(said.p, self.bins)[:, None] == np.arange(self.bins)
        entries, claimed, true = count @ in_bin, (count * said.p) @ in_bin, positives @ in_bin
        self._binned = self._binned + (claimed - true) * is_whole
        filled, edges = (
            (count * (sample.inclusion > 0)) @ in_bin > entries / 2,
            np.linspace(0, 1, self.bins + 1),
        )
        observed = true[:, filled] / entries[filled]
        answers = (sample.per_bin(sample.sure) @ in_bin)[filled].astype(np.int64)
        band = np.percentile(observed[1:], [2.5, 97.5], axis=0) if filled.any() else np.empty((2, 0))
        self.reliabilities.append(
            Reliability(
                edges[:-1][filled],
                edges[1:][filled],
                answers,
                claimed[filled] / entries[filled],
                observed[0],
                *band,
            )
        )

        row = from_answers(self.checked, label, said, positives) | {
            "claimed": float(ratio(count[high] @ said.p[high], count[high].sum())),
            **with_interval("observed", share_true(sample, positives, count * high)),
            **with_interval("ap", ap),
            **with_interval("auroc", auroc),
        }
        self.rows.append(row | {"positives": row["count"]} | self._verdict(label, said, row))
        return [
            ap,
            auroc,
            positives @ if_true + negatives @ if_false,
            positives @ np.square(1 - said.p) + negatives @ np.square(said.p),
            positives @ (said.yes / count),
            np.full(len(total), said.yes.sum()),
            total,
            np.full(len(total), count[high].sum()),
            np.full(len(total), count[high] @ said.p[high]),
            positives[:, high].sum(1),
        ]

    def _verdict(self, label: int, said: Claims, row: Row) -> Row:
        """From the weighted answers alone, so that no label is flagged for another's fault."""
        sample, judged = self.checked.samples[label], sum(bool(len(each.y)) for each in self.checked.samples)
        count = sample.bins.count
        for side, chosen, share in (("high", said.p >= 0.5, 0.8), ("low", said.p < 0.5, 0.2)):
            if not chosen.any() or not sample.covers(count * chosen, count[chosen].sum()):
                continue
            entries = count[chosen].sum()
            claimed = count[chosen] @ said.p[chosen] / entries
            least, most = share_bounds(sample, chosen, RISK * share / judged, of_new_rows=True)
            observed = self.checked.posterior.expected(label)[chosen].sum() / entries
            gap = abs(claimed - observed)
            many_times = max(claimed, observed) >= _FACTOR_THAT_MATTERS * min(claimed, observed)
            matters = gap >= GAP_THAT_MATTERS or (
                many_times and gap * entries >= _SHARE_THAT_MATTERS * row["count"]
            )
            if matters and not least <= claimed <= most:
                return {"verdict": OVERCONFIDENT if claimed > most else UNDERCONFIDENT, "fault": side}
        is_close = all(abs(end - row["claimed"]) <= _GAP_IN_DOUBT for end in row["observed_interval"])
        return {"verdict": NO_FAULT if is_close else TOO_FEW, "fault": None}


def _both_ways(values: Floats, most: float) -> Floats:
    """The draws, and the same moved to centre on the estimate.

    Each label's draws lean towards more positives among the low scores, and over many labels that adds up.
    """
    return np.append(values, (values[1:] + values[0] - np.median(values[1:])).clip(0, most))

"""Two models compared on the answers to their samples.

Both measures are sums over all the entries that are linear in the true labels. The sum is taken with the
fitted curves in place of the true labels, and corrected by the weighted residuals of the answers. This is
the difference estimator of survey sampling, which stays unbiased where the curves are wrong.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from mlcc.console import note
from mlcc.data.array_types import Floats, Indices, Mask
from mlcc.data.design import KNOWN
from mlcc.data.ids import match_ids
from mlcc.data.matching import ids_are_row_numbers
from mlcc.data.population import Scores, ids_of
from mlcc.data.questions import Questions
from mlcc.data.streams import without_rows
from mlcc.errors import InputError
from mlcc.metrics.arithmetic import log_losses
from mlcc.metrics.comparison import Difference, judged
from mlcc.metrics.verdicts import RISK
from mlcc.sampling.answered import AnsweredSample

TOP_PRECISION, LOG_LOSS = "top_precision", "log_loss"


class Contrast(NamedTuple):
    """One measure of the two models, for one label or as the mean over labels."""

    baseline: float
    change: float  # the other model's value minus the baseline's
    variance: float  # of the change
    # How far the change would fall and rise if the unsure and the unchecked entries went all one way.
    fall: float
    rise: float

    def difference(self, measure: str, risk: float = RISK) -> Difference:
        margin = float(-ndtri(risk / 2) * np.sqrt(self.variance))
        low, high = self.change - self.fall - margin, self.change + self.rise + margin
        return judged(self.change, low, high, lower_is_better=measure == LOG_LOSS)


class LabelEntries(NamedTuple):
    """What the samples say of one label in each row."""

    inclusion: Floats
    expected: Floats  # the probability that it is true
    is_drawn: Mask
    y: Floats  # NaN unless it was answered with a yes or a no


@dataclass(frozen=True, eq=False)
class Model:
    ids: list[str]
    labels: list[str]
    scores: Floats
    logits: bool
    answered: AnsweredSample | None
    numbered_rows: int  # how many rows it has, if their numbers are their only ids; else 0

    @classmethod
    def read(cls, scores: Scores, questions: Questions | None) -> "Model":
        """Read all the scores, except the rows that the questions say the model has learned from."""
        is_numbered = ids_are_row_numbers(next(iter(scores.chunks())).with_ids())
        answered = None if questions is None else AnsweredSample.from_questions(scores, questions)
        if answered is not None and answered.questions is not None:
            answered.check_has_answers()
            scores, _ = without_rows(scores, answered.questions.taught, answered.questions.group)
        ids, values = list[str](), []
        for first_row, chunk in scores.iter_chunks("Reading the scores"):
            ids += ids_of(chunk, first_row)
            values.append(chunk.values)
        left_out = answered.left_out if answered else 0
        numbered_rows = len(ids) + left_out if is_numbered else 0
        all_values = np.concatenate(values, dtype=np.float64)
        return cls(ids, chunk.labels, all_values, scores.logits, answered, numbered_rows)

    def column(self, label: str) -> Floats:
        return self.scores[:, self.labels.index(label)]

    def entries(self, label: str, rows: Indices, row_of: dict[str, int]) -> LabelEntries:
        assert self.answered is not None
        index = self.labels.index(label)
        sample = self.answered.samples[index]
        place = sample.bins.number.searchsorted(self.answered.population.bin_of(self.scores[rows, index]))
        drawn = [row_of[key] for key in sample.ids]
        is_drawn, y = np.zeros(len(self.ids), bool), np.full(len(self.ids), np.nan)
        is_drawn[drawn], y[drawn] = True, sample.y
        return LabelEntries(
            sample.inclusion[place], self.answered.posterior.rates(index)[place], is_drawn[rows], y[rows]
        )


class ModelContrasts:
    """The second model against the first, on the rows and labels that both score. It must have answers."""

    def __init__(self, baseline: Model, other: Model) -> None:
        if len({baseline.numbered_rows, other.numbered_rows} - {0}) > 1:
            raise InputError("Rows with no ids meet by position. Give both models the same rows, or ids.")
        matches = match_ids(other.ids, baseline.ids, "The second model's scores", "the first one's")
        shared = np.array([(at, row) for row, at in enumerate(matches) if at is not None], np.intp)
        self.rows, self.labels = len(shared), [name for name in other.labels if name in baseline.labels]
        if not (self.rows and self.labels):
            raise InputError("The two models share no row or no label. Let both score the same rows.")
        models = list(zip((baseline, other), shared.T, strict=True))
        with_answers = models if _may_use_baselines_answers(baseline, other) else models[1:]
        sampled = [
            (model, rows, {key: row for row, key in enumerate(model.ids)}) for model, rows in with_answers
        ]
        self.answers = 0
        self.top_rows: dict[str, int] = {}
        self.per_label: dict[str, dict[str, Contrast]] = {TOP_PRECISION: {}, LOG_LOSS: {}}
        for name in self.labels:
            entries = _combined([model.entries(name, rows, row_of) for model, rows, row_of in sampled])
            if not entries.is_drawn.any():
                continue
            self.answers += int(entries.is_drawn.sum())
            columns = [model.column(name)[rows] for model, rows in models]
            self.top_rows[name] = k = max(1, round(entries.expected[entries.inclusion > 0].sum()))
            if_true = np.array([_among_top(column, k) / k for column in columns])
            self.per_label[TOP_PRECISION][name] = _contrast(entries, if_true, np.zeros_like(if_true))
            if entries.inclusion.all():
                if_true, if_false = (
                    np.array([log_losses(column, logits=other.logits, positive=side) for column in columns])
                    for side in (True, False)
                )
                self.per_label[LOG_LOSS][name] = _contrast(entries, if_true / self.rows, if_false / self.rows)
        if not self.answers:
            raise InputError("No answer is about a row and a label that both models score.")

    def mean(self, measure: str) -> Contrast | None:
        """The mean over the labels that have this measure, whose samples are independent."""
        if not (contrasts := list(self.per_label[measure].values())):
            return None
        mean = Contrast(*np.mean(contrasts, axis=0).tolist())
        return mean._replace(variance=mean.variance / len(contrasts))


def _may_use_baselines_answers(baseline: Model, other: Model) -> bool:
    """Only the other model's own table can say that it did not learn from them."""
    if baseline.answered is None:
        return False
    assert other.answered is not None
    old, new = baseline.answered.questions, other.answered.questions
    assert old is not None and new is not None
    if new.taught <= old.taught and any(design.carried == KNOWN for design in new.designs):
        return True
    note(
        f"The answers of {old.source} are not used, since the second model may have learned from them. If it "
        "did not, draw its questions with `mlcc sample --after --unseen`."
    )
    return False


def _combined(samples: list[LabelEntries]) -> LabelEntries:
    """Each entry goes by the sample that was more likely to draw it. That holds however the two overlap."""
    inclusion, expected, is_drawn, y = map(np.array, zip(*samples, strict=True))
    best = inclusion.argmax(axis=0), np.arange(inclusion.shape[1])
    return LabelEntries(inclusion[best], expected.mean(axis=0), is_drawn[best], y[best])


def _among_top(scores: Floats, k: int) -> Floats:
    """1 for the k highest scores. Those that tie for the last places share them."""
    last = np.partition(scores, -k)[-k]
    above, tied = scores > last, scores == last
    return above + tied * (k - above.sum()) / tied.sum()


def _contrast(entries: LabelEntries, if_true: Floats, if_false: Floats) -> Contrast:
    """`if_true` and `if_false` say, for each model and row, what the entry then adds to the measure."""
    inclusion, expected, is_drawn, y = entries
    is_checked, is_sure = inclusion > 0, ~np.isnan(y)
    weights = np.divide(1, inclusion, out=np.ones(len(y)), where=is_checked)
    residuals, slopes = np.where(is_sure, y - expected, 0), if_true - if_false
    baseline, other = if_false.sum(axis=1) + slopes @ (expected + weights * residuals)
    slope = slopes[1] - slopes[0]
    # A few heavy answers can miss every positive and look certain, so the curve's variance is a minimum.
    spread = slope**2 * (weights - 1)
    variance = max(spread @ (weights * residuals**2), spread @ (expected * (1 - expected)))
    unknown = slope * weights * ((is_drawn & ~is_sure) | ~is_checked)
    moves = np.array([unknown * (1 - expected), -unknown * expected])
    fall, rise = -moves.min(0).sum(), moves.max(0).sum()
    return Contrast(*map(float, (baseline, other - baseline, variance, fall, rise)))

"""Intervals, guarantees and calibrators from 100 answers a label, beside the truth of all the rows.

Each draw takes a few of a set's labels, and draws one sample for counts and one for a precision. They are
answered in three ways:

- clean: rightly.
- hard: people skip, or are unsure of, 40% of the entries where the model is wrong and 2% of the others.
- floor: rightly, after 2% of the entries that score below 0.5 were made true.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
from scipy.special import expit

from benchmarks.promises.real_sets import PRECISIONS, read_set, some_labels
from mlcc.api.sampling import estimate_sample
from mlcc.calibration.curves import DEFAULT_CURVE
from mlcc.calibration.thresholds.goals import Goal
from mlcc.data import Table
from mlcc.data.population import Scores
from mlcc.data.questions import Questions
from mlcc.data.scored import ScoredLabels
from mlcc.files import write_text
from mlcc.metrics.arithmetic import log_losses
from mlcc.metrics.bins import Z_95
from mlcc.metrics.evaluation import Evaluation
from mlcc.sampling.answered import AnsweredSample
from mlcc.sampling.curves import fit_curve
from mlcc.sampling.drawing import draw
from mlcc.sampling.fitting import guaranteed

WAYS = ("clean", "hard", "floor")
OF_LABELS = ("count", "precision", "recall", "ap", "auroc")
OVER_LABELS = ("map", "auroc", "ece", "log_loss", "brier", "micro_f1", "macro_f1")
RATES = {"recall": 0.3, "specificity": 0.9}
_ROUNDING = 1e-6
Finding = tuple[str, float]


def run(draws: int, sets: list[str], most_labels: int, keep: Path | None) -> None:
    found = {name: _of_set(name, draws, most_labels, keep) for name in sets}
    covered = [*OF_LABELS, *(f"all {name}" for name in OVER_LABELS)]
    _print_table("How often the 95% intervals cover", found, covered, "{:.0%}")
    promises = [f"{rate} {what}" for rate in ("precision", *RATES) for what in ("given", "short")]
    _print_table(
        "The share of labels that get a promise, and that fall short of it", found, promises, "{:.1%}"
    )
    losses = [f"{sample} {what}" for sample in ("counts", "top") for what in ("change", "worse")]
    _print_table("The change in log loss, and how often that is worse beyond noise", found, losses, "{:+.1%}")


def _of_set(name: str, draws: int, most_labels: int, keep: Path | None) -> dict[str, float]:
    stored = keep and keep / f"{name}-{most_labels}-labels.jsonl"
    lines = stored.read_text().splitlines()[:draws] if stored and stored.exists() else []
    scored = read_set(name)
    for seed in range(len(lines), draws):
        rng = np.random.default_rng(seed)
        findings = _one_draw(*some_labels(scored, most_labels, rng), PRECISIONS[name], seed, rng)
        lines.append(json.dumps([(key, float(value)) for key, value in findings]))
        if stored:
            write_text(stored, "\n".join(lines), "results")
    found = defaultdict(list)
    for key, value in chain.from_iterable(map(json.loads, lines)):
        found[key].append(value)
    return {key: float(np.mean(values)) for key, values in found.items()}


def _one_draw(
    truth: np.ndarray, values: np.ndarray, precision: float, seed: int, rng: np.random.Generator
) -> Iterator[Finding]:
    scores = Scores.of_table(Table(None, list(map(str, range(truth.shape[1]))), values), logits=False)
    goal = Goal.from_parameters(precision=precision)
    for_counts, for_top = (draw(scores, 100, each, seed, None).questions for each in (Goal(), goal))
    is_wrong = (values >= 0.5) != truth
    for way in WAYS:
        y = truth | ((values < 0.5) & (rng.random(truth.shape) < 0.02)) if way == "floor" else truth
        said = y.astype("U1")
        if way == "hard":
            is_hard = rng.random(y.shape) < np.where(is_wrong, 0.4, 0.02)
            said[is_hard] = rng.choice(["?", ""], is_hard.sum())
        counts, top = (_answered(scores, each, said) for each in (for_counts, for_top))
        found = list(_coverage(counts, y, values))
        found += _promises(top, goal, y, values)
        for rate, target in RATES.items():
            found += _promises(counts, Goal.from_parameters(**{rate: target}), y, values)
        if way == WAYS[seed % len(WAYS)]:  # the curves cost most, so each draw fits them for one way
            found += [
                *_change_in_log_loss("counts", counts, y, values),
                *_change_in_log_loss("top", top, y, values),
            ]
        yield from ((f"{way}: {key}", value) for key, value in found)


def _answered(scores: Scores, questions: Questions, said: np.ndarray) -> AnsweredSample:
    answers = [str(said[int(row), int(label)]) for row, label in questions.pairs]
    return AnsweredSample.from_questions(
        scores, replace(questions, columns=questions.columns | {"answer": answers})
    )


def _coverage(checked: AnsweredSample, y: np.ndarray, values: np.ndarray) -> Iterator[Finding]:
    """Of each figure that both the answers and the true labels define."""
    estimate, true = estimate_sample(checked, None), Evaluation(ScoredLabels.from_arrays(y, values))
    pairs = [(f"all {name}", estimate.intervals[name], getattr(true, name)) for name in OVER_LABELS]
    for label, row in true.label_results.items():
        row["count"] = row["positives"]
        pairs += [(name, estimate.per_label[label][f"{name}_interval"], row[name]) for name in OF_LABELS]
    for name, ends, value in pairs:
        low, high, value = np.array([*ends, value], np.float64)
        if not np.isnan([low, value]).any():
            yield name, low - _ROUNDING <= value <= high + _ROUNDING


def _promises(checked: AnsweredSample, goal: Goal, y: np.ndarray, values: np.ndarray) -> Iterator[Finding]:
    cuts = guaranteed(checked, goal).values
    yes = values >= cuts
    right, among = {
        "precision": (yes & (y == 1), yes),
        "recall": (yes & (y == 1), y == 1),
        "specificity": (~yes & (y == 0), y == 0),
    }[goal.name]
    given = ~np.isnan(cuts)
    yield f"{goal.name} given", given.mean()
    yield f"{goal.name} short", np.mean(given & (right.sum(0) < goal.target * among.sum(0)))


def _change_in_log_loss(
    sample: str, checked: AnsweredSample, y: np.ndarray, raw: np.ndarray
) -> Iterator[Finding]:
    """Noise is the 95% margin of the raw log loss over the rows."""
    p = expit(fit_curve(checked, DEFAULT_CURVE)(raw, logits=False))
    before, after = (
        np.where(y == 1, *(log_losses(each, logits=False, positive=side) for side in (True, False))).mean(1)
        for each in (raw, p)
    )
    yield f"{sample} change", after.mean() / before.mean() - 1
    yield f"{sample} worse", after.mean() - before.mean() > Z_95 * before.std() / np.sqrt(len(y))


def _print_table(title: str, found: dict[str, dict[str, float]], keys: list[str], form: str) -> None:
    print(f"{title}\n\n| scores | answers | {' | '.join(keys)} |\n{'|---' * (2 + len(keys))}|")
    for name, means in found.items():
        for way in WAYS:
            cells = (form.format(means[f"{way}: {key}"]) if f"{way}: {key}" in means else "–" for key in keys)
            print(f"| `{name}` | {way} | {' | '.join(cells)} |")
    print(flush=True)

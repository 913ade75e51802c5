"""Bounds on shares and guaranteed thresholds, from the weighted answers alone and with no fitted curve."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Literal

import numpy as np
from scipy.special import bdtr, betainc, betaincinv

from mlcc.calibration.thresholds.guarantees import NoThreshold, fewest_draws
from mlcc.data.array_types import Floats, Indices, Mask
from mlcc.sampling.sample import LabelSample, Round, share_of_risk

_TINY = 1e-12


def _beta_parameters(
    right: Floats, wrong: Floats, squared_weights: Floats, max_weight: Floats
) -> tuple[Floats, Floats]:
    """The parameters of a beta distribution for a weighted share, with one more wrong answer added.

    With equal weights, this distribution's quantiles are Clopper and Pearson's exact bounds.
    """
    weight_per_trial = (squared_weights + max_weight**2) / (right + wrong + max_weight)
    return np.maximum(right / weight_per_trial, _TINY), (wrong + max_weight) / weight_per_trial


def share_bounds(
    sample: LabelSample, chosen: Mask, risk: float, *, of_new_rows: bool = False
) -> tuple[float, float]:
    """Confidence bounds on the share of true entries in the chosen bins. Unsure answers widen both.

    If every entry was answered, the share in these rows is known exactly. With `of_new_rows`, the bounds are
    for new rows like them, and so stay apart even then.
    """
    checked = chosen & (sample.inclusion > 0)
    total, known = sample.bins.count[chosen].sum(), sample.bins.count[checked].sum()
    inside = checked[sample.place]
    if not inside.any():
        return 0.0, 1.0
    weights, y = 1 / sample.inclusion[sample.place[inside]], sample.y[inside]

    def lower_bound(value: int) -> float:
        right = weights[y == value].sum()
        if not right or ((sample.inclusion[checked] == 1).all() and not of_new_rows):
            return float(right / total)
        beta = _beta_parameters(
            right, weights.sum() - right, np.square(weights).sum(), 1 / sample.inclusion[checked].min()
        )
        return float(betaincinv(*beta, risk / 2) * known / total)

    return lower_bound(1), 1 - lower_bound(0)


def lowest_bin_for_precision(sample: LabelSample, target: float, confidence: float) -> int:
    """The position of the lowest bin from which the precision is guaranteed, or raise `NoThreshold`.

    Each round is tested alone, with its share of the risk.
    """
    rounds = _rounds_to_test(sample)
    found = [_lowest_passing_bin(sample, each, target, (1 - confidence) * each.share) for each in rounds]
    if passed := [index for index in found if index is not None]:
        return min(passed)
    share, in_round = (rounds[-1].share, int(rounds[-1].answers.sum())) if rounds else (share_of_risk(1), 0)
    needed = answers_for_precision(target, (1 - confidence) * share, in_round)
    if not sample.rounds:
        raise NoThreshold(f"has no answers, and needs at least {needed:,} among its highest scores")
    if not sample.inclusion[-1]:
        raise NoThreshold(f"its highest scores were never checked, and need at least {needed:,} answers")
    if len(sample.y) < needed:
        raise NoThreshold(
            f"has {len(sample.y):,} answers, and needs at least {needed:,} among its highest scores"
        )
    if (yeses := np.count_nonzero(sample.y == 1)) < needed and sample.sure.all():
        raise NoThreshold(
            f"has a yes in {yeses:,} of its answers, and needs at least {needed:,} among its highest scores"
        )
    raise NoThreshold(_describe_top_answers(sample, rounds, 2 * needed, target, confidence))


def _describe_top_answers(
    sample: LabelSample, rounds: list[Round], count: int, target: float, confidence: float
) -> str:
    """Say why they fail. That needs explaining where their share of yeses is above the target."""
    top = np.argsort(-sample.scores, kind="stable")[:count]
    yeses, unsure = np.count_nonzero(sample.y[top] == 1), np.count_nonzero(~sample.sure[top])
    reason = f"{yeses:,} of its {len(top):,} highest-scored answers are a yes"
    if unsure:
        reason += f" and {unsure:,} unsure or skipped"
    reason += ", which does not show that precision"
    if yeses <= target * len(top):
        return reason
    if len(rounds) > 1:
        return f"{reason}, since each round is tested alone"
    if np.ptp(sample.inclusion[sample.place[top]]) > 0:
        return f"{reason} at their uneven weights"
    risk = (1 - confidence) * rounds[0].share
    needed = len(top) - wrong_answers_allowed(len(top), target, risk, in_round=len(sample.y))
    return f"{reason} beyond chance" + (f", as {needed:,} would" if yeses < needed <= len(top) else "")


def answers_for_precision(target: float, risk: float, in_round: int) -> int:
    """The fewest answers from the top, all of them yes, that show this precision.

    A round is tested after each of its `in_round` answers, so a longer one has stricter tests.
    """
    with_one_test = fewest_draws(target, 1 - risk)
    if in_round <= with_one_test:
        return with_one_test
    return fewest_draws(target, 1 - _level(in_round, target, risk))


def _rounds_to_test(sample: LabelSample) -> list[Round]:
    rounds = [each for each in sample.rounds if each.share]
    if sample.rounds and not rounds:
        raise NoThreshold("its sample is not finished")
    return rounds


def wrong_answers_allowed(answers: int, target: float, risk: float, *, in_round: int = 0) -> int:
    """How many of these equally weighted answers may be a no, with the last one still passing the test.

    It is −1 where even all yeses are too few. `in_round` counts all the answers of the round, if it has more
    at lower scores.
    """
    return int(_stopping_boundary(answers, target, _level(max(answers, in_round), target, risk))[-1])


def _lowest_passing_bin(sample: LabelSample, draw: Round, target: float, risk: float) -> int | None:
    """The lowest bin from which the answers reject "precision is below `target`"."""
    inclusion = draw.inclusion[::-1]
    n_sampled = int(np.argmin(np.append(inclusion, 0) > 0))  # the bins above the first that was not sampled
    weights = 1 / inclusion[:n_sampled]
    asked, yes = (
        sample.per_bin(which)[::-1][:n_sampled] for which in (draw.answers, draw.answers & (sample.y == 1))
    )
    if not asked.any():
        return None
    right, wrong, squares = ((each * weights).cumsum() for each in (yes, asked - yes, asked * weights))
    p_values = betainc(*_beta_parameters(right, wrong, squares, np.maximum.accumulate(weights)), target)
    passed = np.flatnonzero(p_values <= _level(int(asked.sum()), target, risk))
    return len(inclusion) - 1 - int(passed[-1]) if len(passed) else None


def _level(answers: int, target: float, risk: float) -> float:
    # The count is rounded up to two significant digits, so that labels share the cached search.
    step = 10 ** max(0, len(str(answers)) - 2)
    return _level_of_each_test(math.ceil(answers / step) * step, target, round(risk, 12))


@cache
def _level_of_each_test(answers: int, target: float, risk: float) -> float:
    """The level for a test after every answer, such that the chance of any false pass is at most `risk`.

    It is found by bisection. For each candidate, the chance is computed exactly at a precision of `target`.
    """
    low, high = 0.0, risk
    for _ in range(12):
        middle, error_rate = (low + high) / 2, 0.0
        allowed = _stopping_boundary(answers, target, middle)
        # undecided[k] is the chance of k wrong answers so far, with no test passed yet.
        undecided = np.zeros(allowed[-1] + 2)
        undecided[0] = 1
        for max_wrong in allowed.tolist():
            undecided[1:] = undecided[1:] * target + undecided[:-1] * (1 - target)
            undecided[0] *= target
            error_rate += undecided[: max_wrong + 1].sum()
            undecided[: max_wrong + 1] = 0
        low, high = (middle, high) if error_rate <= risk else (low, middle)
    return low


def _stopping_boundary(answers: int, target: float, level: float) -> Indices:
    """After each count of answers, the most wrong ones with which a binomial test passes."""
    allowed, max_wrong = np.empty(answers, np.intp), -1
    for count in range(1, answers + 1):
        if bdtr(max_wrong + 1, count, 1 - target) <= level:
            max_wrong += 1
        allowed[count - 1] = max_wrong
    return allowed


def _bin_for_rate(
    rate: Literal["recall", "specificity"], sample: LabelSample, target: float, confidence: float
) -> int:
    """The bin from which to say yes: the highest that shows a recall, or the lowest for a specificity."""
    rounds = _rounds_to_test(sample)
    if not rounds or not sample.inclusion.all():
        raise NoThreshold(f"some of its scores were never checked, and {rate} depends on them all")
    # The positives that a cut loses lie below it, and the negatives that it loses above.
    is_recall = rate == "recall"
    order = slice(None) if is_recall else slice(None, None, -1)
    value = 1 if is_recall else 0
    n_passed = 0
    for draw in (each for each in rounds if each.inclusion.all()):
        weights = 1 / draw.inclusion[order]
        sure, unsure = (
            sample.per_bin(draw.answers & which)[order] for which in (sample.y == value, ~sample.sure)
        )
        wrong = ((sure + unsure) * weights).cumsum()
        right = sure @ weights - (sure * weights).cumsum()
        squares = sure @ weights**2 + (unsure * weights**2).cumsum()
        beta = _beta_parameters(np.maximum(right, 0), wrong, squares, np.maximum.accumulate(weights))
        passes = betainc(*beta, target) <= (1 - confidence) * draw.share
        n_passed = max(n_passed, int(np.argmin(np.append(passes, False))))
    if not n_passed:
        cause = "misses hide among its many low scores" if is_recall else "highest scores are too often a no"
        raise NoThreshold(f"its answers are too few to show that {rate}, as its {cause}")
    return n_passed if is_recall else len(sample.inclusion) - n_passed


# For each guarantee, its test on answers: from a target and a confidence, the bin from which to say yes.
BIN_FOR_GUARANTEE: dict[str, Callable[[LabelSample, float, float], int]] = {
    "precision": lowest_bin_for_precision,
    "recall": partial(_bin_for_rate, "recall"),
    "specificity": partial(_bin_for_rate, "specificity"),
}

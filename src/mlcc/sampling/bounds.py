"""What weighted answers show with no curve: bounds on shares, and thresholds with a guarantee."""

from functools import cache

import numpy as np
from scipy.special import bdtr, betainc, betaincinv

from mlcc.calibration.thresholds.guarantees import NoThreshold, fewest_draws
from mlcc.data.population import Floats, Places
from mlcc.sampling.sample import LabelSample, Mask, Round, share_of_risk

_TINY = 1e-12


def _beta(right: Floats, wrong: Floats, squares: Floats, heaviest: Floats) -> tuple[Floats, Floats]:
    """The parameters of a beta distribution for a weighted share, with one more wrong answer added.

    With equal weights, this distribution's quantiles are Clopper and Pearson's exact bounds.
    """
    unit = (squares + heaviest**2) / (right + wrong + heaviest)
    return np.maximum(right / unit, _TINY), (wrong + heaviest) / unit


def share_bounds(
    sample: LabelSample, chosen: Mask, risk: float, *, of_new_rows: bool = False
) -> tuple[float, float]:
    """Of the entries in the chosen bins, the least and the most that are true. Unsure ones widen both.

    Answers for all the entries leave no doubt about these rows, but do about new ones.
    """
    total, checked = sample.bins.count[chosen].sum(), chosen & (sample.inclusion > 0)
    inside, known = checked[sample.place], sample.bins.count[checked].sum()
    if not inside.any():
        return 0.0, 1.0
    weights, y = 1 / sample.inclusion[sample.place[inside]], sample.y[inside]

    def least(value: int) -> float:
        right = weights[y == value].sum()
        if not right or ((sample.inclusion[checked] == 1).all() and not of_new_rows):
            return float(right / total)
        beta = _beta(
            right, weights.sum() - right, np.square(weights).sum(), 1 / sample.inclusion[checked].min()
        )
        return float(betaincinv(*beta, risk / 2) * known / total)

    return least(1), 1 - least(0)


def lowest_bin_for_precision(sample: LabelSample, target: float, confidence: float) -> int:
    """Among the label's bins. Each round is tested alone, with its share of the risk."""
    rounds = _rounds_to_test(sample)
    found = [_precise_from(sample, each, target, (1 - confidence) * each.share) for each in rounds]
    if passed := [index for index in found if index is not None]:
        return min(passed)
    needed = answers_for_precision(target, confidence, rounds[-1].share if rounds else share_of_risk(1))
    if not sample.rounds:
        raise NoThreshold(f"has no answers, and needs at least {needed:,} among its highest scores")
    if not sample.inclusion[-1]:
        raise NoThreshold(f"its highest scores were never checked, and need at least {needed:,} answers")
    if len(sample.y) < needed:
        raise NoThreshold(
            f"has {len(sample.y):,} answers, and needs at least {needed:,} among its highest scores"
        )
    top = np.argsort(-sample.scores, kind="stable")[: 2 * needed]
    unsure = np.count_nonzero(~sample.sure[top])
    uneven = np.ptp(sample.inclusion[sample.place[top]]) > 0 and np.mean(sample.y[top] == 1) > target
    raise NoThreshold(
        f"{int((sample.y[top] == 1).sum()):,} of its {len(top):,} highest-scored answers are a yes"
        f"{f' and {unsure:,} unsure or skipped' * bool(unsure)}, which "
        f"does not show that precision{' at their uneven weights' * bool(uneven)}"
    )


def answers_for_precision(target: float, confidence: float, share: float = share_of_risk(1)) -> int:
    """The fewest that could show it in a round with this share of the risk, were all of them a yes."""
    return fewest_draws(target, 1 - (1 - confidence) * share)


def _rounds_to_test(sample: LabelSample) -> list[Round]:
    rounds = [each for each in sample.rounds if each.share]
    if sample.rounds and not rounds:
        raise NoThreshold("its sample is not finished")
    return rounds


def wrong_answers_allowed(answers: int, target: float, risk: float, *, in_round: int = 0) -> int:
    """Among so many even draws, for the promise to reach down to the last. −1 where they are too few.

    `in_round` counts all the round's answers, where it has more below these.
    """
    return int(_boundary(answers, target, _level(max(answers, in_round), target, risk))[-1])


def _precise_from(sample: LabelSample, draw: Round, target: float, risk: float) -> int | None:
    """The lowest bin from which the answers reject "precision is below `target`"."""
    inclusion = draw.inclusion[::-1]
    reach = int(np.argmin(np.append(inclusion, 0) > 0))  # the bins above the first that was not sampled
    weights = 1 / inclusion[:reach]
    asked, yes = (
        sample.per_bin(which)[::-1][:reach] for which in (draw.answers, draw.answers & (sample.y == 1))
    )
    if not asked.any():
        return None
    right, wrong, squares = ((each * weights).cumsum() for each in (yes, asked - yes, asked * weights))
    p_values = betainc(*_beta(right, wrong, squares, np.maximum.accumulate(weights)), target)
    passed = np.flatnonzero(p_values <= _level(int(asked.sum()), target, risk))
    return len(inclusion) - 1 - int(passed[-1]) if len(passed) else None


def _level(answers: int, target: float, risk: float) -> float:
    step = 10 ** max(0, len(str(answers)) - 2)  # rounded up, so that labels share the search
    return _level_of_each_test(-(-answers // step) * step, target, round(risk, 12))


@cache
def _level_of_each_test(answers: int, target: float, risk: float) -> float:
    """The significance level of each test in a sequence, such that they all err with at most this risk."""
    low, high = 0.0, risk
    for _ in range(12):
        middle, passed = (low + high) / 2, 0.0
        allowed = _boundary(answers, target, middle)
        walks = np.zeros(allowed[-1] + 2)  # by wrong answers so far, the chance of not having passed yet
        walks[0] = 1
        for most in allowed.tolist():
            walks[1:], walks[0] = walks[1:] * target + walks[:-1] * (1 - target), walks[0] * target
            passed += walks[: most + 1].sum()
            walks[: most + 1] = 0
        low, high = (middle, high) if passed <= risk else (low, middle)
    return low


def _boundary(answers: int, target: float, level: float) -> Places:
    """After each count of answers, the most wrong ones with which a binomial test passes."""
    allowed, most = np.empty(answers, np.intp), -1
    for count in range(1, answers + 1):
        most += bdtr(most + 1, count, 1 - target) <= level
        allowed[count - 1] = most
    return allowed


def bin_for_rate(sample: LabelSample, rate: str, target: float, confidence: float) -> int:
    """The highest first bin that shows a recall, or the lowest that shows a specificity."""
    rounds = _rounds_to_test(sample)
    if not rounds or not sample.inclusion.all():
        raise NoThreshold(f"some of its scores were never checked, and {rate} depends on them all")
    # The positives that a cut loses lie below it, and the negatives that it loses above.
    order, value = (slice(None), 1) if rate == "recall" else (slice(None, None, -1), 0)
    kept = 0
    for draw in (each for each in rounds if each.inclusion.all()):
        weights = 1 / draw.inclusion[order]
        sure, unsure = (
            sample.per_bin(draw.answers & which)[order] for which in (sample.y == value, ~sample.sure)
        )
        wrong, right = ((sure + unsure) * weights).cumsum(), sure @ weights - (sure * weights).cumsum()
        squares = sure @ weights**2 + (unsure * weights**2).cumsum()
        beta = _beta(np.maximum(right, 0), wrong, squares, np.maximum.accumulate(weights))
        passes = betainc(*beta, target) <= (1 - confidence) * draw.share
        kept = max(kept, int(np.argmin(np.append(passes, False))))
    if not kept:
        hidden = "misses hide among its many low scores" if value else "highest scores are too often a no"
        raise NoThreshold(f"its answers are too few to show that {rate}, as its {hidden}")
    return kept if value else len(sample.inclusion) - kept

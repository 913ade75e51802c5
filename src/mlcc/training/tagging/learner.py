"""One label's logistic regression, whose prior is the score from its name."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit

from mlcc.nn.taught import Terms, taught_logits

# The standard deviations of the normal priors on the weights. See docs/method/tagging.md for their choice.
_PRIOR_OF_WHOLE = {"images": 1.2, "texts": 2.0}
_PRIOR_OF_FOCUS = {"images": 1.8, "texts": 3.5}
_PRIOR_OF_START, _PRIOR_OF_BIAS = 0.3, 1.5


class Fit(NamedTuple):
    weights: torch.Tensor  # 1 × (2 D + 2), as `taught_logits` takes them
    logits: np.ndarray  # of every item that is ready


def fit(terms: Terms, answers: dict[int, bool], kind: str) -> Fit:
    """Fit the maximum a posteriori weights of one label.

    `terms` are that label's, and `answers` are keyed by the item's place among them.
    """
    rows, y = sorted(answers), np.array([answers[row] for row in sorted(answers)], float)
    start, dim = terms.start[rows].double(), terms.whole.shape[1]
    prior_stds = np.repeat(
        [_PRIOR_OF_WHOLE[kind], _PRIOR_OF_FOCUS[kind], _PRIOR_OF_START, _PRIOR_OF_BIAS], [dim, dim, 1, 1]
    )
    design = torch.cat([terms.whole[rows], terms.focus[rows, 0], start, torch.ones_like(start)], 1).numpy()
    design, offset = design * prior_stds, start[:, 0].numpy()

    def loss(standardised: np.ndarray) -> tuple[float, np.ndarray]:
        logits = offset + design @ standardised
        value = (np.logaddexp(0, logits) - y * logits).sum() + standardised @ standardised / 2
        return value, design.T @ (expit(logits) - y) + standardised

    best = minimize(loss, np.zeros(len(prior_stds)), jac=True, method="L-BFGS-B").x
    weights = torch.from_numpy(best * prior_stds).float()[None]
    logits = taught_logits(terms._replace(focus=terms.focus.float()), weights)
    return Fit(weights, logits[:, 0].double().numpy())


def most_uncertain(logits: np.ndarray, left_out: list[int], count: int) -> list[int]:
    """The places whose answers teach most: those nearest to a probability of one half."""
    order = np.argsort(np.abs(logits), kind="stable")
    return order[~np.isin(order, left_out)][:count].tolist()

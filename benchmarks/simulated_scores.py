"""Simulated multi-label scores whose true probabilities are known."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr

from mlcc.data.scored import ScoredLabels
from mlcc.metrics.evaluation import Evaluation


@dataclass(frozen=True)
class World:
    """The model's logit is `slope` × the true logit + `shift` + `noise`; (1, 0, 0) is calibrated."""

    rows: int = 1000
    labels: int = 10
    slope: float = 1.0
    shift: float = 0.0
    noise: float = 0.0
    group_size: int = 1
    within: float = 0.7  # the correlation of a group's rows, in their scores and in their outcomes
    rarest: float = -6.0  # the mean true logit of the rarest label: -6 is about 5% positive, -10 about 0.4%
    commonest: float = -2.0
    sizes: tuple[int, ...] = ()  # of uneven groups, in place of `rows` and `group_size`

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """True labels, true logits and groups."""
        groups = np.arange(self.rows) // self.group_size
        if self.sizes:
            groups = np.repeat(np.arange(len(self.sizes)), self.sizes)

        def correlated() -> np.ndarray:
            own, shared = self._row_noise(rng, len(groups)), self._row_noise(rng, groups[-1] + 1)[groups]
            return np.sqrt(1 - self.within) * own + np.sqrt(self.within) * shared

        logits = np.linspace(self.commonest, self.rarest, self.labels) + 3 * correlated()
        y = (ndtr(correlated()) < expit(logits)).astype(np.float32)
        return y, logits, groups if self.group_size > 1 or self.sizes else None

    def scores(self, logits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        noise = self.noise * rng.standard_normal(logits.shape) if self.noise else 0
        return expit(self.slope * logits + self.shift + noise)

    def evaluation(self, rng: np.random.Generator, *, use_groups: bool = True) -> Evaluation:
        y, logits, groups = self.draw(rng)
        return Evaluation(
            ScoredLabels.from_arrays(
                y, self.scores(logits, rng), self.names, groups=groups if use_groups else None
            )
        )

    @property
    def names(self) -> list[str]:
        return [f"label {index}" for index in range(self.labels)]

    def _row_noise(self, rng: np.random.Generator, rows: int) -> np.ndarray:
        """Standard normal, and correlated between the labels of a row."""
        return np.sqrt(0.8) * rng.standard_normal((rows, self.labels)) + np.sqrt(0.2) * rng.standard_normal(
            (rows, 1)
        )

"""The pooled curve for thousands of labels with a few entries each, and the curve that reads ranks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Self

import numpy as np

from mlcc.calibration.curves.beta import IDENTITY, LOWER, BetaCurve, RankedCurve, beta_features
from mlcc.calibration.curves.clip import Clip, halfway_clip
from mlcc.calibration.curves.histograms import Histograms
from mlcc.calibration.curves.pooled import strongest_as_good, with_best_clip
from mlcc.calibration.newton import WEAK, Derivatives, Loss, Prior, logistic_terms, minimise
from mlcc.calibration.scales import Floats, Rows
from mlcc.data.score_set import UNKNOWN
from mlcc.data.scored import ScoredLabels
from mlcc.data.sparse import matrix
from mlcc.data.sparse.scored import SparseScoredLabels

# A few entries say more about a label's level than about its slopes, so those are pooled harder.
_POOLING = np.array([10.0, 10, 1, 10])
_KAPPAS = np.array([1e4, 300, 30, 10, 3, 1, 0.3, 0.1])
_ENTRIES_PER_BLOCK = 1 << 14  # so that all of a block's terms stay in the processor's cache
# Choices that need many fits are made on a sample.
_ENTRIES_TO_CHOOSE, _OF_ONE_LABEL = 100_000, 2000
_CLOSE_ENOUGH = 1e-7  # in mean log loss
_ROUGH_TO_CHOOSE = 1.0  # in summed log loss
# From this many entries on, sampling error hides the rounding of float32, and one fold cannot sway κ.
_MANY_ENTRIES = 10 * _ENTRIES_TO_CHOOSE


@dataclass(frozen=True, eq=False)
class _Entries:
    """Sorted by label, so that a label's terms are summed in one sweep."""

    features: Floats  # K × n
    y: Rows
    label: Rows
    weights: Floats | None

    @classmethod
    def of(cls, scored: SparseScoredLabels, index: Rows, clip: Clip | None, ranks: Rows | None) -> Self:
        features = np.empty((len(IDENTITY) + (ranks is not None), len(index)), np.float32)
        for part in _blocks(len(index)):
            features[: len(IDENTITY), part] = beta_features(
                scored.scores.data[index[part]], scored.logits, clip
            )
            if ranks is not None:
                features[-1, part] = -np.log1p(ranks[index[part]])
        weights = None if scored.weights is None else scored.weights[scored.row[index]]
        return cls(features, scored.truth.take(index), scored.label.take(index), weights)

    @classmethod
    def known_of(cls, scored: SparseScoredLabels, clip: Clip | None, ranks: Rows | None) -> Self:
        order, known = matrix.label_order(scored.scores), scored.truth != UNKNOWN
        return cls.of(scored, order if known.all() else order[known[order]], clip, ranks)

    def take(self, which: np.ndarray) -> Self:
        weights = None if self.weights is None else self.weights[which]
        return type(self)(self.features.compress(which, axis=1), self.y[which], self.label[which], weights)

    @cached_property
    def _runs(self) -> list[tuple[slice, Rows, Rows, Rows]]:
        """For each block: its slice, its labels, where each one's entries start, and how many they are."""
        runs: list[tuple[slice, Rows, Rows, Rows]] = []
        for part in _blocks(len(self.y)):
            label = self.label[part]
            starts = np.flatnonzero(np.diff(label, prepend=-1))
            runs.append((part, label[starts], starts, np.diff(starts, append=len(label))))
        return runs

    def derivatives(self, theta: Floats, dtype: type[np.floating] = np.float64) -> Derivatives:
        n_labels, k = theta.shape
        upper = np.triu_indices(k)
        value, sums = 0.0, np.zeros((n_labels, k + len(upper[0])))
        for part, labels, starts, sizes in self._runs:
            x, y = self.features[:, part].astype(dtype, copy=False), self.y[part].astype(dtype)
            z = np.einsum("kn,kn->n", theta[labels].astype(dtype).T.repeat(sizes, axis=1), x)
            softplus, p, variance = logistic_terms(z)
            loss, residual = softplus - z * y, p - y
            if self.weights is not None:
                loss, residual, variance = (each * self.weights[part] for each in (loss, residual, variance))
            value += float(loss.sum(dtype=np.float64))
            scaled = x * variance
            terms = [*(x * residual), *(scaled[i] * x[j] for i, j in zip(*upper, strict=True))]
            sums[labels] += np.transpose([np.add.reduceat(term, starts) for term in terms])
        hessian = np.empty((n_labels, k, k))
        hessian[:, upper[0], upper[1]] = hessian[:, upper[1], upper[0]] = sums[:, k:]
        return value, sums[:, :k], hessian


def fit_listed(scored: SparseScoredLabels, *, ranked: bool, start: BetaCurve | None = None) -> BetaCurve:
    """`start` is a curve near the answer, which saves steps."""
    known = scored.truth != UNKNOWN
    clip, ranks = _best_clip(scored), scored.entries.ranks() if ranked else None
    sample = _sample(scored, known)
    folds = scored.folds()[scored.scores.indptr.searchsorted(sample, "right") - 1]
    kappa, near = _choose_kappa(_Entries.of(scored, sample, clip, ranks), folds)
    entries = _Entries.known_of(scored, clip, ranks)
    del ranks
    if start is None or start.shared is None:
        start = BetaCurve(np.tile(near, (scored.n_labels, 1)), shared=near)
    loss = partial(entries.derivatives, dtype=np.float32 if len(known) >= _MANY_ENTRIES else np.float64)
    kind = RankedCurve if ranked else BetaCurve
    return _fitted(kind(start.coefficients, kappa, clip, start.shared), loss, len(known))


def held_out_listed(scored: SparseScoredLabels, folds: Rows, whole: BetaCurve) -> Iterator[BetaCurve] | None:
    """For each fold, a fit to the others with the κ and the clip of the `whole`. None for few entries.

    Each fold's entries are sorted once, and serve the fits of all the other folds.
    """
    if len(scored.truth) < _MANY_ENTRIES:
        return None
    parts = []
    for fold in range(folds.max() + 1):
        rows = scored.without(np.flatnonzero(folds != fold))
        ranks = rows.entries.ranks() if isinstance(whole, RankedCurve) else None
        parts.append(_Entries.known_of(rows, whole.clip, ranks))

    def summed(some: list[_Entries], theta: Floats) -> Derivatives:
        found = (part.derivatives(theta, np.float32) for part in some)
        return reduce(lambda one, other: (one[0] + other[0], one[1] + other[1], one[2] + other[2]), found)

    others = (parts[:fold] + parts[fold + 1 :] for fold in range(len(parts)))
    # All are fitted now, so that the sorted entries are freed before the folds are scored.
    return iter([_fitted(whole, partial(summed, some), len(scored.truth)) for some in others])


def _fitted(start: BetaCurve, loss: Loss, n_entries: int) -> BetaCurve:
    """A last label, which has no entry, ends at the shared coefficients."""
    assert start.kappa is not None and start.shared is not None
    prior, theta = _prior(start.kappa, len(start.shared)), np.vstack([start.coefficients, start.shared])
    theta = minimise(loss, prior, theta, tolerance=max(1e-4, _CLOSE_ENOUGH * n_entries))
    return replace(start, coefficients=theta[:-1], shared=theta[-1])


def fit_ranked(scored: ScoredLabels) -> BetaCurve:
    """For dense scores, as lists of every label. An unknown entry still takes its rank."""
    every = matrix.from_dense(scored.scores, np.ones(scored.scores.shape, bool))
    lists = SparseScoredLabels(
        every,
        scored.truth.ravel(),
        scored.labels,
        scored.logits,
        groups=scored.groups,
        weights=scored.weights,
        missed=scored.unlisted.matrix,
    )
    return fit_listed(lists, ranked=True)


def _prior(kappa: float, k: int) -> Prior:
    centre, lower = np.append(IDENTITY, 0)[:k], np.append(LOWER, -np.inf)[:k]
    return Prior(centre, lower, pooling=kappa * _POOLING[:k], anchor=np.full(k, WEAK))


def _best_clip(scored: SparseScoredLabels) -> Clip | None:
    if (clip := halfway_clip(ScoredLabels.from_entries(scored))) is None:
        return None
    some = ScoredLabels.from_entries(scored, slice(None, None, 1 + scored.scores.nnz // _ENTRIES_TO_CHOOSE))
    return with_best_clip(replace(Histograms.from_scored(some, np.zeros(len(some), np.intp)), clip=clip)).clip


def _sample(scored: SparseScoredLabels, known: np.ndarray) -> Rows:
    """The positions of some entries, by label.

    They are whole labels, as the best κ depends on each one's entries. Only the commonest are thinned.
    """
    rng, counts = np.random.default_rng(0), scored.entries.sum_by_label(known)
    order = rng.permutation(scored.n_labels)
    sizes = np.minimum(counts, _OF_ONE_LABEL)[order]
    chosen = np.zeros(scored.n_labels, bool)
    chosen[order[sizes.cumsum() - sizes < _ENTRIES_TO_CHOOSE]] = True
    sample = np.flatnonzero(known & scored.entries.from_labels(chosen))
    sample = sample[rng.random(len(sample)) * counts[scored.label[sample]] < _OF_ONE_LABEL]
    return sample[scored.label[sample].argsort(kind="stable")]


def _choose_kappa(entries: _Entries, folds: Rows) -> tuple[float, Floats]:
    """By cross-validation, from the strongest until the loss rises. Also coefficients to start from."""
    k = len(entries.features)
    labels, numbers = np.unique(entries.label, return_inverse=True)
    entries, centre = replace(entries, label=numbers), _prior(1, k).centre
    near = minimise(replace(entries, label=0 * numbers).derivatives, _prior(1, k), centre[None])[0]
    parts = [(entries.take(folds != fold), entries.take(folds == fold)) for fold in np.unique(folds)]
    if len(parts) < 2:
        return float(_KAPPAS[0]), near
    thetas, losses = [np.tile(near, (len(labels), 1))] * len(parts), []
    for kappa in _KAPPAS:
        thetas = [
            minimise(rest.derivatives, _prior(kappa, k), theta, tolerance=_ROUGH_TO_CHOOSE)
            for (rest, _), theta in zip(parts, thetas, strict=True)
        ]
        losses.append([held.derivatives(theta)[0] for (_, held), theta in zip(parts, thetas, strict=True)])
        if sum(losses[-1]) > min(map(sum, losses)) + _ROUGH_TO_CHOOSE:
            break
    return float(_KAPPAS[strongest_as_good(np.array(losses))]), near


def _blocks(count: int) -> list[slice]:
    return [slice(start, start + _ENTRIES_PER_BLOCK) for start in range(0, count, _ENTRIES_PER_BLOCK)]

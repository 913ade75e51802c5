"""The pooled curve for thousands of labels with a few entries each, and the curve that reads ranks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Self

import numpy as np

from mlcc.calibration.curves.beta import IDENTITY, LOWER_BOUNDS, BetaCurve, RankedCurve, beta_features
from mlcc.calibration.curves.clip import Clip, halfway_clip
from mlcc.calibration.curves.histograms import Histograms
from mlcc.calibration.curves.pooled import select_penalty, with_best_clip
from mlcc.calibration.newton import WEAK_PENALTY, Derivatives, Loss, Prior, logistic_terms, minimise
from mlcc.calibration.scales import Rows
from mlcc.data.array_types import Floats
from mlcc.data.score_set import UNKNOWN
from mlcc.data.scored import ScoredLabels
from mlcc.data.sparse import matrix
from mlcc.data.sparse.scored import SparseScoredLabels

# These are for (a, b, c, d). A few entries say more about the intercept c, so the slopes are pooled harder.
_RELATIVE_POOLING = np.array([10.0, 10, 1, 10])
_KAPPAS = np.array([1e4, 300, 30, 10, 3, 1, 0.3, 0.1])
_ENTRIES_PER_BLOCK = 1 << 14  # so that all of a block's terms stay in the processor's cache
# κ and the clip take many fits to choose, so they are chosen on a sample of the entries.
_SAMPLE_SIZE, _MAX_SAMPLED_PER_LABEL = 100_000, 2000
_TOLERANCE_PER_ENTRY = 1e-7  # in mean log loss
_SELECTION_TOLERANCE = 1.0  # in summed log loss
# From this many entries on, sampling error hides the rounding of float32, and one fold cannot sway κ.
_MANY_ENTRIES = 10 * _SAMPLE_SIZE


@dataclass(frozen=True, eq=False)
class _SortedEntries:
    """Entries sorted by label, so that `reduceat` can sum the terms of each label."""

    features: Floats  # K × n
    y: Rows
    label: Rows
    weights: Floats | None

    @classmethod
    def of(cls, scored: SparseScoredLabels, index: Rows, clip: Clip | None, ranks: Rows | None) -> Self:
        n_features = len(IDENTITY) if ranks is None else len(IDENTITY) + 1
        features = np.empty((n_features, len(index)), np.float32)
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


def fit_top_k(scored: SparseScoredLabels, *, ranked: bool, start: BetaCurve | None = None) -> BetaCurve:
    """Fit the pooled beta curve, or the ranked one. A `start` near the answer saves steps."""
    known = scored.truth != UNKNOWN
    clip = _best_clip(scored)
    ranks = scored.entries.ranks() if ranked else None
    sample = _sample_entries(scored, known)
    folds = scored.folds()[scored.scores.indptr.searchsorted(sample, "right") - 1]
    kappa, shared = _choose_kappa(_SortedEntries.of(scored, sample, clip, ranks), folds)
    entries = _SortedEntries.known_of(scored, clip, ranks)
    del ranks
    if start is None or start.shared is None:
        start = BetaCurve(np.tile(shared, (scored.n_labels, 1)), shared=shared)
    loss = partial(entries.derivatives, dtype=np.float32 if len(known) >= _MANY_ENTRIES else np.float64)
    curve_class = RankedCurve if ranked else BetaCurve
    return _fit_from(curve_class(start.coefficients, kappa, clip, start.shared), loss, len(known))


def held_out_top_k_curves(
    scored: SparseScoredLabels, folds: Rows, whole: BetaCurve
) -> Iterator[BetaCurve] | None:
    """For each fold, a fit to the other folds with the κ and the clip of `whole`, the fit to all rows.

    Each fold's entries are sorted once, and serve the fits of all the other folds. With few entries it
    returns None, since one fold could then sway κ.
    """
    if len(scored.truth) < _MANY_ENTRIES:
        return None
    parts = []
    for fold in range(folds.max() + 1):
        rows = scored.without(np.flatnonzero(folds != fold))
        ranks = rows.entries.ranks() if isinstance(whole, RankedCurve) else None
        parts.append(_SortedEntries.known_of(rows, whole.clip, ranks))

    def summed(some: list[_SortedEntries], theta: Floats) -> Derivatives:
        found = (part.derivatives(theta, np.float32) for part in some)
        return reduce(lambda one, other: (one[0] + other[0], one[1] + other[1], one[2] + other[2]), found)

    others = (parts[:fold] + parts[fold + 1 :] for fold in range(len(parts)))
    # All are fitted now, so that the sorted entries are freed before the folds are scored.
    return iter([_fit_from(whole, partial(summed, some), len(scored.truth)) for some in others])


def _fit_from(start: BetaCurve, loss: Loss, n_entries: int) -> BetaCurve:
    """Fit from this start. An extra label with no entries is added, whose fit is the shared curve."""
    assert start.kappa is not None and start.shared is not None
    prior, theta = _prior(start.kappa, len(start.shared)), np.vstack([start.coefficients, start.shared])
    theta = minimise(loss, prior, theta, tolerance=max(1e-4, _TOLERANCE_PER_ENTRY * n_entries))
    return replace(start, coefficients=theta[:-1], shared=theta[-1])


def fit_ranked(scored: ScoredLabels) -> BetaCurve:
    """Fit the ranked curve to dense scores, taken as top-k scores that list every label.

    An entry whose true label is unknown still counts in its row's ranks.
    """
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
    return fit_top_k(lists, ranked=True)


def _prior(kappa: float, k: int) -> Prior:
    centre, lower = np.append(IDENTITY, 0)[:k], np.append(LOWER_BOUNDS, -np.inf)[:k]
    return Prior(centre, lower, pooling=kappa * _RELATIVE_POOLING[:k], anchor=np.full(k, WEAK_PENALTY))


def _best_clip(scored: SparseScoredLabels) -> Clip | None:
    if (clip := halfway_clip(ScoredLabels.from_entries(scored))) is None:
        return None
    some = ScoredLabels.from_entries(scored, slice(None, None, 1 + scored.scores.nnz // _SAMPLE_SIZE))
    return with_best_clip(replace(Histograms.from_scored(some, np.zeros(len(some), np.intp)), clip=clip)).clip


def _sample_entries(scored: SparseScoredLabels, known: np.ndarray) -> Rows:
    """The positions of a sample of the entries, sorted by label.

    Whole labels are sampled, since the best κ depends on how many entries a label has. Only the commonest
    labels are thinned.
    """
    rng, counts = np.random.default_rng(0), scored.entries.sum_by_label(known)
    order = rng.permutation(scored.n_labels)
    sizes = np.minimum(counts, _MAX_SAMPLED_PER_LABEL)[order]
    chosen = np.zeros(scored.n_labels, bool)
    chosen[order[sizes.cumsum() - sizes < _SAMPLE_SIZE]] = True
    sample = np.flatnonzero(known & scored.entries.from_labels(chosen))
    sample = sample[rng.random(len(sample)) * counts[scored.label[sample]] < _MAX_SAMPLED_PER_LABEL]
    return sample[scored.label[sample].argsort(kind="stable")]


def _choose_kappa(entries: _SortedEntries, folds: Rows) -> tuple[float, Floats]:
    """Choose κ by cross-validation, from the strongest down until the loss rises.

    It also returns the coefficients of one curve for all labels, which are a good start.
    """
    k = len(entries.features)
    labels, numbers = np.unique(entries.label, return_inverse=True)
    entries, centre = replace(entries, label=numbers), _prior(1, k).centre
    as_one_label = replace(entries, label=np.zeros_like(numbers))
    shared = minimise(as_one_label.derivatives, _prior(1, k), centre[None])[0]
    parts = [(entries.take(folds != fold), entries.take(folds == fold)) for fold in np.unique(folds)]
    if len(parts) < 2:
        return float(_KAPPAS[0]), shared
    thetas, losses = [np.tile(shared, (len(labels), 1))] * len(parts), []
    for kappa in _KAPPAS:
        thetas = [
            minimise(rest.derivatives, _prior(kappa, k), theta, tolerance=_SELECTION_TOLERANCE)
            for (rest, _), theta in zip(parts, thetas, strict=True)
        ]
        losses.append([held.derivatives(theta)[0] for (_, held), theta in zip(parts, thetas, strict=True)])
        if sum(losses[-1]) > min(map(sum, losses)) + _SELECTION_TOLERANCE:
            break
    return float(_KAPPAS[select_penalty(np.array(losses))]), shared


def _blocks(count: int) -> list[slice]:
    return [slice(start, start + _ENTRIES_PER_BLOCK) for start in range(0, count, _ENTRIES_PER_BLOCK)]

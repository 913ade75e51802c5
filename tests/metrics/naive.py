"""The definitions, written out slowly."""

import math

import numpy as np


def known(y, p):
    keep = ~np.isnan(y)
    return y[keep].astype(float), p[keep].astype(float)


def shared_among_ties(values, p):
    return np.array([values[p == score].mean() for score in p])


def gaps(y, p, bins=15):
    y, p = known(y, p)
    which = np.array([min(math.floor(score * bins), bins - 1) for score in p])
    return [((which == b).mean(), abs(p[which == b].mean() - y[which == b].mean())) for b in set(which)]


def ece(y, p, bins=15):
    return sum(share * gap for share, gap in gaps(y, p, bins))


def mce(y, p, bins=15):
    return max(gap for _, gap in gaps(y, p, bins))


def ace(y, p, bins=15):
    y, p = known(y, p)
    y, p = y[p.argsort()], np.sort(p)
    confidence, right = np.maximum(p, 1 - p), shared_among_ties(1.0 * ((p >= 0.5) == y), p)
    size = max(1, len(p) // bins)
    return sum(
        abs((confidence - right)[start : start + size].sum()) for start in range(0, len(p), size)
    ) / len(p)


def ece_ml(y, p):
    y, p = known(y, p)
    y, p = y[p.argsort()], np.sort(p)
    excess = p - shared_among_ties(y, p)
    sides = [side for side in (excess[p < 0.5], excess[p >= 0.5]) if len(side)]
    runs = max(1, min(5, min(map(len, sides)) // 5)) if len(sides) == 2 else 10
    return np.mean([abs(run.mean()) for side in sides for run in np.array_split(side, runs) if len(run)])


def ap_voc(y, p):
    y, p = known(y, p)
    return np.mean([max(y[p >= cut].mean() for cut in p[p <= score]) for score in p[y == 1]])


def top_mask(y, p, k):
    mask = np.zeros(y.shape, bool)
    for row in range(len(y)):
        ranked = sorted(np.flatnonzero(~np.isnan(y[row])), key=lambda label: -p[row, label])
        mask[row, ranked[:k]] = True
    return mask


def over_labels(metric, y, p, needs=lambda known_y: len(known_y)):
    values = [metric(*known(*pair)) for pair in zip(y.T, p.T, strict=True) if needs(known(*pair)[0])]
    return np.mean(values) if values else np.nan

import numpy as np
from scipy.special import expit


def overconfident(rows=400, labels=4, seed=0, stretch=2.0):
    """Logits that are `stretch` times too large, and labels drawn from the true ones."""
    rng = np.random.default_rng(seed)
    true = rng.normal(-1, 2, (rows, labels))
    return stretch * true, (rng.random(true.shape) < expit(true)).astype(float)


def log_loss(p, y):
    return -np.nanmean(y * np.log(p) + (1 - y) * np.log1p(-p))

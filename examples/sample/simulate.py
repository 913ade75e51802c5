"""Write the simulated scores that the README and the first tutorial use."""

from pathlib import Path

import numpy as np
from scipy.special import expit

from mlcc.data import Table, write_table

LABELS = ["bottle", "cat", "chair", "dog"]
EXCESS = np.array([2.5, 0, 1.5, 0])  # added to the true logits, so that two labels are overconfident


def write(name, values, first_id=0):
    ids = [f"{first_id + row:03d}.jpg" for row in range(len(values))]
    write_table(Path(__file__).with_name(f"{name}.csv"), Table(ids, LABELS, values, id_column="image"))


rng = np.random.default_rng(0)
logits = rng.normal(-2, 3, (600, len(LABELS)))
truth = rng.random(logits.shape) < expit(logits)
write("scores", expit(logits + EXCESS).round(4))
write("labels", truth.astype(float))

# A second model on the same rows is less overconfident, but noisier for the last label.
noise = rng.normal(0, [0, 0, 0, 2.5], logits.shape)
write("retrained", expit(logits + EXCESS / 3 + noise).round(4))

# The first model on rows that nobody has labelled.
write("new", expit(rng.normal(-2, 3, (400, len(LABELS))) + EXCESS).round(4), first_id=600)

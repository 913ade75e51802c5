"""What `release.py` runs under each version of mlcc. It uses public names alone, and prints JSON."""

import json
import sys
from collections import defaultdict

import numpy as np

import mlcc

LABEL_DRAWS = 100  # labels × draws

arrays = np.load(sys.argv[1])
truth, scores, precision = arrays["truth"], arrays["scores"], float(arrays["precision"])


def answered(**how: float) -> dict[str, list]:
    questions = mlcc.sample(scores, **how)
    pairs = zip(questions["id"], questions["label"], strict=True)
    return questions | {"answer": [int(truth[int(row), int(label)]) for row, label in pairs]}


widths, kept = defaultdict(list), []
for seed in range(max(2, round(LABEL_DRAWS / truth.shape[1]))):
    result = mlcc.estimate(scores, answered(seed=seed))
    for label, row in result.per_label.items():
        for name in ("count", "precision", "recall", "ap"):
            if None not in (ends := row[f"{name}_interval"]):
                scale = max(1, truth[:, int(label)].sum()) if name == "count" else 1
                widths[name].append(np.ptp(ends) / scale)
    for name in ("map", "ece", "log_loss", "macro_f1"):
        widths[name].append(np.ptp(result.intervals[name]))
    calibrator = mlcc.Calibrator(precision=precision).fit(scores, answered(seed=seed, precision=precision))
    kept.append(truth[calibrator.predict(scores) == 1].sum())
print(
    json.dumps({"positives kept": np.mean(kept)} | {name: np.median(each) for name, each in widths.items()})
)

"""Choose the goal of a fitted scikit-learn model's calibrator by a grid search, and ship the two together."""

import json

import numpy as np
from sklearn.datasets import make_multilabel_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import GridSearchCV

import mlcc

X, y = make_multilabel_classification(n_samples=4000, n_classes=6, random_state=0)
train, held_out, test = slice(0, 1000), slice(1000, 2500), slice(2500, None)
forest = RandomForestClassifier(n_estimators=30, random_state=0).fit(X[train], y[train])


def scores_of(rows):
    return np.column_stack([both[:, 1] for both in forest.predict_proba(X[rows])])


# With a fallback every label gets 0 or 1, also where its guarantee cannot be given, so any scorer works.
# F2 counts a miss as worse than a false alarm.
goals = [{"f1": [True]}, {"miss_cost": [1, 5]}, {"recall": [0.8, 0.9]}]
f2 = make_scorer(fbeta_score, beta=2, average="macro")
search = GridSearchCV(mlcc.Calibrator(fallback="estimate"), goals, scoring=f2, cv=3)
search.fit(scores_of(held_out), y[held_out])

# The search saw these rows, so a guarantee that it picks is exact only once it is fitted on other rows.
stored = json.dumps(search.best_estimator_.to_dict())
calibrator = mlcc.Calibrator.from_dict(json.loads(stored))

print(f"Best goal: {search.best_params_}")
print(f"F2 of the forest: {f2(forest, X[test], y[test]):.4f}")
print(f"F2 with its calibrator: {f2(calibrator, scores_of(test), y[test]):.4f}")

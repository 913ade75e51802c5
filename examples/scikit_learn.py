"""Calibrate a scikit-learn classifier, and choose thresholds that find 90% of each label."""

from sklearn.datasets import make_multilabel_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import recall_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import mlcc

X, y = make_multilabel_classification(n_samples=5000, n_classes=6, random_state=0)
train, held_out, test = slice(0, 1500), slice(1500, 3000), slice(3000, None)

forest = RandomForestClassifier(n_estimators=40, random_state=0).fit(X[train], y[train])

# The calibrator must see rows that the forest did not. The first step only scores, so `fit` leaves it alone.
model = make_pipeline(FunctionTransformer(forest.predict_proba), mlcc.Calibrator(recall=0.9))
model.fit(X[held_out], y[held_out])

print(f"ECE before: {mlcc.evaluate(y[test], forest.predict_proba(X[test])).ece:.4f}")
print(f"ECE after: {mlcc.evaluate(y[test], model.predict_proba(X[test])).ece:.4f}")
print(f"Recall before: {recall_score(y[test], forest.predict(X[test]), average='macro'):.4f}")
print(f"Recall after: {recall_score(y[test], model.predict(X[test]), average='macro'):.4f}")

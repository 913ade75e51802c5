import pytest

from mlcc import read_labels, read_scores
from mlcc.data.matching import match


@pytest.fixture(scope="session")
def voc(shared):
    """Scores and true labels of a ResNet-50 on Pascal VOC, as tables."""
    folder = shared / "data/voc-scores"
    scores = read_scores(folder / "scores.csv")
    return match(scores, read_labels(folder / "labels.csv"))

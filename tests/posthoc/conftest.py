import pytest

from mlcc.data import read_pair


@pytest.fixture(scope="session")
def voc(shared):
    """Scores and true labels of a ResNet-50 on Pascal VOC, as tables."""
    folder = shared / "data/voc-scores"
    return read_pair(folder / "scores.csv", folder / "labels.csv", logits=False)

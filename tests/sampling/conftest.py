import numpy as np
import pandas as pd
import pytest

from benchmarks.simulated_scores import World

NAMES = ["cat", "=dog", "owl"]


@pytest.fixture(scope="session")
def survey():
    """Overconfident scores and their true labels, as frames."""
    world, rng = World(8000, 3, slope=1.8, commonest=-2, rarest=-4), np.random.default_rng(0)
    y, logits, _ = world.draw(rng)
    ids = pd.Index([f"{row:05d}" for row in range(len(y))], name="id")
    return pd.DataFrame(world.scores(logits, rng), ids, NAMES), pd.DataFrame(y.astype(int), ids, NAMES)


@pytest.fixture
def answer(survey):
    def filled_in(questions):
        pairs = zip(questions["id"], questions["label"], strict=True)
        return questions.assign(answer=[survey[1].at[key, name.removeprefix("'")] for key, name in pairs])

    return filled_in

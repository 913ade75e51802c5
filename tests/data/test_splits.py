import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlcc import InputError, read_labels
from mlcc.data.splits import folds, holdout


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("seed", range(5))
def test_a_label_with_two_positives_gets_one_on_each_side(seed, share):
    values = (np.random.default_rng(seed).random((100, 4)) < 0.3).astype(float)
    values[:, 0] = np.arange(100) < 2
    train, held = holdout(values, share, seed=seed)
    assert values[train, 0].sum() == values[held, 0].sum() == 1
    assert abs(len(held) - 100 * share) <= 2


def test_full_coco_is_split_closer_than_by_chance(shared):
    values = read_labels(shared / "data/coco/full-train-labels.csv").values
    _, held = holdout(values, 0.1)
    chance = np.random.default_rng(0).permutation(len(values))[: len(held)]
    errors = [abs(values[rows].sum(0) / values.sum(0) - 0.1).max() for rows in (held, chance)]
    assert errors[0] < errors[1] / 4
    assert abs(len(held) / len(values) - 0.1) < 0.005


@given(
    st.lists(st.integers(0, 9), min_size=2, max_size=60).filter(lambda g: len(set(g)) > 1), st.integers(0, 9)
)
def test_groups_stay_whole(groups, seed):
    groups = np.array(groups)
    values = np.random.default_rng(seed).choice([0, 1, np.nan], (len(groups), 3))
    train, held = holdout(values, 0.2, groups=groups, seed=seed)
    assert len(train) and len(held) and sorted([*train, *held]) == list(range(len(groups)))
    assert not set(groups[train]) & set(groups[held])
    fold = folds(len(groups), 3, groups=groups, seed=seed)
    assert len(set(zip(groups, fold, strict=True))) == len(set(groups))
    assert set(fold) == set(range(min(3, len(set(groups)))))


def test_the_seed_decides():
    values = np.ones((50, 1))
    first, again, other = (holdout(values, 0.2, seed=seed)[1].tolist() for seed in (0, 0, 1))
    assert first == again != other
    assert np.bincount(folds(11, 5)).tolist() == [3, 2, 2, 2, 2]


def test_one_group_cannot_be_split():
    with pytest.raises(InputError, match="two groups"):
        holdout(np.ones((3, 1)), 0.2, groups=["a"] * 3)

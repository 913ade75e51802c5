"""Questions that are drawn for each slice."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import mlcc
from mlcc.data.options import ReadOptions
from mlcc.data.questions import Questions
from mlcc.data.streams import scores_of_file, scores_of_object
from mlcc.sampling.answered import AnsweredSample

SITES = {"north and round 9": 2600, "Süd": 300, "west": 100}


@pytest.fixture(scope="module")
def sites():
    """The scores say nothing of the sites, and only the two small ones have any calls."""
    rng = np.random.default_rng(0)
    site = rng.permutation(np.repeat(list(SITES), list(SITES.values())))
    scores = pd.DataFrame({"owl": rng.random(3000), "site": site}, pd.Index(map(str, range(3000)), name="id"))
    return scores, pd.Series((site != "north and round 9") & (rng.random(3000) < 0.8), scores.index)


def joined(scores, questions, truth, **how):
    questions = Questions.of_object(questions.assign(answer=truth[questions.id].to_numpy()))
    given = scores_of_object(scores, None, False, False, questions=questions, **how)
    return AnsweredSample.from_questions(given, questions)


def weighted_count(sample):
    return (sample.y / sample.inclusion[sample.place]).sum()


def test_each_slice_has_its_own_sample_and_the_small_ones_do_not_outweigh_the_rest(sites):
    scores, truth = sites
    shares, counts = [], []
    for seed in range(15):
        checked = joined(scores, mlcc.sample(scores, by="site", per_label=150, seed=seed), truth)
        (whole,) = checked.samples
        counts.append(weighted_count(whole))
        shares.append(whole.y.mean())
    assert np.mean(counts) == pytest.approx(truth.sum(), rel=0.2)
    assert np.mean(shares) == pytest.approx(truth.mean(), abs=0.03)
    assert {name: part.population.rows for name, part in checked.slices.items()} == SITES
    assert {name: part.answers for name, part in checked.slices.items()} == {
        name: min(150, rows) for name, rows in SITES.items()
    }
    assert weighted_count(checked.slices["west"].samples[0]) == truth[scores.site == "west"].sum()


def test_a_sample_of_all_the_rows_can_be_sliced_afterwards_and_topped_up_by_slice(sites):
    scores, truth = sites
    first = mlcc.sample(scores[["owl"]], per_label=60)
    checked = joined(scores, first, truth, by="site")
    assert Counter({name: part.answers for name, part in checked.slices.items()}) == Counter(
        scores.site[first.id]
    )
    first["answer"] = truth[first.id].to_numpy()
    both = joined(scores, mlcc.sample(scores, after=first, by="site", per_label=30), truth)
    assert [each.share for each in both.slices["Süd"].samples[0].rounds] == pytest.approx([0.8, 0.16])
    assert both.slices["Süd"].answers >= 30


def test_the_table_keeps_the_bands_of_a_quantity(sites, cli, tmp_path):
    ages = np.arange(3000) % 80 + 10
    sites[0][["owl"]].assign(age=ages).to_csv(path := tmp_path / "scores.csv")
    assert (
        cli("sample", path, "--by", "age:40,60", "--per-label", 9, "--out", tmp_path / "q.csv").returncode
        == 0
    )
    questions = Questions.read(tmp_path / "q.csv")
    questions.columns["answer"] = ["1", "0", "0"] * 9
    checked = AnsweredSample.from_questions(
        scores_of_file(path, ReadOptions(), False, False, questions=questions), questions
    )
    found = {name: (part.population.rows, part.answers) for name, part in checked.slices.items()}
    sizes = np.bincount(np.digitize(ages, [40, 60]))
    assert found == {"age<40": (sizes[0], 9), "40<=age<60": (sizes[1], 9), "age>=60": (sizes[2], 9)}
    other = scores_of_file(path, ReadOptions(), False, False, by=["age:50"], questions=questions)
    with pytest.raises(mlcc.InputError, match="age:40,60"):
        AnsweredSample.from_questions(other, questions)

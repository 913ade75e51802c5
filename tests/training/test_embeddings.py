"""Training on ready-made vectors."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, log_loss

import mlcc
from mlcc import InputError, read_scores
from mlcc.data.training_rows import trained_ids
from mlcc.training.inputs import InputSource

pytestmark = pytest.mark.usefixtures("blank_reports")

ROWS, NAMES = 300, ["long", "high", "apart"]
_Z = np.random.default_rng(0).normal(size=(20 * ROWS, 4))
# The first two labels show only in a vector's length and mean, and the dimensions differ in scale.
_MARGINS = np.stack([((_Z**2).sum(1) - 4) / 2, _Z.sum(1) - 0.5, _Z[:, 0] - _Z[:, 1]], 1)
# No row lies near a boundary, so a model that has learned the rules ranks almost all of them rightly.
_CLEAR = np.flatnonzero(np.abs(_MARGINS).min(1) > 0.6)[:ROWS]
_Z, Y = _Z[_CLEAR], (_MARGINS[_CLEAR] > 0).astype(int)
X = (_Z * [1e-3, 1, 50, 1] + [0, 0, 0, 1000]).astype(np.float32)
IDS = np.array([f"r{row:03}" for row in range(ROWS)])
LABELS = pd.DataFrame(Y, pd.Index(IDS, name="id"), NAMES)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("embeddings") / "run"
    return mlcc.train(
        Y[:240],
        out,
        embeddings=X[:240],
        names=NAMES,
        method="dclr",
        width=8,
        hidden=32,
        epochs=15,
        out_of_fold=False,
        learning_rate=0.02,
        device="cpu",
    )


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LABELS.to_csv("labels.csv")
    np.save("x.npy", X)


def test_arrays_are_learned_and_scored(run):
    scores = run.predict(X[240:])
    assert run.labels == NAMES
    assert average_precision_score(Y[240:], scores, average=None).min() > 0.85
    np.testing.assert_allclose(run.predict(X[240]), scores[:1], atol=1e-5)
    np.testing.assert_array_equal(run.predict(pd.DataFrame(X[240:])), scores)
    for given, cause in [
        (X[:, :3], "width of 3"),
        ([[1, 2, 3, np.nan]], "NaN"),
        ([[1, 2, 3, 1e300]], "infinite"),
        ([[1, 2], [3]], "differ in width"),
        (["a cat"], "numbers"),
    ]:
        with pytest.raises(InputError, match=cause):
            run.predict(given)


def test_commands(run, here, cli):
    assert cli("predict", run.path, "x.npy", "--out", "plain.csv").returncode == 0
    assert cli("predict", run.path, "labels.csv", "--embeddings", "x.npy", "--out", "ids.csv").returncode == 0
    assert read_scores("ids.csv").ids == list(IDS)
    losses = [
        json.loads(cli("evaluate", scores, "labels.csv", "--json").stdout)["log_loss"]
        for scores in ("plain.csv", "ids.csv")
    ]
    assert losses == pytest.approx([mlcc.evaluate(Y, run.predict(X)).log_loss] * 2, abs=1e-5)
    assert "--embeddings FILE" in cli("evaluate", run.path, "labels.csv").stderr
    assert (
        "300 rows"
        in cli("soften", run.path, "labels.csv", "--embeddings", "x.npy", "--out", "soft.csv").stderr
    )


_ORDER = np.random.default_rng(1).permutation(ROWS)
_WIDE = pd.DataFrame(X, LABELS.index).add_prefix("e").iloc[_ORDER]
_LISTS = LABELS.assign(weight=0.5, embedding=X.tolist()).iloc[_ORDER]
WRITERS = {
    "x.npz": lambda path: np.savez(path, ids=IDS[_ORDER], embeddings=X[_ORDER], y=Y, labels=Y[:, 0]),
    "wide.parquet": _WIDE.to_parquet,
    "with-labels.csv": _WIDE.join(LABELS).to_csv,
    "lists.parquet": _LISTS.to_parquet,
    "lists.csv": _LISTS.to_csv,
    "lists.jsonl": lambda path: _LISTS.reset_index().to_json(
        path, orient="records", lines=True, double_precision=15
    ),
    "bare.csv": lambda path: np.savetxt(path, X, delimiter=","),
    "numbered.csv": pd.DataFrame(X).to_csv,
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_row_gets_its_own_vector(name, here):
    WRITERS[name](name)
    rows = InputSource(embeddings=name).read("labels.csv")
    np.testing.assert_allclose(rows.sources, X, rtol=1e-6)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"embeddings": X[1:]}, "300 rows, and the array of embeddings has 299"),
        ({"embeddings": _WIDE.drop("r007")}, "no vector for 1 of the 300 rows of labels.csv: 'r007'"),
        ({"embeddings": _WIDE.assign(e1=_WIDE["e1"].drop("r009"))}, "id 'r009'"),
        ({"embeddings": pd.DataFrame({"embedding": [[1.5, 2.0], [1.5]]})}, "one width"),
        ({"val": "labels.csv"}, "val_embeddings="),
        ({"val": "labels.csv", "val_embeddings": X}, "Rows are in both"),
        ({"val": "labels.csv", "val_embeddings": X[:, :2]}, "width of 4"),
        ({"preset": "finetune"}, "no backbone"),
        ({"backbone": "resnet50"}, "no backbone"),
    ],
)
def test_slips_are_refused(given, cause, here):
    with pytest.raises(InputError, match=cause):
        mlcc.train("labels.csv", "run", **{"embeddings": "x.npy"} | given)


@pytest.mark.onnx
def test_export(run, here, cli):
    assert cli("export", run.path, "--out", "model.onnx").returncode == 0
    np.testing.assert_allclose(mlcc.load("model.onnx").predict(X), run.predict(X), atol=1e-4)


def test_named_columns_are_found_in_any_order(here, cli):
    frame = pd.DataFrame(X, pd.Index(IDS, name="id"), ["age", "dose", "mass", "year"])
    turned = frame[["year", "age", "mass", "dose"]]
    frame.to_csv("x.csv")
    turned.to_csv("turned.csv")
    runs = [
        mlcc.train(
            LABELS[:240], name, embeddings="x.csv", val=LABELS[240:], val_embeddings=name + ".csv", epochs=2
        )
        for name in ("x", "turned")
    ]
    scores = runs[0].predict(X)
    np.testing.assert_allclose(runs[1].predict(turned), scores, atol=1e-5)
    np.testing.assert_allclose(runs[0].predict(pd.DataFrame(X)[[3, 0, 2, 1]]), scores, atol=1e-5)
    assert cli("predict", "x", "turned.csv", "--out", "scores.csv").returncode == 0
    np.testing.assert_allclose(read_scores("scores.csv").values, scores, atol=1e-5)
    with pytest.raises(InputError, match="lacks 'dose'"):
        runs[0].predict(frame.rename(columns={"dose": "rank"}))
    with pytest.raises(InputError, match="columns of the teacher"):
        mlcc.train(LABELS, "student", embeddings="turned.csv", teacher="x")


def test_evaluating_leaves_out_the_rows_that_were_trained_on_and_their_groups(run, here, cli):
    learned = list(map(int, trained_ids(run.path)))
    unseen = np.setdiff1d(np.arange(ROWS), learned)
    evaluate = ["evaluate", run.path, "labels.csv", "--embeddings", "x.npy"]
    result = json.loads(cli(*evaluate, "--json", "--report", "page.html").stdout)
    assert result["rows"] == len(unseen) == 60 + len(read_scores(run.path / "held_out_scores.csv"))
    assert result["log_loss"] == pytest.approx(
        log_loss(Y[unseen].flat, run.predict(X[unseen]).flat), abs=1e-4
    )
    for text in (cli(*evaluate).stdout, Path("page.html").read_text()):
        assert f"trained on {len(learned)} of these {ROWS}" in " ".join(text.split())

    pairs = np.arange(ROWS) // 2
    LABELS.assign(pair=[f"p{pair}" for pair in pairs]).to_csv("labels.csv")
    result = json.loads(cli(*evaluate, "--group", "pair", "--json").stdout)
    assert result["rows"] == np.count_nonzero(~np.isin(pairs, pairs[learned]))

    LABELS.iloc[learned].to_csv("labels.csv")
    np.save("x.npy", X[learned])
    assert cli(*evaluate).returncode == 2


@pytest.mark.parametrize(
    ("given", "out_of_fold"),
    [({}, True), ({"f1": True}, True), ({"recall": 0.5}, False), ({"out_of_fold": False}, False)],
    ids=str,
)
def test_few_rows_are_scored_out_of_fold_unless_the_goal_is_a_guarantee(tmp_path, given, out_of_fold):
    arguments = {"embeddings": X[:60], "method": "nll", "epochs": 1, **given}
    mlcc.train(Y[:60], tmp_path, **arguments)
    assert (len(read_scores(tmp_path / "held_out_scores.csv")) == 60) == out_of_fold
    assert (len(trained_ids(tmp_path)) == 60) == out_of_fold
    mlcc.train(Y[:60], tmp_path, resume=True, **arguments)


def test_coin_flips_by_patient_are_not_taken_for_skill(here, cli):
    """The vectors tell the patient and nothing else, so only a leak can predict the labels."""
    rng, patient = np.random.default_rng(0), np.repeat(np.arange(150), 8)
    y = rng.integers(2, size=(150, 4))[patient]
    np.save("x.npy", rng.normal(size=(150, 64))[patient] + rng.normal(0, 0.05, (1200, 64)))
    pd.DataFrame(y, columns=list("abcd")).assign(patient=patient).to_csv("labels.csv", index=False)

    def held_out(out, *flags):
        done = cli("train", "labels.csv", "--embeddings", "x.npy", "--method", "nll", "--out", out, *flags)
        assert done.returncode == 0, done.stderr
        return f"{out}/held_out_scores.csv", f"{out}/held_out_labels.csv"

    grouped, leaky = held_out("grouped"), held_out("leaky", "--no-group")
    assert json.loads(cli("evaluate", *grouped, "--json").stdout)["map"] < 0.75
    assert json.loads(cli("evaluate", *leaky, "--json").stdout)["map"] > 0.95
    assert mlcc.load("grouped/calibrator.json").calibration_.grouped_by == "patient"
    assert cli("calibrate", *grouped, "--out", "again.json").returncode == 0
    assert mlcc.load("again.json").calibration_.grouped
    held_out("leaky", "--resume")  # it keeps its split
    assert Path(held_out("leaky", "--overwrite")[1]).read_text() == Path(grouped[1]).read_text()


def test_goals_for_single_labels_reach_the_decisions_and_outlast_overwrite(here, cli):
    Path("goals.csv").write_text("label,recall,precision\nlong,0.999,\nhigh,0.6,0.6\n")
    train = ["train", "labels.csv", "--embeddings", "x.npy", "--out", "run", "--method", "nll", "--epochs", 1]
    assert cli(*train, "--f1", "--goals", "goals.csv", "--fallback", "yes").returncode == 0
    assert cli(*train, "--overwrite").returncode == 0
    run = mlcc.load("run")
    assert (run.calibrator.f1, set(run.calibrator.goals)) == (True, {"long", "high"})
    decisions = run.predict(X, decisions=True)
    assert (decisions[:, 0] == 1).all()  # so few rows cannot promise that recall
    np.testing.assert_array_equal(decisions, run.calibrator.predict(run.predict(X, raw=True)))
    with pytest.raises(InputError, match="Did you mean 'long'"):
        mlcc.train("labels.csv", "other", embeddings=X, goals={"lung": {"f1": True}})
    assert not Path("other").exists()


def test_a_short_run_prints_little_and_its_next_step_runs(here, cli):
    train = ["train", "labels.csv", "--embeddings", "x.npy", "--out", "my run", "--epochs", 12]
    lines = cli(*train).stderr.splitlines()
    assert len(lines) < 12
    done = cli(*shlex.split(lines[-1].partition(": mlcc ")[2]))
    assert (done.returncode, len(done.stdout.splitlines())) == (0, ROWS)


def test_a_linear_head_converges_on_narrow_vectors(tmp_path):
    run = mlcc.train(Y[:240, 1:], tmp_path / "run", embeddings=X[:240], model="linear", method="nll")
    assert average_precision_score(Y[240:, 1:], run.predict(X[240:])) > 0.9


def test_columns_under_other_names_go_by_their_numbers_or_are_refused(tmp_path):
    frame = pd.DataFrame(X, columns=[f"dim_{at:02}" for at in range(4)])
    run = mlcc.train(Y, tmp_path, embeddings=frame, method="nll", epochs=1)
    renamed = pd.DataFrame(X[:, ::-1], columns=["e3", "e2", "e1", "e0"])
    np.testing.assert_array_equal(run.predict(renamed), run.predict(frame))
    with pytest.raises(InputError, match="as an array"):
        run.predict(pd.DataFrame(X, columns=list("abcd")))
    np.testing.assert_array_equal(run.predict(X), run.predict(frame))

"""Training on texts, from the file to the served model."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
import torch
from sklearn.metrics import average_precision_score

import mlcc
from mlcc import InputError, read_scores
from mlcc.data.options import ReadOptions
from mlcc.data.texts import read_texts
from mlcc.nn.encoders.hub_texts import load_text_encoder
from mlcc.training.cache import FeatureCache
from mlcc.training.devices import Devices
from mlcc.training.inputs import InputSource
from mlcc.training.labelled import check_apart
from mlcc.training.reading import read_rows
from tests.doc_pages import blocks
from tests.tagging.people import TOPICS
from tests.tagging.people import sentences as topics
from tests.training.words import ANIMALS, save_text_model, sentences, truth

SCRIPT = "<script>window.ran = true</script>"
TEST = sentences(40, seed=1)


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return save_text_model(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="module")
def run(bert, tmp_path_factory):
    """Frozen, from a frame with no ids. The folder of its backbone is gone."""
    folder = tmp_path_factory.mktemp("texts")
    backbone = shutil.copytree(bert, folder / "backbone")
    rows = sentences(200, 0)
    rows.loc[::20, "labels"] = "owl"  # mistakes for the report to show
    trained = mlcc.train(
        rows,
        folder / "run",
        text="body",
        backbone=backbone,
        method="dclr",
        epochs=10,
        hidden=16,
        width=8,
        learning_rate=0.02,
        out_of_fold=False,
        device="cpu",
    )
    shutil.rmtree(backbone)
    return mlcc.load(trained.path, device="cpu")


def test_strings_are_scored_whatever_their_neighbours(run, tmp_path, capsys):
    together = run.predict(TEST["body"])
    assert run.labels == ANIMALS
    assert average_precision_score(truth(TEST), together) > 0.9
    np.testing.assert_allclose(
        np.concatenate([run.predict(text) for text in TEST["body"]]), together, atol=1e-4
    )
    TEST.to_parquet(tmp_path / "test.parquet")
    lazy, arrow = polars.scan_parquet(tmp_path / "test.parquet"), pyarrow.array(TEST["body"])
    for given in (TEST, lazy, arrow, TEST["body"].to_numpy(), tmp_path / "test.parquet"):
        np.testing.assert_array_equal(run.predict(given), together)
    assert run.predict([]).shape == (0, 3)
    assert np.isfinite(run.predict(["", None, "\ud83d", "dog " * 99])).all()
    with pytest.raises(InputError, match=r"pass Path\('test.csv'\).* pass \['test.csv'\]"):
        run.predict("test.csv")
    assert len(run.predict(["test.csv"])) == 1
    said = capsys.readouterr().err
    assert all(part in said for part in ("2 rows with no text", "24 tokens", "1 of 4"))
    with pytest.raises(InputError, match="item 1 is int"):
        run.predict(["cat", 3])


def test_the_commands_remember_the_column(run, cli, tmp_path):
    test, scores, report = (tmp_path / name for name in ("test.csv", "scores.csv", "report.html"))
    wrong = pd.DataFrame({"body": [f'cat {SCRIPT},\n"quoted"'], "labels": ["owl"]})
    (rows := pd.concat([TEST, wrong])).to_csv(test, index=False)
    assert cli("predict", run.path, test, "--out", scores).returncode == 0
    np.testing.assert_allclose(read_scores(scores).values, run.predict(rows), atol=1e-6)
    assert cli("predict", run.path, test).stdout.startswith(f'"{TEST["body"][0][:10]}')

    of_run = json.loads(cli("evaluate", run.path, test, "--json", "--report", report).stdout)
    assert of_run["log_loss"] == pytest.approx(
        mlcc.evaluate(truth(rows), run.predict(rows)).log_loss, abs=1e-3
    )
    page = report.read_text()
    assert '<q dir="auto">cat &lt;script&gt;' in page and SCRIPT not in page
    assert "held-out texts" in (page := (run.path / "report.html").read_text()) and "<q dir" in page

    assert "41 texts" in cli("soften", run.path, test, "--out", tmp_path / "soft.csv").stderr
    assert (read_scores(tmp_path / "soft.csv").values.round() == truth(rows)).all()
    for flags, cause in [
        (["--images", tmp_path], "trained on texts"),
        (["--attention", tmp_path / "maps"], "draws on images"),
        (["--engine", "int8"], "is for images"),
        (["--text", "bdy"], "Did you mean 'body'"),
    ]:
        assert cause in cli("predict", run.path, test, *flags).stderr


@pytest.mark.usefixtures("blank_reports")
def test_fine_tuning_on_a_file_with_no_header(bert, cli, tmp_path):
    rows, out = sentences(160, 2).query("labels != ''"), tmp_path / "run"
    lines = [
        f'"{text}" he said\t{",".join(map(str, np.flatnonzero(y)))}\tid{at}x\n'
        for at, (text, y) in enumerate(zip(rows["body"], truth(rows), strict=True))
    ]
    (data := tmp_path / "train.tsv").write_text("".join(lines))
    (config := tmp_path / "fast.toml").write_text(
        "learning_rate = 0.02\nbackbone_learning_rate = 0.002\nwidth = 8\nbatch_size = 8"
    )
    flags = ["--names", "cat,dog,owl", "--backbone", bert, "--preset", "finetune", "--config", config]
    done = cli("train", data, "--text", 0, "--out", out, "--epochs", 5, *flags)
    assert done.returncode == 0 and "image" not in done.stderr, done.stderr
    assert cli("predict", out, data, "--out", tmp_path / "scores.csv").returncode == 0
    scores = read_scores(tmp_path / "scores.csv")
    assert scores.ids[:2] == ["id0x", "id1x"]
    assert average_precision_score(truth(rows), scores.values) > 0.8
    before = load_text_encoder(bert, pretrained=True, max_tokens=None, prefix=None)
    assert mlcc.load(out)._predictor.task.model.backbone.fingerprint() != before.fingerprint()
    assert "--text COLUMN" in cli("train", data, "--out", tmp_path / "other", "--label-column", 1).stderr


@pytest.mark.usefixtures("blank_reports")
def test_cached_features_do_not_depend_on_the_other_texts(bert, tmp_path, monkeypatch):
    encoder, texts = (
        load_text_encoder(bert, pretrained=True, max_tokens=None, prefix=None),
        {f"{at:02}": text for at, text in enumerate(TEST["body"])},
    )
    found = []
    for name, some in (("all", texts), ("few", {key: texts[key] for key in ("07", "03", "21")})):
        monkeypatch.setenv("MLCC_CACHE", str(tmp_path / name))
        (cache := FeatureCache(encoder)).fill(some, Devices(torch.device("cpu")), 0)
        found.append(cache.read(["03", "07", "21"]))
    assert all(map(torch.equal, *found))
    exact = encoder(encoder.batch([encoder.read(texts[key]) for key in ("03", "07", "21")]))
    assert torch.equal(found[0].mask, exact.mask) and not exact.mask.all()
    torch.testing.assert_close(
        found[0].cells[exact.mask].float(), exact.cells[exact.mask], atol=2e-3, rtol=1e-3
    )


@pytest.mark.parametrize(
    ("content", "column", "ids"),
    [
        ("tags,labels\ncat|dog,a|b\ncat|owl,b\ncat|dog,a\n", "tags", ["0", "1", "2"]),  # it looks like labels
        ("author_id,text,labels\nann,cat|dog,a|b\nann,cat|owl,b\nbob,cat|dog,a\n", "text", ["0", "1", "2"]),
        ("id,Text,a,b\nx,cat|dog,1,1\ny,cat|owl,0,1\nz,cat|dog,1,0\n", "text", ["x", "y", "z"]),
        ("id,text,label\nx,cat|dog,a\nx,cat|dog,b\ny,cat|owl,b\nz,cat|dog,a\n", "text", ["x", "y", "z"]),
        ("__label__a __label__b cat|dog\n__label__b cat|owl\n__label__a cat|dog\n", "text", ["0", "1", "2"]),
    ],
)
def test_the_texts_are_never_ids_or_labels(content, column, ids, tmp_path):
    (path := tmp_path / "rows.txt").write_text(content)
    rows = InputSource(text=column).read(path)
    assert (rows.table.ids, rows.sources) == (ids, ["cat|dog", "cat|owl", "cat|dog"])
    assert (rows.labels, rows.y.tolist()) == (["a", "b"], [[1, 1], [0, 1], [1, 0]])
    assert rows.split_groups[0] == rows.split_groups[2] != rows.split_groups[1]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("one.csv", 'text\r\n"Well, a cat"\r\n""\r\nan old owl\r\n'),
        ("sheet.csv", 'text\r\n"Well, a cat"\r\n\r\nan old owl\r\n\r\n'),
        ("headed.txt", "text\nWell, a cat\n\nan old owl\n"),
        ("lines.txt", "Well, a cat\n\nan old owl\n\n"),
        ("rows.jsonl", '{"text": "Well, a cat", "n": 2}\n{"text": null, "n": 3}\n{"text": "an old owl"}\n'),
    ],
)
def test_files_of_texts_alone(name, content, tmp_path):
    (tmp_path / name).write_bytes(content.encode("utf-8-sig"))
    assert read_texts(tmp_path / name, "text")[1] == ["Well, a cat", "", "an old owl"]


def test_goemotions_is_read_whole_and_its_shared_comments_are_counted(shared, capsys):
    folder = shared / "data/goemotions"
    options = ReadOptions.from_keywords(names=folder / "labels.txt")
    train, dev = (InputSource(text="0").read(folder / name, options) for name in ("train.tsv", "dev.tsv"))
    assert (train.y.shape, len(dev)) == ((43_410, 28), 5426)
    check_apart(train, dev)
    known = set(train.sources)
    assert f"{sum(text in known for text in dev.sources)} of the 5,426 texts" in capsys.readouterr().err
    with pytest.raises(InputError, match="Texts are in both"):
        check_apart(train, train.take(np.arange(50)))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"augment": True}, "is for images"),
        ({"preset": "paper"}, "is for images"),
        ({"preset": "accurate"}, "is for images"),
        ({"engine": "int8"}, "is for images"),
        ({"images": "."}, "one kind of input"),
        ({"label_column": "body"}, "both the texts and the labels"),
        ({"id": "labels"}, "have different texts"),
        ({"backbone": "resnet50"}, "no text encoder"),
    ],
)
def test_slips_are_refused_before_a_folder_is_made(given, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        mlcc.train(TEST, tmp_path / "run", text="body", **given)
    assert not (tmp_path / "run").exists()


@pytest.mark.onnx
def test_the_exported_file_is_served_as_the_docs_say(run, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("export", run.path, "--out", "model.onnx").returncode == 0
    for texts in ([*TEST["body"][:5], "dog " * 99, ""], ["owl"]):
        exec(blocks("docs/guides/deploy.md", "python")[1], names := {"texts": texts})
        np.testing.assert_allclose(names["probabilities"], run.predict(texts), atol=1e-4)


@pytest.mark.usefixtures("blank_reports")
def test_the_page_on_texts_runs(bert, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = sentences(40, 3)
    for name, part in {"tickets": rows, "test": TEST, "new": TEST[["body"]]}.items():
        part.to_csv(f"{name}.csv", index=False)
    rows[["labels"]].to_csv("labels.csv")
    for name in ("vectors.npy", "new.npy"):
        np.save(name, truth(rows) + np.random.default_rng(0).normal(0, 0.1, (40, 3)))
    for line in "".join(blocks("docs/guides/text.md", "sh")).splitlines():
        smaller = ["--backbone", bert] * ("--text" in line) + ["--epochs", 1] * (" train " in line)
        done = cli(*shlex.split(line, comments=True)[1:], *smaller)
        assert done.returncode == 0, done.stderr
    exec(blocks("docs/guides/text.md", "python")[0], names := {})
    assert names["run"].labels == ANIMALS
    assert names["probabilities"].shape == (2, 3)
    assert average_precision_score(truth(TEST), names["run"].predict(TEST)) > 0.9


@pytest.mark.usefixtures("blank_reports")
def test_texts_start_from_their_names_or_descriptions(cli, tmp_path):
    rows, out = topics(), tmp_path / "run"
    (tmp_path / "texts.txt").write_text("\n".join(rows["body"][::3]))
    (tmp_path / "x.toml").write_text('[descriptions]\nx = "car or bus"')
    flags = ["--text", "body", "--names", "food,animal,x", "--config", tmp_path / "x.toml", "--out", out]
    assert cli("train", tmp_path / "texts.txt", *flags).returncode == 0
    run, unseen = mlcc.load(out, device="cpu"), rows[1::6]
    assert run.calibrator is None
    assert average_precision_score(unseen[list(TOPICS)], run.predict(unseen, raw=True)) > 0.9
    assert "food" in cli("predict", out, "I would love some noodles").stdout


@pytest.mark.usefixtures("blank_reports")
def test_unlabelled_texts_teach_beside_a_few_labelled_ones(tmp_path):
    rows = topics().sample(100, random_state=0).astype(dict.fromkeys(TOPICS, float))
    some = rows.copy()
    some.iloc[12:, 1:] = np.nan
    run = mlcc.train(some, tmp_path, text="body", blank="unknown", out_of_fold=False, epochs=3)
    assert len(scores := read_scores(run.path / "unlabelled_scores.csv").values) == 88
    assert average_precision_score(rows[list(TOPICS)][12:], scores) > 0.9


@pytest.mark.parametrize(
    ("content", "known"),
    [
        ("id,body\na,I saw a cat\nb,A dog barked", 0),
        ("body,channel\nI saw a cat,mail\nA dog barked,phone", 0),
        ("body,stars\nI saw a cat,4\nA dog barked,5", None),
        ("body,cat,dog\nI saw a cat,1,0\nA dog barked,0,1", 4),
        ("body,labels\nI saw a cat,cat\nA dog barked,dog", 4),
        ('body,labels\nI saw a cat,0\nA dog barked,"0,1"', 4),
        ("body,cat,dog\nI saw a cat,1,0\nA dog barked,0,7", None),
    ],
)
def test_names_never_hide_the_labels_of_a_table(content, known, tmp_path):
    (path := tmp_path / "rows.csv").write_text(content)
    options = ReadOptions(names=("cat", "dog"), text="body")
    if known is None:
        with pytest.raises(InputError):
            read_rows(path, options)
    else:
        table, _ = read_rows(path, options)
        assert (table.labels, np.isfinite(table.values).sum()) == (["cat", "dog"], known)


@pytest.mark.usefixtures("blank_reports")
def test_held_out_rows_with_no_ids_stay_when_rows_come_before_them(bert, tmp_path):
    def held_out(rows):
        mlcc.train(
            rows,
            tmp_path,
            text="body",
            backbone=bert,
            method="nll",
            epochs=1,
            out_of_fold=False,
            overwrite=True,
        )
        return set(rows["body"][list(map(int, read_scores(tmp_path / "held_out_scores.csv").ids))])

    assert held_out(TEST) == held_out(pd.concat([sentences(9, 4), TEST], ignore_index=True)) & {*TEST["body"]}


@pytest.mark.usefixtures("blank_reports")
def test_a_grid_of_texts_and_of_embeddings(bert, cli, tmp_path):
    for name, rows in {"train": sentences(60, 0), "test": TEST}.items():
        numbers = ["|".join(map(str, np.flatnonzero(y))) for y in truth(rows)]
        rows.assign(body=rows["body"] + f" ${SCRIPT}$", labels=numbers).to_csv(tmp_path / f"{name}.csv")
        np.save(
            tmp_path / f"{name}.npy", truth(rows) + np.random.default_rng(0).normal(0, 0.1, (len(rows), 3))
        )
    (tmp_path / "names.txt").write_text("\n".join(ANIMALS))
    files = 'train = "train.csv"\ntest = "test.csv"\nreading = { names = "names.txt" }'
    (tmp_path / "grid.toml").write_text(f"""
settings = {{ epochs = 8, learning_rate = 0.02, batch_size = 8 }}
tables = [{{ models = ["attention"], methods = ["nll"] }}]
[datasets.words]
{files}
text = "body"
settings = {{ backbone = '{bert}' }}
[datasets.vectors]
{files}
embeddings = "train.npy"
test_embeddings = "test.npy"
""")
    done = cli("benchmark", tmp_path / "grid.toml", "--out", out := tmp_path / "out")
    assert done.returncode == 0, done.stderr
    results = pd.read_csv(out / "results.csv")
    assert list(results["dataset"]) == ["words", "vectors"]
    for run, mean in zip(results["run"], results["map"], strict=True):
        scores = read_scores(out / run / "test_scores.parquet")
        assert scores.labels == ANIMALS
        assert 0.8 < mean == pytest.approx(average_precision_score(truth(TEST), scores.values))
    assert "single texts" in (page := (out / "report.html").read_text()) and "<script>window" not in page


@pytest.mark.parametrize("kind", ["texts", "embeddings"])
def test_a_saved_run_predicts_what_it_did(kind):
    """The samples are never written again."""
    sample = Path(__file__).parent / f"samples/{kind}-2"
    saved = json.loads((sample / "predictions.json").read_text())
    np.testing.assert_allclose(mlcc.load(sample).predict(saved["inputs"]), saved["probabilities"], atol=1e-4)

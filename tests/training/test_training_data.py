"""Data that a model would learn the wrong thing from. Each stop's advice is followed to the right result."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

import mlcc
from mlcc.data.options import ReadOptions
from mlcc.data.texts import read_texts
from mlcc.training.reading import read_rows
from tests.training.words import ANIMALS, save_text_model, sentences, truth

BRIEF = {"method": "nll", "epochs": 1, "out_of_fold": False}


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return save_text_model(tmp_path_factory.mktemp("bert"))


@pytest.mark.usefixtures("blank_reports")
def test_unlabelled_texts_among_labelled_ones_do_not_become_negatives(bert, cli, tmp_path):
    labelled, test = sentences(130, 0).query("labels != ''"), sentences(60, 1)
    rows = pd.concat([labelled, sentences(300, 2).assign(labels="")]).sample(frac=1, random_state=0)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    (config := tmp_path / "fast.toml").write_text("learning_rate = 0.02\nhidden = 16\nbatch_size = 8")
    train = ["train", tmp_path / "rows.csv", "--text", "body", "--backbone", bert, "--config", config]
    train += ["--method", "nll", "--epochs", 10, "--out", tmp_path / "run"]
    stop = cli(*train)
    assert stop.returncode == 2 and not (tmp_path / "run").exists()
    assert "If nobody has labelled them, pass --blank unknown" in stop.stderr
    assert cli(*train, "--blank", "unknown").returncode == 0
    decisions = mlcc.load(tmp_path / "run").predict(test, decisions=True)
    assert f1_score(truth(test), decisions, average="micro") > 0.85


@pytest.mark.parametrize(
    ("cells", "stops"),
    [
        (["cat", "", "dog", ""] * 30, True),
        ([""] * 25 + ["cat", "dog"] * 50, True),  # a batch that was skipped
        (["cat", "", "dog", "cat|dog", "dog"] * 30, False),
        (["['cat']", "[]", "['dog']", "[]"] * 30, False),
    ],
)
def test_blank_cells_stop_where_they_are_many_or_come_together(cells, stops):
    rows = pd.DataFrame({"image": [f"{at}.jpg" for at in range(len(cells))], "labels": cells})
    if stops:
        with pytest.raises(mlcc.InputError, match=r"blank='unknown'.*blank='absent'"):
            read_rows(rows, ReadOptions())
    table = read_rows(rows, ReadOptions(blank="absent" if stops else None))[0]
    assert table.values.tolist() == [["cat" in cell, "dog" in cell] for cell in cells]


@pytest.mark.parametrize("layout", ["answers", "list", "wide"])
@pytest.mark.usefixtures("blank_reports")
def test_a_name_that_the_data_lacks_is_not_dropped_in_silence(layout, cli, tmp_path):
    x = np.random.default_rng(0).normal(size=(40, 2))
    wide = pd.DataFrame(
        (x > -0.5).astype(int), pd.Index([f"r{at}" for at in range(40)], name="id"), ANIMALS[:2]
    )
    pd.DataFrame(x, wide.index, ["e0", "e1"]).to_csv(tmp_path / "x.csv")
    {
        "answers": wide.melt(var_name="label", value_name="answer", ignore_index=False),
        "list": wide.apply(lambda row: "|".join(row.index[row == 1]), axis=1).rename("labels"),
        "wide": wide,
    }[layout].to_csv(tmp_path / "labels.csv")
    train = ["train", tmp_path / "labels.csv", "--embeddings", tmp_path / "x.csv", "--out", tmp_path / "run"]
    stop = cli(*train, "--names", "cat,dog,owl")
    assert stop.returncode == 2 and "--names has 'owl'" in stop.stderr and "take --names out" in stop.stderr
    assert cli(*train, "--epochs", 1).returncode == 0
    assert mlcc.load(tmp_path / "run").labels == ["cat", "dog"]


@pytest.mark.usefixtures("blank_reports")
def test_names_for_numbers_need_not_all_occur(tmp_path):
    x = np.random.default_rng(0).normal(size=(40, 2))
    rows = pd.DataFrame((x > 0).astype(int), columns=["LABEL_0", "LABEL_2"])
    assert mlcc.train(rows, tmp_path, embeddings=x, names=ANIMALS, **BRIEF).labels == ["cat", "owl"]


@pytest.mark.parametrize(("name", "header"), [("one.csv", "text\n"), ("one.tsv", "text\n"), ("one.txt", "")])
def test_a_file_of_texts_alone_is_read_whole_and_said_to_have_no_labels(name, header, tmp_path):
    texts = ["the cat sat down", "a dog ran far", "an owl flew by"]
    (path := tmp_path / name).write_text(header + "\n".join(texts))
    assert read_texts(path, "text")[1] == texts
    with pytest.raises(mlcc.InputError, match="no known label"):
        mlcc.train(path, tmp_path / "run", text="text", names=ANIMALS)


@pytest.mark.parametrize("encoding", ["cp1250", "cp1251", "gbk"])
def test_names_in_an_unknown_encoding_stop_for_it(shared, encoding, tmp_path):
    path = shared / f"cases/files/encodings/{encoding}.csv"
    with pytest.raises(mlcc.InputError, match=f"encoding='{encoding}'"):
        mlcc.train(path, tmp_path / "run")
    labels = read_rows(path, ReadOptions(encoding=encoding))[0].labels
    assert all(label.encode(encoding) in path.read_bytes() for label in labels)
    assert not "".join(labels).isascii()


def test_texts_in_an_unknown_encoding_stop_training_and_prediction(bert, cli, tmp_path):
    rows = sentences(30, 0).assign(body=lambda rows: rows["body"] + " кошка")
    rows.to_csv(path := tmp_path / "rows.csv", index=False, encoding="cp1251")
    given = {"text": "body", "backbone": bert, **BRIEF}
    with pytest.raises(mlcc.InputError, match="encoding='cp1251'"):
        mlcc.train(path, tmp_path / "run", **given)
    run = mlcc.train(path, tmp_path / "run", encoding="cp1251", **given)
    assert "кошка" in (run.path / "report.html").read_text(encoding="utf-8")

    (lines := tmp_path / "new.txt").write_text("cat кошка\n", encoding="cp1251")
    assert "--encoding cp1251" in cli("predict", run.path, lines).stderr
    assert '"cat кошка"' in cli("predict", run.path, lines, "--encoding", "cp1251").stdout


@pytest.mark.usefixtures("blank_reports")
def test_text_that_feeds_no_model_needs_no_encoding_and_a_sheet_can_be_chosen(tmp_path):
    x = np.random.default_rng(0).normal(size=(30, 2))
    rows = pd.DataFrame((x > 0).astype(int), columns=["cat", "dog"]).assign(comment="кошка")
    rows.to_csv(tmp_path / "rows.csv", index=False, encoding="cp1251")
    assert mlcc.train(tmp_path / "rows.csv", tmp_path / "a", embeddings=x, **BRIEF).labels == ["cat", "dog"]
    with pd.ExcelWriter(tmp_path / "rows.xlsx") as book:
        rows.to_excel(book, sheet_name="old", index=False)
        rows.rename(columns={"dog": "owl"}).to_excel(book, sheet_name="new", index=False)
    run = mlcc.train(tmp_path / "rows.xlsx", tmp_path / "b", embeddings=x, sheet="new", **BRIEF)
    assert run.labels == ["cat", "owl"]


@pytest.mark.parametrize(("split", "rows"), [("train", 30), ("all", 40)])
@pytest.mark.usefixtures("blank_reports")
def test_a_test_part_is_learned_only_on_request(split, rows, tmp_path):
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["e0", "e1"])
    x.insert(0, "id", [f"r{at}" for at in range(40)])
    y = x[["id"]].assign(cat=x["e0"] > 0, dog=x["e1"] > 0, split=["train"] * 30 + ["test"] * 10)
    with pytest.raises(mlcc.InputError, match=f"split='{split}'"):
        mlcc.train(y, tmp_path, embeddings=x, **BRIEF)
    mlcc.train(y, tmp_path, embeddings=x, split=split, **BRIEF)
    assert json.loads((tmp_path / "config.json").read_text())["inputs"]["training_rows"] == rows

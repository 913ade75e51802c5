"""The paper's tables and figures."""

import re
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pypdfium2
import pytest
from PIL import Image

import mlcc
from mlcc import InputError, read_labels, read_scores
from mlcc.benchmark.datasets import load_dataset
from mlcc.benchmark.examples import find_subjects, most_confusing_rows
from mlcc.benchmark.grid import Dataset, read_grid
from mlcc.benchmark.published import published_figures
from tests.benchmark.test_benchmark import GRIDS, results, write_grid

pytestmark = pytest.mark.usefixtures("blank_reports")
TABLES = """paper = "coco"
[variants]
dclr = { method = "dclr", teacher = true, options = { tau = 1000 } }  # so that the targets differ much
[[tables]]
title = "Table I"
models = ["ssgrl", "mlgcn"]
methods = ["nll", "dclr"]
"""


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    folder = tmp_path_factory.mktemp("digits")
    return load_dataset("digits", Dataset(format="digits", rows=20), folder, folder)


def pdf_text(path):
    with pypdfium2.PdfDocument(path) as document:
        return " ".join(document[0].get_textpage().get_text_range().split())


def numbers_in(line):
    return re.findall(r"\d+\.\d+", line)


def test_tables_and_figures_show_what_the_runs_give(cli, tmp_path):
    grid, out = write_grid(tmp_path, TABLES), tmp_path / "out"
    test = out / "data/digits/test.csv"
    assert "Did you mean 'seven'" in cli("benchmark", grid, "--out", out, "--label", "sevn").stderr
    assert not (out / "runs").exists()
    truth = read_labels(test)
    row = int(np.flatnonzero(truth.values.sum(axis=1) == 2)[0])
    true = [label for label, y in zip(truth.labels, truth.values[row], strict=True) if y]
    # The same pixels under another name have to go through the models, and must score alike.
    copy = shutil.copy(test.parent / truth.ids[row], tmp_path / "mine.png")
    named = "--example", truth.ids[row], "--example", f"{copy}={','.join(true)}", "--label", "zero"
    done = cli("benchmark", grid, "--out", out, *named, "--figure-format", "pdf")
    assert done.returncode == 0, done.stderr
    runs = {(each["model"], each["method"]): each for each in results(out)}

    # Table I: the models side by side, and the paper's row under ours.
    header, _, *lines = (line for line in (out / "tables.md").read_text("utf-8").splitlines() if "|" in line)
    assert header == "| method | seeds | SSGRL: mAP | ACE | ECE | MCE | ML-GCN: mAP | ACE | ECE | MCE |"
    expected = []
    for run in (runs["ssgrl", "nll"], runs["mlgcn", "nll"]):
        expected += [f"{100 * float(run['map_voc']):.1f}"]
        expected += [f"{1000 * float(run[metric]):.3f}" for metric in ("ace", "ece", "mce")]
    papers = ["84.0", "3.692", "4.108", "154.069", "83.0", "4.143", "5.072", "232.622"]
    assert [numbers_in(line) for line in lines[:2]] == [expected, papers]
    latex = (out / "tables.tex").read_text("utf-8").splitlines()
    assert [numbers_in(line) for line in latex if " & " in line][2:4] == [expected, papers]
    assert numbers_in(pdf_text(out / "figures/digits-table-1.pdf"))[:16] == expected + papers

    # Figures 1 and 5: each model's scores of the named images.
    scores = {
        key: read_scores(out / run["run"] / "test_scores.parquet").values[row] for key, run in runs.items()
    }
    for figure in ("confusions", "examples"):
        shown = re.findall(rf"{true[0]} nll (\S+) dclr (\S+)", pdf_text(out / f"figures/digits-{figure}.pdf"))
        expected = [
            [scores[model, method][truth.labels.index(true[0])] for method in ("nll", "dclr")]
            for model in ("ssgrl", "mlgcn") * 2
        ]
        assert np.array(shown, float) == pytest.approx(np.array(expected), abs=0.01)

    # Figure 2: the two levels' targets average to what `soften` gives a student.
    teacher = out / runs["ssgrl", "dclr-teacher"]["run"]
    assert cli("soften", teacher, test, "--out", tmp_path / "soft.csv", "--device", "cpu").returncode == 0
    targets = dict(zip(truth.labels, read_scores(tmp_path / "soft.csv").values[row], strict=True))
    shown = re.findall(
        r"(\w+) instance (\S+) prototype (\S+)", pdf_text(out / "figures/digits-correlations.pdf")
    )
    assert len(shown) == 2 * 5
    assert shown[0][0] == max(targets.keys() - true, key=targets.get)
    for label, instance, prototype in shown:
        assert (float(instance) + float(prototype)) / 2 == pytest.approx(targets[label], abs=1e-3)

    # Figure 4: the named label alone.
    said = pdf_text(out / "figures/digits-labels.pdf")
    assert re.findall(r"(\w+), (?:nll|dclr)", said) == ["zero", "zero"]
    result = mlcc.evaluate(
        truth.values, read_scores(out / runs["ssgrl", "nll"]["run"] / "test_scores.parquet").values
    )
    assert f"ECE {1000 * result.per_label['0']['ece']:.1f}" in said

    # Other columns, from a folder that came back without its weights.
    for weights in out.rglob("model.safetensors"):
        weights.unlink()
    (edited := out / "figures/digits-labels.pdf").write_text("the user's own")
    done = cli("benchmark", grid, "--out", out, "--columns", "calibrated_log_loss", "--figure-format", "svg")
    assert done.returncode == 0, done.stderr
    assert "Figure 2 is left out" in done.stderr
    table = (out / "tables.md").read_text("utf-8")
    assert f"{1000 * float(runs['mlgcn', 'nll']['calibrated_log_loss']):.2f}†" in table
    assert "| ML-GCN: cal. log loss |" in table and "paper" not in table
    assert ElementTree.parse(out / "figures/digits-examples.svg").getroot().tag.endswith("svg")
    assert "cal. log loss" in pdf_text(out / "figures/digits-table-1.pdf")  # no older picture is left
    assert edited.read_text() == "the user's own"


def test_a_telling_confusion_is_an_absent_label_that_scores_high_in_a_row_with_a_true_one(split):
    test = split.test.take(np.arange(4))
    test.table.values[:] = 0
    test.table.values[[0, 1, 2], 0] = 1
    scores = np.full(test.y.shape, 0.01)
    scores[:, 0] = 0.99  # true, or in the row with no label at all
    scores[2, 1], scores[1, 1], scores[0, 2] = 0.9, 0.8, 0.7  # the second repeats the first's label
    assert [each.test_row for each in most_confusing_rows(test, scores, 2)] == [2, 0]


def test_examples_are_found_by_id_or_file_name_and_a_wrong_one_says_how(split, tmp_path):
    def found(name):
        example = find_subjects({"digits": split}, [], [name])["digits"].examples[0]
        return example.row.table.ids[0], example.test_row

    assert found("test/00003.png") == found("00003.png") == found("00003") == ("test/00003.png", 3)
    assert found("train/00003.png") == ("train/00003.png", None)
    Image.new("RGB", (8, 8)).save(photo := tmp_path / "a=b.png")
    assert found(f"{photo}=one, two") == ("a=b.png", None)
    for name, message in (
        ("00003.jpg", "photo.jpg=cat,dog"),
        (f"{photo}=one,sevn", "'sevn'.*'seven'"),
        ("absent.png=one", "no file absent.png"),
    ):
        with pytest.raises(InputError, match=message):
            found(name)
    letters = split._replace(
        test=replace(split.test, table=replace(split.test.table, labels=[*"abcdefghij"]))
    )
    with pytest.raises(InputError, match="all of the labels 'one'"):
        find_subjects({"digits": split, "letters": letters}, [], [f"{photo}=one,a"])


def test_every_row_of_the_papers_tables_has_its_figures_as_the_paper_prints_them(shared):
    printed = [line.split("\t") for line in (shared / "paper.txt").read_text("utf-8").splitlines()]
    printed = [
        [float(value) for value in line if re.fullmatch(r"\d+\.\d+", value)] for line in printed if line[1:]
    ]
    printed = [line[-12:] if len(line) >= 12 else line[-4:] for line in printed if len(line) >= 4]

    grid, ours = read_grid(GRIDS / "paper.toml"), []
    for table in grid.tables[:6]:
        for dataset in grid.datasets_of(table):
            for method in table.methods:
                ours.append([])
                for model in table.models:
                    given = grid.given(table.cells(dataset, model, method)[0])
                    paper = grid.datasets[dataset].name_in_paper
                    ours[-1] += published_figures(paper, model, given["method"], given["options"]).values()
    assert ours == printed


def test_a_method_with_other_options_than_the_papers_gets_none_of_its_figures():
    assert published_figures("coco", "ctran", "ls", {"alpha": 0.05})["ece"] == 1.866
    assert published_figures("coco", "ctran", "ls", {"alpha": 0.1}) == {}
    assert published_figures("coco", "ctran", "dclr", {"alpha": 0.1}) == {}
    assert published_figures(None, "ctran", "ls", {}) == {}

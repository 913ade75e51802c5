"""A file gives the right result, or a stop whose advice does. Each hard case has invented siblings."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, brier_score_loss

import mlcc

pytestmark = pytest.mark.usefixtures("here")

RNG = np.random.default_rng(0)
NAMES = ["cat", "dog", "owl"]
P = pd.DataFrame(RNG.random((90, 3)).round(3), pd.Index([f"r{n}" for n in range(90)], name="id"), NAMES)
Y = (RNG.random(P.shape) < P**2).astype(int)
LISTS = Y.apply(lambda row: [name for name in NAMES if row[name]], axis=1).rename("labels")
BRIER = brier_score_loss(Y.to_numpy().ravel(), P.to_numpy().ravel())
TICKETS = {"map": 0.7495, "log_loss": 0.4409}


def figures(done, expected):
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=5e-5)


def present(table):
    return dict(zip(table.labels, np.nansum(table.values, axis=0), strict=True))


@pytest.mark.parametrize(
    ("case", "files", "expected"),
    [
        ("detoxify-columns", "detox.json truth.csv", TICKETS),
        ("icd-numeric-header", "icd_scores.csv icd_list.csv", {"map": 0.7792}),
        ("null-is-unlabelled", "scores.csv argilla1.jsonl --label-column annotation", {"map": 0.7721}),
        ("r-mangled-names", "r_names.csv r_names_truth.csv", TICKETS),
        ("ragged-tags", "scores.csv ragged.tsv", TICKETS),
    ],
)
def test_cases_that_need_no_further_flag(cli, enter_case, case, files, expected):
    enter_case(case)
    figures(cli("evaluate", *files.split(), "--json"), expected)


@pytest.mark.parametrize(
    ("case", "files", "flags", "expected"),
    [
        ("sheets", "scores.csv labels.xlsx", "--sheet final", {"map": 0.8365}),
        ("zero-shot-csv", "zs.csv truth.csv", "--id sequence --id text", TICKETS),
        ("zeros-left-blank", "scores.csv labels.csv", "--blank absent", {"map": 0.8365}),
        ("soft-labels", "scores.csv soft1.csv", "--ignore login", {"rows": 120}),
    ],
)
def test_cases_that_stop_for_a_flag(advised, enter_case, case, files, flags, expected):
    enter_case(case)
    figures(advised(f"evaluate {files} --json", flags), expected)


@pytest.mark.parametrize(
    ("case", "file", "flags", "start"),
    [
        ("names-with-spaces", "underscore.csv", "", "12 rows, 6 labels"),
        ("names-with-spaces", "dishes.csv", "--list-separator none", "12 rows, 6 labels"),
        ("no-header", "items.tsv", "--no-header", "4 rows, 4 labels"),
        ("sheets", "batches.xlsx", "--sheet 'batch 2'", "300 rows, 4 labels"),
        ("two-separators", "train.txt", "", "5 rows, 3 labels: 8 present"),
    ],
)
def test_cases_of_labels_alone(cli, advised, enter_case, case, file, flags, start):
    enter_case(case)
    assert (advised(f"labels {file}", flags) if flags else cli("labels", file)).stdout.startswith(start)


@pytest.mark.parametrize(
    ("case", "line", "cause"),
    [
        ("json-in-txt", "evaluate json_as.txt truth.csv", "holds JSON. Name it .json"),
        ("pickled-npy", "evaluate dumped.npy truth.csv", "is a pickle"),
        ("long-id-message", "labels dup.jsonl", "is given twice"),
    ],
)
def test_cases_that_name_their_cause(cli, enter_case, case, line, cause):
    enter_case(case)
    done = cli(*line.split())
    assert done.returncode == 2 and cause in done.stderr and len(done.stderr) < 600


def test_json_in_a_text_file_is_read_once_it_is_renamed(cli, shared, write):
    folder = shared / "cases/files/json-in-txt"
    scores = write((folder / "json_as.txt").read_bytes(), "s.json")
    figures(cli("evaluate", scores, folder / "truth.csv", "--json"), TICKETS)


@pytest.mark.parametrize(
    ("checked", "population", "counts"),
    [("checked.csv", "detections.csv", (160, 68, 2)), ("site_checked.csv", "site.csv", (90, 58, 3))],
)
def test_a_checked_sample_keeps_its_answers(cli, enter_case, tmp_path, checked, population, counts):
    enter_case("answers-all-yes")
    goal = ["--bands", "0.1:1:0.3", "--precision", 0.9, "--out", tmp_path / "c.json"]
    done = cli("calibrate", checked, "--population", population, *goal)
    assert "Read {} answers, of which {} are a yes".format(*counts) in done.stderr
    assert f"for 0 of {counts[2]} labels" in done.stdout


def _detections():
    table = P.stack().rename("confidence").rename_axis(["clip", "species"]).reset_index()
    table.to_csv("all.csv", index=False)
    return table, Y.stack().to_numpy()


@pytest.mark.parametrize(
    ("header", "yes", "no", "flags"),
    [
        ("richtig", "ja", "nein", "--truth-column richtig"),
        ("verdict", "TP", "FP", "--truth-column verdict"),
        ("correct", "x", "", "--blank absent"),
    ],
)
def test_answers_under_any_header_are_never_all_yes(advised, header, yes, no, flags):
    table, answers = _detections()
    table.assign(**{header: np.where(answers, yes, no)}).to_csv("checked.csv", index=False)
    done = advised("estimate checked.csv --population all.csv --bands 0,1", flags)
    assert f"Read 270 answers, of which {answers.sum()} are a yes" in done.stderr


def test_one_labels_noes_that_were_left_blank(advised):
    table, answers = _detections()
    is_blank = (table["species"] == "owl") & (answers == 0)
    table.assign(correct=np.where(is_blank, None, answers)).to_csv("checked.csv", index=False)
    done = advised("estimate checked.csv --population all.csv --bands 0,1", "--blank absent")
    assert f"Read 270 answers, of which {answers.sum()} are a yes" in done.stderr


def test_a_span_over_two_windows_stops(cli, write):
    write("file,start,end,label,score\na.wav,0,3,owl,0.9\na.wav,3,6,owl,0.8\nb.wav,0,3,owl,0.1", "s.csv")
    line = ["evaluate", "s.csv", "y.csv", "--sparse", "--rows", "all", "--json"]
    write("file,start,end,label\na.wav,0,6,owl\nb.wav,0,3,owl", "y.csv")
    assert "a row for each window" in cli(*line).stderr
    write("file,start,end,label\na.wav,0,3,owl\na.wav,3,6,owl\nb.wav,3,4.5,owl", "y.csv")
    figures(cli(*line), {"listed_share": 2 / 3})


def test_row_numbers_that_a_shared_text_contradicts(advised):
    texts, numbers = [f"a letter about {key}" for key in P.index], pd.RangeIndex(1, 91, name="id")
    P.assign(text=texts).set_axis(numbers).to_csv("s.csv")
    Y.assign(text=texts)[::-1].set_axis(numbers).to_csv("y.csv")
    figures(advised("evaluate s.csv y.csv --json", "--id text"), {"brier": BRIER})


def test_a_column_of_yes_and_no_beside_labels_is_not_dropped(advised):
    table, answers = _detections()
    table[["clip", "species"]].assign(heard=answers)[1:].to_csv("y.csv", index=False)
    line = "evaluate all.csv y.csv --json"
    brier = brier_score_loss(answers[1:], table["confidence"][1:])
    figures(advised(line, "--label-column species --truth-column heard"), {"brier": brier})
    assert "269 present" in advised("labels y.csv", "--ignore heard").stdout


@pytest.mark.parametrize(
    ("header", "yes", "no"), [("verdict", "ok", "bad"), ("is_valid", 1, 0), ("note", "", "false positive")]
)
def test_a_verdict_in_other_words_is_not_dropped(cli, header, yes, no):
    table, answers = _detections()
    table[["clip", "species"]].assign(**{header: np.where(answers, yes, no)})[1:].to_csv("y.csv", index=False)
    assert f"--label-column species --truth-column {header}" in cli("evaluate", "all.csv", "y.csv").stderr


def test_a_column_that_means_no_is_not_taken_for_yes(cli):
    table, answers = _detections()
    table[["clip", "species"]].assign(negated=answers == 0).to_csv("y.csv", index=False)
    assert cli("evaluate", "all.csv", "y.csv").returncode == 2


def test_an_attribute_of_each_label_needs_no_flag(cli):
    table, answers = _detections()
    true = table.loc[answers == 1, ["clip", "species"]].rename(columns={"species": "label"})
    true.assign(sex=np.resize(["F", "F", "M"], len(true))).to_csv("y.csv", index=False)
    assert present(mlcc.read_labels("y.csv")) == Y.sum().to_dict()


def test_times_under_unknown_headers_are_not_dropped(advised, write):
    write("file,start,end,label,score\na.wav,0,3,owl,0.9\na.wav,3,6,wren,0.8", "s.csv")
    write("file,von,label\na.wav,3,owl\na.wav,30,wren", "y.csv")
    figures(advised("evaluate s.csv y.csv --sparse --json", "--ignore von"), {"rows": 1})


def test_a_site_and_a_recording_name_a_clip_together(enter_case):
    enter_case("site-and-recording")
    ids = mlcc.read_scores("site.csv", sparse=True).ids
    assert (len(set(ids)), ids[0]) == (90, "S_A/20250601_050000 | 0 | 3")


def _in_two_parts(frame, header):
    """Every name of a file stands at both of two places."""
    parts = {header: np.repeat(["north", "south"], 45), "file": [f"{row % 45}.jpg" for row in range(90)]}
    return frame.set_axis(pd.MultiIndex.from_arrays(list(parts.values()), names=list(parts)))


def _pairs(frame, value):
    return frame.rename_axis(columns="label").stack().rename(value)


@pytest.mark.parametrize("scores", [P, _pairs], ids=["wide", "long"])
def test_a_folder_that_tells_equal_names_apart_is_part_of_the_id(cli, scores):
    wide = _in_two_parts(P, "camera")
    (wide if scores is P else _pairs(wide, "score")).to_csv("s.csv")
    _in_two_parts(LISTS.str.join("|"), "camera")[::-1].to_csv("y.csv")
    figures(cli("evaluate", "s.csv", "y.csv", "--json"), {"rows": 90, "brier": BRIER})
    assert cli("calibrate", "s.csv", "y.csv", "--out", "c.json").returncode == 0
    assert cli("apply", "c.json", "s.csv", "--out", "p.csv").returncode == 0
    figures(cli("evaluate", "p.csv", "y.csv", "--json"), {"rows": 90})


def test_another_column_that_tells_equal_ids_apart_stops(advised):
    pairs = _pairs(_in_two_parts(Y, "season"), "value")
    pairs[pairs == 1].reset_index().drop(columns="value").to_csv("y.csv", index=False)
    rows = (Y.sum(axis=1) > 0).sum()
    assert advised("labels y.csv", "--id file --id season").stdout.startswith(f"{rows} rows")


def test_a_column_about_each_entry_is_no_part_of_the_id():
    table, _ = _detections()
    table.assign(found_by=RNG.choice(["title", "body"], len(table))).to_csv("s.csv", index=False)
    assert len(mlcc.read_scores("s.csv", sparse=True, label_column="species")) == 90


def test_a_second_name_for_the_label_is_no_part_of_the_id(write):
    path = write("image,label,latin\na,cat,Felis\na,dog,Canis\nb,dog,Canis")
    assert present(mlcc.read_labels(path)) == {"cat": 1, "dog": 2}


@pytest.mark.parametrize("sparse", ["", "--sparse"])
def test_rows_never_meet_by_position_against_a_shared_text(advised, sparse):
    texts = [f"a letter about {key}" for key in P.index]
    P[["cat"]].assign(prompt=texts).to_csv("s.csv", index=False)
    Y[["cat"]].assign(body=texts)[::-1].to_csv("y.csv", index=False)
    done = advised(f"evaluate s.csv y.csv --json {sparse}", "--id prompt --id body")
    figures(done, {"brier": brier_score_loss(Y["cat"], P["cat"])})


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet", ".csv"])
def test_null_is_unlabelled_and_an_empty_list_is_no_label(cli, suffix):
    P.to_csv("s.csv")
    frame = LISTS.where(np.arange(90) % 3 > 0, None).reset_index()
    save = {".jsonl": lambda path: frame.to_json(path, orient="records", lines=True), ".csv": frame.to_csv}
    save.get(suffix, frame.to_parquet)(f"y{suffix}")
    known = np.arange(90) % 3 > 0
    expected = {"map": average_precision_score(Y[known], P[known])}
    figures(cli("evaluate", "s.csv", f"y{suffix}", "--json"), expected)


def test_null_beside_an_empty_text_is_unlabelled(write):
    path = write(
        json.dumps([{"id": 1, "tags": "cat"}, {"id": 2, "tags": ""}, {"id": 3, "tags": None}]), "y.json"
    )
    np.testing.assert_equal(mlcc.read_labels(path).values, [[1], [0], [np.nan]])


def test_rows_that_are_marked_as_not_annotated_stop(advised):
    done = np.arange(90) % 3 > 0
    pd.DataFrame({"labels": LISTS.where(done, LISTS.map(lambda _: [])), "annotated": done}).to_csv("y.csv")
    assert "90 rows, 3 labels" in advised("labels y.csv --label-column labels", "--ignore annotated").stdout


@pytest.mark.parametrize(
    "cells", [['"c(""cat"", ""dog"")"', "cat", "character(0)"], ["cat，dog", "cat", "-"]]
)
def test_lists_as_r_and_chinese_keyboards_write_them(write, cells):
    table = mlcc.read_labels(write("id,labels\n" + "".join(f"r{n},{cell}\n" for n, cell in enumerate(cells))))
    assert (table.labels, table.values.tolist()) == (["cat", "dog"], [[1, 1], [1, 0], [0, 0]])


def test_empty_cells_beside_brackets_are_unclear_without_an_empty_list(advised):
    P.to_csv("s.csv")
    LISTS.where(LISTS.map(bool)).to_csv("y.csv")
    figures(advised("evaluate s.csv y.csv --json", "--blank absent"), {"brier": BRIER})


def test_lists_that_break_off_are_not_read_as_no_label(advised):
    P.to_csv("s.csv")
    labelled = (np.arange(90) < 50) & LISTS.map(bool)
    LISTS.str.join("|").where(labelled).to_csv("y.csv")
    brier = ((Y - P)[labelled] ** 2).to_numpy().mean()
    figures(advised("evaluate s.csv y.csv --json", "--blank unknown"), {"brier": brier})


def test_a_question_mark_in_a_list_is_unknown(write):
    table = mlcc.read_labels(write("id,labels\na,cat\nb,?\nc,NA"))
    np.testing.assert_equal(table.values, [[1], [np.nan], [0]])


@pytest.mark.parametrize(
    "blank",
    [
        np.arange(90)[:, None] % 2 == 0,
        np.array([[False, True, False]]),
        np.arange(90)[:, None] < 70,
        (np.arange(90)[:, None] % 15 > 0) & [False, True, False],
    ],
    ids=["some rows", "one label", "the first rows", "all but a few"],
)
def test_zeros_that_were_left_blank(advised, blank):
    P.to_csv("s.csv")
    Y.mask((Y == 0) & blank).to_csv("y.csv")
    figures(advised("evaluate s.csv y.csv --json", "--blank absent"), {"brier": BRIER})


def test_a_long_table_of_checked_best_guesses_needs_no_flag(write):
    rows = [f"r{row},{('cat', 'dog', 'owl')[row % 3]},{int(row % 10 > 0)}" for row in range(90)]
    table = mlcc.read_labels(write("\n".join(["id,label,true", *rows])))
    assert present(table) == {"cat": 27, "dog": 27, "owl": 27}
    assert np.isnan(table.values).sum() == 180


@pytest.mark.parametrize("order", [None, "cat"])
def test_labels_that_are_missing_at_random_need_no_flag(order):
    for seed in range(20):
        truth = Y.mask(np.random.default_rng(seed).random(Y.shape) < 0.4)
        (truth.loc[Y.sort_values(order).index] if order else truth).to_csv("y.csv")
        assert present(mlcc.read_labels("y.csv")) == truth.sum().to_dict()


def _workbook(**sheets):
    book = openpyxl.Workbook()
    for name, frame in sheets.items():
        sheet = book.create_sheet(name)
        for row in [[frame.index.name, *frame.columns], *frame.itertuples()]:
            sheet.append(row)
    book.save("y.xlsx")


def test_a_sheet_with_one_more_column_is_a_rival_too(advised, cli):
    P.to_csv("s.csv")
    _workbook(old=1 - Y, new=Y.assign(comment="seen"))
    figures(advised("evaluate s.csv y.xlsx --json", "--sheet new"), {"brier": BRIER})
    assert "no sheet 'newer'" in cli("evaluate", "s.csv", "y.xlsx", "--sheet", "newer").stderr


def test_scores_and_true_labels_in_two_sheets(advised):
    _workbook(scores=P, truth=LISTS.str.join("|").to_frame())
    figures(advised("evaluate y.xlsx y.xlsx --json --score-sheet scores", "--sheet truth"), {"brier": BRIER})


def test_a_copy_of_a_sheet_or_a_legend_cannot_change_the_answer(cli):
    legend = pd.DataFrame({"meaning": ["absent", "present"]}, pd.Index([0, 1], name="value"))
    _workbook(labels=Y, copy=Y, legend=legend)
    assert present(mlcc.read_labels("y.xlsx")) == Y.sum().to_dict()
    assert "no sheet 'lables'" in cli("labels", "y.xlsx", "--sheet", "lables").stderr


def test_a_first_row_with_a_label_of_its_own_is_not_lost_as_the_header(advised, write):
    write("old clocks for sale\tantiques\ngarden birds\tbirds\nfeeding birds\tbirds\n", "y.tsv")
    assert advised("labels y.tsv", "--no-header").stdout.startswith("3 rows, 2 labels")


def test_codes_are_a_header_over_scores(write):
    table = mlcc.read_scores(write("stay,250.00,401.9\np1,0.25,0.5\np2,1,0"))
    assert (table.labels, table.values.tolist()) == (["250.00", "401.9"], [[0.25, 0.5], [1, 0]])


@pytest.mark.parametrize("mark", ["\t", ";", "|", " "])
def test_an_id_before_a_vector(write, mark):
    table = mlcc.read_labels(write(f"a.png{mark}0,1,1\nb.png{mark}1,0,0\n", "y.txt"))
    assert (table.ids, table.values.tolist()) == (["a.png", "b.png"], [[0, 1, 1], [1, 0, 0]])


@pytest.mark.parametrize(
    ("cells", "flag", "labels"),
    [
        (["cat", "cat dog", "dog"], "space", 2),
        (["ice", "ice cream", "cream"], "none", 3),
        (["cat", "cat+dog", "dog"], "+", 2),
        (['"Arts, Crafts"', "Law"] * 10, "none", 2),
    ],
)
def test_a_mark_that_may_be_part_of_a_name_stops(advised, write, cells, flag, labels):
    write("image,tags\n" + "".join(f"{row}.jpg,{cell}\n" for row, cell in enumerate(cells)))
    assert f"rows, {labels} labels" in advised("labels table.csv", f"--list-separator {flag}").stdout


def test_lists_that_outnumber_their_words_are_split_at_spaces():
    LISTS.str.join(" ").to_csv("y.csv")
    assert present(mlcc.read_labels("y.csv")) == Y.sum().to_dict()


@pytest.mark.parametrize(("scored", "true"), [("c++", "c--"), ("CD4+", "CD4-"), ("345.1", "34.51")])
def test_a_sign_or_a_point_keeps_two_labels_apart(scored, true):
    with pytest.raises(mlcc.InputError, match="has no label"):
        mlcc.evaluate(Y.rename(columns={"cat": true}), P.rename(columns={"cat": scored}))


def test_constant_columns_beside_names_are_no_labels(advised, write):
    write("event,animal,count,sex\ne1,fox,1,\ne2,boar,1,\ne3,fox,1,")
    assert advised("labels table.csv", "--label-column animal").stdout.startswith("3 rows, 2 labels")


def test_a_column_of_shares_is_not_left_out_of_training_labels(advised):
    Y.assign(owl=(P["owl"] * 3).round() / 3).to_csv("y.csv")
    assert "2 labels" in advised("labels y.csv", "--ignore owl").stdout


@pytest.mark.parametrize(
    ("encoding", "names"),
    [("cp1251", ["кошка", "собака"]), ("cp1250", ["łódź", "kočka"]), ("gbk", ["猫", "狗"])],
)
def test_an_encoding_is_named_and_never_written_out_wrongly(cli, advised, write, encoding, names):
    write("image,{},{}\na.jpg,1,0\nb.jpg,0,1\n".format(*names).encode(encoding))
    assert "in the encoding Windows-1252" in cli("labels", "table.csv").stderr
    advised("labels table.csv --out out.csv", f"--encoding {encoding}")
    assert Path("out.csv").read_text(encoding="utf-8").startswith("image,{},{}\n".format(*names))
    # The flag reaches every file of a command, and leaves Unicode as it is.
    assert mlcc.read_labels("out.csv", encoding=encoding).labels == names


def test_an_encoding_with_no_mark_leaves_an_ascii_file_alone(cli, write):
    P.to_csv("s.csv")
    write(Y.to_csv().encode("utf-16-le"))
    figures(cli("evaluate", "s.csv", "table.csv", "--json", "--encoding", "utf-16-le"), {"brier": BRIER})


def test_an_unknown_encoding_is_refused(write):
    with pytest.raises(mlcc.InputError, match="no encoding 'klingon'"):
        mlcc.read_labels(write("id,cat\na,1"), encoding="klingon")


def test_terms_of_several_namespaces_stop(advised, write):
    write("EntryID\tterm\taspect\nP1\tGO:1\tBPO\nP1\tGO:2\tMFO\nP2\tGO:1\tBPO\n", "y.tsv")
    assert advised("labels y.tsv --label-column term", "--ignore aspect").stdout.startswith(
        "2 rows, 2 labels"
    )


def test_the_cafa_case_is_right_a_namespace_at_a_time(cli, advised, shared):
    folder = shared / "cases/files/cafa"
    stopped = cli("evaluate", folder / "pred.tsv", folder / "gt.tsv", "--sparse", "--rows", "truth")
    assert stopped.returncode == 2 and "a pair of files for each namespace" in stopped.stderr
    for name in ("pred.tsv", "gt.tsv"):
        lines = (folder / name).read_text().splitlines(keepends=True)
        Path(name).write_text("".join(line for line in lines if "GO:0001" in line))
    figures(
        advised("evaluate pred.tsv gt.tsv --sparse --rows truth --json", "--blank absent"), {"micro_f1": 1}
    )


def test_rows_that_a_top_k_model_never_saw_are_not_misses(advised):
    _pairs(P[:60], "score").to_csv("s.csv")
    _pairs(P, "score").to_csv("all.csv")
    Y.to_csv("y.csv")
    expected = {"rows": 60, "listed_share": 1}
    figures(advised("evaluate s.csv y.csv --sparse --json", "--rows scores"), expected)
    assert advised("compare all.csv s.csv --truth y.csv --sparse", "--rows truth").stdout


def test_labels_that_were_picked_by_score_stop(advised):
    P.to_csv("s.csv")
    Y.where(P > 0.3).to_csv("y.csv")
    brier = np.nanmean((Y.where(P > 0.3) - P) ** 2)
    figures(advised("evaluate s.csv y.csv --json", "--known-only"), {"brier": brier})


def test_a_masked_logit_counts_for_its_own_label():
    masked = np.finfo(np.float32).min
    asked = mlcc.sample([[2.0, masked], [1.0, -1.0]], labels=["cat", "dog"], logits=True)
    assert sorted(asked["label"]) == ["cat", "cat", "dog", "dog"]

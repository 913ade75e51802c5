"""Tables that other tools export: each hard case with its right value, and invented kin of it."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mlcc
from mlcc import InputError
from mlcc.data.options import ReadOptions
from mlcc.data.pairs import read_scored
from tests.data.samples import as_cells, cells

IDS, LABELS = ["a", "b", "c"], ["cat", "dog"]
P, Y = [[0.9, 0.2], [0.6, 0.7], [0.1, 0.8]], [[1, 0], [1, 1], [0, 1]]
SCORES = "id,cat,dog\na,0.9,0.2\nb,0.6,0.7\nc,0.1,0.8"
TRUTH = "id,dog,cat\nc,1,0\na,0,1\nb,1,1"


@pytest.fixture
def case(shared, cli, monkeypatch):
    def run(name, line):
        monkeypatch.chdir(shared / "cases/exports" / name)
        return cli(*line.split())

    return run


@pytest.fixture
def pair(write):
    def read(scores, truth=None, name="s.csv", **how):
        path = write(scores, name)
        return read_scored(path, write(truth) if truth else path, ReadOptions.from_keywords(**how))

    return read


def content(scored):
    order = [scored.labels.index(label) for label in LABELS]
    assert len(scored.labels) == 2
    return scored.scores[:, order].tolist(), scored.truth[:, order].tolist()


@pytest.mark.parametrize(
    ("name", "files", "figures"),
    [
        ("audioset-header", "scores.csv segments.csv", {"rows": 4, "map": 1}),
        ("chexpert-blank", "scores.csv labels.csv --unknown -1", {"map": 1}),
        ("chexpert-blank", "scores.csv labels.csv --unknown -1 --blank absent", {"map": 1 / 3}),
        ("clip-ids", "scores.csv labels.csv", {"rows": 4, "map": 1}),
        ("doccano-hash", "scores.csv labels.csv", {"map": 1}),
        ("fold-column", "scores.csv labels.csv", {"map": 5 / 6}),
        ("hf-pipeline", "scores.jsonl labels.csv", {"rows": 4, "map": 1}),
        ("hf-pipeline", "scores.json labels.csv", {"rows": 4, "map": 1}),
        ("hf-zero-shot", "scores.jsonl labels.csv", {"map": 1}),
        ("one-file-long", "oof.csv oof.csv", {"rows": 4, "map": 5 / 6}),
        ("one-file-wide", "oof.csv oof.csv", {"map": 5 / 6, "ece": 0.3875}),
        ("prefixed-columns", "scores.csv labels.csv", {"map": 1}),
    ],
)
def test_cases_that_are_evaluated(case, name, files, figures):
    result = json.loads(case(name, f"evaluate {files} --json").stdout)
    assert {key: result[key] for key in figures} == pytest.approx(figures)


@pytest.mark.parametrize(
    ("file", "rows", "present"),
    [
        ("audioset-header/segments.csv", 4, {"/m/0aaa": 2, "/m/0bbb": 2, "/m/0ccc": 2}),
        ("doccano-hash/labels.csv", 4, {"billing": 2, "login": 2, "speed": 2}),
        ("headless-text-tsv/dev.tsv", 5, {"1": 2, "2": 2, "3": 2}),
        ("repeated-id-spaces/labels.csv", 4, {"rust": 3, "deep_dent": 2, "crack": 2}),
        ("tsv-leading-quote/docs.tsv", 3, {"boats": 2, "bread": 2}),
    ],
)
def test_cases_that_are_counted(shared, file, rows, present):
    table = mlcc.read_labels(shared / "cases/exports" / file)
    assert (len(table), dict(zip(table.labels, table.values.sum(0), strict=True))) == (rows, present)


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("birdnet-detections", "evaluate scores.csv labels.csv", "detections or of top labels: 2 of its 6"),
        ("one-file-wide", "evaluate oof.csv oof.csv --ignore pred_billing --ignore pred_login", "no column"),
        ("hf-zero-shot", "labels scores.jsonl", "not true labels"),
        (
            "clip-ids",
            "evaluate scores.csv labels.csv --ignore file --ignore start_time --ignore end_time",
            "different orders",
        ),
    ],
)
def test_cases_that_are_refused(case, name, line, message):
    done = case(name, line)
    assert done.returncode == 2 and message in done.stderr


@pytest.mark.parametrize("command", ["evaluate", "calibrate --out {}/c.json"])
def test_a_line_says_what_was_read(case, tmp_path, command):
    said = case("chexpert-blank", f"{command.format(tmp_path)} scores.csv labels.csv --unknown -1").stderr
    assert "6 blank cells read as unknown. If blank means absent, pass --blank absent." in said
    assert "Read 6 rows × 2 labels." in said


@pytest.mark.parametrize(
    ("folder", "scores", "published", "tidy", "names"),
    [
        ("chest-xray", "preds.csv", "Data_Entry_2017_v2020.csv.gz", "labels.csv", None),
        ("goemotions", "scores_dev.csv", "dev.tsv", "labels_dev.csv", "labels.txt"),
    ],
)
def test_real_files_as_published(shared, folder, scores, published, tidy, names):
    folder = shared / "data" / folder
    options = ReadOptions.from_keywords(names=names and folder / names)
    scored = read_scored(folder / scores, folder / published, options)
    expected = pd.read_csv(folder / tidy, index_col=0).loc[scored.ids, scored.labels]
    assert np.array_equal(scored.truth, expected) and scored.n_labels in (14, 28)


def _records(make):
    return "\n".join(json.dumps({"id": key, **make(*p)}) for key, p in zip(IDS, P, strict=True))


def _column(make):
    return pd.DataFrame({"id": IDS, "out": [make(*p) for p in P]}).to_csv(index=False)


def _ranked(cat, dog):
    return sorted([("cat", cat), ("dog", dog)], key=lambda pair: -pair[1])


def _objects(cat, dog):
    return [{"label": label, "score": score} for label, score in _ranked(cat, dog)]


@pytest.mark.parametrize(
    ("scores", "name"),
    [
        (_records(lambda *p: {"output": [_objects(*p)]}), "s.jsonl"),
        (
            _records(lambda *p: dict(zip(("classes", "probs"), zip(*_ranked(*p), strict=True), strict=True))),
            "s.jsonl",
        ),
        (_column(_objects), "s.csv"),
        (pd.DataFrame([_objects(*p) for p in P], pd.Index(IDS, name="id")).to_csv(), "s.csv"),
        (_column(_ranked), "s.csv"),
        (_column(lambda *p: {label: np.float32(score) for label, score in _ranked(*p)}), "s.csv"),
        (json.dumps({key: _objects(*p) for key, p in zip(IDS, P, strict=True)}), "s.json"),
        ('{"id": ["a", "b", "c"], "cat": [0.9, 0.6, 0.1], "dog": [0.2, 0.7, 0.8]}', "s.json"),
        (SCORES.replace("cat,dog", "cat_score,dog_score"), "s.csv"),
        ("id,kfold,cat,dog\na,0,0.9,0.2\nb,1,0.6,0.7\nc,1,0.1,0.8", "s.csv"),
        ("id,pred_cat,pred_dog,prob_cat,prob_dog\na,1,0,0.9,0.2\nb,1,1,0.6,0.7\nc,0,1,0.1,0.8", "s.csv"),
        ("id,start,end,cat,dog\na,30,40,0.9,0.2\nb,0,10,0.6,0.7\nc,5,15,0.1,0.8", "s.csv"),
    ],
)
def test_kin_of_scores(pair, scores, name):
    assert content(pair(scores, TRUTH, name)) == (P, Y)


@pytest.mark.parametrize(
    "truth",
    [
        "id,gold,predicted_labels\na,cat,dog\nb,cat|dog,dog\nc,dog,cat",
        "id,0,1\na,cat,\nb,cat,dog\nc,dog,",
        "id,findings\na,cat\nb,cat and dog\nc,dog",
        "id,finding,status\n"
        + "".join(
            f"{key},{label},{['negative', 'Positive'][value]}\n"
            for (key, label), value in zip(as_cells(IDS, LABELS, Y), np.ravel(Y), strict=True)
        ),
        "id,fold,cat,dog\na,0,1,0\nb,1,1,1\nc,0,0,1",
        "id,label_cat,label_dog\na,1,0\nb,1,1\nc,0,1",
        "id,animals,checked\na,cat,1\nb,cat|dog,1\nc,dog,0",
        "id,place,animals\na,park,cat\nb,home,cat+dog\nc,park,dog",
        "id,true_labels,predicted_labels\na,cat,dog\nb,cat|dog,dog\nc,dog,cat",
        "id,label,answer\na,cat,accept\na,dog,reject\nb,cat,accept\nb,dog,accept\nc,cat,reject\nc,dog,accept",
        '# made by hand\n# id, labels\na, cat\nb, "cat,dog"\nc, dog',
        "id,labels\na,cat\nb,cat|dog\nc,dog\nd,nocall",
        'id\tnote\tlabels\na\t"open\tcat\nb\tplain\tcat|dog\nc\t6" wide\tdog',
        'id,note,labels\na,"so" they say,cat\nb,plain,cat|dog\nc,6" wide,dog',
    ],
)
def test_kin_of_true_labels(pair, truth):
    assert content(pair(SCORES, truth)) == (P, Y)


def _one_file(true, score):
    rows = [",".join(map(str, [key, *y, *p])) for key, y, p in zip(IDS, Y, P, strict=True)]
    return "\n".join([",".join(["id", *map(true.format, LABELS), *map(score.format, LABELS)]), *rows])


@pytest.mark.parametrize(
    ("both", "how"),
    [
        (_one_file("{}_true", "{}_prob"), {}),
        (_one_file("y_{}", "p_{}"), {}),
        (_one_file("{}", "resnet_{}"), {"score_prefix": "resnet_"}),
        (_one_file("seen {}", "P({})"), {"score_column": "P(*)", "truth_prefix": "seen "}),
        ("id,labels,prob_cat,prob_dog\na,cat,0.9,0.2\nb,cat|dog,0.6,0.7\nc,dog,0.1,0.8", {}),
        (
            "id,class,pred,target,prob\n"
            "a,cat,1,1,.9\na,dog,0,0,.2\nb,cat,1,1,.6\nb,dog,1,1,.7\nc,cat,0,0,.1\nc,dog,0,1,.8",
            {},
        ),
    ],
)
def test_scores_and_truth_in_one_file(pair, both, how):
    assert content(pair(both, **how)) == (P, Y)


def test_one_file_with_inner_objects_or_a_single_label(pair):
    lines = (
        json.dumps(
            {
                "id": key,
                "truth": dict(zip(LABELS, y, strict=True)),
                "scores": dict(zip(LABELS, p, strict=True)),
            }
        )
        for key, y, p in zip(IDS, Y, P, strict=True)
    )
    assert content(pair("\n".join(lines), name="s.jsonl")) == (P, Y)
    scored = pair("id,y_true,y_score\na,1,0.75\nb,0,0.25")
    assert (scored.scores.tolist(), scored.truth.tolist()) == ([[0.75], [0.25]], [[1], [0]])


@pytest.mark.parametrize(
    ("both", "message"),
    [
        (TRUTH, "both as scores and as true labels.*score_prefix="),
        (_one_file("{}", "resnet_{}"), "both as scores and as true labels"),
        (
            "id,cat,prob_cat,logit_cat\na,1,0.6,0.4\nb,0,0.55,0.2",
            r"score_column='prob_\*' or score_column='logit_\*'",
        ),
    ],
)
def test_the_truth_is_never_scored_against_itself(pair, both, message):
    with pytest.raises(InputError, match=message):
        pair(both)


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        ("id,annotator\na,kim\nb,kim\nc,lee\nd,lee", "no column of true labels.*label_column="),
        (
            "id,class,xmin,blurry\na,cat,3,0\nb,dog,4,0\nb,cat,9,1",
            "'blurry' may say whether.*ignore='blurry'",
        ),
        ("id,species,count\na,cat,3\na,dog,0\nb,cat,0\nb,dog,7", "is '3'.*pass it to unknown=.$"),
        ("id,fold\na,0\nb,1\nc,0", "no column of true labels"),
        (
            "id,body\n"
            + "".join(f"{n},the {n}th parcel came late, and wet\n".replace(", a", " a") for n in range(2, 9)),
            "no column",
        ),
        ("id,code\n" + "".join(f"{n},x{n}q\n" for n in range(2, 9)), "no column of true labels"),
        ("id,text,checker\n1,one,kim\n2,two,kim\n3,three,lee\n4,four,lee", "no column of true labels"),
        ("id,labels\na,the heart is of a normal size\nb,there is fluid in the left lung", "holds sentences"),
        ("id,labels\ncat,a.jpg|b.jpg\ndog,b.jpg", "holds files"),
        (
            "id,labels\na,traffic light\nb,traffic sign\nc,stop sign\nd,stop light",
            "'none' for names.*'space' for lists",
        ),
        ("nice day\tjoy\nhow rude\tanger\nwell done\tjoy\nso unfair\tanger", "header=False"),
        ('id,labels\na,"[0, 1, -100]"\nb,"[1, 1, 0]"', "is '-100'.*unknown="),
        ('id,labels\na,"[0.2, 0.7]"\nb,"[0.5, 0.1]"', "is '0.2'"),
        ('id,note,cat\na,"open,1\nb,x,0\nc,6" wide,1', "line 2: a quote is opened"),
    ],
)
def test_labels_are_not_made_of_what_is_left_over(write, truth, message):
    with pytest.raises(InputError, match=message):
        mlcc.read_labels(write(truth))


@pytest.mark.parametrize("header", ["true_label,top_1,top_2", "ground_truth,pred_1,pred_2"])
def test_a_models_top_labels_are_not_the_truth(write, header):
    table = mlcc.read_labels(write(f"id,{header}\n1,cat,dog,cat\n2,dog,cat,bird\n3,dog,dog,cat"))
    assert (table.labels, table.values.tolist()) == (LABELS, [[1, 0], [0, 1], [0, 1]])


RAVEN = (
    "Selection\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tCommon Name\tConfidence\n"
    "1\t1\t0\t3.0\t150\tWren\t0.01\n2\t1\t3.0\t6.0\t150\tOwl\t0.9"
)


@pytest.mark.parametrize(
    ("read", "table", "message"),
    [
        (mlcc.read_scores, RAVEN, "list of detections"),
        (mlcc.read_labels, RAVEN, "'Confidence' is '0.01', which is a model's score"),
        (mlcc.read_scores, "id,top_1,score_1,top_2,score_2\na,cat,.9,dog,.2\nb,dog,.7,cow,.1", "top labels"),
    ],
)
def test_detections_and_top_labels_are_refused(write, read, table, message):
    with pytest.raises(InputError, match=message):
        read(write(table))


def test_a_score_column_that_is_named_meets_the_only_label(pair):
    scored = pair("id,y,p_malignant\na,0,0.25\nb,1,0.75", score_column="p_malignant")
    assert (scored.scores.tolist(), scored.truth.tolist()) == ([[0.25], [0.75]], [[0], [1]])


SIGNS = "id,labels\na,traffic light\nb,traffic sign\nc,stop sign\nd,stop light"


@pytest.mark.parametrize(
    ("truth", "how", "labels"),
    [
        (SIGNS, {"list_separator": "none"}, ["stop light", "stop sign", "traffic light", "traffic sign"]),
        (SIGNS, {"list_separator": "space"}, ["light", "sign", "stop", "traffic"]),
        ("id,labels\na,C#m\nb,F#m\nc,C", {}, ["C", "C#m", "F#m"]),
        ("id,labels\na,FOOD#PRICE\nb,WINE#PRICE", {}, ["FOOD#PRICE", "WINE#PRICE"]),
        ("id,labels\na,late fee#refund\nb,login", {}, ["late fee", "login", "refund"]),
        ("text\tlabels\nlate, again\tcat\nfine, thanks\tdog\nwell, no\tcat", {}, ["cat", "dog"]),
        ("id,labels\na,c#|java\nb,c#\nc,java", {}, ["c#", "java"]),
        ('id,labels\na,"Arts, Crafts"\nb,Law', {"list_separator": "none"}, ["Arts, Crafts", "Law"]),
        ("id,annotator\na,kim\nb,lee", {"label_column": "annotator"}, ["kim", "lee"]),
        ("id,fold,tear,sex\na,0,1,1\nb,1,1,0", {"truth_column": ["fold", "tear"]}, ["fold", "tear"]),
        ("id,wave,p_wave,noise\na,0,1,1\nb,1,1,0", {}, ["wave", "p_wave", "noise"]),
        ("nice day\tjoy\nhow rude\tanger\nwell done\tjoy", {"header": False}, ["anger", "joy"]),
        ("7,12\n0,1\n1,0", {"header": True}, ["7", "12"]),
        ("id,labels\na,2\nb,0 2", {"names": "cat,dog,cow"}, ["cat", "dog", "cow"]),
        ("id,split,labels\na,train,cat\nb,test,cat|dog", {"split": "test"}, ["cat", "dog"]),
    ],
)
def test_keywords_say_what_the_labels_are(write, truth, how, labels):
    assert mlcc.read_labels(write(truth), **how).labels == labels


def test_the_scores_show_how_to_read_the_truth(pair):
    header = "id,traffic light,traffic sign,stop sign,stop light"
    assert (
        pair("\n".join([header, *(f"{key},.1,.2,.3,.4" for key in "abcd")]), SIGNS).truth.tolist()
        == np.eye(4).tolist()
    )
    assert pair("id,fold,tear\na,.1,.2\nb,.3,.4", "id,fold,tear\na,0,1\nb,1,1").labels == ["fold", "tear"]


@pytest.mark.parametrize(
    ("truth", "how", "values"),
    [
        ("id,cat,dog\na,x,\nb,?,NA", {"blank": "absent"}, [[1, 0], [np.nan, 0]]),
        ("id,labels\na,cat\nb,", {"blank": "unknown"}, [[1], [np.nan]]),
        ("id,label,value\na,cat,1\nb,dog,0", {"blank": "absent"}, [[1, 0], [0, 0]]),
        ("id,label\na,cat\na,dog\nb,dog", {"blank": "unknown"}, [[1, 1], [np.nan, 1]]),
        ("id,labels\na,2\nb,0 2", {"names": ["cat", "dog", "cow"]}, [[0, 0, 1], [1, 0, 1]]),
        ("id,split,labels\na,train,cat\nb,test,dog", {"split": "test"}, [[0, 1]]),
        ("patient,visit,cat\np,1,0\np,2,1", {"id": ["patient", "visit"]}, [[0], [1]]),
    ],
)
def test_keywords_say_what_the_values_are(write, truth, how, values):
    np.testing.assert_equal(mlcc.read_labels(write(truth), **how).values, values)


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"label_column": "lables"}, "no column 'lables'.*Did you mean 'labels'"),
        ({"truth_prefix": "is_"}, r"no truth column 'is_\*'"),
        ({"names": "a,b"}, "up to 2, and there are 2 names"),
        ({"names": "nowhere.txt"}, "no such file"),
        ({"split": "val"}, "nothing to choose from"),
        ({"blank": "zero"}, "absent, unknown"),
        ({"seperator": "|"}, "Did you mean 'list_separator'"),
    ],
)
def test_a_keyword_that_does_not_fit_is_refused(write, how, message):
    with pytest.raises(InputError, match=message):
        mlcc.read_labels(write("id,labels\na,2\nb,1 2"), **how)


CLIPS = (
    "file,start_time,end_time,cat,dog\nx.wav,0.0,3.0,0.9,0.2\nx.wav,3.0,6.0,0.6,0.7\ny.wav,0.0,3.0,0.1,0.8"
)


@pytest.mark.parametrize(
    "truth",
    [
        "file,start,end,labels\nrec/y.wav,0,3,dog\nrec/x.wav,3,6,cat|dog\nrec/x.wav,0,3,cat",
        "file,start,end,species,seen\nx.wav,0,3,cat,1\nx.wav,0,3,dog,0\nx.wav,3,6,cat,1\nx.wav,3,6,dog,1\n"
        "y.wav,0,3,cat,0\ny.wav,0,3,dog,1",
        "file,start,end,label\nx.wav,3,6,dog\ny.wav,0,3,dog\nx.wav,3,6,cat\nx.wav,0,3,cat",
    ],
)
def test_clips_meet_by_file_and_time(pair, truth):
    assert content(pair(CLIPS, truth)) == (P, Y)


def test_clips_do_not_meet_whole_files_or_other_times(pair):
    with pytest.raises(InputError, match="a row for each 'file', 'start_time', 'end_time'"):
        pair(CLIPS, "file,cat,dog\nx.wav,1,1\ny.wav,0,1")
    with pytest.raises(InputError, match=r"no true labels for 1 id.*x\.wav \| 3"):
        pair("file,start_time,cat\nx.wav,3,0.5\ny.wav,0,0.2", "file,start_time,cat\nx.wav,0,1\ny.wav,0,0")


@pytest.mark.parametrize("out", ["p.csv", "p.parquet"])
def test_a_calibrator_meets_prefixed_columns_and_keeps_the_id_columns(write, cli, tmp_path, out):
    scores = write(CLIPS.replace("cat,dog", "prob_cat,prob_dog"), "s.csv")
    truth = write("file,start_time,end_time,cat,dog\nx.wav,0,3,1,0\nx.wav,3,6,1,1\ny.wav,0,3,0,1")
    assert cli("calibrate", scores, truth, "--out", tmp_path / "c.json").returncode == 0
    for _ in range(2):  # the second replaces the first
        assert cli("apply", tmp_path / "c.json", scores, "--out", tmp_path / out).returncode == 0
    written = (pd.read_csv if out == "p.csv" else pd.read_parquet)(tmp_path / out)
    assert list(written.columns) == ["file", "start_time", "end_time", "cat", "dog"]
    assert read_scored(tmp_path / out, truth).truth.tolist() == Y


@pytest.mark.parametrize("name", ["{}.jpg", "0f3c9a1e-{}.jpg", "/data/upload/1/0f3c9a1e-{}.jpg"])
def test_scores_may_name_a_file_as_it_was_uploaded_or_as_it_is_stored(pair, name):
    scores = "\n".join(
        ["image,cat,dog", *(f"{name.format(key)},{p[0]},{p[1]}" for key, p in zip("ac", P[::2], strict=True))]
    )
    truth = (
        "annotation_id,annotator,choice,id,image,lead_time\n"
        "1,1,dog,7,/data/upload/1/0f3c9a1e-c.jpg,2.5\n2,1,cat,8,/data/upload/1/0f3c9a1e-a.jpg,1.5"
    )
    assert content(pair(scores, truth)) == (P[::2], Y[::2])


def test_rows_with_no_ids_are_refused_where_a_column_shows_another_order(pair):
    with pytest.raises(InputError, match="different orders, as their column 'scan' shows"):
        pair(",scan,cat\n0,71,0.9\n1,52,0.2\n2,93,0.1", ",scan,cat\n0,52,0\n1,71,1\n2,93,0")


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([40, 7, 19]),
        pd.RangeIndex(10, 13),
        pd.Index([40, 7, 19], name="scan"),
        pd.MultiIndex.from_tuples([(5, 1), (5, 0), (6, 1)], names=["patient", "visit"]),
    ],
)
def test_a_frames_index_names_the_rows_in_parquet(tmp_path, index):
    pd.DataFrame(P, index, LABELS).to_parquet(tmp_path / "s.parquet")
    pd.DataFrame(Y, index, LABELS).iloc[::-1].to_parquet(tmp_path / "y.parquet")
    assert content(read_scored(tmp_path / "s.parquet", tmp_path / "y.parquet")) == (P, Y)


def test_a_default_index_beside_a_shuffled_one_is_refused_in_parquet_as_in_csv(tmp_path):
    pd.DataFrame(P, columns=LABELS).to_parquet(tmp_path / "s.parquet")
    pd.DataFrame(Y, columns=LABELS).iloc[[2, 0, 1]].to_parquet(tmp_path / "y.parquet")
    with pytest.raises(InputError, match="by number or by position"):
        read_scored(tmp_path / "s.parquet", tmp_path / "y.parquet")


def _hugging_face(path, feature, column):
    features = {"id": {"dtype": "string", "_type": "Value"}, "labels": feature}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    path.parent.mkdir(exist_ok=True)
    pq.write_table(pa.table({"id": IDS, "labels": column}, metadata=metadata), path)
    return path


CLASSES = {"names": LABELS, "_type": "ClassLabel"}


@pytest.mark.parametrize(
    ("feature", "column", "values"),
    [
        ({"feature": CLASSES, "_type": "List"}, [[0], [0, 1], [1]], Y),
        ([CLASSES], [[0, 1], [1, 0], [0, 1]], [[1, 1]] * 3),
        (CLASSES, [1, 0, -1], [[0, 1], [1, 0], [np.nan, np.nan]]),
    ],
)
def test_class_labels_get_their_names(tmp_path, feature, column, values):
    table = mlcc.read_labels(_hugging_face(tmp_path / "y.parquet", feature, column))
    assert cells(table) == as_cells(IDS, LABELS, values)


def test_unnamed_scores_follow_the_order_of_the_class_labels(tmp_path):
    np.save(tmp_path / "s.npy", P)
    truth = _hugging_face(tmp_path / "y.parquet", [CLASSES], [[0], [0, 1], [1]])
    assert content(read_scored(tmp_path / "s.npy", truth)) == (P, Y)


def test_a_folder_of_parquet_parts(tmp_path):
    frame = pd.DataFrame(P, columns=LABELS).assign(id=IDS, day=[20, 20, 21])
    frame.to_parquet(tmp_path / "by day", partition_cols=["day"])
    table = mlcc.read_scores(tmp_path / "by day")
    assert cells(table) == as_cells(IDS, LABELS, P) and table.columns["day"] == ["20", "20", "21"]

    (folder := tmp_path / "data").mkdir()
    for name, rows in {"test-00009": [0], "test-00010": [1, 2], "train-00000": [2]}.items():
        frame.iloc[rows, :3].reset_index(drop=True).to_parquet(folder / f"{name}.parquet")
    assert mlcc.read_scores(folder, split="test").values.tolist() == P
    with pytest.raises(InputError, match=r"'test', 'train'.*split="):
        mlcc.read_scores(folder)
    frame.to_parquet(folder / "test-00011.parquet")
    with pytest.raises(InputError, match="only one has 'day'"):
        mlcc.read_scores(folder, split="test")


def test_the_time_of_writing_is_no_part_of_an_id(pair):
    scores, truth = (
        "\n".join(
            f"{line},{f'{year}-01-0{at}' if at else 'timestamp'}" for at, line in enumerate(text.split())
        )
        for year, text in ((2024, SCORES), (2023, TRUTH))
    )
    assert content(pair(scores, truth)) == (P, Y)
    with pytest.raises(InputError, match="same columns of times"):
        pair("file,start_time,cat\nr,3,.1\nr,6,.9", "file,end_time,cat\nr,3,1\nr,6,0")


def test_names_come_from_a_models_config_and_must_be_as_many_as_the_columns(write):
    path = write(SCORES.replace("cat,dog", "LABEL_0,LABEL_1"))
    config = write('{"id2label": {"1": "dog", "0": "cat"}}', "config.json")
    assert mlcc.read_scores(path, names=config).labels == LABELS
    with pytest.raises(InputError, match="up to 1, and there are 3 names"):
        mlcc.read_scores(path, names=write("name\ncat\ndog", "names.txt"))


def test_a_calibrator_is_not_applied_to_the_true_labels_beside_the_scores(write, cli, tmp_path):
    mlcc.Calibrator().fit(P, Y, labels=LABELS).save(tmp_path / "c.json")
    line = ["apply", tmp_path / "c.json", write(_one_file("{}", "{}_net")), "--out", tmp_path / "p.csv"]
    assert "Pass --score-column '*_net'" in cli(*line).stderr
    assert cli(*line, "--score-column", "*_net").returncode == 0


def test_frames_and_series_in_different_orders_never_meet_by_position():
    y, p = (pd.DataFrame(values, pd.Index(IDS, name="id"), LABELS) for values in (Y, P))
    assert mlcc.evaluate(y["cat"], p["cat"].iloc[::-1]).brier == mlcc.evaluate(y[["cat"]], p[["cat"]]).brier
    for truth in (y, y.reset_index()):
        assert (
            mlcc.evaluate(truth, p.iloc[::-1].reset_index(), labels=LABELS).brier == mlcc.evaluate(Y, P).brier
        )


def test_yes_and_no_of_several_label_studio_controls_are_no_labels(write):
    path = write("annotation_id,annotator,id,lead_time,text,cat,dog\n1,1,7,2.5,p,Yes,No\n2,1,8,1.5,q,No,No")
    with pytest.raises(InputError, match="truth_column="):
        mlcc.read_labels(path, label_column=LABELS)
    assert mlcc.read_labels(path, truth_column=LABELS, id="id").values.tolist() == [[1, 0], [0, 0]]


def test_tables_go_straight_into_evaluate(write):
    scores = mlcc.read_scores(write(SCORES.replace("cat,dog", "LABEL_0,LABEL_1"), "s.csv"), names=LABELS)
    assert mlcc.evaluate(mlcc.read_labels(write(TRUTH)), scores).map == 1


@pytest.mark.parametrize(
    ("given", "name"), [("login problem",) * 2, ("St. Bernard",) * 2, ("node.js,", "node.js")]
)
def test_names_may_be_a_single_name(given, name):
    assert ReadOptions.from_keywords(names=given).names == (name,)

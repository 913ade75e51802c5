"""Top-k scores as tools save them. Every form of one small data set must give the same figures."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mlcc
from tests.sparse.simulated import as_dicts, as_names, world, write_pair

SCORES = [
    {"cat": 0.9, "dog": 0.4},
    {"owl": 0.7, "cat": 0.0},
    {"dog": 0.6},
    {"cat": 0.8, "owl": 0.2, "dog": 0.1},
]
TRUTH = [["cat"], ["owl", "fox"], ["cat"], ["owl", "cat"]]
IDS, NAMES = ["anna", "bert", "carl", "dora"], ["cat", "dog", "owl", "fox"]
TRIPLES = [(key, name, p) for key, row in zip(IDS, SCORES, strict=True) for name, p in row.items()]
PAIRS = [(key, name) for key, row in zip(IDS, TRUTH, strict=True) for name in row]
# Of 6 true labels 4 are listed. There are 4 yeses, of which 3 are true.
EXPECTED = {"rows": 4, "listed": 8, "listed_share": 4 / 6, "precision_at_1": 3 / 4, "micro_f1": 6 / 10}
BRIER = (0.01 + 0.16 + 0.09 + 0 + 0.36 + 0.04 + 0.64 + 0.01) / 8


def lines(rows, separator=",", header=None):
    return "".join(separator.join(map(str, row)) + "\n" for row in [*filter(None, [header]), *rows])


def numbered(rows):
    return [(IDS.index(key), NAMES.index(name), *rest) for key, name, *rest in rows]


def matrix_of(rows, values):
    where = np.array(numbered(rows))[:, :2].astype(int).T
    return sparse.coo_array((values, tuple(where)), shape=(4, 4))


def check(found):
    assert {name: found[name] for name in EXPECTED} == pytest.approx(EXPECTED)
    assert found["brier"] == pytest.approx(BRIER)


@pytest.fixture
def evaluate(tmp_path, cli):
    def run(scores, truth, *flags, suffixes=(".csv", ".csv"), refused=False):
        paths = [tmp_path / f"{name}{suffix}" for name, suffix in zip(("s", "t"), suffixes, strict=True)]
        for path, text in zip(paths, (scores, truth), strict=True):
            path.write_text(text)
        done = cli("evaluate", *paths, "--json", *flags)
        assert done.returncode == (2 if refused else 0), done.stderr
        return done.stderr if refused else json.loads(done.stdout) | {"said": done.stderr}

    return run


TIDY_SCORES, TIDY_TRUTH = (
    lines(TRIPLES, header=("id", "label", "score")),
    lines(PAIRS, header=("id", "label")),
)
PIPELINE = [[{"label": name, "score": p} for name, p in row.items()] for row in SCORES]
SCORE_FILES = {
    "tidy": (".csv", TIDY_SCORES),
    "any headers": (".csv", lines(TRIPLES, header=("Dokument", "Schlagwort", "Wert"))),
    "no header": (".tsv", lines(TRIPLES, "\t")),
    "one entry first, no header": (".tsv", lines(TRIPLES[4:] + TRIPLES[:4], "\t")),
    "spaces": (".txt", lines(TRIPLES, " ")),
    "sorted by label": (".csv", lines(sorted(TRIPLES, key=lambda row: row[1]), header=("doc", "uri", "sim"))),
    "score first": (".csv", lines([(p, a, b) for a, b, p in TRIPLES], header=("w", "doc", "term"))),
    "reversed": (".csv", lines([row[::-1] for row in TRIPLES], header=("score", "subject", "doc"))),
    "with ranks": (".csv", lines([(a, 1, b, p) for a, b, p in TRIPLES], header=("q", "rank", "item", "sim"))),
    "pandas' index": (".csv", pd.DataFrame(TRIPLES, columns=["doc", "term", "weight"]).to_csv()),
    "a line twice": (".csv", TIDY_SCORES + lines(TRIPLES[:1])),
    "German Excel": (".csv", lines(TRIPLES, ";", ("Id", "Label", "Score")).replace(".", ",")),
    "CAFA with tabs": (".txt", "AUTHOR\tteam\nMODEL\t1\nKEYWORDS\ta, b.\n" + lines(TRIPLES, "\t") + "END\n"),
    "CAFA": (".txt", "AUTHOR team\nMODEL 1\nKEYWORDS homolog.\n" + lines(TRIPLES, "\t") + "END\n"),
    "pipeline": (
        ".jsonl",
        "\n".join(json.dumps({"id": k, "top": row}) for k, row in zip(IDS, PIPELINE, strict=True)),
    ),
    "objects": (
        ".jsonl",
        "\n".join(json.dumps({"id": k, "scores": row}) for k, row in zip(IDS, SCORES, strict=True)),
    ),
    "blanks": (".csv", pd.DataFrame(SCORES, pd.Index(IDS, name="id")).to_csv()),
}
TRUTH_FILES = {
    "any headers": (".csv", lines(PAIRS, header=("Dokument", "Schlagwort"))),
    "no header": (".tsv", lines(PAIRS[1:] + PAIRS[:1], "\t")),
    "CAFA": (".tsv", lines([(*pair, "BPO") for pair in PAIRS], "\t", ("EntryID", "term", "aspect"))),
    "lists": (".csv", lines(zip(IDS, map("|".join, TRUTH), strict=True), header=("id", "labels"))),
    "wide": (
        ".csv",
        pd.DataFrame(matrix_of(PAIRS, np.ones(6, int)).toarray(), pd.Index(IDS, name="id"), NAMES).to_csv(),
    ),
}


@pytest.mark.parametrize("form", SCORE_FILES)
def test_files_of_scores(evaluate, form):
    suffix, text = SCORE_FILES[form]
    check(evaluate(text, TIDY_TRUTH, "--sparse", suffixes=(suffix, ".csv")))


@pytest.mark.parametrize("form", TRUTH_FILES)
def test_files_of_true_labels(evaluate, form):
    suffix, text = TRUTH_FILES[form]
    check(evaluate(TIDY_SCORES, text, "--sparse", suffixes=(".csv", suffix)))


@pytest.mark.parametrize("header", [True, False])
def test_rows_and_labels_that_are_numbers(evaluate, header):
    scores, truth = (
        lines(numbered(rows), header=header and names) for rows, names in ((TRIPLES, "uvw"), (PAIRS, "uv"))
    )
    check(evaluate(scores, truth, "--sparse"))


def test_a_fourth_column_gets_the_flag_that_settles_it(evaluate):
    scores = lines([(*row, "seen") for row in TRIPLES], header=("doc", "subject", "score", "remark"))
    assert "--label-column subject or" in evaluate(scores, TIDY_TRUTH, "--sparse", refused=True)
    check(evaluate(scores, TIDY_TRUTH, "--sparse", "--label-column", "subject"))


@pytest.mark.parametrize("spelling", ["<owl>", "o_wl", "O-wl"])
def test_names_that_differ_only_in_separators_are_one(evaluate, spelling):
    check(evaluate(TIDY_SCORES, TIDY_TRUTH.replace("owl", spelling), "--sparse"))


def test_clips_cannot_be_gathered_into_recordings_that_have_no_name(evaluate):
    scores = "Start (s),End (s),Common name,Confidence\n0.0,3.0,cat,0.9\n0.0,3.0,owl,0.3\n3.0,6.0,cat,0.4\n"
    assert "Add a column of file names" in evaluate(scores, TIDY_TRUTH, "--sparse", refused=True)


def test_files_with_no_ids(evaluate):
    fasttext = "".join(" ".join(f"__label__{name}" for name in row) + " some text\n" for row in TRUTH)
    check(evaluate(json.dumps(PIPELINE), fasttext, "--sparse", suffixes=(".json", ".txt")))
    libsvm = "4 9 4\n" + "".join(
        ",".join(str(NAMES.index(name)) for name in row) + " 1:0.5\n" for row in TRUTH
    )
    shuffled = lines(numbered(TRIPLES)[::-1], header=("row", "label", "score"))
    check(evaluate(shuffled, libsvm, "--sparse", suffixes=(".csv", ".txt")))


def test_scipy_files_keep_a_listed_zero(tmp_path, cli):
    sparse.save_npz(tmp_path / "s.npz", matrix_of(TRIPLES, [row[2] for row in TRIPLES]))
    sparse.save_npz(tmp_path / "t.npz", matrix_of(PAIRS, np.ones(6, bool)).tocsc())
    files = tmp_path / "s.npz", tmp_path / "t.npz"
    check(json.loads(cli("evaluate", *files, "--sparse", "--json").stdout))
    assert "gaps of a sparse matrix are read as scores of 0" in cli("evaluate", *files).stderr
    refused = cli("evaluate", *files, "--logits")
    assert refused.returncode == 2 and "--sparse" in refused.stderr


@pytest.mark.parametrize("form", ["tidy", "any headers", "no header", "pipeline", "blanks"])
def test_without_the_flag_the_error_names_it(evaluate, form):
    suffix, text = SCORE_FILES[form]
    assert "--sparse" in evaluate(text, TIDY_TRUTH, suffixes=(suffix, ".csv"), refused=True)


OBJECTS = {
    "dicts": (TRUTH, SCORES, None),
    "pairs and sets": (list(map(set, TRUTH)), [list(row.items()) for row in SCORES], None),
    "pipeline": (TRUTH, PIPELINE, None),
    "frames": (
        pd.DataFrame(PAIRS[::-1], columns=["doc", "label"]),
        pd.DataFrame(TRIPLES, columns=["doc", "label", "score"]),
        None,
    ),
    "matrices": (matrix_of(PAIRS, np.ones(6)), matrix_of(TRIPLES, [row[2] for row in TRIPLES]).tocsc(), None),
    "matrix and names": (TRUTH, matrix_of(TRIPLES, [row[2] for row in TRIPLES]), NAMES),
    "matrix and numbers": (
        [list(map(NAMES.index, row)) for row in TRUTH],
        matrix_of(TRIPLES, [row[2] for row in TRIPLES]),
        None,
    ),
    "NaN for unlisted": (
        matrix_of(PAIRS, np.ones(6)).toarray(),
        pd.DataFrame(SCORES, columns=NAMES).to_numpy(),
        None,
    ),
}


@pytest.mark.parametrize("form", OBJECTS)
def test_python_objects(form):
    truth, scores, labels = OBJECTS[form]
    check(mlcc.evaluate(truth, scores, labels=labels, sparse=True).to_dict())


def test_python_objects_without_the_keyword():
    for form in ("dicts", "frames"):
        with pytest.raises(mlcc.InputError, match="sparse=True"):
            mlcc.evaluate(*OBJECTS[form][:2])
    with pytest.raises(mlcc.InputError, match="sparse=True"):
        mlcc.evaluate(*OBJECTS["matrices"][:2], logits=True)


def test_a_row_that_only_one_file_has(evaluate):
    more_truth, more_scores = TIDY_TRUTH + "emil,cat\n", TIDY_SCORES + "fred,cat,0.9\n"
    found = evaluate(TIDY_SCORES, more_truth, "--sparse")
    assert (found["rows"], found["listed_share"]) == (5, 4 / 7)
    check(evaluate(TIDY_SCORES, more_truth, "--sparse", "--rows", "scores"))
    said = evaluate(more_scores, TIDY_TRUTH, "--sparse", refused=True)
    assert "--rows all" in said and "--rows truth" in said
    check(evaluate(more_scores, TIDY_TRUTH, "--sparse", "--rows", "truth"))
    found = evaluate(more_scores, more_truth, "--sparse", "--rows", "all")
    assert (found["rows"], found["micro_f1"]) == (6, 6 / 12)


@pytest.mark.parametrize(
    ("scores", "truth", "cause"),
    [
        (TIDY_SCORES + "anna,cat,0.3\n", TIDY_TRUTH, "'anna' has label 'cat' twice"),
        (TIDY_SCORES + "dora,fox,7\n", TIDY_TRUTH, "id 'dora', column 'fox' is 7"),
        (TIDY_SCORES + "dora,fox,\n", TIDY_TRUTH, "is empty or NaN"),
        (TIDY_SCORES + ",fox,0.1\n", TIDY_TRUTH, "row 9 of the data has no id"),
        (TIDY_SCORES, lines([(a, f"{b}s") for a, b in PAIRS], header=("id", "label")), "No label of"),
        (TIDY_SCORES, lines([(a + "x", b) for a, b in PAIRS], header=("id", "label")), "Write them alike"),
    ],
)
def test_refusals(evaluate, scores, truth, cause):
    assert cause in evaluate(scores, truth, "--sparse", refused=True)


def test_a_label_with_no_column_in_the_truth_is_not_taken_as_absent(evaluate):
    found = evaluate(TIDY_SCORES + "anna,bat,0.99\n", TRUTH_FILES["wide"][1], "--sparse")
    check(found)
    assert "left out 'bat'" in found["said"]


def test_only_the_listed_pairs_were_checked(tmp_path, cli):
    y, listed = world(300)
    rows = [
        (at, name, p, int(name in true))
        for at, (row, true) in enumerate(zip(as_dicts(listed), as_names(y), strict=True))
        for name, p in row.items()
    ]
    path = tmp_path / "checked.csv"
    path.write_text(lines(rows, header=("id", "label", "score", "y_true")))
    done = cli(
        "calibrate",
        path,
        path,
        "--sparse",
        "--row-recall",
        0.5,
        "--curve",
        "shared-beta",
        "--out",
        tmp_path / "c.json",
    )
    assert "leaves many unlisted pairs unknown" in done.stderr
    assert "misses cannot be counted" in " ".join(done.stdout.split())


DETECTIONS = [
    ("a.wav", 0, "Robin", 0.9),
    ("a.wav", 3, "Robin", 0.4),
    ("a.wav", 3, "Wren", 0.6),
    ("b.wav", 6, "Wren", 0.2),
]
LAYOUTS = {
    "csv": (
        "Start (s),End (s),Scientific name,Common name,Confidence,File",
        "{start}.0,{end}.0,Avis {name},{name},{p},{file}",
    ),
    "Raven": (
        "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tCommon Name\t"
        "Species Code\tConfidence\tBegin Path\tFile Offset (s)",
        "{at}\tSpectrogram 1\t1\t{at}00\t{at}03\t0\t15000\t{name}\t{name:.3}\t{p}\t{file}\t{start}",
    ),
    "R": (
        "filepath,start,end,scientific_name,common_name,confidence,lat,lon,week,overlap,sensitivity,min_conf",
        "{file},{start},{end},Avis {name},{name},{p},52.5,13.4,20,0.0,1.0,0.1",
    ),
}
BIRDNET = {
    form: header
    + "".join(
        "\n" + line.format(at=at, file=file, start=start, end=start + 3, name=name, p=p)
        for at, (file, start, name, p) in enumerate(DETECTIONS, 1)
    )
    for form, (header, line) in LAYOUTS.items()
}


@pytest.mark.parametrize("form", BIRDNET)
def test_birdnet_by_clip_and_by_recording(evaluate, form):
    clips = "file,start,end,species\na.wav,0,3,Robin\na.wav,3,6,Robin\nb.wav,0,3,Wren\n"
    found = evaluate(BIRDNET[form], clips, "--sparse", "--rows", "all")
    assert (found["rows"], found["listed"], found["micro_f1"]) == (4, 4, 2 / 5)
    found = evaluate(BIRDNET[form], "file,Robin,Wren\na.wav,1,0\nb.wav,0,1\nc.wav,0,0\n", "--sparse")
    assert (found["rows"], found["listed"]) == (3, 3)
    assert found["brier"] == pytest.approx((0.1**2 + 0.6**2 + 0.8**2) / 3)


def test_a_calibrator_of_whole_recordings_is_applied_to_such(tmp_path, cli):
    scores, truth, out = tmp_path / "s.csv", tmp_path / "t.csv", tmp_path / "p.csv"
    scores.write_text(BIRDNET["csv"])
    truth.write_text("file,Robin,Wren\na.wav,1,0\nb.wav,0,1\n")
    assert not cli("calibrate", scores, truth, "--sparse", "--out", tmp_path / "c.json").returncode
    assert not cli("apply", tmp_path / "c.json", scores, "--out", out).returncode
    assert pd.read_csv(out)[["File", "label"]].values.tolist() == [
        ["a.wav", "Robin"],
        ["a.wav", "Wren"],
        ["b.wav", "Wren"],
    ]


def test_memory_follows_the_entries():
    """As a dense table this would take 80 GB."""
    rows, labels = 100_000, 100_000
    listed = sparse.csr_array(
        (np.full(rows, 0.75), np.arange(rows), np.arange(rows + 1)), shape=(rows, labels)
    )
    result = mlcc.evaluate(listed > 0, listed, sparse=True)
    assert (result.micro_f1, result.brier, result.psp_at_1) == (1, 0.0625, 1)


def test_groups_and_slices_come_from_either_file(tmp_path, cli):
    scores, truth = write_pair(tmp_path, *world(60))
    table = pd.read_csv(scores)
    number = table["doc"].str[1:].astype(int)
    table.assign(site=number // 10, year=2000 + number % 2).to_csv(scores, index=False)
    found = json.loads(
        cli("evaluate", scores, truth, "--sparse", "--group", "site", "--by", "year", "--json").stdout
    )
    assert found["groups"] == 6 and [part["rows"] for part in found["slices"].values()] == [30, 30]
    assert np.mean([part["precision_at_3"] for part in found["slices"].values()]) == pytest.approx(
        found["precision_at_3"]
    )

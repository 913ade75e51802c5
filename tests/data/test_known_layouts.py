"""The tables of BirdNET, Raven, Kaleidoscope and Annif need no flags."""

import json

import numpy as np
import pytest

import mlcc
from tests.data.samples import cells

RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\t"
# For each of BirdNET's forms: the ending of a recording's table, its header, and a line.
BIRDNET = {
    "Raven": (
        ".BirdNET.selection.table.txt",
        RAVEN + "Common Name\tSpecies Code\tConfidence\tBegin Path\tFile Offset (s)",
        "1\tSpectrogram 1\t1\t10{start}\t10{end}\t0\t15000\t{name}\tx\t{p}\t/data/{site}/r.wav\t{start}",
    ),
    "Raven with no path": (
        ".BirdNET.selection.table.txt",
        RAVEN + "Species Code\tCommon Name\tConfidence",
        "1\tSpectrogram 1\t1\t{start}\t{end}\t0\t15000\tx\t{name}\t{p}",
    ),
    "CSV": (
        ".BirdNET.results.csv",
        "Start (s),End (s),Scientific name,Common name,Confidence,File",
        "{start},{end},Avis {name},{name},{p},/data/{site}/r.wav",
    ),
    "CSV with no path": (
        ".BirdNET.results.csv",
        "Start (s),End (s),Scientific name,Common name,Confidence",
        "{start},{end},Avis {name},{name},{p}",
    ),
    "Kaleidoscope": (
        ".BirdNET.results.kaleidoscope.csv",
        "INDIR,FOLDER,IN FILE,OFFSET,DURATION,scientific_name,common_name,confidence,lat,lon,week,overlap",
        "/data,{site},r.wav,{start},5.0,Avis {name},{name},{p},-1.0,-1.0,-1,0.0",
    ),
}
DETECTIONS = {"north": [(0.1, "Wren", 0.9), (0.1, "Owl", 0.4)], "south": [(0.1, "Wren", 0.2)], "west": []}


@pytest.mark.parametrize("form", BIRDNET)
def test_a_folder_of_birdnet_tables(cli, write, tmp_path, form):
    ending, header, line = BIRDNET[form]
    for site, found in DETECTIONS.items():
        lines = (line.format(site=site, start=at, end=at + 5, name=name, p=p) for at, name, p in found)
        write("\n".join([header, *lines]), f"out/{site}/r{ending}")
    write("Segment length\n5.0", "out/BirdNET_analysis_params.csv")
    scores = mlcc.read_scores(tmp_path / "out", sparse=True)
    assert [key.split(" | ")[1:] for key in scores.ids] == [["0.1", "5.1"]] * 2
    truth = write("file,Wren,Owl\nsouth/r.wav,0,0\nnorth/r.wav,1,0\nwest/r.wav,0,1")
    found = json.loads(cli("evaluate", tmp_path / "out", truth, "--sparse", "--json").stdout)
    assert (found["rows"], found["listed_share"]) == (3, 0.5)
    assert found["brier"] == pytest.approx((0.1**2 + 0.4**2 + 0.2**2) / 3)


@pytest.mark.parametrize(
    ("case", "file", "entries", "labels", "seconds"),
    [
        ("birdnet-folder", "survey", 7, 3, 3),
        ("kaleidoscope", "kal.csv", 38, 3, 5),
        ("nocall-scored", "raven.txt", 155, 3, 3),
        ("raven-spans", "raven_perch.txt", 127, 3, 5),
        ("raven-spans", "raven_merged.txt", 127, 3, 12),
        ("raven-spans", "two_sites.csv", 127, 3, 3),
    ],
)
def test_detections_and_the_length_of_their_clips(enter_case, case, file, entries, labels, seconds):
    enter_case(case)
    table = mlcc.read_scores(file, sparse=True)
    spans = np.array([key.split(" | ")[1:] for key in table.ids], float)
    assert (table.values.nnz, len(table.labels), set(np.diff(spans).flat)) == (entries, labels, {seconds})


@pytest.mark.parametrize(
    ("case", "files", "expected"),
    [
        ("nocall-scored", "raven.txt rec_truth_nocall.csv", {"rows": 60, "listed": 90, "log_loss": 0.4244}),
        ("annif", "with_doc.jsonl with_doc.jsonl", {"rows": 80, "listed": 400}),
    ],
)
def test_cases_that_are_evaluated(cli, enter_case, case, files, expected):
    enter_case(case)
    found = json.loads(cli("evaluate", *files.split(), "--sparse", "--json").stdout)
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=5e-5)


def test_a_folder_with_recordings_in_two_forms_stops(write, tmp_path):
    for name, form in (("a", "CSV"), ("a", "Raven"), ("b", "CSV")):
        ending, header, line = BIRDNET[form]
        write(f"{header}\n{line.format(site=name, start=0, end=3, name='Owl', p=0.5)}", f"out/{name}{ending}")
        if name == "a":
            assert len(mlcc.read_scores(tmp_path / "out", sparse=True)) == 1
    with pytest.raises(mlcc.InputError, match="several kinds, for different recordings"):
        mlcc.read_scores(tmp_path / "out", sparse=True)


def test_scientific_names_and_a_folder_of_annotations(cli, write, tmp_path):
    _, header, line = BIRDNET["CSV"]
    scores = write(f"{header}\n{line.format(site='x', start=0, end=3, name='Owl', p=0.75)}")
    write(RAVEN + "Species\n1\tSpectrogram 1\t1\t0\t3\t9\t99\tAvis Owl", "true/r.Table.1.selections.txt")
    done = cli(
        "evaluate", scores, tmp_path / "true", "--sparse", "--json", "--label-column", "Scientific name"
    )
    assert json.loads(done.stdout)["brier"] == 0.25**2


def test_annifs_subjects_are_matched_by_uri(cli, write):
    def subject(number, **more):
        return {"uri": f"http://example.org/{number}", "label": "a name that two share", **more}

    results = [subject(1, notation=None, score=0.75), subject(2, notation=None, score=0.5)]
    path = write(json.dumps({"text": "A thesis", "subjects": [subject(2)], "results": results}), "a.jsonl")
    corpus = write("A thesis\t<http://example.org/2> <http://example.org/3>", "corpus.tsv")
    for truth, share in ((path, 1), (corpus, 0.5)):
        done = cli("evaluate", path, truth, "--sparse", "--json", *["--no-header"] * (truth is corpus))
        assert done.returncode == 0, done.stderr
        found = json.loads(done.stdout)
        assert (found["brier"], found["listed_share"]) == ((0.75**2 + 0.5**2) / 2, share)


def test_a_models_labels_are_not_taken_for_true_ones(write):
    results = [{"uri": "u", "label": "l", "notation": None, "score": 0.5}]
    with pytest.raises(mlcc.InputError, match="no true ones"):
        mlcc.read_labels(write(json.dumps({"document_id": "a", "results": results}), "a.jsonl"))


def test_raven_leaves_off_empty_cells_and_repeats_a_selection_for_each_view(enter_case, write):
    lines = ["1\tWaveform 1\t1\t1.5\t2\t9\t99\tWren", "1\tSpectrogram 1\t1\t1.5\t2\t9\t99\tWren\t-75.8"]
    lines += ["2\tSpectrogram 1\t1\t3\t4\t9\t99\tOwl\t-60.1"]
    table = mlcc.read_labels(write("\n".join([RAVEN + "Annotation\tAvg Power (dB)", *lines]), "t.txt"))
    assert [pair for pair, value in cells(table).items() if value] == [("1.5 | 2", "Wren"), ("3 | 4", "Owl")]
    enter_case("raven-short-lines")
    table = mlcc.read_labels("short.txt")
    assert (table.labels, table.values.sum(axis=0).tolist()) == (["HIWR", "MAOW"], [3, 3])


def test_a_table_that_went_through_a_spreadsheet_keeps_its_ids(write):
    header = "INDIR;FOLDER;IN FILE;OFFSET;DURATION;common_name;confidence\n"
    lines = "D:\\data\\;;a.wav;1,50;3,0;Wren;0,9\nD:\\data;b;a.wav;1,20E+01;3;Wren;0,5"
    ids = mlcc.read_scores(write(header + lines), sparse=True).ids
    assert ids == ["D:\\data/a.wav | 1.5 | 4.5", "D:\\data/b/a.wav | 12 | 15"]
    with pytest.raises(mlcc.InputError, match="'DURATION' has '3 s' where a time"):
        mlcc.read_scores(write(header + "D:;b;a.wav;0;3 s;Wren;0,5"), sparse=True)


def test_answers_that_were_added_to_a_detectors_table(cli, write, advised, here):
    _, header, line = BIRDNET["Raven"]
    lines = [line.format(site=n, start=0, end=3, name="Wren", p=0.5) + f"\t{n % 3 == 0:d}" for n in range(30)]
    write("\n".join([header + "\tRichtig", *lines]), "t.txt")
    done = advised("estimate t.txt --population t.txt --bands 0,1", "--truth-column Richtig")
    assert "Read 30 answers, of which 10 are a yes" in done.stderr


def test_the_other_numbers_of_an_unknown_detector_are_not_labels(cli, write, here):
    lines = (f"r{n}.wav,0,{['Wren', 'Owl'][n % 2]},0.{n + 1},0.05" for n in range(8))
    write("\n".join(["file,channel,bird,ratio,margin", *lines]))
    line = ["sample", "table.csv", "--sparse", "--out", "q.csv"]
    said = cli(*line).stderr
    assert "--label-column bird" in said and "--score-column ratio" in said
    assert (
        "8 questions for 2 labels" in cli(*line, "--label-column", "bird", "--score-column", "ratio").stdout
    )

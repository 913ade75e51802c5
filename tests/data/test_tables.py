"""Tables as people, spreadsheets and well-known data sets save them."""

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

from mlcc import InputError, read_labels, read_scores
from mlcc.data import Table, reading
from mlcc.data.options import ReadOptions
from mlcc.data.pairs import read_scored
from mlcc.data.reading import iter_scores
from mlcc.data.tables.formats import text as text_reader
from tests.data.samples import IDS, LABELS, TRUTH, as_cells, cells

CLEAN = as_cells(["a.jpg", "b.jpg", "c.jpg"], ["cat", "dog"], [[1, 0], [1, 1], [0, 1]])
FORMS = {
    "id last": "cat,dog,file\n1,0,a.jpg\n1,1,b.jpg\n0,1,c.jpg",
    "id in an unknown column": "n,cat,scan,dog\n5,1,a.jpg,0\n6,1,b.jpg,1\n7,0,c.jpg,1",
    "aligned": "image    cat  dog\na.jpg      1    0\nb.jpg      1    1\nc.jpg      0    1\n",
    "CelebA": "3\ncat dog \na.jpg  1 -1\nb.jpg  1  1\nc.jpg -1  1\n",
    "R": '"cat" "dog"\n"a.jpg" TRUE FALSE\n"b.jpg" TRUE TRUE\n"c.jpg" FALSE TRUE\n',
    "Excel's hint": "sep=;\nimage;cat;dog\na.jpg;1,0;0,0\nb.jpg;1;1\nc.jpg;0;1",
    "remarks": "Exported,today,by me\n\nimage,cat,dog\na.jpg,1,0\n# checked\nb.jpg,1,1\nc.jpg,0,1",
    "a form above": "Name,Anna,\nDate,2024,\n\nimage,cat,dog\na.jpg,1,0\nb.jpg,1,1\nc.jpg,0,1",
    "frames joined": ",image,cat,dog\n0,a.jpg,1,0\n1,b.jpg,1,1\n0,c.jpg,0,1",
    "two header rows": ",pets,pets\nimage,cat,dog\na.jpg,1,0\nb.jpg,1,1\nc.jpg,0,1",
    "trailing commas": "image,cat,dog\na.jpg,1,0,\nb.jpg,1,1,\nc.jpg,0,1,",
    "empty margins": ",,,\n,image,cat,dog\n,a.jpg,1,0\n,b.jpg,1,1\n,,,\n,c.jpg,0,1",
    "files joined": "image,cat,dog\na.jpg,1,0\nimage,cat,dog\nb.jpg,1,1\nc.jpg,0,1",
    "a repeated row": "image,cat,dog\na.jpg,1,0\nb.jpg,1,1\na.jpg,1,0\nc.jpg,0,1",
    "extra columns": "image,fold,sex,note,cat,dog\na.jpg,0,F,,1,0\nb.jpg,1,M,odd,1,1\nc.jpg,2,F,,0,1",
    "list and columns": "image,tags,cat,dog\na.jpg,cat,1,0\nb.jpg,cat dog,1,1\nc.jpg,dog,0,1",
    "ChestX-ray14": "Image Index,Finding Labels,Follow-up #,Patient ID,View\n"
    "a.jpg,cat,0,1,PA\nb.jpg,cat|dog,1,1,AP\nc.jpg,dog,2,1,PA",
    "fastai": "fname,labels,is_valid\na.jpg,cat,True\nb.jpg,cat;dog,False\nc.jpg,dog,True",
    "numpy lists": "image,labels\na.jpg,['cat']\nb.jpg,['cat' 'dog']\nc.jpg,['dog']",
    "tuples": "image,labels\na.jpg,\"('cat',)\"\nb.jpg,\"('cat', 'dog')\"\nc.jpg,\"('dog',)\"",
    "padded quotes": 'image, labels\na.jpg, cat\nb.jpg, "cat, dog"\nc.jpg, dog',
    "another case": "image,labels\na.jpg,cat\nb.jpg,Cat;dog\nc.jpg,DOG",
    "slots": "image,label1,label2\na.jpg,cat,\nb.jpg,cat,dog\nc.jpg,dog,",
    "list with no header": "a.jpg,cat\nb.jpg,cat|dog\nc.jpg,dog",
    "list under a title": "My photos,\nimage,animals\na.jpg,cat\nb.jpg,cat|dog\nc.jpg,dog",
    "boxes": "filename,width,class,xmin\n"
    "a.jpg,9,cat,0\nb.jpg,9,cat,1\nb.jpg,9,dog,0\nb.jpg,9,dog,1\nc.jpg,9,dog,0",
    "melted": "scan,variable,value\n"
    "a.jpg,cat,1\nb.jpg,cat,1\nc.jpg,cat,0\na.jpg,dog,0\nb.jpg,dog,1\nc.jpg,dog,1",
    "long": "scan,animal,seen\na.jpg,cat,y\na.jpg,dog,n\nb.jpg,cat,y\nb.jpg,dog,y\nc.jpg,cat,n\nc.jpg,dog,y",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(write, form):
    assert cells(read_labels(write(FORMS[form]))) == CLEAN


def test_the_hard_cases_give_the_clean_result(shared):
    def content(scores, truth):
        scored = read_scored(shared / "cases" / scores, shared / "cases" / truth)
        tables = (
            Table(scored.ids, scored.labels, values)
            for values in (scored.scores, np.where(scored.truth < 0, np.nan, scored.truth))
        )
        return [{(key[-7:], label): value for (key, label), value in cells(t).items()} for t in tables]

    clean = [pd.read_csv(shared / "cases" / name, index_col=0) for name in ("scores.csv", "labels.csv")]
    expected = [as_cells(frame.index, frame.columns, frame.to_numpy()) for frame in clean]
    pairs = [(s.name, t.name) for s in shared.glob("cases/scores*") for t in shared.glob("cases/labels*")]
    assert len(pairs) == 18
    for pair in pairs:
        assert content(*pair) == expected, pair


@pytest.mark.parametrize(
    ("form", "said"),
    [
        ("CelebA", "-1 is read as absent"),
        ("remarks", "skipped 1 line"),
        ("extra columns", "left out 'fold', 'sex', 'note'"),
        ("a repeated row", "dropped 1 row"),
        ("list with no header", "has no header"),
    ],
)
def test_a_note_says_what_was_understood(write, capsys, form, said):
    read_labels(write(FORMS[form]))
    assert said in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("image,cat\n", "no rows"),
        ("image,cat,cat\na,1,0", "more than one column called 'cat'"),
        ("image,cat,dog\na,1,0\na,0,0", "id 'a' is given twice"),
        ("image,labels\na,cat|dog\na,cat", "id 'a' is given twice"),
        ("image,label,value\na,cat,1\na,cat,0", "label 'cat' twice"),
        ("image,cat,dog\na,1,0\nb,maybe,1\nc,0,1", "id 'b', column 'cat' is 'maybe'.*unknown=.*ignore="),
        ("image,cat,dog\na,1,0\nb,2,1\nc,2,1", "id 'b', column 'cat' is '2'"),
        ("image,cat,dog\na,1,0\nb,-1,1", "unknown=-1"),
        ("image,cat,dog\na,1,0\n,1,1", "row 2 of the data has no id"),
        ("image,cat,dog\na,1,0\nb,1,1\nc,1", "line 4 has 2 cells.*cut off"),
        ("image,labels\na,cat\nb,cat,dog\nc,dog", "line 3 has 3 cells.*quotes"),
        ("image,cat,dog\na,1,0,1\nb,1,0,1", "line 2 has 4 cells"),
        ('image,cat,note\na,1,"open\nb,0,x\nc,1,y', "line 2: a quote is opened"),
        ("image,cat,,dog\na,1,0,1", "column 3 has values and no name"),
        ("image,labels,blurred\na,cat,0\nb,dog,1", "could be those listed in 'labels'.*ignore="),
        ("image,place,animals\na,park,cat\nb,home,dog", "'place' holds.*'animals' holds.*label_column="),
        ("cat,dog,title,author\n1,0,p,q\n0,1,r,s", "id='title' or id='author'"),
        ('image,labels\na,cat\nb,"cat, dog"\nc,cat;dog', "one separator"),
        ("image,labels\na,['cat']\nb,['dog'", "not closed"),
        ("image,cat,dog\na,0.3,0.9\nb,0.2,0.1", "no column of true labels"),
        (b"PK\x03\x04\x00\x00", "not a text"),
    ],
)
def test_an_unclear_file_is_refused_with_its_cause(write, content, message):
    with pytest.raises(InputError, match=message):
        read_labels(write(content))


def test_flags_settle_what_a_file_leaves_open(write):
    path = write("image,cat,dog\na,1,0\nb,-1,\n")
    np.testing.assert_equal(read_labels(path, unknown="-1").values, [[1, 0], [np.nan, np.nan]])
    np.testing.assert_equal(read_labels(path, unknown="0").values, [[1, np.nan], [0, np.nan]])
    path = write("image,cat\na,u\nb,U\nc,1")
    np.testing.assert_equal(read_labels(path, unknown="u").values[:, 0], [np.nan, np.nan, 1])
    path = write("image,labels\na,cat|dog\nb,?\nc,\nd,No Finding")
    table = read_labels(path, unknown="?", ignore="no finding")
    np.testing.assert_equal(table.values, [[1, 1], [np.nan, np.nan], [0, 0], [0, 0]])
    path = write("cat,Site,title,author\n1,0,p,q\n0,1,r,s")
    table = reading.read_labels(path, ReadOptions(id=("author",), keep=("site",)))  # as for --by site
    assert (table.ids, table.labels, table.columns["site"]) == (["q", "s"], ["cat"], ["0", "1"])


def test_one_name_in_brackets_is_no_list(write):
    assert read_labels(write("id,genres\n1,War|Drama\n2,(none listed)")).labels == [
        "(none listed)",
        "Drama",
        "War",
    ]


def test_a_file_with_no_header_may_start_with_an_unknown(write):
    np.testing.assert_equal(read_labels(write(",1,0\n0,1,1")).values, [[np.nan, 1, 0], [0, 1, 1]])


def test_ids_stay_text(write):
    assert read_labels(write("id,cat\n007,1\n7,0\n1e3,1\nNA,0")).ids == ["007", "7", "1e3", "NA"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16", "utf-32"])
def test_encodings(write, encoding):
    assert read_labels(write("Bild;Käse;Größe\na;1;0\n".encode(encoding))).labels == ["Käse", "Größe"]


def test_spaces_inside_names(write):
    assert read_labels(write("image,label\na,potted plant\nb,hot dog\nc,dog")).labels == [
        "dog",
        "hot dog",
        "potted plant",
    ]
    assert read_labels(write("image  potted plant  cat\na      1             0\n")).labels == [
        "potted plant",
        "cat",
    ]
    assert read_labels(write("Id,Target\na,16 0\nb,7 1 2")).labels == ["0", "1", "2", "7", "16"]
    scores = write("id,cat,dog,cow,hen\na,.1,.2,.3,.4\nb,.1,.2,.3,.4", "scores.csv")
    scored = read_scored(scores, write("id,tags\na,cat dog\nb,cow hen"))
    assert scored.truth.tolist() == [[1, 1, 0, 0], [0, 0, 1, 1]]


def test_a_long_table_with_zeros_leaves_other_pairs_unknown(write):
    table = read_labels(write("image,label,value\na,cat,1\nb,dog,0"))
    np.testing.assert_equal(table.values, [[1, np.nan], [np.nan, 0]])
    assert read_labels(write("image,label,value\na,cat,1\nb,dog,1")).values.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    "content",
    [
        "0.25,0.5\n1,0",
        "2.5e-01 5e-01\n1.0e+00 0.0e+00",
        "0,25;0,5\n1;0",
        "# a b\n0.25 0.5\n1 0",
        "id,a,b\nx,25%,50 %\ny,100%,0%",
        ",0,1\n0,0.25,0.5\n1,1,0",
        "id,width,model,a,b\nx,640,v1,0.25,0.5\ny,480,v1,1,0",
        'id,scores\nx,"[0.25, 0.5]"\ny,"[1, 0]"',
        "doc,topic,score\nx,a,0.25\nx,b,0.5\ny,a,1\ny,b,0",
    ],
)
def test_forms_of_scores(write, content):
    assert read_scores(write(content)).values.tolist() == [[0.25, 0.5], [1, 0]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,a,b\nx,0.1,\ny,0.2,0.3", "id 'x', column 'b' is empty or NaN"),
        ("id,a,b\nx,0.1,-2.5", "column 'b' is -2.5.*logits=True"),
        ("id,a,b\nx,92,11\ny,64,81", "column 'a' is 92"),
        ("id,a\nx,0.1\ny,oops\nz,0.3", "id 'y', column 'a' is 'oops'"),
        ("id,label,score\nx,a,0.1\ny,b,0.3", "2 of its 4 pairs.*id 'x' with 'b'"),
    ],
)
def test_bad_scores(write, content, message):
    with pytest.raises(InputError, match=message):
        read_scores(write(content))


def test_whole_numbers_may_be_logits(write):
    assert read_scores(write("a,b\n20,3\n21,-1"), logits=True).values.tolist() == [[20, 3], [21, -1]]


def test_scores_stream_in_chunks_that_add_up(write, monkeypatch):
    monkeypatch.setattr(text_reader, "_BLOCK_CHARACTERS", 50)
    rows = [f'{row}.jpg,"two\nlines",{row / 1000}' for row in range(300)]
    path = write("\n".join(["image,note,cat", *rows]))
    assert len(list(iter_scores(path))) > 5
    table = read_scores(path)
    assert table.values[:, 0].tolist() == [row / 1000 for row in range(300)]
    assert table.ids[-1] == "299.jpg" and table.columns["note"] == ["two\nlines"] * 300
    chunks = iter_scores(write("\n".join(["image,note,cat", *rows, "z.jpg"])))
    assert next(chunks).ids[0] == "0.jpg"
    with pytest.raises(InputError, match="line 602 "):
        list(chunks)


def test_parquet_keeps_float32_and_reads_lists_and_structs(tmp_path):
    path = tmp_path / "t.parquet"
    pd.DataFrame(np.float32([[0.1, 0.2]]), index=["a"], columns=["cat", "dog"]).to_parquet(path)
    scores = read_scores(path)
    assert (scores.ids, scores.values.dtype) == (["a"], np.float32)
    images = [{"bytes": b"\xff", "path": key} for key in ("a.jpg", "b.jpg", "c.jpg")]
    pq.write_table(pa.table({"image": images, "labels": [["cat"], ["cat", "dog"], ["dog"]]}), path)
    assert cells(read_labels(path)) == CLEAN
    pq.write_table(pa.table({"image": images, "labels": [[1, 0], [1, 1], [0, 1]]}), path)
    assert read_labels(path).values.tolist() == [[1, 0], [1, 1], [0, 1]]


def test_json_objects(write):
    path = write('{"id": "a", "scores": {"cat": 0.5, "dog": 0.25}}', "t.jsonl")
    assert cells(read_scores(path)) == {("a", "cat"): 0.5, ("a", "dog"): 0.25}
    path = write('{"a.jpg": ["cat"], "b.jpg": ["cat", "dog"], "c.jpg": ["dog"]}', "t.json")
    assert cells(read_labels(path)) == CLEAN


def test_a_workbook_with_a_cover_sheet_and_a_title(tmp_path, capsys):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Labels")
    for row in (["Pets"], [], ["id", "cat"], [7, True], [8, False]):
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    assert cells(read_labels(tmp_path / "t.xlsx")) == {("7", "cat"): 1, ("8", "cat"): 0}
    assert "read sheet 'Labels'" in capsys.readouterr().err


def test_numpy_files(tmp_path):
    np.save(tmp_path / "s.npy", np.float32(TRUTH / 2))
    scores = read_scores(tmp_path / "s.npy")
    assert (scores.ids, scores.named, scores.values.dtype) == (None, False, np.float32)
    np.savez(tmp_path / "both.npz", y_true=TRUTH, y_score=TRUTH / 2, ids=IDS, classes=LABELS)
    scores, truth = read_scores(tmp_path / "both.npz"), read_labels(tmp_path / "both.npz")
    assert read_scored(tmp_path / "both.npz", tmp_path / "both.npz").truth.tolist() == TRUTH.tolist()
    assert (cells(scores), cells(truth)) == (as_cells(IDS, LABELS, TRUTH / 2), as_cells(IDS, LABELS, TRUTH))
    sparse.save_npz(tmp_path / "sparse.npz", sparse.csr_array(TRUTH))
    assert read_labels(tmp_path / "sparse.npz").values.tolist() == TRUTH.tolist()
    np.savez(tmp_path / "two.npz", first=TRUTH, second=1 - TRUTH)
    with pytest.raises(InputError, match="truth_column='first' or truth_column='second'"):
        read_labels(tmp_path / "two.npz")
    assert read_labels(tmp_path / "two.npz", ignore="second").values.tolist() == TRUTH.tolist()


def test_a_missing_file_gets_a_suggestion(write):
    with pytest.raises(InputError, match=r"Did you mean 'labels\.csv'"):
        read_labels(write("", "labels.csv").with_name("lables.csv"))

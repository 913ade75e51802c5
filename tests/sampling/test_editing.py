"""Answers and corrections change their own cells of a user's file, and nothing else."""

import csv
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlcc
from mlcc.data.answers.table import AnswerTable
from mlcc.data.editing.text import TextTable
from mlcc.data.tables.formats import open_sheet
from mlcc.web.session import Session


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mlcc.data.answers.table._SETTLE_SECONDS", 0)


@given(
    remarks=st.lists(st.text('aö ,;"\n', max_size=6), min_size=3, max_size=6),
    separator=st.sampled_from(",;"),
    newline=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from(["", "Möwen, geprüft\n\n"]),
)
def test_an_edited_file_is_what_the_csv_module_writes_for_the_edited_rows(
    tmp_path_factory, remarks, separator, newline, quoting, encoding, title
):
    def written(rows):
        text = io.StringIO(newline="")
        csv.writer(text, delimiter=separator, lineterminator=newline, quoting=quoting).writerows(rows)
        return (title + text.getvalue()).encode(encoding)

    rows = [["id", "label", "remark", "answer"]]
    rows += [[f"{row}.jpg", "Möwe", f"x{remark}", ""] for row, remark in enumerate(remarks)]
    path = tmp_path_factory.mktemp("edit") / "q.csv"
    path.write_bytes(written(rows))
    table = TextTable(path, open_sheet(path, header=True))
    table.set(1, "answer", "1")
    table.set(2, "label", f'a{separator}"b')
    table.remove(0)
    rows[2][3], rows[3][1] = "1", f'a{separator}"b'
    assert table.content() == written([rows[0], *rows[2:]])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("id,label\na,cat\nb,cat", "id,label,answer\na,cat,\nb,cat,1\nc,'=x,"),
        (
            "# By hand\r\nid;label;\r\na;cat;\r\n;;\r\nb; cat ;\r\n\r\n# End\r\n",
            "# By hand\r\nid;label;;answer\r\na;cat;;\r\n;;\r\nb; cat ;;1\r\nc;'=x;;\r\n\r\n# End\r\n",
        ),
        (
            'id\tlabel\n"a\tcat\nid\tlabel\nb\t12" cat\n',
            'id\tlabel\tanswer\n"a\tcat\t\nid\tlabel\tanswer\nb\t12" cat\t1\nc\t\'=x\t\n',
        ),
    ],
)
def test_a_column_and_a_row_are_added_among_the_users_own_lines(before, after):
    (path := Path("q.csv")).write_bytes(before.encode())
    table = TextTable(path, open_sheet(path, header=True))
    table.add_column("answer")
    table.set(1, "answer", "1")
    table.append({"id": "c", "label": "=x"})
    assert table.content() == after.encode()


def correct(cli, truth, out, *flags):
    """Row a has no cat after all, row b has one, and the other two answers change nothing."""
    Path("list.csv").write_text("id,label,answer\na,cat,0\nb,cat,1\na,dog,?\nb,dog,1\n")
    return cli("review", "list.csv", "--settle", "last", "--truth", truth, "--out", out, *flags)


# What changes is written as «before»after».
@pytest.mark.parametrize(
    ("name", "text", "flags"),
    [
        (
            "t.csv",
            "Tiere\r\n\r\nid;Ort;cat;dog\r\na;Köln;«Ja»Nein»;Ja\r\nb;Ulm;«Nein»Ja»;Ja\r\nc;Ulm;Nein;Nein",
            "",
        ),
        ("t.tsv", "id\tcat\tdog\na\t«1»-1»\t1\nb\t«-1»1»\t1\nc\t1\t-1\n", ""),
        ("t.csv", "id,cat,dog\na,«x»»,x\nb,«»x»,x\nc,x,\n", "--blank absent"),
        ("t.csv", "id,cat,dog\na,«1.0»0.0»,\nb,«»1.0»,1.0\nc,0.0,0.0\n", "--blank unknown"),
        ("t.csv", 'id,labels\na,"«cat, »»dog"\nb,«dog»"dog, cat"»\nc,"owl, cat"\n', ""),
        ("t.csv", "id,labels\na,«cat|»»dog\nb,dog«»|cat»\nc,owl|dog\n", ""),
        ("t.csv", "id,labels\na,\"[«'cat', »»'dog']\"\nb,«['dog']»\"['dog', 'cat']\"»\nc,[]\n", ""),
        ("t.csv", "id,labels\na,«0|»»1\nb,1«»|0»\nc,2|0\n", "--names cat,dog,owl"),
        ("t.csv", "id,label1,label2\na,«cat»»,dog\nb,dog,«»cat»\nc,cat,\n", ""),
        ("t.csv", "id,label,site\n«a,cat,Ulm\n»»a,dog,Ulm\nb,dog,Rom\nc,cat,Rom\n«»b,cat,Rom\n»", ""),
        ("t.csv", "id,label,value\na,cat,«1»0»\na,dog,0\nb,dog,1\nc,cat,1\n«»b,cat,1\n»", "--blank unknown"),
        ("t.csv", 'id,labels\na,"[«1»0», 1]"\nb,"[«0»1», 1]"\nc,"[0, 0]"\n', "--names cat,dog"),
        (
            "t.jsonl",
            '{"id": "a", "labels": [«"cat", »»"dog"]}\n\n{"id":"b","labels":["dog"«»,"cat"»]}\n'
            '{ "id": "c", "labels": ["cat"] }\n',
            "",
        ),
        (
            "t.jsonl",
            '{"id": "a", "is": {"cat": «true»false», "dog": false}}\n'
            '{"id": "b", "is": {"cat": «false»true», "dog": true}}',
            "",
        ),
    ],
)
def test_corrected_labels_are_the_users_file_with_only_the_changes(cli, name, text, flags):
    before, after = (re.sub("«(.*?)»(.*?)»", part, text, flags=re.DOTALL) for part in (r"\1", r"\2"))
    Path(name).write_bytes(before.encode("cp1252"))
    done = correct(cli, name, f"new-{name}", *flags.split())
    assert "2 labels corrected" in done.stderr
    assert Path(f"new-{name}").read_bytes() == after.encode("cp1252")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"cat": [True, False], "dog": np.int8([0, 1])}, {"cat": [False, True], "dog": np.int8([0, 1])}),
        ({"labels": [["cat", "dog"], ["dog"]]}, {"labels": [["dog"], ["dog", "cat"]]}),
    ],
)
def test_corrected_parquet_keeps_its_types_and_its_other_columns(cli, before, after):
    for name, columns in (("t.parquet", before), ("expected.parquet", after)):
        frame = pd.DataFrame(columns, pd.Index(["a", "b"], name="id"))
        frame.assign(date=pd.to_datetime(["2024-05-01", "2024-05-02"])).to_parquet(name)
    assert correct(cli, "t.parquet", "new.parquet").returncode == 0
    pd.testing.assert_frame_equal(pd.read_parquet("new.parquet"), pd.read_parquet("expected.parquet"))


def test_a_correction_that_the_layout_cannot_hold_stops_and_names_another_format(cli):
    """In a list, giving an unknown row one label would say that it has no other."""
    Path("t.csv").write_text("id,labels\na,cat|dog\nb,?\nc,owl\n")
    done = correct(cli, "t.csv", "new.csv", "--unknown", "?")
    assert done.returncode == 2 and not Path("new.csv").exists()
    assert (
        correct(cli, "t.csv", re.search(r"--out (\S+)\.", done.stderr)[1], "--unknown", "?").returncode == 0
    )
    np.testing.assert_equal(mlcc.read_labels("new.parquet").values, [[0, 1, 0], [1, 1, np.nan], [0, 0, 1]])


@pytest.mark.parametrize("out", ["new.csv", "new.parquet"])
def test_a_second_review_loses_none_of_the_first_ones_corrections(cli, out):
    Path("t.csv").write_text("id,cat,dog\na,1,1\nb,0,1\nc,1,0\n")
    assert correct(cli, "t.csv", out).returncode == 0
    Path("list.csv").write_text(Path("list.csv").read_text().replace("a,cat,0", "a,cat,?"))
    first = ("review", "list.csv", "--settle", "last", "--truth", "t.csv", "--out", out)
    assert cli(*first).returncode == 0  # its own answers may change
    assert mlcc.read_labels(out).values.tolist() == [[1, 1], [1, 1], [1, 0]]

    Path("more.csv").write_text("id,label,answer\nc,dog,1\nb,cat,\n")
    second = ("review", "more.csv", "--settle", "last")
    stopped = cli(*second, "--truth", "t.csv", "--out", out)
    assert stopped.returncode == 2
    flags = re.search(r"--truth \S+ --out \S+\w", stopped.stderr)[0].split()
    assert cli(*second, *flags).returncode == 0
    assert mlcc.read_labels(flags[-1]).values.tolist() == [[1, 1], [1, 1], [1, 1]]
    assert cli(*second, "--truth", "t.csv", "--out", out, "--overwrite").returncode == 0
    assert mlcc.read_labels(out).values.tolist() == [[1, 1], [0, 1], [1, 1]]


def test_an_added_row_is_signed_by_whoever_answered(cli):
    header = "id,label,site,annotator,created_at\n"
    Path("t.csv").write_text(f"{header}a,cat,Ulm,Ana,May\na,dog,Ulm,Ana,May\nb,dog,Rom,Bo,June\n")
    Path("list.csv").write_text("id,label\na,cat\nb,cat\n")
    Session(AnswerTable(Path("list.csv")), "Cy").answer(1, "1", seen=0)
    assert (
        cli("review", "list.csv", "--settle", "last", "--truth", "t.csv", "--out", "new.csv").returncode == 0
    )
    assert Path("new.csv").read_text() == Path("t.csv").read_text() + "b,cat,Rom,Cy,\n"

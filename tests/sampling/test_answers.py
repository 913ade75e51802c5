"""The store of answers, and how it and its table are merged."""

import json
import re
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mlcc
from mlcc.data.answers.table import AnswerTable
from mlcc.data.questions import Questions
from mlcc.sampling import drawing
from mlcc.web.session import Session

SAMPLES = Path(__file__).parent / "samples"
TABLE, STORE = Path("q.csv"), Path("q.csv.answers.sqlite")


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # No test here saves a file in pieces.
    monkeypatch.setattr("mlcc.data.answers.table._SETTLE_SECONDS", 0)


def opened(who="Ana"):
    return Session(AnswerTable(TABLE), who)


def save(cells):
    """A table with a question for each character, and a dot for no answer."""
    rows = (f"{row:03},cat,{cell.strip('.')},v1 round 1 cells 0-9 of 50\n" for row, cell in enumerate(cells))
    TABLE.write_text("id,label,answer,design\n" + "".join(rows))


def answer_on_page(session, cells):
    for place, cell in enumerate(cells):
        if cell != ".":
            session.answer(place, cell, seen=session.table.histories[place].newest)


def in_table():
    return "".join(pd.read_csv(TABLE, dtype=str).answer.fillna("."))


def merged():
    return "".join(cell or "." for cell in Questions.read(TABLE).columns["answer"])


def query(statement):
    with closing(sqlite3.connect(STORE)) as connection, connection:
        return connection.execute(statement).fetchall()


@pytest.mark.parametrize("with_server", [True, False])
@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        pytest.param("page 11.. save ....", "11..", id="a blank never erases"),
        pytest.param("page 11.. save ..0?", "110?", id="an old copy adds its own answers"),
        pytest.param("page 11.. save 1.0.", "110.", id="answers that agree"),
        pytest.param("page 11.. page 0... save 1...", "01..", id="an old copy undoes no correction"),
        pytest.param("page 111. save 011.", "011.", id="a correction of the page's answer"),
        pytest.param("save 10.. save 001.", "001.", id="a correction of a typed answer"),
        pytest.param("save 1... page 0... save 1.1.", "!.1.", id="a copy that may be old or may go back"),
        pytest.param("page 11.. save 0...", "!1..", id="an old copy contradicts"),
        pytest.param("page 11.. save 010.", "!10.", id="someone ahead of the page contradicts"),
        pytest.param("page 1... save 0...", "!...", id="nothing shows that the answer was seen"),
        pytest.param("page 11.. save 0... page ?...", "?1..", id="the page settles"),
    ],
)
def test_what_a_spreadsheet_saves_is_merged(steps, expected, with_server):
    save("....")
    for where, cells in re.findall(r"(\w+) (\S+)", steps):
        if where == "page":
            answer_on_page(opened(), cells)
        else:
            save(cells)
            if with_server:
                opened()
    if "!" in expected:
        with pytest.raises(mlcc.InputError, match="1 question with answers that contradict"):
            merged()
    else:
        assert merged() == expected
    histories = opened().table.histories
    assert "".join("!" if each.in_conflict else each.value or "." for each in histories) == expected
    assert re.fullmatch(re.escape(expected).replace("!", "[01]"), in_table())


def test_every_answer_is_kept_with_who_and_when_and_cannot_be_changed():
    save(".0")
    before = pd.Timestamp.now("UTC").floor("s")
    answer_on_page(opened("Ana"), "1.")
    answer_on_page(opened("Bo"), "?.")
    rows = query("SELECT answer, who, source, time FROM answers ORDER BY number")
    assert [row[:3] for row in rows] == [("0", "", "table"), ("1", "Ana", "page"), ("?", "Bo", "page")]
    assert before <= pd.Timestamp(rows[-1][3]) <= pd.Timestamp.now("UTC")
    for statement in ("DELETE FROM answers", "UPDATE answers SET answer = '1'"):
        with pytest.raises(sqlite3.IntegrityError, match="only be added"):
            query(statement)


@pytest.fixture
def drawn(survey, answer, cli):
    """Scores, their questions in q.csv, and the right answers as one text."""
    survey[0][:1000].drop(columns="=dog").to_csv("scores.csv")
    cli("sample", "scores.csv", "--out", TABLE, "--per-label", 12)
    return "".join(answer(pd.read_csv(TABLE, dtype=str)).answer.astype(str))


@pytest.mark.parametrize(("choice", "value"), [("first", "1"), ("last", "0"), ("unsure", "?")])
def test_a_conflict_stops_a_command_which_says_how_to_settle_it(drawn, cli, choice, value):
    ana, bo = opened("Ana"), opened("Bo")
    answer_on_page(ana, "1" + drawn[1:])
    bo.answer(0, "0", seen=0)
    done = cli("estimate", "scores.csv", TABLE)
    assert done.returncode == 2
    assert re.search(r"yes \(by Ana, .*\), then no \(by Bo, ", done.stderr)
    assert cli(*shlex.split(re.search(f"mlcc (.* --settle {choice})", done.stderr)[1])).returncode == 0
    assert merged() == in_table() == value + drawn[1:]
    assert cli("estimate", "scores.csv", TABLE).returncode == 0


def test_every_reader_sees_the_answers_that_a_stale_save_took_out(drawn, cli):
    def results():
        cli("calibrate", "scores.csv", TABLE, "--out", "c.json")
        scores = mlcc.read_scores("scores.csv")
        return [
            *(
                json.loads(cli(name, "scores.csv", TABLE, "--json").stdout)
                for name in ("estimate", "evaluate")
            ),
            mlcc.load("c.json").predict_proba(scores).tolist(),
            mlcc.Calibrator().fit(scores, TABLE).predict_proba(scores).tolist(),
            mlcc.estimate(scores, TABLE).per_label,
            np.nan_to_num(mlcc.read_labels(TABLE).values, nan=-1).tolist(),  # as `train` reads them
        ]

    blank = TABLE.read_bytes()
    answer_on_page(opened(), drawn)
    expected = results()
    TABLE.write_bytes(blank)
    store = STORE.read_bytes()
    assert results() == expected
    assert (TABLE.read_bytes(), STORE.read_bytes()) == (blank, store)


def test_a_table_that_a_spreadsheet_holds_open_catches_up_later(monkeypatch):
    """Windows refuses to rename a file over one that Excel has open."""

    def refuse(*_):
        raise PermissionError(13, "Access is denied")

    save("....")
    with monkeypatch.context() as windows:
        windows.setattr(Path, "replace", refuse)
        answer_on_page(opened(), "10..")
        session = opened()
        assert "a spreadsheet may have it open" in session.problem
        assert (in_table(), merged()) == ("....", "10..")
        save(".11.")
        session.refresh()
    session.refresh()
    assert (in_table(), session.problem) == ("111.", "")
    assert [each.in_conflict for each in session.table.histories if each.value] == [False, True, False]


def test_a_table_works_without_its_store_and_merges_when_it_comes_back():
    save("....")
    answer_on_page(opened(), "1...")
    Path("mailed").mkdir()
    away = Session(AnswerTable(Path(shutil.copy(TABLE, "mailed"))), "Bo")
    assert away.left == 3
    answer_on_page(away, "..0?")
    answer_on_page(opened(), ".1..")
    shutil.copy("mailed/q.csv", TABLE)
    assert merged() == "110?"


def test_answers_find_their_rows_after_sorting_deleting_and_respelling():
    save("......")
    answer_on_page(opened(), "10?..1")
    saved = pd.read_csv(TABLE).assign(answer="", label="Cat").drop(index=2)[::-1]
    saved.rename(columns=str.title).to_csv(TABLE, index=False)
    assert merged() == "1..01"


@pytest.mark.parametrize("command", ["sample other.csv", "suggest other.csv labels.csv"])
def test_a_stale_store_puts_nothing_into_another_table_of_its_name(command, cli):
    """Both tables ask about the same ids and labels, which are those of other rows."""
    scores = pd.DataFrame({"cat": [0.02, 0.1, 0.3, 0.7, 0.8, 0.9] * 10}).rename_axis("id")
    pd.DataFrame({"cat": [0, 0, 0, 1, None, 1] * 10}).rename_axis("id").to_csv("labels.csv")
    scores.to_csv("other.csv")
    cli(*command.split(), "--out", TABLE)
    old = opened()
    answer_on_page(old, "1" * old.left)
    (scores**1.5).to_csv("other.csv")
    cli(*command.split(), "--out", "new.csv")
    assert set(Questions.read(Path("new.csv")).pairs) == set(Questions.read(TABLE).pairs)
    shutil.copy(TABLE, "kept.csv")
    shutil.copy("new.csv", TABLE)
    assert set(merged()) == {"."} and opened().left == len(merged())
    with pytest.raises(mlcc.InputError, match="other questions"):
        old.refresh()

    pd.read_csv("kept.csv").assign(answer="").to_csv(TABLE, index=False)
    assert set(merged()) == {"1"}

    TABLE.unlink()  # a table that mlcc makes is new, even where it reads the same
    scores.to_csv("other.csv")
    assert "earlier table of this name" in cli(*command.split(), "--out", TABLE).stderr
    assert set(merged()) == {"."}
    assert query("SELECT count(*) FROM answers") == [(len(old.questions),)]


def test_no_output_replaces_answers_even_where_only_the_store_has_them(drawn, cli):
    blank = TABLE.read_bytes()
    opened()
    assert cli("sample", "scores.csv", "--out", TABLE, "--per-label", 12).returncode == 0
    answer_on_page(opened(), "1")
    TABLE.write_bytes(blank)
    for command in ("sample scores.csv --out q.csv", f"estimate scores.csv --report {STORE}"):
        assert "holds answers" in cli(*command.split(), "--overwrite").stderr
    assert merged()[:2] == "1."
    Path("damaged.csv").write_text("id,label,answer\na,cat,1\nb,cat,0\nc,cat,0,stray\n")
    assert "holds answers" in cli("sample", "scores.csv", "--out", "damaged.csv", "--overwrite").stderr


@pytest.mark.parametrize("out", ["q.csv", "next.csv"])
def test_a_further_round_keeps_the_answers_given_while_it_is_drawn(drawn, cli, monkeypatch, out):
    TABLE.write_bytes(b"Spring survey\r\n" + TABLE.read_bytes().replace(b",", b";").replace(b"\n", b"\r\n"))
    session, draw = opened(), drawing.draw
    answer_on_page(session, drawn[:-2])

    def draw_while_someone_answers(*arguments, **keywords):
        session.answer(len(drawn) - 2, "?", seen=0)
        return draw(*arguments, **keywords)

    monkeypatch.setattr(drawing, "draw", draw_while_someone_answers)
    assert cli("sample", "scores.csv", "--after", TABLE, "--out", out, "--per-label", 12).returncode == 0
    both = Questions.read(Path(out))
    assert len(both) > len(drawn) and "".join(both.columns["answer"]) == drawn[:-2] + "?"
    session.answer(len(drawn) - 1, "1", seen=0)
    assert merged().startswith(drawn[:-2] + "?1")
    assert re.fullmatch(rb"Spring survey\r\n([^;\n]*(;[^;\n]*){3}\r\n)+", TABLE.read_bytes())
    assert cli("estimate", "scores.csv", out).returncode == 0


def test_a_copy_from_before_a_round_does_not_undo_its_answers(drawn, cli):
    answer_on_page(opened(), drawn)
    old_copy = TABLE.read_bytes()
    assert cli("sample", "scores.csv", "--after", TABLE, "--out", TABLE, "--per-label", 12).returncode == 0
    session = opened()
    answer_on_page(session, "." * len(drawn) + "1" * session.left)
    both_rounds = TABLE.read_bytes()
    TABLE.write_bytes(old_copy)
    assert "To put them back, run: mlcc review q.csv" in cli("estimate", "scores.csv", TABLE).stderr
    assert opened().left == 0
    assert TABLE.read_bytes() == both_rounds != old_copy


def test_a_new_sample_does_not_replace_answers_given_while_it_is_drawn(drawn, cli, monkeypatch):
    session, draw = opened(), drawing.draw
    monkeypatch.setattr(
        drawing, "draw", lambda *given, **keywords: session.answer(0, "1", seen=0) or draw(*given, **keywords)
    )
    assert "holds answers" in cli("sample", "scores.csv", "--out", TABLE, "--seed", 1).stderr
    assert in_table()[0] == "1"


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda: query("PRAGMA user_version = 2"), "Upgrade mlcc"),
        (lambda: query("PRAGMA application_id = 0"), "is not a store of answers"),
        (lambda: STORE.write_text("not a database" * 20), "move it away"),
    ],
)
def test_a_store_that_cannot_be_read_is_an_error_and_not_an_empty_store(damage, cause):
    save("1.")
    opened()
    damage()
    with pytest.raises(mlcc.InputError, match=cause):
        merged()
    STORE.unlink()
    assert merged() == "1."


def test_a_table_in_a_named_encoding_keeps_it_and_its_answers(cli):
    pd.DataFrame({"кот": [0.9, 0.1]}, pd.Index(["а", "б"], name="id")).to_csv("scores.csv")
    cli("sample", "scores.csv", "--out", TABLE)
    blank = TABLE.read_text()
    answer_on_page(opened(), "1.")
    saved = re.sub(",,(.*)\n$", r",0,\1\n", blank)
    TABLE.write_bytes(saved.encode("cp1251"))
    done = cli("estimate", "scores.csv", TABLE, "--encoding", "cp1251", "--json")
    assert json.loads(done.stdout)["per_label"]["кот"]["answers"] == 2
    cli("review", TABLE, "--encoding", "cp1251", "--settle", "last")
    assert TABLE.read_bytes() == saved.replace(",,", ",1,").encode("cp1251")


def test_the_sheet_of_a_workbook_can_be_named(drawn, cli):
    answer_on_page(opened(), drawn)
    with pd.ExcelWriter("q.xlsx") as book:
        pd.read_csv(TABLE, dtype=str).assign(answer="").to_excel(book, sheet_name="Blank", index=False)
        pd.read_csv(TABLE, dtype=str).to_excel(book, sheet_name="Done", index=False)
    done = cli("estimate", "scores.csv", "q.xlsx", "--sheet", "Done", "--json")
    assert json.loads(done.stdout) == json.loads(cli("estimate", "scores.csv", TABLE, "--json").stdout)


def test_the_saved_store_of_version_1_still_opens():
    shutil.copy(SAMPLES / "v1-stored.csv", TABLE)
    shutil.copy(SAMPLES / "v1-stored.csv.answers.sqlite", STORE)
    assert in_table() == "..1."
    histories = opened().table.histories
    assert [[(each.value, each.who) for each in history.standing] for history in histories] == [
        [("0", "first")],
        [("1", "first"), ("?", "second")],
        [("1", "")],
        [],
    ]

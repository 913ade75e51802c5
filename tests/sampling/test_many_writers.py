"""Real servers answer one table at once, while a spreadsheet saves over it and some are killed."""

import csv
import http.client
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import mlcc
from mlcc.data.questions import Questions
from tests.sampling.servers import post_answer, review_servers

WRITERS, ANSWERS_EACH, TYPED = 8, 14, 8


@pytest.mark.slow
def test_eight_writers_a_spreadsheet_and_kills_lose_no_acknowledged_answer(cli, tmp_path):
    table, total = tmp_path / "q.csv", WRITERS * ANSWERS_EACH + TYPED
    questions = mlcc.sample(np.random.default_rng(0).random((2000, 1)), per_label=total)
    Questions.of_object(questions).write(table)
    truth = random.Random(0).choices("01?", k=total)
    acknowledged, all_started = {}, threading.Barrier(WRITERS + 1, timeout=300)

    def answer(writer):
        process, address = start("q.csv", "--who", f"writer {writer}")
        all_started.wait()
        for step, place in enumerate(range(writer, total - TYPED, WRITERS)):
            if writer % 2 and step == writer + 2:  # at some moment within this answer, or the next few
                threading.Timer(random.Random(writer).uniform(0, 0.03), process.kill).start()
            try:
                status, _ = post_answer(address, place, truth[place])
            except (OSError, http.client.HTTPException):
                return
            assert status == 200
            acknowledged[place] = truth[place]

    def save_as_a_spreadsheet():
        """The table from before any answer, sorted and with its own answers: in place, in two pieces."""
        typed = [""] * (total - TYPED) + truth[-TYPED:]
        rows = sorted(zip(questions["id"], questions["label"], typed, questions["design"], strict=True))
        with table.open("r+", encoding="utf-8-sig", newline="") as file:
            file.truncate()
            writer = csv.writer(file, delimiter=";")
            writer.writerows([["Checked in May"], list(questions), *rows[:50]])
            file.flush()
            time.sleep(0.02)
            writer.writerows(rows[50:])

    with review_servers(tmp_path) as start, ThreadPoolExecutor(WRITERS) as pool:
        writers = [pool.submit(answer, writer) for writer in range(WRITERS)]
        all_started.wait()
        while len(acknowledged) < 20 and not all(each.done() for each in writers):
            time.sleep(0.005)
        save_as_a_spreadsheet()
        for each in writers:
            each.result()
        save_as_a_spreadsheet()  # and then every server is killed, at once

    assert len(acknowledged) >= WRITERS // 2 * ANSWERS_EACH
    expected = acknowledged | {place: truth[place] for place in range(total - TYPED, total)}

    def check(ids, answers):
        found = dict(zip(ids, answers, strict=True))
        assert len(found) == total
        for place, key in enumerate(questions["id"]):
            assert found[key] in ([expected[place]] if place in expected else ["", truth[place]])

    merged = Questions.read(table).columns
    check(merged["id"], merged["answer"])
    assert cli("review", table, "--settle", "unsure").stderr.startswith("Settled 0 conflicts")
    with table.open(encoding="utf-8-sig", newline="") as file:
        title, _, *rows = csv.reader(file, delimiter=";")
    check([row[0] for row in rows], [row[2] for row in rows])
    assert title == ["Checked in May"]
    assert {path.name for path in tmp_path.iterdir()} == {"q.csv", "q.csv.answers.sqlite"}

import numpy as np
import pytest

import mlcc
from tests.report.pages import SCRIPT


def test_the_page_of_estimates(visit, tmp_path):
    rng = np.random.default_rng(0)
    scores = rng.random((2000, 2)) ** 2
    questions = mlcc.sample(scores, labels=[SCRIPT, "cat"])
    questions["answer"] = [
        scores[int(row), int(name == "cat")] > rng.random()
        for row, name in zip(questions["id"], questions["label"], strict=True)
    ]
    result = mlcc.estimate(scores, questions, labels=[SCRIPT, "cat"])
    result.to_html(tmp_path / "page.html")
    page = visit(tmp_path / "page.html", 360)
    figures = [float(text.split()[0]) for text in page.locator(".tiles b").all_text_contents()]
    assert figures == pytest.approx([len(result.flagged), result.ece, result.map, result.log_loss], rel=0.05)
    page.get_by_role("link", name=SCRIPT).click()
    assert page.locator("dialog[open] output").text_content().startswith("Estimated from 0.5")

import runpy
from pathlib import Path

import pytest
from sklearn.metrics import average_precision_score

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_torch_loop_reports_its_last_epoch():
    names = runpy.run_path(str(EXAMPLES / "torch_loop.py"))
    logits = names["model"](names["X"][2000:]).detach()
    assert names["result"].rows == 1000
    assert names["result"].map == pytest.approx(average_precision_score(names["y"][2000:], logits), abs=1e-4)
    assert names["result"].map > 0.7


def test_compute_metrics_agrees_with_the_trainers_own_loss():
    metrics = runpy.run_path(str(EXAMPLES / "huggingface_trainer.py"))["metrics"]
    assert metrics["eval_log_loss"] == pytest.approx(metrics["eval_loss"], rel=0.03)
    assert metrics["eval_map"] > 0.6

"""The loader, cache, heads and predictor with an encoder that knows nothing of images."""

import json
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from mlcc import Calibrator
from mlcc.nn.encoders import ENCODERS, Encoder, Features
from mlcc.nn.heads import HEADS
from mlcc.training.devices import Devices
from mlcc.training.folder import RunFolder
from mlcc.training.loader import Loader
from mlcc.training.loop import Trainer
from mlcc.training.predictor import Predictor, run_config
from mlcc.training.settings import Settings
from mlcc.training.task import Wiring, build_task

pytestmark = pytest.mark.usefixtures("blank_reports")


class Letters(Encoder):
    """A cell for each letter of a word. Five of them make no square."""

    dim, num_cells = 8, 5

    def read(self, source):
        return torch.tensor(["abcdefgh".index(letter) for letter in source])

    def forward(self, batch):
        cells = torch.eye(self.dim)[batch]
        return Features(cells, cells.mean(1))

    def fingerprint(self):
        return "letters"

    def architecture(self):
        return {"library": "letters"}

    def preprocessing(self):
        return {}


@dataclass
class Words:
    sources: list[str]
    digests: list[str]
    y: np.ndarray

    def __len__(self):
        return len(self.sources)


@pytest.mark.parametrize("model", HEADS)
def test_words_train_and_predict(model, tmp_path, monkeypatch):
    words = ["".join(word) for word in np.random.default_rng(0).choice(list("abcdefgh"), (96, 5))]
    rows = Words(words, words, np.float32([["a" in word, "b" in word] for word in words]))
    settings = Settings(
        model=model, method="nll", width=16, grid=2, dropout=0.0, epochs=25, learning_rate=0.03
    )
    settings = settings.model_copy(update={"backbone_learning_rate": 0.0})
    devices, wiring, encoder = Devices(torch.device("cpu")), Wiring(None, None, False), Letters()
    loader = Loader(encoder, settings, devices)
    loader.prepare(rows)
    torch.manual_seed(0)
    task = build_task(settings, wiring, encoder, torch.tensor(rows.y), None, steps=75)
    list(Trainer(task, loader).epochs(rows, rows.y, "Epoch"))
    logits = loader.apply(lambda batch: task.logits(batch.inputs), rows, "Scoring")
    assert roc_auc_score(rows.y, logits) > 0.85

    folder = RunFolder(tmp_path)
    folder.config.write_text(json.dumps(run_config(["a", "b"], settings, wiring, encoder, {})))
    Calibrator().fit(expit(logits), rows.y, labels=["a", "b"]).save(folder.calibrator)
    folder.finish(task.own_state())
    monkeypatch.setitem(ENCODERS, "letters", lambda *stored: Letters())
    scored = Predictor(tmp_path, device="cpu").score(words, None, devices)
    np.testing.assert_allclose(np.concatenate([batch.logits for batch in scored]), logits, atol=1e-2)

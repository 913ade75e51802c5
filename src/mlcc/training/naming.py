"""Setting a model up from the labels' names, and the targets with which it teaches itself."""

import math

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor
from torch.nn import functional as F

from mlcc.console import note
from mlcc.data.names import counted
from mlcc.nn.encoders.texts import TextEncoder
from mlcc.nn.head_start import NameEmbeddings, useful_names
from mlcc.nn.heads.attention import AttentionHead
from mlcc.nn.methods import create_loss
from mlcc.nn.model import Model
from mlcc.nn.name_start import NameStart, TokenStart, set_apart, spread_of
from mlcc.training.labelled import LabelledSet
from mlcc.training.loader import Batch, Loader
from mlcc.training.loop import Trainer
from mlcc.training.settings import SELF_TEACHING_EPOCHS, Settings
from mlcc.training.task import Task

_ROWS_FOR_MEANS = 1000
_TEACHING_SLOPE = 2.0
_NEWTON_STEPS = 30
_LABELS_PER_ROW = {"images": 2.5, "texts": 1.5}


def note_useful(count: int, train: LabelledSet) -> None:
    note(f"The names of {count} of the {len(train.labels)} labels give the model a head start.")


def cut_for(scores: np.ndarray, settings: Settings, usual_share: float = 1 / 4) -> float:
    """The score above which lie as many labels as a row is taken to have: by default, at most this share."""
    labels = scores.shape[1]
    per_row = settings.labels_per_image or min(_LABELS_PER_ROW[settings.inputs], labels * usual_share)
    return float(np.quantile(scores, 1 - min(per_row / labels, 1)))


class Naming:
    """For an attention head that is centred, or has a `NameStart`, or both."""

    def __init__(self, model: Model, loader: Loader) -> None:
        assert isinstance(model.head, AttentionHead)
        self.model, self.head, self.loader = model, model.head, loader

    @property
    def start(self) -> NameStart:
        assert isinstance(self.model.head_start, NameStart)
        return self.model.head_start

    def without_labels(self, names: NameEmbeddings | None, rows: LabelledSet) -> np.ndarray:
        """Returns the targets to train on."""
        self._centre(names, rows)
        return self._guess(rows)

    def with_labels(
        self, names: NameEmbeddings | None, train: LabelledSet, unlabelled: LabelledSet | None
    ) -> None:
        self._centre(names, train, *filter(None, [unlabelled]))
        beyond_bias = np.zeros(train.y.shape)
        if names:
            scores = self._blended(train)
            useful = useful_names(scores, train.y)
            self.start.useful.copy_(torch.from_numpy(useful))
            note_useful(int(useful.sum()), train)
            beyond_bias = self._from_names(scores)
            if unlabelled and useful.any():
                self._teach_itself(unlabelled)
                beyond_bias = self.loader.apply(
                    lambda batch: self.model(batch.inputs).logits - self.head.bias, train, "Fitting biases"
                )
        self._fit_biases(beyond_bias, train.y)

    def _teach_itself(self, rows: LabelledSet) -> None:
        targets = self._guess(rows)
        trainer = Trainer(Task(self.model, create_loss("nll")), self.loader)
        losses = list(trainer.epochs(rows, targets, "Teaching itself, epoch", count=SELF_TEACHING_EPOCHS))
        note(f"Taught itself on {counted(len(rows), f'unlabelled {rows.noun}')}: loss {losses[-1]:.4f}")

    def _centre(self, names: NameEmbeddings | None, *sets: LabelledSet) -> None:
        """Take what is usual from an even sample of the rows. It needs no labels."""
        step = math.ceil(sum(map(len, sets)) / _ROWS_FOR_MEANS)
        samples = [rows.take(np.arange(0, len(rows), step)) for rows in sets]

        def means(batch: Batch) -> Tensor:
            features = self.model.encode(batch.inputs)
            parts = [F.layer_norm(x, x.shape[-1:]) for x in (features.cells, features.pooled[:, None])]
            of_head = torch.stack([part.mean(1) for part in parts], 1)
            return torch.cat([of_head, self.start.means(features)], 1) if names else of_head

        def scores() -> Tensor:
            return torch.from_numpy(np.concatenate([self._scores(rows) for rows in samples]))

        usual = torch.from_numpy(
            np.concatenate([self.loader.apply(means, rows, "Centring") for rows in samples]).mean(0)
        )
        if self.head.usual is not None:
            self.head.usual.copy_(usual[:2])
        if names is None:
            return
        self.start.texts.copy_(names.texts)
        self.start.usual.copy_(usual[2:])
        if isinstance(self.start, TokenStart) and isinstance(encoder := self.model.backbone, TextEncoder):
            self.start.added_tokens.copy_(torch.tensor(encoder.added_tokens()))
            self.start.texts.copy_(set_apart(names.texts, names.texts))
            self.start.texts.div_(spread_of(scores()).to(self.start.texts.device))
        self.start.centre.copy_(scores().mean(0))

    def _guess(self, rows: LabelledSet) -> np.ndarray:
        """Soft targets, of which `labels_per_image` lie above a half. It fits the biases to them."""
        scores = self._blended(rows)
        # Names compete for a region, so those scores compare between labels. Those of tokens do once centred.
        ranked = self._from_names(scores) if isinstance(self.start, TokenStart) else scores
        targets = expit(_TEACHING_SLOPE * (ranked - cut_for(ranked, self.loader.settings)))
        targets = np.where(self.start.useful.cpu().numpy() > 0, targets, np.nan).astype(np.float32)
        self._fit_biases(self._from_names(scores), targets)
        return targets

    def _from_names(self, blended: np.ndarray) -> np.ndarray:
        """What the head start adds to the logits. An untrained head adds only its biases."""
        usual = (self.start.centre @ self.start.weights).detach().cpu().numpy()
        return (blended - usual) * self.start.useful.cpu().numpy()

    def _fit_biases(self, beyond_bias: np.ndarray, y: np.ndarray) -> None:
        """The best biases for the rest of the logits, drawn towards their mean by a prior of variance 1."""
        bias = self.head.bias.detach().cpu().numpy().astype(np.float64)
        for _ in range(_NEWTON_STEPS):
            p = np.where(np.isnan(y), np.nan, expit(beyond_bias + bias))
            slope, curvature = np.nansum(p - y, 0) + bias - bias.mean(), np.nansum(p * (1 - p), 0) + 1
            bias -= np.clip(slope / curvature, -1, 1)
        self.head.bias.data.copy_(torch.from_numpy(bias))

    def _scores(self, rows: LabelledSet) -> np.ndarray:
        return self.loader.apply(
            lambda batch: self.start.scores(self.model.encode(batch.inputs)), rows, "Trying the names"
        )

    def _blended(self, rows: LabelledSet) -> np.ndarray:
        return self._scores(rows) @ self.start.weights.detach().cpu().numpy()

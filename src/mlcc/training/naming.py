"""Initialising a model from the labels' names, and self-training it on the pseudo-labels that they give."""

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
from mlcc.nn.name_start import NameStart, TokenStart, centre_names, spread_of
from mlcc.training.labelled import LabelledSet
from mlcc.training.loader import Batch, Loader
from mlcc.training.loop import Trainer
from mlcc.training.settings import SELF_TEACHING_EPOCHS, Settings
from mlcc.training.task import Task

_ROWS_FOR_MEANS = 1000
_PSEUDO_LABEL_SLOPE = 2.0
_NEWTON_STEPS = 30
_LABELS_PER_ROW = {"images": 2.5, "texts": 1.5}


def note_useful_names(count: int, train: LabelledSet) -> None:
    note(f"The names of {count} of the {len(train.labels)} labels give the model a head start.")


def positive_threshold(scores: np.ndarray, settings: Settings, usual_share: float = 1 / 4) -> float:
    """Return the score above which each row has, on average, its assumed number of labels.

    Unless the settings give that number, it is at most `usual_share` of all the labels.
    """
    labels = scores.shape[1]
    per_row = settings.labels_per_image or min(_LABELS_PER_ROW[settings.inputs], labels * usual_share)
    return float(np.quantile(scores, 1 - min(per_row / labels, 1)))


class NameInitialiser:
    """Prepares an attention head for training, where it is centred, or has a `NameStart`, or both."""

    def __init__(self, model: Model, loader: Loader) -> None:
        assert isinstance(model.head, AttentionHead)
        self.model, self.head, self.loader = model, model.head, loader

    @property
    def start(self) -> NameStart:
        assert isinstance(self.model.head_start, NameStart)
        return self.model.head_start

    def without_labels(self, names: NameEmbeddings | None, rows: LabelledSet) -> np.ndarray:
        """Initialise from the names alone, and return pseudo-labels to train on."""
        self._fit_means(names, rows)
        return self._pseudo_label(rows)

    def with_labels(
        self, names: NameEmbeddings | None, train: LabelledSet, unlabelled: LabelledSet | None
    ) -> None:
        """Initialise from the names that the training labels bear out, and self-train on unlabelled rows."""
        self._fit_means(names, train, *filter(None, [unlabelled]))
        logits_without_bias = np.zeros(train.y.shape)
        if names:
            scores = self._weighted_scores(train)
            useful = useful_names(scores, train.y)
            self.start.useful.copy_(torch.from_numpy(useful))
            note_useful_names(int(useful.sum()), train)
            logits_without_bias = self._name_logits(scores)
            if unlabelled and useful.any():
                self._self_train(unlabelled)
                logits_without_bias = self.loader.apply(
                    lambda batch: self.model(batch.inputs).logits - self.head.bias, train, "Fitting biases"
                )
        self._fit_biases(logits_without_bias, train.y)

    def _self_train(self, rows: LabelledSet) -> None:
        targets = self._pseudo_label(rows)
        trainer = Trainer(Task(self.model, create_loss("nll")), self.loader)
        losses = list(trainer.epochs(rows, targets, "Teaching itself, epoch", count=SELF_TEACHING_EPOCHS))
        note(f"Taught itself on {counted(len(rows), f'unlabelled {rows.noun}')}: loss {losses[-1]:.4f}")

    def _fit_means(self, names: NameEmbeddings | None, *sets: LabelledSet) -> None:
        """Estimate the mean features and name scores from evenly spaced rows. It needs no labels."""
        step = math.ceil(sum(map(len, sets)) / _ROWS_FOR_MEANS)
        samples = [rows.take(np.arange(0, len(rows), step)) for rows in sets]

        def means(batch: Batch) -> Tensor:
            features = self.model.encode(batch.inputs)
            parts = [F.layer_norm(x, x.shape[-1:]) for x in (features.cells, features.pooled[:, None])]
            head_means = torch.stack([part.mean(1) for part in parts], 1)
            return torch.cat([head_means, self.start.means(features)], 1) if names else head_means

        def scores() -> Tensor:
            return torch.from_numpy(np.concatenate([self._scores(rows) for rows in samples]))

        mean_features = torch.from_numpy(
            np.concatenate([self.loader.apply(means, rows, "Centring") for rows in samples]).mean(0)
        )
        if self.head.usual is not None:
            self.head.usual.copy_(mean_features[:2])
        if names is None:
            return
        self.start.texts.copy_(names.texts)
        self.start.usual.copy_(mean_features[2:])
        if isinstance(self.start, TokenStart) and isinstance(encoder := self.model.backbone, TextEncoder):
            self.start.added_tokens.copy_(torch.tensor(encoder.added_tokens()))
            self.start.texts.copy_(centre_names(names.texts, names.texts))
            self.start.texts.div_(spread_of(scores()).to(self.start.texts.device))
        self.start.centre.copy_(scores().mean(0))

    def _pseudo_label(self, rows: LabelledSet) -> np.ndarray:
        """Return soft targets from the names' scores, and fit the biases to them.

        On average, `labels_per_image` of a row's targets lie above 0.5.
        """
        scores = self._weighted_scores(rows)
        # One threshold serves all labels. Region scores are comparable between labels as they are, since
        # the names compete in a softmax. Token scores must be centred first.
        ranked = self._name_logits(scores) if isinstance(self.start, TokenStart) else scores
        targets = expit(_PSEUDO_LABEL_SLOPE * (ranked - positive_threshold(ranked, self.loader.settings)))
        targets = np.where(self.start.useful.cpu().numpy() > 0, targets, np.nan).astype(np.float32)
        self._fit_biases(self._name_logits(scores), targets)
        return targets

    def _name_logits(self, weighted_scores: np.ndarray) -> np.ndarray:
        """What the head start adds to the logits. An untrained head adds only its biases."""
        mean_scores = (self.start.centre @ self.start.weights).detach().cpu().numpy()
        return (weighted_scores - mean_scores) * self.start.useful.cpu().numpy()

    def _fit_biases(self, logits_without_bias: np.ndarray, y: np.ndarray) -> None:
        """Fit the biases by Newton's method, with the rest of each logit fixed.

        A normal prior of variance 1 draws them towards their mean.
        """
        bias = self.head.bias.detach().cpu().numpy().astype(np.float64)
        for _ in range(_NEWTON_STEPS):
            p = np.where(np.isnan(y), np.nan, expit(logits_without_bias + bias))
            gradient = np.nansum(p - y, 0) + bias - bias.mean()
            curvature = np.nansum(p * (1 - p), 0) + 1
            bias -= np.clip(gradient / curvature, -1, 1)
        self.head.bias.data.copy_(torch.from_numpy(bias))

    def _scores(self, rows: LabelledSet) -> np.ndarray:
        return self.loader.apply(
            lambda batch: self.start.scores(self.model.encode(batch.inputs)), rows, "Trying the names"
        )

    def _weighted_scores(self, rows: LabelledSet) -> np.ndarray:
        return self._scores(rows) @ self.start.weights.detach().cpu().numpy()

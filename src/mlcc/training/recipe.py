"""From settings to a fresh task for any set of training rows."""

from contextlib import suppress
from typing import Any

import numpy as np
import torch

from mlcc.data.checks import check_has_negatives
from mlcc.errors import InputError, check_choice
from mlcc.nn.checkpointing import checkpoint_activations
from mlcc.nn.encoders import Encoder
from mlcc.nn.encoders.embeddings import EmbeddingEncoder
from mlcc.nn.encoders.hub_texts import load_text_encoder
from mlcc.nn.encoders.images import ImageEncoder, check_storable, load_backbone
from mlcc.nn.head_start import HeadStart, embed_names
from mlcc.nn.heads import HEADS
from mlcc.nn.labels import label_vectors
from mlcc.training.cache import cached_tensor
from mlcc.training.devices import Devices
from mlcc.training.engine import Int8Encoder, benefits_from_int8, open_int8
from mlcc.training.labelled import LabelledSet
from mlcc.training.loader import Loader
from mlcc.training.naming import NameInitialiser, note_useful_names
from mlcc.training.predictor import Predictor
from mlcc.training.settings import Settings
from mlcc.training.task import Task, Wiring, build_task


class Recipe:
    """Loads everything that is pretrained once, and then builds a fresh task for any training rows."""

    def __init__(
        self,
        settings: Settings,
        train: LabelledSet,
        devices: Devices,
        *,
        student: bool,
        stored: dict[str, Any] | None = None,
    ) -> None:
        """`stored` is the config of a run that may be resumed."""
        for name in settings.descriptions:
            check_choice("label under [descriptions]", name, train.labels)
        torch.manual_seed(settings.seed)
        backbone: Encoder
        if settings.inputs == "embeddings":
            backbone, full_model = EmbeddingEncoder.fitted(train.sources), None
        else:
            backbone, full_model = load_encoder(settings, stored)
        # For texts, the names are matched with tokens, which takes the attention head on a frozen encoder.
        can_match_tokens = settings.frozen and settings.pretrained and settings.model == "attention"
        can_use_names = settings.inputs != "texts" or can_match_tokens
        self.names = (
            embed_names(full_model, train.labels, settings.descriptions, cached_tensor)
            if settings.head_start and can_use_names
            else None
        )
        del full_model  # frees a SigLIP's text tower, which is most of its memory
        uses_vectors = HEADS[settings.model].uses_label_vectors
        self.vectors = label_vectors(train.labels, settings.label_vectors) if uses_vectors else None
        self.wiring = Wiring(
            label_vector_dim=None if self.vectors is None else self.vectors.shape[1],
            head_start_dim=None if self.names is None else self.names.texts.shape[1],
            student=student,
            by_regions=settings.goes_by_regions(backbone),
        )
        self.settings = settings
        if not train.labelled.any() and not self.teaches_itself:
            raise InputError(
                f"{train.table.source} has no known label. Learning from the names alone takes the defaults: "
                "a frozen, pretrained text encoder or SigLIP with its tokenizer, the attention head, and "
                "head_start."
            )
        fast = fast_encoder(backbone, settings, devices)
        self.backbone = backbone.to(devices.device)
        self.settings = settings.fitted_to(backbone, train.y, engine="int8" if fast else "torch")
        self.loader = Loader(fast or self.backbone, self.settings, devices)

    @property
    def teaches_itself(self) -> bool:
        """Whether it can learn from rows with no labels."""
        return (self.wiring.by_regions or self.settings.inputs == "texts") and self.names is not None

    def new_task(
        self, train: LabelledSet, teacher: Predictor | None, unlabelled: LabelledSet | None = None
    ) -> tuple[Task, np.ndarray]:
        """The task, and the targets that its batches carry. With no labels, `train` is `unlabelled`."""
        settings, devices = self.settings, self.loader.devices
        y = torch.tensor(train.y)
        torch.manual_seed(settings.seed)
        steps = (settings.epochs or 0) * self.loader.steps_per_epoch(len(train))
        task = (
            build_task(settings, self.wiring, self.backbone, y, self.vectors, steps).to(devices.device).eval()
        )
        if settings.activation_checkpointing:
            checkpoint_activations(task.model)
        if self.wiring.by_regions or self.teaches_itself:
            initialiser = NameInitialiser(task.model, self.loader)
            if train is unlabelled:
                return task, initialiser.without_labels(self.names, train)
            initialiser.with_labels(self.names, train, unlabelled)
        elif isinstance(task.model.head_start, HeadStart) and self.names is not None:
            pooled = self.loader.apply(
                lambda batch: task.model.encode(batch.inputs).pooled, train, "Trying the names"
            )
            note_useful_names(task.model.head_start.fit(self.names, torch.from_numpy(pooled), y), train)
        if teacher is not None and not settings.augment:  # the inputs never change, so nor do the targets
            return task, teacher.soft_targets(train, devices)
        if teacher is not None:
            task.teacher = teacher.task
        return task, train.y


def load_encoder(settings: Settings, stored: dict[str, Any] | None = None) -> tuple[Encoder, Any]:
    """The encoder of images or texts, and the model that may embed the labels' names."""
    if settings.inputs == "texts":
        # A resumed run goes on as it began, even if this backbone would be read differently today.
        earlier = (
            stored["preprocessing"] if stored and stored["settings"]["backbone"] == settings.backbone else {}
        )
        encoder = load_text_encoder(
            settings.backbone,
            pretrained=settings.pretrained,
            max_tokens=settings.max_tokens or earlier.get("max_tokens"),
            prefix=earlier.get("prefix") if settings.text_prefix is None else settings.text_prefix,
            pooling=earlier.get("pooling", "mean") if earlier else None,
        )
        return encoder, encoder
    backbone, full_model = load_backbone(
        settings.backbone,
        pretrained=settings.pretrained,
        image_size=settings.image_size,
        regions=settings.frozen and settings.pretrained and settings.regions,
        decoding=settings.image_decoding,
    )
    if stored and _is_the_same_backbone(stored["settings"], settings):
        # A resumed run goes on as it began, even if this backbone would be read differently today.
        with suppress(RuntimeError):  # the weights have changed, which the resume check reports
            return backbone.rebuilt_as(
                stored["architecture"]["backbone"], stored["preprocessing"]
            ), full_model
    check_storable(backbone, settings.backbone)
    return backbone, full_model


def _is_the_same_backbone(stored: dict[str, Any], settings: Settings) -> bool:
    same_kind = all(
        stored[key] == getattr(settings, key) for key in ("backbone", "regions", "image_decoding")
    )
    return same_kind and settings.image_size in (None, stored["image_size"])


def fast_encoder(backbone: Encoder, settings: Settings, devices: Devices) -> Int8Encoder | None:
    """Return the int8 form of an image backbone, where it is asked for or would be faster."""
    if not isinstance(backbone, ImageEncoder):
        return None
    suits = settings.frozen and devices.device.type == "cpu" and benefits_from_int8(backbone)
    if settings.engine == "torch" or (settings.engine == "auto" and not suits):
        return None
    return open_int8(
        backbone.spec, backbone.fingerprint(), lambda: backbone, required=settings.engine == "int8"
    )


def check_learnable(train: LabelledSet) -> None:
    check_has_negatives(train.table)
    if len(train) < 2 or not (train.y == 1).any():
        raise InputError(
            f"{train.table.source} leaves too little to train on: it takes two rows and a true label."
        )

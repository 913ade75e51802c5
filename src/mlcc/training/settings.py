"""Every setting of a run, and the presets that fill them in."""

import inspect
import math
import tomllib
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from torch import nn

from mlcc.calibration.curves import CURVES, DEFAULT_CURVE
from mlcc.calibration.thresholds.goals import GOAL_PARAMETERS, Goal
from mlcc.data.images.depth import LATEST_DECODING, Decoding
from mlcc.errors import InputError, check_choice
from mlcc.nn.encoders import Encoder
from mlcc.nn.heads import HEADS
from mlcc.nn.labels import LEARNED
from mlcc.nn.methods import FACTS, arguments_of, create_loss_for_run
from mlcc.serving.scorer import Kind

ENGINES = ("auto", "torch", "int8")
SELF_TEACHING_EPOCHS = 3
_ROWS_THAT_OUTWEIGH_NAMES = 2000
SENTENCE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


class Settings(BaseModel):
    """The defaults are those of the `frozen` preset. None is settled by `fitted_to`."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    inputs: Kind = "images"  # it follows from the data
    preset: str = "frozen"
    model: str = "attention"
    method: str = "nll"  # the loss that trains the model
    learn_correlations: bool = False  # beside nll, so that the run can teach as a DCLR run does
    options: dict[str, Any] = {}

    backbone: str = "google/siglip2-base-patch16-224"
    engine: str = "auto"
    pretrained: bool = True
    image_size: int | None = Field(None, ge=8)
    image_decoding: Decoding = LATEST_DECODING
    max_tokens: int | None = Field(None, ge=8)
    text_prefix: str | None = None
    grid: int | None = Field(None, ge=0)
    width: int = Field(128, ge=0, multiple_of=4)
    hidden: int | None = Field(None, ge=0)
    dropout: float = Field(0.2, ge=0, lt=1)
    label_vectors: str = SENTENCE_ENCODER
    head_start: bool = True
    regions: bool = True  # whether a frozen SigLIP meets the names in each region, or only in the whole image
    descriptions: dict[str, str] = {}
    labels_per_image: float | None = Field(None, gt=0)

    epochs: int | None = Field(None, ge=1)
    batch_size: int = Field(32, ge=1)
    optimizer: Literal["adamw", "adam", "sgd"] = "adamw"
    learning_rate: float | None = Field(None, gt=0)
    backbone_learning_rate: float | None = Field(None, ge=0)
    epsilon: float | None = Field(None, gt=0)
    weight_decay: float = Field(0.01, ge=0)
    clip_norm: float = Field(0.0, ge=0)
    schedule: Literal["one-cycle", "step", "constant"] = "one-cycle"
    augment: bool = False
    seed: int = Field(0, ge=0, lt=2**32)

    holdout: float = Field(0.15, gt=0, lt=1)
    split_seed: int = Field(0, ge=0)
    stratify: bool = False
    drop_unlabelled: bool = True  # whether rows with no known label are left out of the batches
    out_of_fold: bool = False
    skip_bad_images: bool = False

    curve: str = DEFAULT_CURVE
    f1: bool = False
    micro_f1: bool = False
    miss_cost: float | None = None
    min_probability: float | None = None
    recall: float | None = None
    precision: float | None = None
    specificity: float | None = None
    row_recall: float | None = None
    confidence: float | None = None
    goals: dict[str, dict[str, Any]] | None = None  # by label
    fallback: str | None = None

    bf16: bool = True
    compile: bool = False
    activation_checkpointing: bool = False
    workers: int | None = Field(None, ge=0)
    trackers: list[str] = []

    @property
    def frozen(self) -> bool:
        return self.preset in ("frozen", "accurate")

    @property
    def loss(self) -> tuple[str, dict[str, Any]]:
        """The name and the options of the loss to create."""
        if self.learn_correlations:
            return "dclr", self.options | {"passive": True}
        return self.method, self.options

    @property
    def goal(self) -> Goal:
        return Goal.from_parameters(**{key: getattr(self, key) for key in GOAL_PARAMETERS})

    def goes_by_regions(self, backbone: Encoder) -> bool:
        return self.frozen and self.model == "attention" and backbone.num_regions > 0

    def fitted_to(self, backbone: Encoder, y: np.ndarray, *, engine: str) -> "Settings":
        """Settle what depends on the backbone or on the training rows, whose labels are `y`."""
        rows, labels = y.shape
        side = backbone.side or 0
        convolutional = any(isinstance(module, nn.BatchNorm2d) for module in backbone.modules())
        epochs_at_4200_rows, rate = 8, 2e-3
        if self.frozen and self.model == "attention":
            # Its weights act on all the channels at once, so a wider backbone needs smaller steps.
            epochs_at_4200_rows, rate = 6, min(rate, 1e-3 * 768 / backbone.dim)
        preprocessing = backbone.preprocessing()
        settled = {
            "image_size": preprocessing.get("image_size"),
            "max_tokens": preprocessing.get("max_tokens"),
            "text_prefix": preprocessing.get("prefix"),
            "grid": side // math.ceil(side / 8) if side and self.model in ("ssgrl", "mlgcn", "ctran") else 0,
            "hidden": 0,
            "epochs": min(max(round(epochs_at_4200_rows * math.cbrt(4200 / rows)), 4), 30),
            "learning_rate": rate,
            # Transformers forget their pretraining at the rate that suits a ResNet.
            "backbone_learning_rate": 0.0 if self.frozen else 1e-4 if convolutional else 2e-5,
        }
        if self.inputs == "texts":
            settled["epochs"] = min(max(round(6 * math.cbrt(4200 / rows)), 4 if self.frozen else 3), 30)
        if self.inputs == "texts" and np.isnan(y).all():
            settled["epochs"] = SELF_TEACHING_EPOCHS
        if self.inputs == "texts" and self.frozen and self.model == "attention":
            settled["learning_rate"] = min(rate, 1e-3)
        if self.inputs == "texts" and not self.frozen:
            settled["backbone_learning_rate"] = 1e-4 * (384 / max(backbone.dim, 384)) ** 2
        if self.inputs == "embeddings" and self.model == "linear":
            # With few weights, each must go far.
            settled["learning_rate"] = max(rate, min(0.8 / backbone.dim, 0.05))
        if self.goes_by_regions(backbone):
            settled |= {
                "epochs": SELF_TEACHING_EPOCHS
                if np.isnan(y).all()
                else min(max(round(4 * (4200 / rows) ** 0.25), 3), 8),
                # A large epsilon leaves a label's weights alone while its name explains its rows.
                "epsilon": 0.1 / labels,
                "learning_rate": 5e-3 * 768 / max(backbone.dim, 768),
                "labels_per_image": min(2.5, labels / 4),
            }
            if np.count_nonzero(~np.isnan(y)) >= _ROWS_THAT_OUTWEIGH_NAMES * labels:
                rate = 1e-3 * 768 / max(backbone.dim, 768)
                settled |= {"hidden": 128, "epsilon": 0.0016 / labels, "learning_rate": rate}
        open_ones = {key: value for key, value in settled.items() if getattr(self, key) is None}
        return self.model_copy(update=open_ones | {"engine": engine})


# They change how a run is computed or watched, and not what it is, so a resumed run may differ in them.
RUNTIME_SETTINGS = ("compile", "activation_checkpointing", "workers", "trackers")

_PRESETS: dict[str, dict[str, Any]] = {
    "frozen": {},
    "accurate": {"backbone": "google/siglip2-base-patch16-384"},
    "finetune": {"backbone": "resnet50.a1_in1k", "learning_rate": 1e-3, "augment": True},
    "paper": {
        "model": "ssgrl",
        "backbone": "resnet101.tv_in1k",
        "image_size": 448,
        "grid": 0,
        "width": 0,
        "dropout": 0.0,
        "head_start": False,
        "epochs": 20,
        "batch_size": 16,
        "optimizer": "adam",
        "learning_rate": 1e-5,
        "backbone_learning_rate": 1e-5,
        "weight_decay": 0.0,
        "schedule": "step",
        "augment": True,
        "holdout": 0.05,
        "stratify": True,
    },
}
_FOR_INPUTS: dict[Kind, dict[str, Any]] = {
    "images": {},
    "texts": {"backbone": SENTENCE_ENCODER, "head_start": False, "augment": False, "image_size": None},
    "embeddings": {"backbone": "embeddings", "head_start": False},
}
_ONLY_FOR: dict[str, Kind] = {
    **dict.fromkeys(("image_size", "augment"), "images"),
    **dict.fromkeys(("max_tokens", "text_prefix"), "texts"),
}
_FOR_MODEL: dict[tuple[str, str], dict[str, Any]] = {
    ("paper", "ssgrl"): {"grid": 7},
    ("paper", "mlgcn"): {
        "optimizer": "sgd",
        "learning_rate": 0.1,
        "backbone_learning_rate": 0.01,
        "weight_decay": 1e-4,
        "clip_norm": 10.0,
    },
}


def read_toml(path: str | Path) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}") from error


def describe(error: ValidationError) -> str:
    first = error.errors()[0]
    place = ".".join(map(str, first["loc"]))
    return f"{place}: {first['msg']}" + ("" if first["type"] == "missing" else f" (got {first['input']!r})")


def resolve(given: dict[str, Any]) -> Settings:
    """The user's settings on top of their preset's."""
    for key in given:
        check_choice("setting", key, Settings.model_fields)
    try:
        own = Settings(**given)
    except ValidationError as error:
        raise InputError(f"Bad setting {describe(error)}.") from error
    check_choice("preset", own.preset, _PRESETS)
    preset = _PRESETS[own.preset]
    model = given.get("model", preset.get("model", own.model))
    check_choice("model", model, HEADS)
    defaults = preset | _FOR_MODEL.get((own.preset, model), {}) | _FOR_INPUTS[own.inputs]
    if own.inputs != "images" and own.preset == "finetune":
        defaults["clip_norm"] = 1.0
    if own.inputs != "images" and own.frozen and model == "attention":
        defaults |= {"hidden": 768, "weight_decay": 0.2} if own.inputs == "texts" else {"hidden": 256}
    if own.backbone == "tiny" or not own.pretrained:  # nothing to download, and nothing to preserve
        defaults |= {"label_vectors": LEARNED, "head_start": False}
        if own.preset == "finetune":
            defaults["backbone_learning_rate"] = own.learning_rate or preset["learning_rate"]
    chosen = defaults | _default_method(own, model) | given
    settings = Settings(**_passive_as_nll(chosen) if HEADS[model].has_label_features else chosen)
    _check_suits_inputs(settings)
    if settings.learn_correlations and not (settings.method == "nll" and HEADS[model].has_label_features):
        raise InputError(
            "The setting learn_correlations goes with --method nll, and with a head that has per-label "
            "features, such as attention or ssgrl. Leave it out."
        )
    _check_options(*settings.loss)
    if settings.frozen and (settings.augment or settings.backbone_learning_rate):
        raise InputError("A frozen preset neither augments nor trains the backbone. Use --preset finetune.")
    check_choice("engine", settings.engine, ENGINES)
    check_choice("curve", settings.curve, CURVES)
    settings.goal.check_uses([key for key in GOAL_PARAMETERS if getattr(settings, key) is not None])
    if settings.engine == "int8" and not settings.frozen:
        raise InputError(
            "The int8 engine cannot train a backbone. Use it with --preset frozen, or in predict."
        )
    if settings.hidden and settings.model != "attention":
        raise InputError(f"The setting hidden belongs to the attention head, not to {settings.model}.")
    if settings.out_of_fold and not settings.frozen:
        raise InputError("--out-of-fold trains five more models, and is offered on a frozen preset only.")
    return settings


def _default_method(own: Settings, model: str) -> dict[str, Any]:
    """Plain cross-entropy unless DCLR is asked for, since smoothing can cost what no calibrator wins back."""
    if own.model_fields_set & {"method", "learn_correlations"}:
        return {}
    as_published = own.preset == "paper" or "options" in own.model_fields_set
    if as_published or not HEADS[model].has_label_features:
        return {"method": "dclr"}
    return {"learn_correlations": True}


def _passive_as_nll(settings: dict[str, Any]) -> dict[str, Any]:
    """Name what really trains, where the settings ask for DCLR with its option `passive`."""
    options = dict(settings.get("options", {}))
    if settings.get("method") != "dclr" or options.pop("passive", False) is not True:
        return settings
    return settings | {"method": "nll", "learn_correlations": True, "options": options}


def _check_suits_inputs(settings: Settings) -> None:
    inputs = settings.inputs
    if inputs == "embeddings" and (not settings.frozen or settings.backbone != "embeddings"):
        raise InputError(
            "Embeddings are ready-made, so there is no backbone. Leave out --backbone and --preset."
        )
    for key, kind in _ONLY_FOR.items():
        if kind != inputs and getattr(settings, key):
            raise InputError(f"The setting {key} is for {kind}, and this run's inputs are {inputs}.")
    if inputs == "embeddings" and (settings.head_start or settings.descriptions):
        raise InputError("Embeddings cannot be matched with names. Leave out head_start and descriptions.")
    if inputs != "images" and settings.preset in ("accurate", "paper"):
        raise InputError(f"The preset {settings.preset!r} is for images. Use --preset frozen or finetune.")
    check_engine_suits(settings.engine, inputs)


def check_engine_suits(engine: str, inputs: Kind) -> None:
    if engine == "int8" and inputs != "images":
        raise InputError(f"The int8 engine is for images, and this run's inputs are {inputs}. Leave it out.")


def _check_options(method: str, options: dict[str, Any]) -> None:
    arguments = {key: value for key, value in arguments_of(method).items() if key not in FACTS}
    for key, value in options.items():
        check_choice(f"option of {method}", key, arguments)
        if arguments[key].annotation is not inspect.Parameter.empty:
            try:
                TypeAdapter(arguments[key].annotation).validate_python(value, strict=True)
            except ValidationError as error:
                raise InputError(f"Bad option {key}{describe(error)}.") from error
    create_loss_for_run(method, options, counts=[1], num_labels=1, feature_dim=2, total_steps=1, seed=0)

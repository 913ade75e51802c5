"""A run's weights, checked for damage as they are loaded."""

import hashlib
from pathlib import Path
from typing import Any

from safetensors.torch import load_file
from torch import Tensor

from mlcc.errors import InputError
from mlcc.nn.encoders.spec import BackboneSpec
from mlcc.training.folder import CHECKSUM_KEY

_BACKBONE = "model.backbone."


class DamagedWeightsError(InputError):
    def __init__(self, path: Path, sign: str) -> None:
        super().__init__(f"{path} is damaged: {sign}. Copy the run again from its source, or train it anew.")


def read_weights(path: Path, config: dict[str, Any]) -> dict[str, Tensor]:
    if CHECKSUM_KEY not in config:
        _check_without_checksum(stored := load_file(path), path, config)
        return stored
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != config[CHECKSUM_KEY]:
            raise DamagedWeightsError(path, "its checksum is not the one in config.json")
    return load_file(path)


def stored_spec(config: dict[str, Any]) -> BackboneSpec:
    return BackboneSpec(**config["architecture"]["backbone"], **config["preprocessing"])


def split_backbone_weights(stored: dict[str, Tensor]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    backbone = {name: tensor for name, tensor in stored.items() if name.startswith(_BACKBONE)}
    return backbone, {name: tensor for name, tensor in stored.items() if name not in backbone}


def _check_without_checksum(stored: dict[str, Tensor], path: Path, config: dict[str, Any]) -> None:
    """Look for what training cannot have produced."""
    if any(weight.isnan().any() for weight in stored.values()):
        raise DamagedWeightsError(path, "it holds weights that are NaN")
    # A frozen backbone is still the one whose fingerprint was taken before training.
    fingerprint = config["inputs"]["backbone_weights"] if config["settings"]["preset"] == "frozen" else None
    # The hash takes the weights in the order of their stored names, which a later transformers may change.
    if fingerprint and stored_spec(config).fingerprint(split_backbone_weights(stored)[0]) != fingerprint:
        raise DamagedWeightsError(path, "its backbone is not the one that the run was trained on")

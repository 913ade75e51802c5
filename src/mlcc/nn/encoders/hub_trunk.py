"""Backbones from transformers."""

import inspect
import json
import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mlcc.errors import InputError, listed
from mlcc.nn.encoders.hub_processor import preprocessing_of
from mlcc.nn.encoders.spec import BackboneSpec
from mlcc.nn.pretrained import quiet_transformers, reads_text_alone, without_code_references, without_pooler

# transformers builds some vision towers only as part of a whole model. This key of the architecture then
# holds that model's type.
_TOWER_OF = "tower_of"


class HubTrunk(nn.Module):
    def __init__(self, architecture: dict[str, Any], net: Any = None) -> None:
        super().__init__()
        if net is None:
            net = _blank_net(without_code_references(architecture))
        self.net = getattr(net, "vision_model", net)  # transformers 4 wraps the towers of CLIP and SigLIP
        self.interpolates = "interpolate_pos_encoding" in inspect.signature(self.net.forward).parameters
        self.register_load_state_dict_pre_hook(_rename_weights)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor | None]:
        config = self.net.config
        options: dict[str, Any] = {}
        if self.interpolates and x.shape[-1] != config.image_size:
            options["interpolate_pos_encoding"] = True
        if config.model_type == "vit_mae" and not config.mask_ratio:  # it sorts its patches by this noise
            patches = (x.shape[-1] // config.patch_size) ** 2
            options["noise"] = torch.arange(patches, dtype=x.dtype, device=x.device).expand(x.shape[0], -1)
        output = self.net(pixel_values=x, **options)
        hidden, pooled = output.last_hidden_state, getattr(output, "pooler_output", None)
        if hidden.ndim == 4:
            return hidden, None
        side = math.isqrt(hidden.shape[1])  # class and register tokens come before the square of patches
        if pooled is None and side**2 < hidden.shape[1]:
            pooled = hidden[:, 0]
        return hidden[:, -(side**2) :].transpose(1, 2).unflatten(2, (side, side)), pooled

    @property
    def embeds_cells(self) -> bool:
        return self.net.config.model_type == "siglip_vision_model" and hasattr(self.net, "head")

    def embed_each_cell(self, cells: Tensor) -> Tensor:
        """Embed each cell as SigLIP's pooling head would, if its attention looked at that cell alone."""
        head, values = self.net.head, slice(-cells.shape[-1], None)
        attention = head.attention
        x = attention.out_proj(
            F.linear(cells, attention.in_proj_weight[values], attention.in_proj_bias[values])
        )
        return x + head.mlp(head.layernorm(x))


def _blank_net(architecture: dict[str, Any]) -> Any:
    transformers = quiet_transformers()
    if (whole_type := architecture.pop(_TOWER_OF, None)) is None:
        config = transformers.AutoConfig.for_model(**architecture)
        return transformers.AutoModel.from_config(
            config, trust_remote_code=False, dtype=torch.float32, **without_pooler(config)
        )
    config = transformers.AutoConfig.for_model(whole_type, vision_config=architecture)
    with torch.device("meta"):  # the whole model is built only to learn its tower's class
        tower = transformers.AutoModel.from_config(config, trust_remote_code=False).vision_model
    return type(tower)(tower.config)


def _rename_weights(trunk: HubTrunk, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """transformers renames weights between versions, and only `from_pretrained` knows the earlier names."""
    prefix, net = f"{prefix}net.", trunk.net
    stored = {key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)}
    if not stored or stored.keys() == net.state_dict().keys():
        return
    transformers = quiet_transformers()
    loaded, report = transformers.MODEL_MAPPING[type(net.config)].from_pretrained(
        None, config=net.config, state_dict=stored, output_loading_info=True, **without_pooler(net.config)
    )
    if report["missing_keys"]:
        raise InputError(
            f"transformers {transformers.__version__} does not find all of the backbone's weights. "
            "If they were saved with a later version, upgrade transformers"
        )
    for key in stored:
        del state[prefix + key]
    state.update(getattr(loaded, "vision_model", loaded).state_dict(prefix=prefix))


def from_hub(name: str, pretrained: bool, image_size: int | None) -> tuple[BackboneSpec, nn.Module, Any]:
    transformers = quiet_transformers()
    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    if reads_text_alone(config):
        raise InputError("it reads texts. Name their column with --text, or choose a backbone for images")
    processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
    size, mean, std = preprocessing_of(processor)
    if config.model_type == "vit_mae":
        config.mask_ratio = 0.0  # it would hide most patches, as in its pretraining
    tower_config = getattr(config, "vision_config", config)
    architecture = json.loads(tower_config.to_json_string(use_diff=False))
    architecture.pop("_name_or_path", None)
    if tower_config is not config and type(tower_config) not in transformers.MODEL_MAPPING:
        architecture[_TOWER_OF] = config.model_type
    net, whole = _pretrained(name, config) if pretrained else (None, None)
    spec = BackboneSpec("transformers", architecture, image_size or size, mean, std)
    return spec, HubTrunk(architecture, net), whole


def _pretrained(name: str, config: Any) -> tuple[Any, Any]:
    """Load the vision tower.

    Also return the whole model, unless some of its weights are missing and would be random.
    """
    whole, report = quiet_transformers().AutoModel.from_pretrained(
        name, config=config, dtype=torch.float32, output_loading_info=True, **without_pooler(config)
    )
    net = getattr(whole, "vision_model", whole)
    prefix = "" if net is whole else "vision_model."
    missing = [key for key in report["missing_keys"] if not key.endswith(("mask_token", "batches_tracked"))]
    if needed := sorted(key for key in missing if key.startswith(prefix)):
        raise InputError(f"its weights lack {listed(needed, 3)}, which would be left random")
    return net, None if missing else whole

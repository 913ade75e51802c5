"""Backbones from timm."""

import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from mlcc.errors import InputError, check_choice
from mlcc.nn.encoders.spec import FINAL_MAP, BackboneSpec


class TimmTrunk(nn.Module):
    def __init__(self, architecture: dict[str, Any], net: Any = None) -> None:
        import timm

        super().__init__()
        if net is None:
            # A run's config must not be able to cause a download, or name a pickle to load.
            check_choice("timm architecture", architecture["name"], timm.list_models())
            arguments = architecture["arguments"] | {"checkpoint_path": None}
            net = timm.create_model(architecture["name"], False, num_classes=0, **arguments)
        self.net, self.final_map = net, architecture.get(FINAL_MAP, False)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor | None]:
        if self.training and x.device.type in ("cpu", "cuda"):  # where convolutions are faster in this layout
            x = x.contiguous(memory_format=torch.channels_last)
        if not hasattr(self.net, "forward_intermediates"):
            return self.net.forward_features(x), None
        final, maps = self.net.forward_intermediates(x, indices=1, norm=True, output_fmt="NCHW")
        return final if self.final_map else maps[-1], self.net.forward_head(final, pre_logits=True)


def timm_source(name: str) -> str | None:
    """The name as timm wants it, or None for a model that transformers loads."""
    if name.startswith(("hf-hub:", "hf_hub:", "local-dir:")):
        return name.replace("hf_hub:", "hf-hub:", 1)
    if Path(name).is_dir():
        config = json.loads((Path(name) / "config.json").read_bytes())
        return f"local-dir:{name}" if "architecture" in config else None
    return None if "/" in name.removeprefix("timm/") else name.removeprefix("timm/")


def from_timm(source: str, pretrained: bool, image_size: int | None) -> tuple[BackboneSpec, nn.Module]:
    import timm

    saved: dict[str, Any] = {}
    if source.startswith("local-dir:"):
        saved = json.loads(Path(source.removeprefix("local-dir:"), "config.json").read_bytes())
    elif source.startswith("hf-hub:"):
        saved = {"model_args": timm.models.load_model_config_from_hf(source.removeprefix("hf-hub:"))[2]}
    config = timm.create_model(source).pretrained_cfg
    size = image_size or config["input_size"][-1]
    arguments = saved.get("model_args", {}) | ({"img_size": size} if config.get("fixed_input_size") else {})
    if pretrained and ":" in source:
        # Without its classifier a model is loaded leniently, and weights that are not found stay random.
        _check_weights(source, arguments)
    arguments.pop("num_classes", None)
    net = timm.create_model(source, pretrained=pretrained, num_classes=0, **arguments)
    architecture = {"name": config["architecture"], "arguments": arguments}
    if _widens_after_its_stages(net, size):
        architecture[FINAL_MAP] = True
    spec = BackboneSpec("timm", architecture, size, list(config["mean"]), list(config["std"]))
    return spec, TimmTrunk(architecture, net)


def _check_weights(source: str, arguments: dict[str, Any]) -> None:
    import timm

    try:
        timm.create_model(source, pretrained=True, **arguments)
    except RuntimeError as error:
        if "state_dict" not in str(error):
            raise
        cause = " ".join(str(error).split()[5:])[:200]
        raise InputError(f"its weights do not fit its architecture: {cause}") from error


@torch.no_grad()
def _widens_after_its_stages(net: Any, size: int) -> bool:
    """Whether the model adds channels after its last stage, as an EfficientNet does in `conv_head`.

    The intermediate maps of timm stop before that.
    """
    if not hasattr(net, "forward_intermediates"):
        return False
    final, maps = net.eval().forward_intermediates(torch.zeros(1, 3, size, size), indices=1)
    return (
        isinstance(final, Tensor) and final.shape[2:] == maps[-1].shape[2:] and final.shape != maps[-1].shape
    )

"""The encoder of images: a backbone, with its preprocessing."""

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mlcc.data.images.decode import load_image
from mlcc.data.images.depth import LATEST_DECODING, Decoding
from mlcc.errors import InputError, first_line, is_out_of_memory
from mlcc.nn.encoders.base import AnyFeatures, Encoder, Features, RegionFeatures
from mlcc.nn.encoders.hub_trunk import HubTrunk, from_hub
from mlcc.nn.encoders.spec import BackboneSpec
from mlcc.nn.encoders.timm_trunk import TimmTrunk, from_timm, timm_source
from mlcc.nn.encoders.views import augmented_view, plain_view
from mlcc.nn.pooling import pool_to_grid
from mlcc.nn.pretrained import SkipRandomInit, loading


class TinyTrunk(nn.Module):
    """A few convolutions for small images, trained from scratch."""

    def __init__(self, architecture: dict[str, Any]) -> None:
        super().__init__()
        widths = [3, *architecture["widths"]]
        self.net = nn.Sequential()
        for inputs, outputs, stride in zip(widths, widths[1:], architecture["strides"], strict=False):
            self.net.extend([nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)])
            self.net.append(nn.ReLU())

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor | None]:
        return self.net(x), None


TRUNKS = {"tiny": TinyTrunk, "timm": TimmTrunk, "transformers": HubTrunk}


class ImageReader(Encoder):
    """Takes B × 3 × H × W pixels, as uint8 or as floats in [0, 1]. Each engine adds its `forward`."""

    num_cells: int

    def __init__(self, spec: BackboneSpec) -> None:
        super().__init__()
        self.spec = spec

    def architecture(self) -> dict[str, Any]:
        spec = self.spec
        return {"library": spec.library, "architecture": spec.architecture, "regions": spec.regions}

    def preprocessing(self) -> dict[str, Any]:
        spec = self.spec
        return {"image_size": spec.image_size, "mean": spec.mean, "std": spec.std, "decoding": spec.decoding}

    def read(self, source: Any) -> Tensor:
        return plain_view(load_image(source, decoding=self.spec.decoding), self.spec.image_size)

    def read_augmented(self, source: Any, rng: np.random.Generator) -> Tensor:
        return augmented_view(load_image(source, decoding=self.spec.decoding), self.spec.image_size, rng)

    def _resized(self, pixels: Tensor) -> Tensor:
        x = pixels if pixels.is_floating_point() else pixels / 255
        size = (self.spec.image_size,) * 2
        return x if x.shape[-2:] == size else F.interpolate(x, size, mode="bicubic", antialias=True)

    def _set_shapes(self, shapes: Sequence[Sequence[int]]) -> None:
        """Set the encoder's sizes from the shapes of its outputs: cells, pooled vector and any regions."""
        _, self.num_cells, self.dim = shapes[0]
        self.side = math.isqrt(self.num_cells)
        self.num_regions = shapes[2][1] if self.spec.regions else 0


class ImageEncoder(ImageReader):
    """An image backbone that runs in torch."""

    mean: Tensor
    std: Tensor

    def __init__(self, spec: BackboneSpec, trunk: nn.Module | None = None) -> None:
        super().__init__(spec)
        self.trunk: Any = trunk or TRUNKS[spec.library](spec.architecture)
        self.register_buffer("mean", torch.tensor(spec.mean).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(spec.std).view(3, 1, 1), persistent=False)
        with torch.no_grad():
            blank = torch.zeros(1, 3, spec.image_size, spec.image_size)
            self._set_shapes([part.shape for part in self.eval()(blank)])
        self.train()

    @classmethod
    def rebuild(cls, architecture: dict[str, Any], preprocessing: dict[str, Any]) -> Self:
        return cls(BackboneSpec(**architecture, **preprocessing))

    def rebuilt_as(self, architecture: dict[str, Any], preprocessing: dict[str, Any]) -> Self:
        """Return an encoder with these weights, built from a run's stored description."""
        with torch.random.fork_rng(devices=[]), SkipRandomInit():
            rebuilt = self.rebuild(architecture, preprocessing)
        rebuilt.load_state_dict(self.state_dict())
        return rebuilt

    def fingerprint(self) -> str:
        return self.spec.fingerprint(self.state_dict())

    def forward(self, pixels: Tensor) -> AnyFeatures:
        cell_map, pooled = self.trunk((self._resized(pixels) - self.mean) / self.std)
        if pooled is None or pooled.shape[1:] != cell_map.shape[1:2]:
            pooled = cell_map.mean((2, 3))
        cells = cell_map.flatten(2).transpose(1, 2)
        if not self.spec.regions:
            return Features(cells, pooled)
        blocks = pool_to_grid(cells, math.ceil(cell_map.shape[-1] / 2))
        return RegionFeatures(cells, pooled, F.normalize(self.trunk.embed_each_cell(blocks), dim=-1))


def create_backbone(name: str, *, pretrained: bool = True, image_size: int | None = None) -> ImageEncoder:
    """`name` is "tiny", a timm name, a Hugging Face model id, or a folder that either library saved."""
    return load_backbone(name, pretrained=pretrained, image_size=image_size)[0]


def load_backbone(
    name: str,
    *,
    pretrained: bool,
    image_size: int | None,
    regions: bool = False,
    decoding: Decoding = LATEST_DECODING,
) -> tuple[ImageEncoder, Any]:
    """The backbone, and the whole model if transformers loaded one: it may have a text side too.

    `regions` adds those to the features, where the backbone can give them.
    """
    full_model = None
    if name == "tiny":
        architecture = {"widths": [16, 32, 64, 64], "strides": [1, 2, 2, 1]}
        spec = BackboneSpec("tiny", architecture, image_size or 32, [0.5] * 3, [0.5] * 3, decoding=decoding)
        return ImageEncoder(spec), None
    with loading("backbone", name):
        source = timm_source(name)
        if source:
            spec, trunk = from_timm(source, pretrained, image_size)
        else:
            spec, trunk, full_model = from_hub(name, pretrained, image_size)
            spec = replace(spec, regions=regions and bool(trunk.embeds_cells))
    try:
        return ImageEncoder(replace(spec, decoding=decoding), trunk), full_model
    except (RuntimeError, ValueError, TypeError, AssertionError, AttributeError) as error:
        if is_out_of_memory(error):
            raise
        raise InputError(
            f"The backbone {name!r} gives no feature map for an image of {spec.image_size} pixels: {error}"
        ) from error


@torch.no_grad()
def check_storable(backbone: ImageEncoder, name: str) -> None:
    """Try now what `predict` will do, so that no run trains to its end and then cannot be opened."""
    pixels = torch.rand(1, 3, *[backbone.spec.image_size] * 2, generator=torch.Generator().manual_seed(0))
    refusal = f"The backbone {name!r} cannot be used, since a run could not"
    try:
        rebuilt = backbone.rebuilt_as(
            *json.loads(json.dumps([backbone.architecture(), backbone.preprocessing()]))
        )
        again = rebuilt.eval()(pixels).cells
    except Exception as error:  # of any type, from the libraries' constructors
        if is_out_of_memory(error):
            raise
        raise InputError(f"{refusal} build it again: {first_line(error)}") from error
    if not torch.allclose(again, backbone.eval()(pixels).cells, rtol=1e-3, atol=1e-3):
        raise InputError(f"{refusal} repeat its features: the same image gave different ones.")

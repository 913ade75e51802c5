"""Decoded RGB images as a model's pixels."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

# The paper crops a 512² image to one of these sides, and resizes the crop to 448².
_CROP_SHARES = np.array([512, 448, 384, 320, 256]) / 512


def plain_view(image: Image.Image, size: int) -> Tensor:
    """The whole image, squeezed into a square: a centre crop would cut labelled objects off.

    It is resized by Pillow, since cached features and the users of an ONNX file rely on those very pixels.
    """
    return _as_tensor(image.resize((size, size), Image.Resampling.BICUBIC))


def augmented_view(image: Image.Image, size: int, rng: np.random.Generator) -> Tensor:
    """The paper's augmentation: a random square of the squeezed image, flipped half of the time."""
    full = round(size * 512 / 448)
    side = round(full * rng.choice(_CROP_SHARES))
    left, top = (int(offset) for offset in rng.integers(0, full - side + 1, 2))
    pixels = _resized(_as_tensor(image), full)
    pixels = _resized(pixels[:, top : top + side, left : left + side], size)
    return pixels.flip(2) if rng.random() < 0.5 else pixels


def _resized(pixels: Tensor, size: int) -> Tensor:
    """Pillow's bicubic filter, up to rounding. torch uses vector instructions, and is three times as fast."""
    return F.interpolate(pixels[None], (size, size), mode="bicubic", antialias=True)[0]


def _as_tensor(image: Image.Image) -> Tensor:
    return torch.from_numpy(np.array(image)).permute(2, 0, 1)

"""Decoded RGB images as a model's pixels."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from mlcc.data.images.decode import resized_to_square

# The paper crops a 512² image to one of these sides, and resizes the crop to 448².
_CROP_SHARES = np.array([512, 448, 384, 320, 256]) / 512


def plain_view(image: Image.Image, size: int) -> Tensor:
    return torch.from_numpy(resized_to_square(image, size)).permute(2, 0, 1)


def augmented_view(image: Image.Image, size: int, rng: np.random.Generator) -> Tensor:
    """The paper's augmentation: a random square of the squeezed image, flipped half of the time."""
    full = round(size * 512 / 448)
    side = round(full * rng.choice(_CROP_SHARES))
    left, top = (int(offset) for offset in rng.integers(0, full - side + 1, 2))
    pixels = _resized(torch.from_numpy(np.array(image)).permute(2, 0, 1), full)
    pixels = _resized(pixels[:, top : top + side, left : left + side], size)
    return pixels.flip(2) if rng.random() < 0.5 else pixels


def _resized(pixels: Tensor, size: int) -> Tensor:
    """Pillow's bicubic filter, up to rounding. torch uses vector instructions, and is three times as fast."""
    return F.interpolate(pixels[None], (size, size), mode="bicubic", antialias=True)[0]

"""Pixels of more than 8 bits, scaled to 8. Pillow would clip everything above 255 to white."""

from typing import Literal

import numpy as np

# A run records the one that it was trained with, and goes on reading images in that way.
# 1 drops the alpha channel, and judges the depth by the brightest pixel.
# 2 lays transparent images on a ground, and judges the depth by the brightest 2 × 2 pixels.
Decoding = Literal[1, 2]
LATEST_DECODING: Decoding = 2

# From an image's highest value to the value that becomes white. An image that fills a quarter of a usual
# range (0 to 1, or 8, 12 or 16 bits) keeps its brightness in that range. In between, white moves gradually,
# so that two images that are nearly alike never get different ranges.
_WHITE_BY_HIGHEST = {1: 1, 64: 255, 255: 255, 1024: 4095, 4095: 4095, 16384: 65535}


def as_8_bits(deep: np.ndarray, decoding: Decoding) -> np.ndarray:
    """`deep` is height × width, or height × width × channels."""
    values = np.nan_to_num(deep.astype(np.float32), posinf=0, neginf=0)
    black, white = (_first_range if decoding == 1 else _range)(values, is_float=deep.dtype.kind == "f")
    return np.rint((values - black) * (255 / (white - black))).clip(0, 255).astype(np.uint8)


def highest(values: np.ndarray) -> float:
    """The highest value that 2 × 2 pixels all reach. A sensor's hot pixels and lines do not count."""
    if values.shape[0] > 1:
        values = np.minimum(values[1:], values[:-1])
    if values.shape[1] > 1:
        values = np.minimum(values[:, 1:], values[:, :-1])
    return float(values.max())


def _range(values: np.ndarray, *, is_float: bool) -> tuple[float, float]:
    low, high = -highest(-values), highest(values)
    if low < 0 or high > 65535:
        return low, high if high > low else low + 1
    if np.count_nonzero(values % 257) <= np.count_nonzero(values) // 100:  # 8 bits, widened
        return 0, 65535
    white = float(np.interp(high, list(_WHITE_BY_HIGHEST), list(_WHITE_BY_HIGHEST.values())))
    return 0, white if is_float else max(white, 255)


def _first_range(values: np.ndarray, *, is_float: bool) -> tuple[float, float]:
    """That of decoding 1, which must stay as it is."""
    low, high = float(values.min()), float(values.max())
    if low < 0 or high > 65535:
        return low, max(high, low + 1)
    if is_float and high <= 1:
        return 0, 1
    if not (values % 257).any():
        return 0, 65535
    return 0, next(top for top in (255, 4095, 65535) if high <= top)

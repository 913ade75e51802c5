"""Images as a Python program holds them."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mlcc.data.frames import is_frame
from mlcc.data.images.locate import list_images
from mlcc.errors import InputError

Source = Path | bytes | Image.Image
_CHANNELS = (1, 3, 4)


def image_sources(images: Any) -> tuple[list[str], list[Source]]:
    """Ids and what `load_image` reads. An image that is not a file has its position as its id."""
    ids, sources = [], list[Source]()
    for each in [images] if _is_one(images) else images:
        if not isinstance(each, str | PathLike):
            ids.append(str(len(sources)))
            sources.append(_in_memory(each))
        else:
            keys, paths = (
                list_images(Path(each)) if Path(each).is_dir() else ([Path(each).as_posix()], [Path(each)])
            )
            ids += keys
            sources += paths
    return ids, sources


def _is_one(images: Any) -> bool:
    if isinstance(images, bytes | bytearray | memoryview) or not isinstance(images, Iterable):
        return True
    return getattr(images, "ndim", 1) in (2, 3) and not is_frame(images)


def _in_memory(image: Any) -> Source:
    if isinstance(image, Image.Image):
        return image
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    if not hasattr(image, "__array__"):
        raise InputError(
            f"An image must be a path, bytes, an array or a Pillow image, not {type(image).__name__}."
        )
    pixels = np.asarray(image)
    if not pixels.size or not (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in _CHANNELS)):
        raise InputError(
            f"An array must be height × width, or height × width × 3 in RGB, and this one is "
            f"{list(pixels.shape)}. Put the channels last, and several grey images into a list."
        )
    if pixels.dtype.kind == "f" and pixels.min() >= 0 and pixels.max() <= 1:
        pixels = np.rint(pixels * 255).astype(np.uint8)
    if pixels.dtype != np.uint8:
        raise InputError(
            f"An array must hold uint8, or floats from 0 to 1, and this one has {pixels.dtype} from "
            f"{pixels.min()} to {pixels.max()}."
        )
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)

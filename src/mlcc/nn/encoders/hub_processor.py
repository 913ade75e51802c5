"""The size and scale of pixels that a Hugging Face image processor gives."""

from typing import Any

import numpy as np
from PIL import Image

from mlcc.errors import InputError


def preprocessing_of(processor: Any) -> tuple[int, list[float], list[float]]:
    """Return the image size, and the mean and standard deviation of each channel.

    They are found by running the processor on plain colours, since its config may list values that it does
    not use.
    """

    def processed(colour: str) -> np.ndarray:
        image = Image.new("RGB", (64, 64), colour)
        return np.asarray(processor(images=image, return_tensors="pt")["pixel_values"][0], np.float64)

    outputs = [processed(colour) for colour in ("black", "white", "red")]
    if outputs[0].ndim != 3 or len(outputs[0]) != 3:
        raise InputError("its image processor gives patches or tiles, where mlcc needs one RGB image")
    side = outputs[0].shape[1]
    black, white, red = (output[:, side // 2, side // 2] for output in outputs)
    std = 1 / (white - black)
    mean = -black * std
    if not np.allclose(red * std + mean, [1, 0, 0], atol=1e-3):
        raise InputError("its image processor reorders the colours, which mlcc does not")
    stated: list[Any] = [getattr(processor, name, None) for name in ("image_mean", "image_std")]
    if all(np.shape(each) == (3,) for each in stated) and np.allclose(stated, [mean, std], atol=1e-4):
        return side, list(processor.image_mean), list(processor.image_std)  # without the trial's rounding
    return side, mean.round(6).tolist(), std.round(6).tolist()

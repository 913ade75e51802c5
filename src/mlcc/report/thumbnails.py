"""Small pictures of the rows that a page shows, embedded in it."""

import base64
import io
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from mlcc.console import progress, warn
from mlcc.data import Table
from mlcc.data.names import counted
from mlcc.data.score_set import ScoreSet
from mlcc.errors import InputError
from mlcc.metrics.mistakes import Entry

if TYPE_CHECKING:
    from PIL import Image

_LARGE, _SMALL = 256, 144
_BYTES_FOR_LABELS = 2_000_000
_MAX_OUTLINED_SHARE = 1 / 3
_OUTLINE_COLOUR = (255, 210, 63)
OUTLINE = 0.5**0.5  # around the cells with half of the largest attention, or more


@dataclass(frozen=True)
class Thumbnails:
    paths: dict[str, Path]  # by row id
    attention: Callable[[Sequence[Entry]], Sequence[np.ndarray]] | None = None  # over a square of cells

    @classmethod
    def find(cls, folder: str | Path | None, scored: ScoreSet) -> Self | None:
        if folder is None:
            return None
        from mlcc.data.images.locate import locate_images

        ids = None if scored.ids is None else list(dict.fromkeys(scored.ids))
        paths = locate_images(Table(ids, [], np.empty((0, 0)), source=scored.source), scored.source, folder)
        if not any(path.is_file() for path in paths):
            raise InputError(f"{folder} has an image for none of the rows, such as {scored.row_id(0)!r}.")
        return cls(dict(zip(ids or (), paths, strict=True)))

    def large(self, ids: Sequence[str], entries: Sequence[Entry]) -> list[str]:
        """An address for each entry, outlined where the model looked. Empty where it cannot be read."""
        maps: Sequence = self.attention(entries) if self.attention and entries else [None] * len(ids)
        return [self._address(key, _LARGE, cells) for key, cells in zip(ids, maps, strict=True)]

    def small(self, ids: Sequence[str]) -> dict[str, str]:
        """Return the address of a small picture for each id, until the page's budget of bytes is spent."""
        found, size = dict[str, str](), 0
        with progress("Making thumbnails", len(ids)) as advance:
            for key in ids:
                if size < _BYTES_FOR_LABELS:
                    found[key] = self._address(key, _SMALL)
                    size += len(found[key])
                advance(1)
        if lacking := [key for key, address in found.items() if not address]:
            first = self.paths[lacking[0]]
            warn(f"the report lacks {counted(len(lacking), 'image')}, missing or damaged, such as {first}.")
        return found

    def _address(self, key: str, side: int, attention: np.ndarray | None = None) -> str:
        try:
            image = thumbnail(self.paths[key], side)
        except InputError:
            return ""
        file = io.BytesIO()
        (image if attention is None else _outlined(image, attention)).save(file, "WEBP", quality=65, method=2)
        return "data:image/webp;base64," + base64.b64encode(file.getvalue()).decode()


def thumbnail(path: Path, side: int = _LARGE) -> "Image.Image":
    from mlcc.data.images.decode import load_image

    image = load_image(path, at_least=side)
    scale = side / max(image.size)
    return image.resize((max(round(image.width * scale), 1), max(round(image.height * scale), 1)))


def attention_over(image: "Image.Image", attention: np.ndarray) -> np.ndarray:
    """Upsample a square grid of attention weights to a value from 0 to 1 for each pixel of the image."""
    from PIL import Image

    side = math.isqrt(len(attention))
    cells = np.sqrt(attention / attention.max()).reshape(side, side).astype(np.float32)
    return np.asarray(Image.fromarray(cells).resize(image.size, Image.Resampling.BICUBIC)).clip(0, 1)


def has_outline(light: np.ndarray) -> bool:
    """Whether the attention is focused enough to outline. Spread over much of an image, it is only noise."""
    return bool(0 < np.mean(light >= OUTLINE) <= _MAX_OUTLINED_SHARE)


def _outlined(image: "Image.Image", attention: np.ndarray) -> "Image.Image":
    from PIL import Image, ImageChops, ImageFilter

    if has_outline(light := attention_over(image, attention)):
        inside = Image.fromarray(np.uint8(255) * (light >= OUTLINE))
        edge = ImageChops.difference(inside.filter(ImageFilter.MaxFilter(5)), inside)
        image.paste(_OUTLINE_COLOUR, mask=edge)
    return image

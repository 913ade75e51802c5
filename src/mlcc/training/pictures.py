"""Pictures of where a model looks."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from mlcc.data.outputs import check_nothing_lost
from mlcc.files import atomic_path, check_output_folder
from mlcc.report.svg import save_figure
from mlcc.report.thumbnails import OUTLINE, attention_over, has_outline, thumbnail

_LABELS_DRAWN = 4


class Panel(NamedTuple):
    image: Path
    attention: np.ndarray  # over a square of cells
    title: str


class AttentionPictures:
    """A picture for each image, with a panel for each of its top labels."""

    def __init__(self, folder: Path, images: Sequence[Path], labels: list[str], *, overwrite: bool) -> None:
        self._folder, self._images, self._labels = folder, images, labels
        check_output_folder(folder, "folder of pictures", lambda: True)
        for row in range(len(images)):
            check_nothing_lost(self._file(row), "picture", overwrite=overwrite)

    def draw(self, row: int, probabilities: np.ndarray, maps: np.ndarray) -> None:
        panels = [
            Panel(self._images[row], maps[label], f"{self._labels[label]} {probabilities[label]:.2f}")
            for label in np.argsort(-probabilities, kind="stable")[:_LABELS_DRAWN]
        ]
        save_png(attention(panels), self._file(row))

    def _file(self, row: int) -> Path:
        name = re.sub(r"[^\w.-]", "_", self._images[row].stem)[:100]
        return self._folder / f"{row + 1}-{name}.png"


def save_png(figure: Figure, path: Path) -> None:
    with atomic_path(path, "picture", durable=False) as partial:
        save_figure(figure, partial, format="png", dpi=110)


def attention(panels: Sequence[Panel], columns: int = 4) -> Figure:
    columns = min(columns, len(panels))
    rows = math.ceil(len(panels) / columns)
    figure = Figure((2.3 * columns, 2.7 * rows), layout="constrained")
    for index, panel in enumerate(panels):
        image = thumbnail(panel.image)
        light = attention_over(image, panel.attention)
        ax = figure.add_subplot(rows, columns, index + 1)
        ax.imshow(np.asarray(image) / 255 * (0.45 + 0.55 * light[..., None]))
        if has_outline(light) and min(light.shape) > 1:
            ax.contour(light, [OUTLINE], colors="#ffd23f", linewidths=1.2)
        ax.set_title(panel.title, fontsize=10, parse_math=False)
        ax.set_axis_off()
    return figure

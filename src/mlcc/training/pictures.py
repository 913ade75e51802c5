"""Pictures of where a model looks."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from mlcc.files import atomic_path
from mlcc.report.svg import save_figure
from mlcc.report.thumbnails import OUTLINE, attention_over, thumbnail


class Panel(NamedTuple):
    image: Path
    attention: np.ndarray  # over a square of cells
    title: str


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
        if light.min() < OUTLINE < light.max() and min(light.shape) > 1:
            ax.contour(light, [OUTLINE], colors="#ffd23f", linewidths=1.2)
        ax.set_title(panel.title, fontsize=10, parse_math=False)
        ax.set_axis_off()
    return figure

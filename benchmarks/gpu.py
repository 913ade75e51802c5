"""Images a second for the runs of a grid's first table, with and without the loader. It downloads nothing.

Run from the repository's root: python -m benchmarks.gpu [GRID.toml] [--compile]
"""

import argparse
import itertools
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.datasets import load_sample_image

from benchmarks.steps import random_batch, trainer_for
from benchmarks.timing import timed
from mlcc.benchmark.grid import Cell, Grid, read_grid
from mlcc.data import Table
from mlcc.data.images.decode import load_image
from mlcc.nn.encoders.views import augmented_view
from mlcc.training.devices import choose_device
from mlcc.training.labelled import LabelledSet
from mlcc.training.loader import Batch
from mlcc.training.loop import Trainer

LABELS = 80
PHOTO_SIZE = (640, 480)  # the commonest in MS-COCO


def pillow_view(image: Image.Image, size: int, rng: np.random.Generator) -> torch.Tensor:
    """The paper's augmentation in Pillow, as the authors' code has it. It draws as `augmented_view` does."""
    full = round(size * 512 / 448)
    image = image.resize((full, full), Image.Resampling.BICUBIC)
    side = round(full * rng.choice([512, 448, 384, 320, 256]) / 512)
    left, top = map(int, rng.integers(0, full - side + 1, 2))
    image = image.crop((left, top, left + side, top + side)).resize((size, size), Image.Resampling.BICUBIC)
    if rng.random() < 0.5:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return torch.from_numpy(np.array(image)).permute(2, 0, 1)


def milliseconds_an_image(view: Callable[..., torch.Tensor], photo: Path) -> float:
    """Processor time at 448 pixels, from the file to its place in a batch."""
    rng = np.random.default_rng(0)
    seconds, _ = timed(
        lambda: torch.stack([view(load_image(photo), 448, rng) for _ in range(16)]), 5, cpu=True
    )
    return 1000 * seconds / 16


def cells_to_time(grid: Grid) -> list[Cell]:
    """Each model with `nll` and as DCLR's student, and the teacher. The other losses cost what `nll` does."""
    table = grid.tables[0]
    dataset = grid.datasets_of(table)[0]
    return grid.with_teachers(
        Cell(dataset, model, method, 0) for model in table.models for method in ("nll", "dclr")
    )


def images_a_second(trainer: Trainer, photo: Path, steps: int) -> tuple[float, float, float]:
    """Of the loader alone, of the steps alone, and of both together."""
    loader, size = trainer.loader, trainer.settings.batch_size
    ids = [str(row) for row in range(steps * size)]
    y = random_batch(len(ids), LABELS, 1).y.numpy()
    rows = LabelledSet(Table(ids, [f"label {i}" for i in range(LABELS)], y), [photo] * len(ids), ids)

    def train_on(batches: Iterator[Batch]) -> None:
        losses = [trainer.step(batch, 0.4) for batch in batches]
        assert torch.stack(losses).isfinite().all()  # which also waits for the device

    ready = list(itertools.islice(loader.epoch(rows, y, 0), 4))
    train_on(iter(ready))  # the first steps choose kernels and set up the optimiser
    loading, stepping, both = (
        len(rows) / timed(work)[0]
        for work in (
            lambda: sum(batch.y.sum() for batch in loader.epoch(rows, y, 0)).item(),
            lambda: train_on(itertools.islice(itertools.cycle(ready), steps)),
            lambda: train_on(loader.epoch(rows, y, 0)),
        )
    )
    return loading, stepping, both


def time_grid(grid: Grid, photo: Path, steps: int, *, compiled: bool) -> None:
    print(f"{'images a second':22}{'pixels':>8}{'threads':>9}{'loader':>9}{'steps':>9}{'together':>10}")
    cells, teachers = cells_to_time(grid), {}
    for cell in cells:
        given = grid.candidates(cell)[0] | {"label_vectors": "learned", "compile": compiled}
        teacher = grid.teacher_of(cell)
        trainer = trainer_for(LABELS, **given | ({"method": "nll"} if teacher else {}))
        trainer.task.teacher = teachers.get(teacher)
        loading, stepping, both = images_a_second(trainer, photo, steps)
        name, pixels, threads = (
            f"{cell.model} {cell.method}",
            trainer.settings.image_size,
            trainer.loader.workers,
        )
        print(f"{name:22}{pixels:8}{threads:9}{loading:9.1f}{stepping:9.1f}{both:10.1f}", flush=True)
        if cell in map(grid.teacher_of, cells):
            teachers[cell] = trainer.task.eval().requires_grad_(False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("grid", type=Path, nargs="?", default=Path(__file__).with_name("paper.toml"))
    parser.add_argument(
        "--steps", type=int, default=100, help="for each figure; 0 times only the augmentation"
    )
    parser.add_argument("--compile", action="store_true")
    arguments = parser.parse_args()
    device = choose_device()
    print(torch.cuda.get_device_name(device) if device.type == "cuda" else device, torch.__version__)
    with tempfile.TemporaryDirectory() as folder:
        photo = Path(folder, "photo.jpg")
        Image.fromarray(load_sample_image("china.jpg")).resize(PHOTO_SIZE).save(photo, quality=95)
        ours, pillow = (milliseconds_an_image(view, photo) for view in (augmented_view, pillow_view))
        print(f"An augmented image takes {ours:.1f} ms of a core, and {pillow:.1f} ms with Pillow's resize.")
        if arguments.steps:
            time_grid(read_grid(arguments.grid), photo, arguments.steps, compiled=arguments.compile)


if __name__ == "__main__":
    main()

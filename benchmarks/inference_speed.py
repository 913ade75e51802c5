"""`predict` and filling the feature cache beside the bare backbone, and the time to start.

Run: python -m benchmarks.inference_speed RUN IMAGES [COUNT]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

from benchmarks.timing import median_seconds
from mlcc.data.images.locate import list_images
from mlcc.data.writing import write_tables
from mlcc.files import file_digest
from mlcc.serving.inputs import Unlabelled
from mlcc.serving.prediction import Prediction
from mlcc.serving.scorer import Request
from mlcc.training.cache import FeatureCache
from mlcc.training.devices import Devices
from mlcc.training.predictor import Predictor


def throughput(run: Path, images: Path, count: int, scratch: Path) -> None:
    predictor, (ids, paths) = Predictor(run), (part[:count] for part in list_images(images))
    backbone, devices = predictor.task.model.backbone, Devices(predictor.device)
    ready = torch.stack([backbone.read(path) for path in paths]).to(devices.device) / 255
    os.environ["MLCC_CACHE"] = str(scratch)
    cache = FeatureCache(backbone)

    @torch.inference_mode()
    def bare(pixels: torch.Tensor = ready) -> torch.Tensor:
        return torch.cat([backbone(batch).pooled for batch in pixels.split(devices.inference_batch)]).cpu()

    def fill() -> None:
        cache.folder = Path(tempfile.mkdtemp(dir=scratch))
        cache.fill({file_digest(path): path for path in paths}, devices, devices.workers())

    def predict() -> None:
        write_tables(scratch / "scores.csv", Prediction(predictor, Unlabelled(ids, paths), Request()))

    first = bare(ready[:1])
    works = {"bare backbone": bare, "predict": predict, "filling the cache": fill}
    times = dict(zip(works, median_seconds(*works.values(), repeats=3), strict=True))
    torch.testing.assert_close(
        cache.read([file_digest(paths[0])]).pooled.float(), first, rtol=2e-3, atol=1e-3
    )
    print(f"{predictor.settings.model} on {predictor.settings.backbone}, {len(paths)} images")
    for name, seconds in times.items():
        print(
            f"  {name}: {len(paths) / seconds:.2f} images a second ({times['bare backbone'] / seconds:.0%})"
        )


def start_up() -> None:
    commands = {
        "import numpy": [sys.executable, "-c", "import numpy"],
        "import mlcc": [sys.executable, "-c", "import mlcc"],
        "mlcc --help": [str(Path(sys.executable).with_name("mlcc")), "--help"],
    }
    works = {
        name: lambda c=c: subprocess.run(c, check=True, capture_output=True) for name, c in commands.items()
    }
    times = dict(zip(works, median_seconds(*works.values(), repeats=11), strict=True))
    for name, seconds in times.items():
        print(f"{name}: {seconds * 1e3:.0f} ms ({seconds / times['import numpy']:.1f}×)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        throughput(
            Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 48, Path(folder)
        )
    start_up()

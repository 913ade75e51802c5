"""Pack benchmarks/portable.toml, with mlcc and all that the grid reads, into one file that runs offline.

Run from the repository's root: python -m benchmarks.portable portable.pyz
"""

import argparse
import csv
import io
import json
import shutil
import subprocess
import sys
import tempfile
import zipapp
from pathlib import Path

import timm
from PIL import Image
from safetensors.torch import save_file

import mlcc
from mlcc.console import progress
from mlcc.data.images.decode import load_image
from mlcc.nn.labels import label_vectors, spoken
from mlcc.training.settings import SENTENCE_ENCODER

HERE = Path(__file__).parent
MAX_BYTES = 58_000_000
BACKBONE = "resnet18.a1_in1k"
IMAGE_SIDE = 146  # the augmentation for 128 pixels begins by resizing to this
WEBP_QUALITY = 75
# What mlcc needs, and a machine that is set up for torch often lacks.
WHEELS = ["clevercsv", "defusedxml", "narwhals", "pydantic", "python-calamine"]
PLATFORMS = ["manylinux_2_28_x86_64", "manylinux2014_x86_64"]


def pack_images(table: Path, folder: Path) -> list[str]:
    """Write small copies of a table's images, and a table that names them. Returns the label names."""
    with table.open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    with progress(f"Shrinking the images of {table.name}", len(rows)) as advance:
        for row in rows:
            image = load_image(table.parent / row[0]).resize((IMAGE_SIDE,) * 2, Image.Resampling.BICUBIC)
            row[0] = Path(row[0]).with_suffix(".webp").as_posix()
            (folder / row[0]).parent.mkdir(parents=True, exist_ok=True)
            image.save(folder / row[0], quality=WEBP_QUALITY)
            advance(1)
    with (folder / table.name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])
    return header[1:]


def pack_backbone(folder: Path) -> None:
    """Convolutions are rounded to float16, which halves the file. Batch norms need float32's range."""
    model = timm.create_model(BACKBONE, pretrained=True, num_classes=0)
    weights = {name: part.half() if part.ndim > 1 else part for name, part in model.state_dict().items()}
    config = {key: model.pretrained_cfg[key] for key in ("input_size", "mean", "std")} | {"num_classes": 0}
    folder.mkdir(parents=True)
    save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"architecture": "resnet18", "pretrained_cfg": config}))


def pack_label_vectors(labels: list[str], file: Path) -> None:
    """A sentence encoder's vector for each word of the labels' names, in GloVe's format."""
    words = sorted({word for label in labels for word in spoken(label).split()})
    vectors = label_vectors(words, SENTENCE_ENCODER).tolist()
    lines = (
        " ".join([word, *(f"{x:.4f}" for x in vector)]) for word, vector in zip(words, vectors, strict=True)
    )
    file.write_text("\n".join(lines) + "\n", encoding="utf-8")


def pack_wheels(names: list[str], python: str, platforms: list[str], folder: Path) -> None:
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:", "--dest", folder]
    command += ["--python-version", python, *(f"--platform={platform}" for platform in platforms)]
    subprocess.run([*command, *names], check=True)


def write_pack(folder: Path, pack: Path) -> None:
    """A zip file that Python runs."""
    content = io.BytesIO()
    zipapp.create_archive(folder, content, compressed=True)
    size = f"{content.tell() / 1e6:.1f} MB"
    if content.tell() > MAX_BYTES:
        sys.exit(
            f"Error: the pack would take {size}, and may take {MAX_BYTES / 1e6:.0f}. Name fewer --wheels."
        )
    pack.write_bytes(content.getbuffer())
    print(f"{pack}: {size}")


def main(command_line: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pack", type=Path, help="the file to write")
    parser.add_argument("--data", type=Path, default=Path("../shared/data/coco"), help="the MS-COCO sample")
    parser.add_argument(
        "--grid", type=Path, default=HERE.with_suffix(".toml"), help="a changed copy of the grid"
    )
    parser.add_argument("--wheels", nargs="*", default=WHEELS, help="what the other machine may lack")
    parser.add_argument("--python", default="3.12", help="the other machine's version of Python")
    parser.add_argument("--platform", nargs="+", default=PLATFORMS, help="its platform, as pip names it")
    arguments = parser.parse_args(command_line)
    if arguments.pack.suffix != ".pyz":
        parser.error("the pack's name must end in .pyz")
    if not (arguments.data / "train.csv").is_file():
        parser.error(f"{arguments.data} has no train.csv. benchmarks/rebuild_data.py makes the sample")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if arguments.wheels:
            pack_wheels(arguments.wheels, arguments.python, arguments.platform, folder / "wheels")
        labels = pack_images(arguments.data / "train.csv", folder / "coco")
        pack_images(arguments.data / "val.csv", folder / "coco")
        pack_backbone(folder / "weights" / "resnet18")
        pack_label_vectors(labels, folder / "label_vectors.txt")
        shutil.copytree(
            Path(mlcc.__file__).parent, folder / "mlcc", ignore=shutil.ignore_patterns("__pycache__")
        )
        shutil.copy(arguments.grid, folder / "portable.toml")
        shutil.copy(HERE / "run.py", folder / "__main__.py")
        write_pack(folder, arguments.pack)


if __name__ == "__main__":
    main()

"""Image files in, upright RGB out."""

from pathlib import Path

from PIL import Image, ImageOps

from mlcc.data.reading import DEFAULTS, read_labels
from mlcc.data.table import ReadOptions, Table


def load_image(path: Path) -> Image.Image:
    with Image.open(path) as image:
        return ImageOps.exif_transpose(image).convert("RGB")


def locate_images(table: Table, table_path: str | Path, images_dir: str | Path | None = None) -> list[Path]:
    return [Path(images_dir or Path(table_path).parent) / key for key in table.ids or []]


def find_bad_images(paths: list[Path]) -> dict[int, str]:
    return {index: "missing" for index, path in enumerate(paths) if not path.is_file()}


def list_images(
    path: str | Path, images_dir: str | Path | None = None, options: ReadOptions = DEFAULTS
) -> tuple[list[str], list[Path]]:
    path = Path(path)
    if path.is_dir():
        paths = sorted(path.rglob("*.*"))
        return [str(file) for file in paths], paths
    if path.suffix != ".csv":
        return [str(path)], [path]
    table = read_labels(path, options)
    return table.ids or [], locate_images(table, path, images_dir)

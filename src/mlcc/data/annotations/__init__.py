"""Annotation formats. Each module has `fits`, which recognises its format, and `read`."""

from pathlib import Path
from typing import Any

from mlcc.console import note
from mlcc.data.annotations import coco, cvat, open_images, visual_genome, voc, yolo
from mlcc.data.parsing import parsing
from mlcc.data.table import Table

# A reader takes the path, and its content: parsed JSON or XML, a Sheet, or None for a folder.
FORMATS = {
    "COCO": coco,
    "Visual Genome": visual_genome,
    "CVAT": cvat,
    "Pascal VOC": voc,
    "Open Images": open_images,
    "YOLO": yolo,
}


def read_annotations(path: Path, content: Any) -> Table | None:
    """None where no format fits."""
    for name, module in FORMATS.items():
        with parsing(path, f"{name} annotations"):
            if module.fits(path, content):
                table: Table = module.read(path, content)
                note(f"{path}: read as {name} annotations.")
                return table
    return None

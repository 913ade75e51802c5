"""Visual Genome's objects.json. Of its tens of thousands of names, the most common are the labels."""

from collections import Counter
from pathlib import Path
from typing import Any

from mlcc.console import note
from mlcc.data.options import ReadOptions
from mlcc.data.presence import Annotated, from_annotated
from mlcc.data.table import Table

LABELS = 500


def fits(path: Path, content: Any) -> bool:
    first = content[0] if isinstance(content, list) and content else None
    return (
        isinstance(first, dict)
        and {"image_id", "objects"} <= first.keys()
        and isinstance(first["objects"], list)
        and all(isinstance(thing, dict) for thing in first["objects"])
    )


def read(path: Path, content: Any, options: ReadOptions) -> Table:
    images = [Annotated(f"{int(entry['image_id'])}.jpg", _names(entry["objects"])) for entry in content]
    counts = Counter(name for image in images for name in image.present)
    labels = sorted(counts, key=lambda name: (-counts[name], name))[:LABELS]
    if len(counts) > LABELS:
        note(f"{path}: of {len(counts):,} names, the {LABELS} found in most images are the labels.")
    kept = set(labels)
    for image in images:
        if not image.present:  # every photograph shows something, so nobody annotated this one
            image.absent = set()
        image.present &= kept
    return from_annotated(images, labels, path)


def _names(objects: list[dict[str, Any]]) -> set[str]:
    lists = (thing["names"] for thing in objects)
    return {
        name.strip().lower() for names in lists for name in ([names] if isinstance(names, str) else names)
    } - {""}
